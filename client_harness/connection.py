"""`connect`, and the connection that it gives: list the tools, call one, have its questions answered."""

import logging
import os
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import ExitStack, asynccontextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import anyio
from mcp import Client, ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.client import ClientRequestContext
from mcp.client.session import ElicitationFnT
from mcp.types import (
    CallToolResult,
    ElicitRequest,
    ErrorData,
    InputRequest,
    InputRequiredResult,
    InputResponse,
    Tool,
)
from pydantic import ValidationError

from client_harness.answering import Answerer
from client_harness.answers import AnswerLike, Script
from client_harness.calls import Call, Result, Retry
from client_harness.dialing import Line
from client_harness.errors import CallFailed, CallTimedOut, CheckFailed, ungrouped
from client_harness.profiles import Profile, find_profile
from client_harness.targets import Target, TargetLike
from client_harness.tracing import Trace

logger = logging.getLogger("client_harness")

DEFAULT_TIMEOUT = 60.0
MOST_PAGES = 1000
_POLL_SECONDS = 0.2
_LATE_SECONDS = 0.2


@asynccontextmanager
async def connect(
    target: TargetLike,
    *,
    answers: Iterable[AnswerLike] | Script | None = None,
    elicitation_callback: ElicitationFnT | None = None,
    profile: str | Profile | None = None,
    env: Mapping[str, str] | None = None,
    headers: Mapping[str, str] | None = None,
    token: str | None = None,
    config: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
    trace: str | os.PathLike[str] | Trace | None = None,
    client_options: Mapping[str, Any] | None = None,
) -> AsyncIterator["Connection"]:
    """Connect to a server, starting it if need be, and leave no process behind.

    A question goes to the call's `answers`, then to these `answers`, then to `elicitation_callback`.
    With none of the three, a person at the terminal answers it. `timeout` (60 s) bounds the handshake
    and each request. `client_options` are further arguments for the SDK's `Client`.

    Raises `ConnectionFailed`, and at a clean exit `UnusedAnswer`, unless `answers` is a shared `Script`.
    """
    bearer = {"Authorization": f"Bearer {token}"} if token else None
    server = Target.of(target, config=Path(config) if config else None)
    server = server.extended(env=env, headers=headers).extended(headers=bearer)
    host, script = find_profile(profile), _as_script(answers)
    with ExitStack() as stack:
        answerer = Answerer(host, script, elicitation_callback, disconnect=lambda: line.drop())
        line: Line = Line(
            server,
            host,
            answerer,
            timeout or server.timeout or DEFAULT_TIMEOUT,
            trace if isinstance(trace, Trace) else stack.enter_context(Trace(trace)),
            client_options or {},
        )
        stack.enter_context(ungrouped())
        async with anyio.create_task_group() as tasks:
            await tasks.start(line.run)
            try:
                yield Connection(line)
            finally:
                line.closing.set()
                with anyio.CancelScope(shield=True):
                    await line.closed.wait()
    if answerer.outside.failure is not None:
        raise answerer.outside.failure
    if script is not None and script is not answers:
        script.check()


def _as_script(answers: Iterable[AnswerLike] | Script | None) -> Script | None:
    return answers if answers is None or isinstance(answers, Script) else Script(answers)


