"""The SDK's OpenTelemetry middleware, spared its work while nothing could come of it."""

from typing import Any

from mcp.server.context import CallNext, HandlerResult, ServerMiddleware, ServerRequestContext
from opentelemetry.trace import ProxyTracerProvider, get_tracer_provider


class WhenTracing:
    """Runs `tracing` if the program has set a tracer provider, or the request brings a trace to pass on."""

    def __init__(self, tracing: ServerMiddleware[Any]) -> None:
        self._tracing = tracing

    async def __call__(self, ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> HandlerResult:
        meta = ctx.meta or {}
        if isinstance(get_tracer_provider(), ProxyTracerProvider) and not meta.keys() & {
            "traceparent",
            "baggage",
        }:
            return await call_next(ctx)
        return await self._tracing(ctx, call_next)
