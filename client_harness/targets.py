"""Where a server is: a command to start, a URL, or an object in this process."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias
from urllib.parse import urlsplit

from client_harness.errors import HarnessError
from client_harness.masking import mask_command, mask_urls

if TYPE_CHECKING:
    from mcp.server import Server
    from mcp.server.mcpserver import MCPServer

    from client_harness.hosts import ServerEntry

Transport: TypeAlias = Literal["stdio", "sse", "streamable-http", "in-process"]
TargetLike: TypeAlias = "Target | str | os.PathLike[str] | Sequence[str] | MCPServer[Any] | Server[Any]"

_INTERPRETERS = {".py": sys.executable, ".js": "node", ".mjs": "node", ".cjs": "node"}


@dataclass(frozen=True, kw_only=True)
class Target:
    """A server to connect to. `Target.of` reads one as a user would write it.

    `env` is laid over `base_env`, which by default is the harness's own environment. `name`, `timeout`
    and `auto_approve` come from a host's settings.
    """

    transport: Transport = "stdio"
    command: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    base_env: Mapping[str, str] | None = field(default=None, repr=False)
    cwd: Path | None = None
    url: str = ""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    server: MCPServer[Any] | Server[Any] | None = None
    name: str | None = None
    timeout: float | None = None
    auto_approve: Sequence[str] = ()

    @classmethod
    def of(cls, target: TargetLike, *, config: Path | None = None, cwd: Path | None = None) -> Target:
        """Read a URL, a script, a command line or its words, a name in a host's settings, or a server."""
        if isinstance(target, Target):
            return target
        if isinstance(target, str):
            return _from_text(target.strip(), config, cwd)
        if isinstance(target, os.PathLike):
            return _from_words([os.fspath(target)], cwd)
        if isinstance(target, Sequence):
            return _from_words([os.fspath(word) for word in target], cwd)
        return cls(transport="in-process", server=target)

    @classmethod
    def from_entry(cls, entry: ServerEntry) -> Target:
        """The server that an entry in a host's settings describes."""
        return cls(
            transport=entry.transport,
            command=[entry.command, *entry.args] if entry.command else (),
            env=dict(entry.env),
            cwd=Path(entry.cwd) if entry.cwd else None,
            url=entry.url or "",
            headers=dict(entry.headers),
            name=entry.name,
            timeout=entry.timeout,
            auto_approve=tuple(entry.auto_approve),
        )

    def extended(
        self,
        *,
        env: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        token: str | None = None,
    ) -> Target:
        """A copy with more environment variables and headers, which replace those of the same name."""
        bearer = {"Authorization": f"Bearer {token.strip()}"} if token else {}
        given = [*self.headers.items(), *bearer.items(), *(headers or {}).items()]
        last_of_each = {name.lower(): (name, value) for name, value in given}
        return replace(self, env={**self.env, **(env or {})}, headers=dict(last_of_each.values()))

    def __str__(self) -> str:
        """The command or URL, with its secrets masked."""
        if self.server is not None:
            return f"{self.server.name} (in-process)"
        return mask_urls(self.url) or shlex.join(mask_command(self.command))


def split_command(line: str) -> list[str]:
    """The words of a command line. No shell is involved, and on Windows a backslash is a backslash."""
    try:
        return shlex.split(line.replace("\\", "\\\\") if sys.platform == "win32" else line)
    except ValueError as error:
        raise HarnessError(f"Cannot read the command line {line!r}: {str(error).lower()}.") from None


def _from_text(text: str, config: Path | None, cwd: Path | None) -> Target:
    if re.match(r"(?i)[a-z][a-z0-9+.-]+://", text):
        return _from_url(text)
    if config is not None and (named := _from_name(text, config)):
        return named
    if os.path.isfile(os.path.join(cwd or "", os.path.expanduser(text))):
        return _from_words([text], cwd)
    words = split_command(text)
    if not words or _is_script(words[0]) or (len(words) > 1 and _program(words[0], cwd)):
        return _from_words(words, cwd)
    # A name comes before a lone program, because `time` is both.
    if config is None and (named := _from_name(text, None)):
        return named
    if len(words) == 1 and (config is not None or not _program(words[0], cwd)):
        hint = f" For a URL, write http://{text}." if re.match(r"[\w.-]+:\d+(/|$)", text) else ""
        if config is not None:
            raise HarnessError(f"{config} has no server named {text!r}.{hint}")
        raise HarnessError(
            f"Command not found: {text}. It is also not a script, nor a name in a host's settings.{hint}"
        )
    return _from_words(words, cwd)


def _from_url(url: str) -> Target:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise HarnessError(f"Cannot use the URL {mask_urls(url)}. Write one like http://127.0.0.1:8000/mcp.")
    return Target(transport="sse" if parts.path.rstrip("/").endswith("/sse") else "streamable-http", url=url)


def _from_name(name: str, config: Path | None) -> Target | None:
    from client_harness.hosts import find_server

    entry = find_server(name, config)
    if entry is None:
        return None
    if entry.disabled:
        raise HarnessError(f"The server {name!r} is disabled in the host's settings. Enable it there first.")
    return Target.from_entry(entry)


def _from_words(words: list[str], cwd: Path | None) -> Target:
    if not words or not words[0]:
        raise HarnessError("The target is empty. Give a URL, a .py or .js script, a command line or a name.")
    first, *rest = words
    first = os.path.expanduser(first)
    if not _is_script(first):
        return Target(command=[_program(first, cwd) or first, *rest], cwd=cwd)
    script = (cwd or Path()) / first
    if not os.path.isfile(script):
        raise HarnessError(f"There is no script {script}.")
    return Target(command=[_INTERPRETERS[script.suffix.lower()], str(script.absolute()), *rest], cwd=cwd)


def _is_script(word: str) -> bool:
    return Path(word).suffix.lower() in _INTERPRETERS


def _program(word: str, cwd: Path | None) -> str | None:
    """What to run for this word, if anything. Many systems have no `python`, and then ours stands in."""
    if shutil.which(os.path.join(cwd or "", word) if os.path.dirname(word) else word):
        return word
    return sys.executable if word == "python" else None
