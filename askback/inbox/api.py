"""The inbox as a Python API. The terminal and the page are both built on it."""

import os
import secrets
import time
from collections.abc import AsyncGenerator, Mapping
from contextlib import suppress
from typing import Any, Self

from askback.errors import DatabaseError, DatabaseUnavailable, InvalidAnswer, QuestionClosed
from askback.forms import check_answer
from askback.ledger import moves, presence, views
from askback.ledger.records import INBOX_TOPIC, OWNER_CHECK, Action, Closing, Outcome, Question, call_topic
from askback.settings import Settings
from askback.storage.database import Database


class Inbox:
    """The questions that wait for a person, in one database.

    `database` is a path, a URL or a `Database`; left out, it is the one that servers use by default.
    With a `principal`, nobody else's questions exist for this inbox.
    """

    def __init__(
        self, database: str | os.PathLike[str] | Database | None = None, principal: str | None = None
    ) -> None:
        self._owns_database = not isinstance(database, Database)
        if not isinstance(database, Database):
            database = Database(Settings.load(database=database).database)
        self.database = database
        self.principal = principal

    async def __aenter__(self) -> Self:
        await self.database.run(moves.open_ledger, self.database)
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._owns_database:
            self.database.close()

    async def pending(self) -> list[Question]:
        """The questions that can be answered here now, oldest first."""
        return await self.database.run(views.open_in_inbox, self.database, self.principal)

    async def get(self, id: str) -> Question | None:
        """A question in any state, or None if this inbox knows none with that id."""
        if not (id.isascii() and id.isalnum()):
            return None
        return await self.database.run(views.question, self.database, id, self.principal)

    async def answer(
        self, id: str, action: Action, content: Mapping[str, Any] | None = None, *, by: str | None = None
    ) -> Question:
        """Answer a question, which resumes its tool. `by` names who answered, in the audit trail.

        Raises `InvalidAnswer`, and leaves the question open, if `content` does not fit the form.
        Raises `QuestionClosed` if the question has expired, was withdrawn, or was answered first elsewhere.
        """
        if action not in ("accept", "decline", "cancel"):
            raise InvalidAnswer({"action": f"must be accept, decline or cancel, not {action!r}"})
        question = await self._answerable(id)
        filled = None
        if action == "accept" and question.schema is not None:
            if not isinstance(content, Mapping | None):
                raise InvalidAnswer({"content": "must map the form's fields to their values"})
            filled = dict(content or {})
            if problems := check_answer(question.schema, filled):
                raise InvalidAnswer(problems)
        closing = Closing("answered", action, filled, answered_by=by or self.principal or _local_user())
        if not await self.database.run(moves.close, self.database, question, closing, by_owner=False):
            raise QuestionClosed(id, _why_closed(await self.get(id)))
        question = closing.of(question)
        with suppress(DatabaseError):  # raising would say "not answered" of an answer that is being acted on
            question = await self.get(id) or question
        return question

    async def _answerable(self, id: str) -> Question:
        question = await self.get(id)
        if question is None or question.route != "inbox":
            raise QuestionClosed(id, "unknown")
        if question.state != "open":
            raise QuestionClosed(id, question.state)
        return question

    async def outcome(self, id: str, timeout: float = 30.0) -> Outcome:
        """Wait for the call that asked this question to end.

        The outcome is still `running` if the call asks a further question first, or `timeout` passes.
        """
        deadline = time.monotonic() + timeout
        question = await self.get(id)
        if question is None:
            raise QuestionClosed(id, "unknown")
        async with self.database.listen(call_topic(question.call_id)) as bell:
            while (question := await self.get(id) or question).outcome.state == "running":
                left = deadline - time.monotonic()
                if left <= 0 or await self.database.run(views.has_sequel, self.database, question):
                    break
                await bell.wait(min(left, OWNER_CHECK))
        return question.outcome

    async def history(self, limit: int | None = None) -> list[Question]:
        """The audit trail: questions on every route, newest first, each with its call's `outcome`."""
        return await self.database.run(views.history, self.database, self.principal, limit)

    async def watch(self) -> AsyncGenerator[list[Question], None]:
        """Yield the pending questions now, and again whenever they change.

        While the loop waits for the next change, and for 30 seconds after, servers take it that a
        person may be looking, and hold their calls. Use `contextlib.aclosing` to end that at once.
        """
        database, watcher_id = self.database, secrets.token_hex(8)
        shown: list[Question] | None = None
        renew_at = 0.0
        async with database.listen(INBOX_TOPIC) as bell:
            try:
                while True:
                    try:
                        if time.monotonic() >= renew_at:
                            await database.run(presence.keep_watching, database, watcher_id, self.principal)
                            renew_at = time.monotonic() + presence.WATCH_LEASE / 3
                        pending = await self.pending()
                    except DatabaseUnavailable:
                        await bell.wait(moves.RETRY_PAUSE)
                        continue
                    if pending != shown:
                        shown = pending
                        yield list(pending)
                    await bell.wait(OWNER_CHECK if pending else renew_at - time.monotonic())
            finally:
                with suppress(DatabaseUnavailable):
                    await database.run(presence.stop_watching, database, watcher_id)


def _why_closed(question: Question | None) -> str:
    if question is None:
        return "unknown"
    # Past its time, a question takes no answer even before its owner has recorded that.
    return "expired" if question.state == "open" else question.state


def _local_user() -> str:
    import getpass

    try:
        return getpass.getuser()
    except (OSError, KeyError):
        return "local user"
