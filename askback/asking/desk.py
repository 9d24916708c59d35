"""The desk takes each request that could ask: it starts a new call, or leads it to the one that it is for."""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from mcp.server.context import ServerRequestContext

from askback.asking import replies, routes
from askback.asking.call import Call, Handler
from askback.asking.request import HostRequest
from askback.bell import Bell
from askback.errors import DatabaseError
from askback.ledger.records import Question, call_topic
from askback.settings import Settings

if TYPE_CHECKING:
    from askback.asking.holding import Holding
    from askback.asking.questioner import Questioner
    from askback.server import FastMCP

_TWIN_WAIT = 0.5
_TIME_TO_FINISH = 2.5
_TIME_TO_UNWIND = 0.5


class Observer:
    """Is told of calls and questions. This one ignores them."""

    def handled(self, request: HostRequest, result: Any) -> None:
        """`result` is None if the request ended in a protocol error or was cancelled."""

    def opened(self, question: Question) -> None: ...

    def closed(self, question: Question) -> None: ...


class Desk:
    """The live calls of one run of a server."""

    def __init__(self, server: "FastMCP[Any]", settings: Settings) -> None:
        self.server = server
        self.settings = settings
        self.process = secrets.token_hex(8)
        self.calls: dict[str, Call] = {}
        self.went_to_inbox: set[str] = set()
        """The tools that this process has seen ask there."""
        self.on_stdio = False
        self.host_is_gone = False
        self.is_closing = False
        self.when_closing: list[Callable[[], None]] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._first_of: dict[str, Call] = {}

    @cached_property
    def questioner(self) -> "Questioner":
        from askback.asking.questioner import Questioner

        return Questioner(self)

    @cached_property
    def holding(self) -> "Holding":
        from askback.asking.holding import Holding

        return Holding(self)

    async def handle(
        self, handler: Handler, context: ServerRequestContext[Any, Any], params: Any, *, takes_context: bool
    ) -> Any:
        request = HostRequest(self.server.name, context, params)
        result, retried = None, routes.retried(request)
        try:
            if retried:
                result = await self._resume(request, *retried)
            else:
                result = await self._begin(handler, request, takes_context)
        except DatabaseError as error:
            result = replies.refusal(request.method, replies.out_of_sight(error) if retried else str(error))
        finally:
            self.server.observer.handled(request, result)
        return result

    async def _begin(self, handler: Handler, request: HostRequest, takes_context: bool) -> Any:
        may_use_inbox = takes_context and self.settings.ask_via != "host"
        # A caller with no session may have its identical call in another process, or in an earlier run.
        may_be_waiting = request.name in self.went_to_inbox or (
            may_use_inbox and request.session is None and self.has_ledger
        )
        if may_be_waiting and (reply := await self.holding.join(request)) is not None:
            return reply
        key = None
        if may_use_inbox and (self.settings.ask_via == "inbox" or request.host_route is None):
            key = request.join_key(self.process)
            if await self._twin_asks_first(key) and (reply := await self.holding.join(request)) is not None:
                return reply
        if self.is_closing:
            return replies.refusal(request.method, "The server is shutting down. Nothing was done.")
        call = self._start(handler, request, key)
        try:
            return await routes.attend(call, request, 0)
        except asyncio.CancelledError:
            # No handle has gone out and nobody was told to wait, so no later request can be for this call.
            call.abandon()
            if not call.times_asked:
                call.cancel()
            raise
        except routes.GoesToInbox:
            pass
        if not call.has_twin:
            return await self.holding.hold(request, call.id, is_first=True)
        reply = await self.holding.join(request)
        return reply or replies.refusal(request.method, replies.TWIN_HAS_ENDED)

    def _start(self, handler: Handler, request: HostRequest, key: str | None) -> Call:
        call = Call(self, request)
        task = call.start(handler)
        self.calls[call.id] = call
        self._tasks.add(task)
        if key is not None:
            self._first_of.setdefault(key, call)

        def forget(_: object) -> None:
            del self.calls[call.id]
            self._tasks.discard(task)
            if key is not None and self._first_of.get(key) is call:
                del self._first_of[key]

        task.add_done_callback(forget)
        return call

    async def _twin_asks_first(self, key: str) -> bool:
        """Give an identical call that has just started a moment to ask, so that only one body runs."""
        if (twin := self._first_of.get(key)) is None:
            return False
        await until(lambda: twin.times_asked > 0 or twin.ended, _TWIN_WAIT)
        if twin.times_asked:
            await until(lambda: bool(twin.questions) or twin.abandoned or twin.ended, self.settings.hold)
        return bool(twin.questions) or twin.has_twin

    @property
    def has_ledger(self) -> bool:
        """False only while nobody has made the SQLite file, which a server that never asks must not do."""
        return "://" in self.settings.database or os.path.exists(self.settings.database)

    async def _resume(self, retry: HostRequest, call_id: str, number: int) -> Any:
        call = self.calls.get(call_id)
        try:
            if call is None or call.request.fingerprint != retry.fingerprint:
                from askback.asking.following import follow

                return await follow(self, retry, call_id, number)
            question = call.open_question
            if question and question.number == number and question.route == "round_trip":
                if (closing := routes.answer_in(retry, number)) is None:
                    return routes.input_required(question)
                if call.offered is None:
                    call.latest = retry
                call.offer(number, closing)
            return await routes.attend(call, retry, number)
        except routes.GoesToInbox:
            return await self.holding.hold(retry, call_id, is_first=True)

    @asynccontextmanager
    async def listen(self, call_id: str) -> AsyncIterator[Bell]:
        """A bell for news of a call in any process. It also rings when this one starts to shut down."""
        async with self.server.database.listen(call_topic(call_id)) as bell:
            self.when_closing.append(bell.ring)
            try:
                yield bell
            finally:
                self.when_closing.remove(bell.ring)

    @property
    def is_busy(self) -> bool:
        """Whether any body is at work, rather than waiting for an answer."""
        return any(call.open_question is None or call.offered for call in self.calls.values())

    def lose_host(self) -> None:
        """The one host has gone for good, so nobody will collect what the inbox decides."""
        self.host_is_gone = True
        for call in self.calls.values():
            call.bell.ring()

    async def close(self) -> None:
        """Withdraw every open question, give the bodies a moment to end, and cancel those that do not."""
        self.is_closing = True
        for notify in self.when_closing:
            notify()
        for call in self.calls.values():
            call.abandon()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_TIME_TO_FINISH)
        for call in self.calls.values():
            call.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_TIME_TO_UNWIND)
        for task in self._tasks:
            task.cancel()
        self._tasks.clear()
        if "questioner" in vars(self):
            self.questioner.leases.stop()
        if "holding" in vars(self):
            await self.holding.close()


async def until(condition: Callable[[], bool], seconds: float) -> None:
    """Poll for a condition that is about to hold. For rare, short waits only."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + seconds
    while not condition() and loop.time() < deadline:  # noqa: ASYNC110
        await asyncio.sleep(0.005)
