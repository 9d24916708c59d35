import sys

import pytest
from click.testing import CliRunner

from client_harness.cli import main
from tests.harness.servers import HERE
from tests.support.processes import http_server


@pytest.fixture
def cli():
    """Run the command in this process."""
    return lambda *words, **more: CliRunner().invoke(
        main, list(map(str, words)), catch_exceptions=False, **more
    )


@pytest.fixture(scope="session")
def desk_url():
    """desk.py over streamable HTTP."""
    with http_server([sys.executable, HERE / "desk.py", "streamable-http", "{port}"]) as server:
        yield f"{server.url}/mcp"
        server.process.kill()  # or it waits for the sessions that the tests dropped