class Connection:
    """An open connection, from `connect`. `client` is the SDK's own, for resources, prompts and the rest."""

    def __init__(self, line: Line) -> None:
        self.client: Client = line.client
        self.target: Target = line.target
        self.protocol_version: str = line.client.protocol_version
        info = line.client.server_info
        self.server_name: str = line.target.name or (info.name if info else str(line.target))
        line.answerer.asker = self.server_name
        self._line = line
        self._session = line.client.session
        self._tool_names: set[str] | None = None
        self._one_script_at_a_time = anyio.Lock()

    @property
    def is_closed(self) -> bool:
        return self._line.closing.is_set() or self._line.closed.is_set()

    async def tools(self) -> list[Tool]:
        """All of the server's tools, from every page of its list."""
        found: dict[str, Tool] = {}
        cursors: list[str | None] = [None]
        async with self._explaining("tools/list"):
            with anyio.move_on_after(self._line.timeout) as patience:
                while True:
                    page = await self.client.list_tools(cursor=cursors[-1])
                    found |= {tool.name: tool for tool in page.tools}
                    if page.next_cursor in cursors or len(cursors) == MOST_PAGES:
                        break
                    cursors.append(page.next_cursor)
        if patience.cancelled_caught:
            raise CallTimedOut(f"The server did not list its tools within {self._line.timeout:g} s.")
        if page.next_cursor is not None:
            why = "repeated the cursor" if page.next_cursor in cursors else f"sent {MOST_PAGES} pages, up to"
            logger.warning("The server %s %r, so its list of tools may be incomplete.", why, page.next_cursor)
        self._tool_names = set(found)
        return list(found.values())

    async def call(
        self,
        tool: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        answers: Iterable[AnswerLike] | Script | None = None,
        timeout: float | None = None,
    ) -> Result:
        """Call a tool once; a failed call is never sent again. The timeout stops while a person thinks.

        Raises `UnexpectedQuestion` or `UnusedAnswer` if the questions and `answers` differ,
        `CallFailed` if there is no result, and `ConnectionFailed` if the server goes away.
        """
        script = _as_script(answers)
        call = Call(tool, arguments or {}, self._line.profile, script, timeout or self._line.timeout)
        try:
            result = await self._run(call)
            if call.profile.replays:
                await self._replay(call)
            if script is not None and script is not answers:
                script.check()
        except CheckFailed as failure:
            failure.result = call.result
            raise
        return result

    async def _run(self, call: Call, first: Retry | None = None) -> Result:
        if self._tool_names is None:  # the SDK takes output schemas and header names from the list
            self._tool_names = set()
            with suppress(CallFailed):
                await self.tools()
        # A pushed question names no call, so two scripts at once could swap their consent.
        pushes = call.script is not None and self._session.initialize_result is not None
        async with self._one_script_at_a_time if pushes else nullcontext():
            try:
                await self._exchange(call, first or Retry(None, None))
            except CallFailed:
                if call.failure is None:
                    raise
        if call.failure is not None:
            raise call.failure
        assert call.result is not None
        return call.result

    async def _exchange(self, call: Call, retry: Retry) -> None:
        self._line.answerer.calls.append(call)
        call.scope.deadline = anyio.current_time() + call.timeout
        try:
            async with self._explaining(call.tool, call):
                with call.scope:
                    call.result = Result(await self._rounds(call, retry), call.questions)
                    return
        finally:
            self._line.answerer.calls.remove(call)
            for prompt in call.prompts:
                prompt.cancel()
        if call.late_answer is not None:
            await anyio.sleep(_LATE_SECONDS)
            await self._line.wire.respond(*call.late_answer)
        if self._line.closing.is_set():
            await self._line.closed.wait()
        unseen = "".join(
            f" This host could not take its question {q}." for q in call.offered[len(call.questions) :]
        )
        raise call.ending or CallTimedOut(
            f"{call.tool} did not return within {call.timeout:g} s, so the call was cancelled. "
            f"It was not sent again, because the tool may have acted.{unseen}"
        )

    async def _rounds(self, call: Call, retry: Retry) -> CallToolResult:
        while isinstance(reply := await self._send(call, retry), InputRequiredResult):
            requests = reply.input_requests or {}
            if not requests:
                await anyio.sleep(_POLL_SECONDS)
            responses = {key: await self._respond(call, key, request) for key, request in requests.items()}
            retry = Retry(responses or None, reply.request_state)
            if responses:
                call.retries.append(retry)
        if not reply.is_error and call.tool in (self._tool_names or ()):
            await self._session.validate_tool_result(call.tool, reply)
        return reply

    async def _send(self, call: Call, retry: Retry) -> CallToolResult | InputRequiredResult:
        return await self._session.call_tool(
            call.tool,
            dict(call.arguments),
            input_responses=retry.responses,
            request_state=retry.state,
            allow_input_required=True,
        )

    async def _respond(self, call: Call, key: str, request: InputRequest) -> InputResponse:
        context = ClientRequestContext(session=self._session, request_id=key)
        reply: InputResponse | ErrorData
        if isinstance(request, ElicitRequest) and request.params.mode in call.profile.modes:
            reply = await self._line.answerer.answer(call, context, request.params, pushed=False)
        else:
            reply = await self._session.dispatch_input_request(context, request)
        if isinstance(reply, ErrorData):
            raise CallFailed(f"{call.tool} needs {request.method}, which this host refused: {reply.message}")
        return reply

    async def _replay(self, call: Call) -> None:
        """Send each answer of an ended call a second time, and ignore what comes back."""
        for request_id, answer in call.pushed_answers:
            await self._line.wire.respond(request_id, answer)
        for retry in call.retries:
            async with self._explaining(call.tool):
                with anyio.move_on_after(call.timeout), suppress(MCPError):
                    await self._send(call, retry)

    @asynccontextmanager
    async def _explaining(self, what: str, call: Call | None = None) -> AsyncIterator[None]:
        """Turn the SDK's errors into the harness's."""
        if self.is_closed:
            raise await self._line.link.failure(f"Cannot send {what}: the connection is closed.")
        try:
            yield
        except (ConnectionClosedError, SessionNotFoundError) as error:
            again = " It was not sent again, because the tool may have acted." if call else ""
            raise await self._line.link.failure(f"The connection was lost during {what}.{again}") from error
        except MCPError as error:
            if self._line.link.refused:
                raise await self._line.link.failure(f"The server refused {what}.") from error
            urls = "".join(
                f"\nIt asks: {q}" for q in (call.offered if call else ()) if q.url and not q.action
            )
            raise CallFailed(
                f"{what} failed with error {error.code}: {error.message}{urls}", error.code
            ) from error
        except ValidationError as error:
            first = error.errors()[0]
            raise CallFailed(
                f"The reply to {what} is not valid in protocol {self.protocol_version}: "
                f"{'.'.join(map(str, first['loc']))}: {first['msg']}."
            ) from error
        except RuntimeError as error:  # how the SDK reports a result that breaks the tool's output schema
            raise CallFailed(f"{str(error).splitlines()[0].rstrip('.')}.") from error
