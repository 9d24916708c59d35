"""A server on the bare SDK, with a tool for each way of asking. `desk.py TRANSPORT PORT` serves HTTP."""

import os
import sys
import uuid
from datetime import UTC, datetime
from typing import Annotated

import anyio
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from pydantic import BaseModel


class Confirm(BaseModel):
    confirm: bool


class Guest(BaseModel):
    name: str
    seats: int = 2


def ask_guest():
    return Elicit("Who is the room for?", Guest)


def ask_confirm(guest: Annotated[Guest, Resolve(ask_guest)]):
    return Elicit(f"Book it for {guest.name}?", Confirm)


def ask_with_fresh_id():
    return Elicit(f"Confirm booking {uuid.uuid4()}?", Confirm)


def build():
    mcp = MCPServer("desk", log_level="CRITICAL")
    mcp.bookings = bookings = []

    @mcp.tool()
    async def book_pushed(room: str, ctx: Context) -> str:
        """Asks with ctx.elicit, which works only in the handshake era."""
        answer = await ctx.elicit(f"Book {room}?", Confirm)
        if answer.action != "accept" or not answer.data.confirm:
            return f"Not booked: {answer.action}"
        bookings.append(room)
        return f"Booked {room}"

    @mcp.tool()
    async def book(
        room: str,
        guest: Annotated[Guest, Resolve(ask_guest)],
        consent: Annotated[Confirm, Resolve(ask_confirm)],
    ) -> dict[str, object]:
        """Asks twice with Resolve, which works in both eras."""
        if consent.confirm:
            bookings.append(room)
        return {"booked": consent.confirm, "id": len(bookings), "guest": guest.model_dump()}

    @mcp.tool()
    async def book_forever(consent: Annotated[Confirm, Resolve(ask_with_fresh_id)]) -> str:
        if consent.confirm:
            bookings.append("any")
        return "Done"

    @mcp.tool()
    async def sign_in(url: str, ctx: Context) -> str:
        return (await ctx.elicit_url("Sign in first", url, "sign-in")).action

    @mcp.tool()
    async def list_bookings() -> dict[str, object]:
        return {"rooms": bookings, "as_of": datetime.now(UTC).isoformat()}

    @mcp.tool()
    async def echo(value: object) -> dict[str, object]:
        return {"value": value}

    @mcp.tool()
    async def sleep(seconds: float) -> str:
        bookings.append("sleep")
        await anyio.sleep(seconds)
        return "Awake"

    @mcp.tool()
    async def header(name: str, ctx: Context) -> str:
        return ctx.request_context.request.headers.get(name, "")

    @mcp.tool()
    async def variable(name: str) -> str:
        return os.environ.get(name, "")

    @mcp.resource("desk://hours")
    def hours() -> str:
        return "9 to 5"

    return mcp


if __name__ == "__main__":
    if len(sys.argv) > 1:
        build().run(sys.argv[1], port=int(sys.argv[2]))
    else:
        build().run()
