"""A server in the style of SDK 1.x. Only the import differs: it was `from mcp.server.fastmcp import ...`.

python examples/sdk1_style.py
askback-harness call http://127.0.0.1:12345/sse reserve_table '{"guests": 4}'
"""

from pydantic import BaseModel, Field

from askback import Context, FastMCP

mcp = FastMCP("restaurant", port=12345)


class Reservation(BaseModel):
    name: str = Field(description="Whose name is the table under? 请问贵姓？")
    window: bool = Field(default=False, description="By the window?")


@mcp.tool()
async def reserve_table(guests: int, ctx: Context) -> str:
    """Reserve a table for tonight."""
    print(f"reserve_table({guests})")
    result = await ctx.elicit(message=f"A table for {guests} is free at 19:00.", schema=Reservation)
    if result.action == "accept" and result.data:
        return f"Reserved for {result.data.name}{' by the window' if result.data.window else ''}."
    return f"Not reserved ({result.action})."


if __name__ == "__main__":
    mcp.run(transport="sse")
