"""Small servers for the harness to meet."""

import shlex
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
YES = {"confirm": True}


def plain(*faults):
    """The command line of plain.py. Without the site module it starts in a few milliseconds."""
    return shlex.join([sys.executable, "-S", str(HERE / "plain.py"), *faults])


def is_alive(pid):
    """A process whose parent died stays a zombie where nothing reaps orphans."""
    state = subprocess.run(
        ["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True
    ).stdout.strip()
    return bool(state) and not state.startswith("Z")
