"""`call TARGET TOOL [JSON]`"""

from typing import Any

import click

from client_harness import options
from client_harness.answers import ScriptedAnswer
from client_harness.calls import Result
from client_harness.connection import Connection, connect
from client_harness.errors import CheckFailed
from client_harness.output import print_json, say
from client_harness.running import run
from client_harness.transcript import describe_questions, describe_result


@click.command()
@click.argument("target")
@click.argument("tool")
@options.arguments_argument
@options.answer_option
@options.profile_option
@options.config_option
@options.header_option
@options.token_option
@options.timeout_option
@options.trace_option
@options.json_option
def command(
    target: str,
    tool: str,
    arguments: dict[str, Any],
    answers: list[ScriptedAnswer] | None,
    as_json: bool,
    **connection: Any,
) -> None:
    """Call TOOL on TARGET with the arguments in JSON (or in @FILE, or - for stdin).

    With no --answer, you answer the tool's questions in the terminal. The result goes to stdout,
    and all else to stderr.
    """

    async def call() -> Result:
        async with connect(target, **connection) as server:
            return await _call(server, tool, arguments, answers)

    try:
        result = run(call)
    except CheckFailed as failure:
        if failure.result is not None:
            _show(failure.result, as_json=as_json, with_questions=True)
        raise
    _show(result, as_json=as_json, with_questions=answers is not None)
    if result.is_error:
        raise SystemExit(1)


async def _call(
    server: Connection, tool: str, arguments: dict[str, Any], answers: list[ScriptedAnswer] | None
) -> Result:
    return await server.call(tool, arguments, answers=answers)


def _show(result: Result, *, as_json: bool, with_questions: bool) -> None:
    if with_questions and result.questions:
        say(describe_questions(result.questions), err=True)
    if as_json:
        print_json(result.raw.model_dump(by_alias=True, mode="json", exclude_none=True))
    else:
        say(describe_result(result))
