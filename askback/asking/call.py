"""A call's body, run once as a task of its own so that it can outlive the request that started it."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import anyio

from askback.answers import Accepted, Cancelled, Declined
from askback.asking import replies
from askback.asking.request import HostRequest, Prompt
from askback.bell import Bell
from askback.errors import LimitReached
from askback.ledger.records import Closing, Progress, Question, Reason

if TYPE_CHECKING:
    from askback.asking.desk import Desk

Handler = Callable[[Any, Any], Awaitable[Any]]
current_call: ContextVar["Call | None"] = ContextVar("askback_call", default=None)

MAX_QUESTIONS = 1000
"""Ends a loop that would ask for ever because no answer can come."""


def new_id() -> str:
    """Unguessable, and in order of time, which keeps the ledger's indexes compact."""
    return f"{time.time_ns() // 1_000_000:012x}{secrets.token_hex(10)}"


def unasked(reason: Reason) -> Cancelled:
    return Cancelled(id=new_id(), reason=reason)


class Call:
    """The body runs in `_run`. Requests attend it: they `watch` its `progress` and `offer` it answers."""

    def __init__(self, desk: "Desk", request: HostRequest) -> None:
        self.desk = desk
        self.id = new_id()
        self.request = request
        self.latest = request
        self.summary: str | None = None

        self.questions: list[Question] = []
        self.elicitations: dict[int, dict[str, Any]] = {}
        """By question number: the params to send to the host."""
        self.in_ledger: Question | None = None
        """The last question as the ledger may have it: set before the write, whose fate can be unknown."""
        self.offered: Closing | None = None
        self.abandoned = False
        """Nobody is left to answer: the open question is withdrawn, and so is any later one."""
        self.has_twin = False
        """An identical call reached the inbox first, so requests for this one should join that."""
        self.bell = Bell()
        """Wakes the body while it waits for an answer."""

        self.ended = False
        self.result: Any = None
        self.error: Exception | None = None
        self.reply: dict[str, Any] | None = None

        self.times_asked = 0
        self._one_at_a_time: asyncio.Lock | None = None
        self._watchers: list[Callable[[], None]] = []
        self._scope = anyio.CancelScope()

    def start(self, handler: Handler) -> "asyncio.Task[None]":
        return asyncio.create_task(self._run(handler))

    async def _run(self, handler: Handler) -> None:
        current_call.set(self)
        try:
            with self._scope:
                self.result = await handler(self.request.context, self.request.params)
            if self._scope.cancelled_caught:
                self.error = replies.stopped()
        except asyncio.CancelledError:
            self.error = replies.stopped()
        except Exception as error:
            self.error = error
        try:
            if self._one_at_a_time and self._one_at_a_time.locked():
                # A task that the body left behind is still asking, and must write before the call ends.
                self.abandon()
                await self._one_at_a_time.acquire()
                self._one_at_a_time.release()
            if self.in_ledger:
                self.abandoned = True
                self.reply = replies.stored(self.result, self.error)
                await self.desk.questioner.finish(self)
        finally:
            self.end()

    def end(self) -> None:
        self.ended = True
        self.changed()

    async def ask(self, prompt: Prompt) -> Accepted[Any] | Declined | Cancelled:
        self.times_asked += 1
        if self.times_asked > MAX_QUESTIONS:
            raise LimitReached(f"One call may ask at most {MAX_QUESTIONS} questions.")
        self._one_at_a_time = self._one_at_a_time or asyncio.Lock()
        async with self._one_at_a_time:
            if self.abandoned or self.ended:
                await anyio.lowlevel.checkpoint()
                return unasked("withdrawn")
            return await self.desk.questioner.ask(self, prompt)

    @property
    def open_question(self) -> Question | None:
        return self.questions[-1] if self.questions and self.questions[-1].state == "open" else None

    def progress(self) -> Progress:
        return Progress("finished" if self.ended else "running", tuple(self.questions), self.reply)

    def offer(self, number: int, closing: Closing) -> None:
        """Hand the body a host's answer to a question. All but the first are ignored."""
        question = self.open_question
        if question and question.number == number and self.offered is None and not self.abandoned:
            self.offered = closing
            self.bell.ring()

    def abandon(self) -> None:
        self.abandoned = True
        self.bell.ring()

    def cancel(self) -> None:
        """Raise `CancelledError` in the body, at a point where it is not shielded."""
        self._scope.cancel()

    @contextmanager
    def watch(self, on_change: Callable[[], None]) -> Iterator[None]:
        self._watchers.append(on_change)
        try:
            yield
        finally:
            self._watchers.remove(on_change)

    def changed(self) -> None:
        for on_change in self._watchers:
            on_change()
