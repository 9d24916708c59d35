"""`mcp.settings`: the SDK's own, and the HTTP options that SDK 1.x kept there."""

from collections.abc import Mapping
from typing import Any

from mcp.server.mcpserver.server import Settings as SdkSettings
from mcp.server.streamable_http_manager import DEFAULT_MAX_SESSIONS, DEFAULT_SESSION_IDLE_TIMEOUT
from mcp.server.transport_security import DEFAULT_MAX_REQUEST_BODY_SIZE, TransportSecuritySettings
from pydantic import ConfigDict

_SHARED = ("host", "port", "log_level")
_BOTH_TRANSPORTS = ("host", "transport_security", "max_request_body_size")
_SSE = ("sse_path", "message_path")
_STREAMABLE_HTTP = (
    "streamable_http_path",
    "json_response",
    "json_cancel_on_disconnect",
    "stateless_http",
    "event_store",
    "retry_interval",
    "session_idle_timeout",
    "max_sessions",
)


class ServerOptions(SdkSettings):
    """They can be assigned until the server runs: `mcp.settings.port = 12345`."""

    model_config = ConfigDict(defer_build=True)

    host: str = "127.0.0.1"
    port: int = 8000
    transport_security: TransportSecuritySettings | None = None
    max_request_body_size: int = DEFAULT_MAX_REQUEST_BODY_SIZE
    mount_path: str = "/"
    """The prefix that a proxy takes off, if `public_url` does not say. A mounted app needs none."""
    sse_path: str = "/sse"
    message_path: str = "/messages/"
    streamable_http_path: str = "/mcp"
    json_response: bool = False
    json_cancel_on_disconnect: bool = False
    stateless_http: bool = False
    event_store: Any = None
    retry_interval: int | None = None
    session_idle_timeout: float | None = DEFAULT_SESSION_IDLE_TIMEOUT
    max_sessions: int | None = DEFAULT_MAX_SESSIONS

    @classmethod
    def added(cls) -> set[str]:
        """The options that neither the SDK's constructor nor the shared settings know."""
        return cls.model_fields.keys() - SdkSettings.model_fields.keys() - set(_SHARED)

    @classmethod
    def of(
        cls, sdk: SdkSettings[Any], shared: Mapping[str, Any], added: Mapping[str, Any]
    ) -> "ServerOptions":
        given = {name: shared[name] for name in _SHARED if name in shared}
        return cls.model_construct(**dict(sdk) | given | dict(added))

    def shared(self) -> dict[str, Any]:
        return self._pick(_SHARED)

    def for_sse(self) -> dict[str, Any]:
        return self._pick(_BOTH_TRANSPORTS + _SSE)

    def for_streamable_http(self) -> dict[str, Any]:
        return self._pick(_BOTH_TRANSPORTS + _STREAMABLE_HTTP)

    def _pick(self, names: tuple[str, ...]) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}
