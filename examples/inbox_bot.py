"""A bot that declines every question from one tool, and leaves the rest to a person.

Run it beside the order server with `python examples/inbox_bot.py cancel_order`.
"""

import argparse
import asyncio
from contextlib import suppress

from askback import Inbox, QuestionClosed


async def decline_all(tool: str, database: str | None) -> None:
    async with Inbox(database) as inbox:
        # Not `inbox.watch()`: that tells servers that a person is looking, and they would open no page.
        while True:
            for question in await inbox.pending():
                if question.tool != tool:
                    continue
                with suppress(QuestionClosed):  # A person was quicker, or the question expired.
                    await inbox.answer(question.id, "decline", by="inbox_bot")
                    outcome = await inbox.outcome(question.id)
                    print(f"Declined {question.message!r}: {outcome.summary!r}", flush=True)
            await asyncio.sleep(0.5)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Decline every question that one tool asks.")
    parser.add_argument("tool")
    parser.add_argument("database", nargs="?", help="default: the one that servers use")
    arguments = parser.parse_args()
    with suppress(KeyboardInterrupt):
        asyncio.run(decline_all(arguments.tool, arguments.database))
