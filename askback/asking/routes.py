"""A request attends a call: it carries each question by its route, until there is something to return."""

from typing import Any

import anyio
from mcp.shared.exceptions import MCPError
from mcp.shared.message import ServerMessageMetadata
from mcp_types import CONNECTION_CLOSED, ElicitResult, Request
from pydantic import ValidationError

from askback.asking import replies
from askback.asking.call import Call
from askback.asking.request import HostRequest
from askback.bell import Bell
from askback.ledger.records import MALFORMED, UNREACHABLE, WITHDRAWN, Closing, Progress, Question

_HANDLE = "askback:"


class GoesToInbox(Exception):
    """The call's next question is in the inbox, where `holding` takes over."""


async def attend(call: Call, request: HostRequest, done: int) -> Any:
    """Attend a call of this process, whose first `done` questions are dealt with."""
    bell = Bell()
    with call.watch(bell.ring):
        while True:
            if call.has_twin:
                raise GoesToInbox
            if len(call.questions) > done and call.questions[done].route == "push":
                await _push(call, request, call.questions[done])
                done += 1
            elif call.ended and call.reply is None:
                if call.error:
                    raise call.error
                return call.result
            elif call.in_ledger and (reply := next_reply(request, call.progress(), done)) is not None:
                return reply
            else:
                await bell.wait()


def next_reply(request: HostRequest, progress: Progress, done: int) -> dict[str, Any] | None:
    """What follows question number `done`, or None if nothing does yet. It never changes once there."""
    if progress.state != "lost" and len(progress.questions) > done:
        question = progress.questions[done]
        if question.route == "inbox":
            raise GoesToInbox
        return input_required(question)
    return None if progress.state == "running" else replies.final(request.method, progress)


def input_required(question: Question) -> dict[str, Any]:
    if question.schema is None:
        params: dict[str, Any] = {"mode": "url", "message": question.message, "url": question.url}
    else:
        params = {"mode": "form", "message": question.message, "requestedSchema": question.schema}
    requests = {_key(question.number): {"method": "elicitation/create", "params": params}}
    return try_again(question.call_id, question.number) | {"inputRequests": requests}


def try_again(call_id: str, number: int) -> dict[str, Any]:
    """A round with nothing to answer, which a host simply retries."""
    return {"resultType": "input_required", "requestState": f"{_HANDLE}{call_id}:{number}"}


def retried(request: HostRequest) -> tuple[str, int] | None:
    """The call id and question number that a retry is for. The SDK has unsealed and checked them."""
    state: str | None = request.params.request_state
    if state is None or not state.startswith(_HANDLE):
        return None
    call_id, _, number = state.removeprefix(_HANDLE).partition(":")
    return (call_id, int(number)) if number.isdecimal() else None


def answer_in(retry: HostRequest, number: int) -> Closing | None:
    responses = retry.params.input_responses or {}
    return _closing(retry, responses[_key(number)]) if _key(number) in responses else None


def _key(number: int) -> str:
    return f"question-{number}"


def _closing(request: HostRequest, result: object) -> Closing:
    if not isinstance(result, ElicitResult):
        return MALFORMED
    content = result.content if result.action == "accept" else None
    return Closing("answered", result.action, content, answered_by=request.sender)


async def _push(call: Call, request: HostRequest, question: Question) -> None:
    """Send the question and offer the reply to the body, unless the question closes first."""

    def stop_if_closed() -> None:
        if call.open_question is not question:
            scope.cancel()

    params = call.elicitations.pop(question.number)
    if call.open_question is not question:
        return
    with anyio.CancelScope() as scope, call.watch(stop_if_closed), request.on_drop(call.abandon):
        call.offer(question.number, await _send(request, params))


async def _send(request: HostRequest, params: dict[str, Any]) -> Closing:
    # Untyped, because the SDK's own class always adds `mode`, which 2025-06-18 does not have.
    elicitation: Any = Request[dict[str, Any], str](method="elicitation/create", params=params)
    on_this_request = ServerMessageMetadata(related_request_id=request.context.request_id)
    try:
        result = await request.context.session.send_request(
            elicitation, ElicitResult, metadata=on_this_request
        )
    except ValidationError:
        return MALFORMED
    except MCPError as error:
        return WITHDRAWN if error.code == CONNECTION_CLOSED else UNREACHABLE
    await anyio.lowlevel.checkpoint_if_cancelled()
    return _closing(request, result)
