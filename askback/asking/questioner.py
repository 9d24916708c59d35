"""The body's side of a question: record it, wait for its one move, and read the answer."""

import asyncio
import logging
import time
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

import anyio

from askback.answers import Accepted, Cancelled, Declined
from askback.asking import replies
from askback.asking.call import Call, new_id, unasked
from askback.asking.leases import Leases
from askback.asking.patience import patiently
from askback.asking.request import Prompt
from askback.errors import DatabaseError, InvalidAnswer, LimitReached
from askback.ledger import moves, views
from askback.ledger.records import EXPIRED, WITHDRAWN, Closing, Question, Route, call_topic

if TYPE_CHECKING:
    from askback.asking.desk import Desk

logger = logging.getLogger(__name__)


class Questioner:
    def __init__(self, desk: "Desk") -> None:
        self._desk = desk
        self._settings = desk.settings
        self._database = desk.server.database
        self.leases = Leases(self._database, self._settings)
        self._open: Counter[str | None] = Counter()

    async def ask(self, call: Call, prompt: Prompt) -> Accepted[Any] | Declined | Cancelled:
        question = self._compose(call, prompt)
        if question is None:
            await anyio.lowlevel.checkpoint()
            return unasked("unreachable")
        principal, limit = question.principal, self._settings.max_open_questions
        if self._open[principal] >= limit:
            raise LimitReached(
                f"Too many open questions: the limit is {limit} (--max-open-questions). "
                "Answer some, or let them expire, and call again."
            )
        self._open[principal] += 1
        try:
            with self._database.bells.hung(call_topic(call.id), call.bell):
                if not await self._record(call, question):
                    return unasked("withdrawn")
                closed = await self._settle(call, question)
            return await self._read(prompt, closed)
        except DatabaseError:
            call.abandon()
            raise
        finally:
            self._open[principal] -= 1
            if not self._open[principal]:
                del self._open[principal]

    def _compose(self, call: Call, prompt: Prompt) -> Question | None:
        """The question with its route, or None if no route reaches the person."""
        request, ask_via = call.latest, self._settings.ask_via
        question_id, number = new_id(), len(call.questions) + 1
        # Once in the inbox, a call may have no request open that could carry a question.
        stays_in_inbox = ask_via == "inbox" or (call.questions and call.questions[-1].route == "inbox")
        route: Route | None = None if stays_in_inbox else request.host_route
        params = request.elicitation(prompt, question_id) if route else None
        if route is None or params is None:
            if ask_via == "host":
                return None
            route, params = "inbox", {"requestedSchema": prompt.form and prompt.form.schema}
        elif route == "push":
            call.elicitations[number] = params
        now = datetime.now(UTC)
        return Question(
            id=question_id,
            call_id=call.id,
            number=number,
            server=request.server,
            tool=request.name,
            arguments=request.arguments,
            principal=request.principal,
            route=route,
            message=prompt.message,
            schema=params.get("requestedSchema"),
            url=prompt.url,
            subject=prompt.subject,
            asked_at=now,
            expires_at=now + timedelta(seconds=self._settings.question_ttl),
        )

    async def _record(self, call: Call, question: Question) -> bool:
        join_key = None
        if question.route == "inbox":
            self._desk.went_to_inbox.add(question.tool)
            join_key = call.request.join_key(self._desk.process)
        call.in_ledger = question
        self.leases.hold(call)
        arguments = (question, call.request.fingerprint, join_key, self._settings.lease)
        try:
            if await patiently(self._database, moves.ask, *arguments):
                return True
        except asyncio.CancelledError:
            # The write may still be on its way. Repeating it is harmless, and tells its fate.
            with suppress(DatabaseError):
                if await self._database.run(moves.ask, self._database, *arguments):
                    call.questions.append(WITHDRAWN.of(question))
                    call.changed()
                    await self._take_back(call, question)
            call.abandoned |= len(call.questions) < question.number
            raise
        call.in_ledger = call.questions[-1] if call.questions else None
        call.has_twin = call.in_ledger is None
        if call.has_twin:
            self.leases.release(call)
        call.abandon()
        call.changed()
        return False

    async def _settle(self, call: Call, question: Question) -> Question:
        """Show the question to the call's requests, and return it once it has closed."""
        call.offered = None
        call.questions.append(question)
        call.changed()
        self._desk.server.observer.opened(question)
        try:
            call.in_ledger = await self._wait(call, question)
            call.abandoned |= call.in_ledger.reason == "withdrawn"
            return call.in_ledger
        except asyncio.CancelledError:
            await self._take_back(call, question)
            raise
        finally:
            known = call.in_ledger or question
            call.questions[-1] = known if known.state != "open" else WITHDRAWN.of(question)
            call.changed()
            self._desk.server.observer.closed(call.questions[-1])

    async def _take_back(self, call: Call, question: Question) -> None:
        """The tool stopped waiting, as under a timeout of its own: an answer would now go nowhere."""
        database, is_awaited = self._database, not call.abandoned
        with suppress(DatabaseError):
            await database.run(moves.close, database, question, WITHDRAWN, True, is_awaited=is_awaited)

    async def _wait(self, call: Call, question: Question) -> Question:
        expires = question.expires_at.timestamp()
        while True:
            rung = False
            if (closing := self._due(call, question)) is None:
                # In short steps, because timers stand still while a laptop sleeps and `expires` does not.
                rung = await call.bell.wait(min(expires - time.time(), 60))
                closing = self._due(call, question)
            if closing is not None:
                call.offered = None
                if await patiently(self._database, moves.close, question, closing, True):
                    return closing.of(question)
                stored = await patiently(self._database, views.question, question.id)
            elif rung:
                try:
                    stored = await self._database.run(views.question, self._database, question.id)
                except DatabaseError:
                    continue  # the next renewal of the lease rings again
            else:
                continue
            if stored is None or stored.outcome.state == "lost":
                return WITHDRAWN.of(question)
            if stored.state != "open":
                return stored

    def _due(self, call: Call, question: Question) -> Closing | None:
        if time.time() >= question.expires_at.timestamp():
            return EXPIRED
        if call.offered is not None:
            return call.offered
        if call.abandoned or (self._desk.host_is_gone and question.route == "inbox"):
            return WITHDRAWN
        return None

    async def _read(self, prompt: Prompt, question: Question) -> Accepted[Any] | Declined | Cancelled:
        about: dict[str, Any] = {"id": question.id, "route": question.route, "by": question.answered_by}
        if question.action == "decline":
            return Declined(**about)
        if question.action != "accept":
            return Cancelled(reason=question.reason, **about)
        try:
            return Accepted(data=prompt.form.parse(question.content) if prompt.form else None, **about)
        except InvalidAnswer as invalid:
            logger.info("An answer for %r did not fit its form: %s", question.tool, sorted(invalid.problems))
            await patiently(self._database, moves.mark_invalid, question)
            return Cancelled(reason="invalid_answer", **about)

    async def finish(self, call: Call) -> None:
        """Store the reply. If the database is out, a push or a retry to this process gets it meanwhile."""
        assert call.in_ledger is not None and call.reply is not None
        outcome = replies.outcome(call.reply, call.summary)
        try:
            while True:
                try:
                    return await self._database.run(
                        moves.finish, self._database, call.in_ledger, call.reply, outcome
                    )
                except DatabaseError as error:
                    if not call.questions:
                        return  # the database failed the first question already, and the tool said so
                    if not call.ended:
                        logger.warning("The outcome of %r is not stored yet. %s", call.request.name, error)
                        call.end()
                    await asyncio.sleep(moves.RETRY_PAUSE)
        finally:
            self.leases.release(call)

    async def open_beside(self, call: Call, subject: str | None) -> list[Question]:
        server, principal = call.request.server, call.request.principal
        if self._database.bells.is_alone():  # then this process holds every open question, and need not read
            held = filter(None, (other.open_question for other in self._desk.calls.values()))
            found = [
                asked for asked in held if asked.principal == principal and subject in (None, asked.subject)
            ]
        else:
            found = await patiently(self._database, views.open_in_server, server, principal or "", subject)
        return [question for question in found if question.call_id != call.id]
