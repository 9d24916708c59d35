"""A tool that asks, as fastmcp's users write it."""

from fastmcp import Context, FastMCP
from pydantic import BaseModel

mcp = FastMCP("on-fastmcp")
paid = []


class Confirm(BaseModel):
    confirm: bool


@mcp.tool
async def pay(ctx: Context) -> str:
    answer = await ctx.elicit("Pay 12.50?", response_type=Confirm)
    if answer.action != "accept" or not answer.data.confirm:
        return "Not paid"
    paid.append(12.5)
    return "Paid"


@mcp.tool
def payments() -> int:
    return len(paid)


mcp.run(show_banner=False)
