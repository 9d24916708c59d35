"""Hosts for the order server, on the SDK's own client."""

import inspect
import os
import sys
from contextlib import asynccontextmanager

from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult

from askback_orders.server import build_server
from tests.orders.shop import items

SERVER = [sys.executable, "-m", "mcp_server_orders"]


def accept(**content):
    return ElicitResult(action="accept", content=content)


YES = accept(confirm=True)
DECLINE = ElicitResult(action="decline")


class Host:
    """Gives the queued answers in turn, and then yes. A function in the queue is called for its answer."""

    def __init__(self):
        self.client = None
        self.answers = []
        self.asked = []

    async def answer(self, _context, question):
        self.asked.append(question)
        answer = self.answers.pop(0) if self.answers else YES
        answer = answer() if callable(answer) else answer
        return await answer if inspect.isawaitable(answer) else answer

    @property
    def messages(self):
        return [question.message for question in self.asked]

    async def call(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content[0].text
        return result.structured_content

    async def error(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error, result.structured_content
        return result.content[0].text

    async def order(self, key=None, note=None, **quantities):
        return await self.call("create_order", items=items(**quantities), idempotency_key=key, note=note)


@asynccontextmanager
async def connected(target, mode="auto", can_ask=True):
    host = Host()
    async with Client(
        target, mode=mode, elicitation_callback=host.answer if can_ask else None
    ) as host.client:
        yield host


@asynccontextmanager
async def in_process(db, mode="auto", can_ask=True, **options):
    """A server with connections of its own to the database, as another process would have."""
    server = build_server(database=db.location, **options)
    try:
        async with connected(server, mode, can_ask) as host:
            yield host
    finally:
        server.database.close()


def subprocess_on(db, *flags):
    arguments = [*SERVER[1:], "--database", db.location, *flags]
    return StdioServerParameters(command=SERVER[0], args=arguments, env=dict(os.environ))
