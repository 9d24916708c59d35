"""The life of a question, and of the call that asks it.

    question:  open -> answered | expired | withdrawn
    call:      running -> finished | lost

Each makes one move, by compare-and-set in the ledger, and these invariants follow:

1. A question has one answer. A repeated retry gets the first outcome again and runs nothing.
2. An answer belongs to one server, principal, tool, set of arguments, message and form.
3. Silence, a timeout, a malformed answer, a cancelled call or a lost connection is never consent.
4. Every wait ends, and open questions are capped.
5. A process holds its calls under a lease. When that lapses, each call is lost, its open question
   is withdrawn, and the process can take no more answers for it. A tool body is never restarted.
"""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Literal

Action = Literal["accept", "decline", "cancel"]
Reason = Literal["expired", "invalid_answer", "withdrawn", "unreachable"]
Route = Literal["push", "round_trip", "inbox"]
QuestionState = Literal["open", "answered", "expired", "withdrawn"]
CallState = Literal["running", "finished", "lost"]


@dataclass(frozen=True, slots=True)
class Outcome:
    """How a call stands: `running`, `finished`, or `lost` with the process that ran it."""

    state: CallState
    summary: str | None = None
    """The tool's `ctx.summarize` line, or else the text of its result."""
    is_error: bool = False
    ended_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class Question:
    """One question, with its answer once it has one. A form has a `schema`; a link has a `url`."""

    id: str
    call_id: str
    number: int
    """1 for the first question of its call."""
    server: str
    tool: str
    arguments: dict[str, Any]
    principal: str | None
    route: Route
    message: str
    schema: dict[str, Any] | None
    url: str | None
    asked_at: datetime
    expires_at: datetime
    subject: str | None = None
    state: QuestionState = "open"
    action: Action | None = None
    content: dict[str, Any] | None = None
    reason: Reason | None = None
    answered_by: str | None = None
    closed_at: datetime | None = None
    outcome: Outcome = Outcome("running")
    earlier: tuple[Outcome, ...] = ()
    """For an open question in the inbox: the identical calls that ended in the last hour, newest first."""


@dataclass(frozen=True, slots=True)
class Closing:
    """The one move that a question makes."""

    state: QuestionState
    action: Action | None = None
    content: dict[str, Any] | None = None
    reason: Reason | None = None
    answered_by: str | None = None

    def of(self, question: Question) -> Question:
        """The question, having just made this move."""
        return replace(
            question,
            state=self.state,
            action=self.action,
            content=self.content,
            reason=self.reason,
            answered_by=self.answered_by,
            closed_at=datetime.now(UTC),
        )


EXPIRED = Closing("expired", reason="expired")
WITHDRAWN = Closing("withdrawn", reason="withdrawn")
UNREACHABLE = Closing("withdrawn", reason="unreachable")
MALFORMED = Closing("answered", "cancel", reason="invalid_answer")


@dataclass(frozen=True, slots=True)
class Progress:
    """What someone who waits for a call needs to know of it."""

    state: CallState
    questions: tuple[Question, ...]
    reply: dict[str, Any] | None = None
    """Once finished: `{"result": ...}` or `{"error": ...}`, as JSON-RPC has them."""
    ended_at: datetime | None = None


OWNER_CHECK = 2.0
"""A killed process rings no bell, so whoever waits on another's call looks at it this often, in seconds."""

INBOX_TOPIC = "inbox"


def call_topic(call_id: str) -> str:
    return f"call:{call_id}"
