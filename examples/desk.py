"""The smallest server that asks. Try it: askback-harness call examples/desk.py book '{"room": "201"}'"""

from askback import Context, FastMCP

mcp = FastMCP("desk")


@mcp.tool()
async def book(room: str, ctx: Context) -> str:
    if not await ctx.confirm(f"Book room {room}?"):
        return "Not booked."
    return f"Room {room} is booked."


if __name__ == "__main__":
    mcp.run()
