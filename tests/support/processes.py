"""Servers as real subprocesses."""

import os
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(check, seconds=30):
    """The first true value that `check` returns."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"still not so after {seconds} seconds"
        time.sleep(0.02)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@dataclass
class HttpServer:
    process: subprocess.Popen
    port: int
    log_file: Path

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")


@contextmanager
def http_server(argv, env=None, port=None):
    """Run a server until the block ends. `url` has no path: add /mcp or /sse.

    An askback server gets its transport and port from the environment; for any other, write
    `{port}` in `argv`.
    """
    port = port or free_port()
    env = os.environ | {"ASKBACK_TRANSPORT": "streamable-http", "ASKBACK_PORT": str(port)} | (env or {})
    argv = [str(word).replace("{port}", str(port)) for word in argv]
    with tempfile.NamedTemporaryFile(suffix=".log") as log:
        process = subprocess.Popen(argv, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        server = HttpServer(process, port, Path(log.name))
        try:
            eventually(lambda: is_listening(port) or process.poll() is not None, 90)
            assert process.poll() is None, f"{argv} exited:\n{server.log}"
            yield server
        finally:
            process.terminate()
            try:
                process.wait(15)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
