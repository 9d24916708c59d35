"""A bot that keeps one tool switched off: it declines that tool's questions, and leaves the rest to a person.

python examples/inbox_bot.py cancel_order [DATABASE]
"""

import argparse
import asyncio
from contextlib import suppress

from askback import Inbox, QuestionClosed


async def decline_all(tool: str, database: str | None) -> None:
    async with Inbox(database) as inbox:
        async for pending in inbox.watch():
            for question in pending:
                if question.tool != tool:
                    continue
                with suppress(QuestionClosed):  # A person was quicker, or the question expired.
                    await inbox.answer(question.id, "decline", by="inbox_bot")
                    outcome = await inbox.outcome(question.id)
                    print(f"Declined {question.message!r}: {outcome.summary!r}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Decline every question that one tool asks.")
    parser.add_argument("tool")
    parser.add_argument("database", nargs="?", help="default: the one that servers use")
    arguments = parser.parse_args()
    with suppress(KeyboardInterrupt):
        asyncio.run(decline_all(arguments.tool, arguments.database))
