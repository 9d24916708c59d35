"""Reading and running the manual's code blocks."""

import os
import re
import subprocess

from tests.support.tools import ROOT


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.M | re.S)


def run_python(code):
    exec(compile(code, "example", "exec"), names := {"__name__": "example"})
    return names


def run_shell(scripts, lines):
    """Run lines in the checkout, with the folder `scripts` first on the PATH."""
    env = os.environ | {"PATH": f"{scripts}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-ec", "\n".join(lines)], cwd=ROOT, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
