"""What every request to the page must pass, and the headers that every response carries."""

import logging
import re
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

logger = logging.getLogger(__name__)

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With no-referrer, browsers would send "Origin: null" on the sign-in form.
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guards:
    """The Host must be allowed. An Origin must be the page's own, and a POST must have one."""

    def __init__(self, app: ASGIApp, allowed_hosts: Iterable[str], public_url: str | None) -> None:
        self._app = app
        self._hosts = {host.lower().removesuffix(":*") for host in allowed_hosts}
        public = urlsplit((public_url or "").lower())
        self._public_origins = {f"{public.scheme}://{public.netloc}"} if public.netloc else set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if refusal := self._refusal(scope):
            logger.warning("The inbox page refused a request. %s", refusal)
            return await PlainTextResponse(refusal, 403)(scope, receive, send_guarded)
        await self._app(scope, receive, send_guarded)

    def _refusal(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not self._hosts & {"*", host, re.sub(r":[0-9]+\Z", "", host)}:
            return f"The Host {host[:100]!a} is not allowed. Use the address in your sign-in link."
        if origin is None:
            return None if scope["method"] in ("GET", "HEAD") else "A POST needs an Origin."
        # Behind a proxy that ends TLS, a page loaded over https arrives here as http.
        own = {f"{scope['scheme']}://{host}", f"https://{host}", *self._public_origins}
        return None if origin.lower() in own else f"The Origin {origin[:100]!a} is not this page's."
