"""A retry for a call that is not live in this process: it has ended, or another process runs it."""

from typing import TYPE_CHECKING, Any

from mcp.shared.exceptions import MCPError
from mcp_types import INVALID_PARAMS

from askback.asking import routes
from askback.asking.patience import patiently
from askback.asking.request import HostRequest
from askback.ledger import moves, views
from askback.ledger.records import OWNER_CHECK, Progress
from askback.storage.database import Database

if TYPE_CHECKING:
    from askback.asking.desk import Desk

_LAST_WAIT = 0.5


async def look(database: Database, request: HostRequest, call_id: str) -> Progress:
    progress = await patiently(database, views.progress, call_id, request.fingerprint)
    if progress is None:
        raise MCPError(INVALID_PARAMS, "Invalid or expired requestState", {"reason": "invalid_request_state"})
    return progress


async def follow(desk: "Desk", retry: HostRequest, call_id: str, number: int) -> dict[str, Any]:
    """Record the retry's answer, if the question is still open, and return what came next."""
    database, is_leaving = desk.server.database, False
    async with desk.listen(call_id) as bell:
        progress = await look(database, retry, call_id)
        for question in progress.questions:
            if question.number == number and question.route == "round_trip" and question.state == "open":
                if (closing := routes.answer_in(retry, number)) is None:
                    return routes.input_required(question)
                await patiently(database, moves.close, question, closing, by_owner=False)
        while (reply := routes.next_reply(retry, progress, number)) is None:
            if is_leaving:
                return routes.try_again(call_id, number)
            is_leaving = desk.is_closing
            await bell.wait(_LAST_WAIT if is_leaving else OWNER_CHECK)
            progress = await look(database, retry, call_id)
        return reply
