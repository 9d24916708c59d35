"""Tools that send notifications: logs, progress and changed lists."""

from itertools import count

import anyio
from mcp.server.mcpserver.prompts import Prompt

from askback import Context

PAUSE = 0.05


def add_to(mcp):
    serial = count(1)

    @mcp.tool("test_logging_tool")
    @mcp.tool()
    async def test_tool_with_logging(ctx: Context):
        """Log three lines."""
        await ctx.info("Tool execution started")
        for line in ("Tool processing data", "Tool execution completed"):
            await anyio.sleep(PAUSE)
            await ctx.info(line)
        return "Logged three lines."

    @mcp.tool()
    async def test_tool_with_progress(ctx: Context):
        """Report progress three times."""
        await ctx.report_progress(0, 100)
        for done in (50, 100):
            await anyio.sleep(PAUSE)
            await ctx.report_progress(done, 100)
        return "Reported progress three times."

    @mcp.tool()
    async def test_trigger_tool_change(ctx: Context):
        """Add a tool to the list."""
        mcp.add_tool(lambda: "Added later.", name=f"added_{next(serial)}", description="A late arrival.")
        await ctx.notify_tools_changed()
        return "Added a tool."

    @mcp.tool()
    async def test_trigger_prompt_change(ctx: Context):
        """Add a prompt to the list."""
        name = f"added_{next(serial)}"
        mcp.add_prompt(Prompt.from_function(lambda: "Added later.", name=name, description="A late arrival."))
        await ctx.notify_prompts_changed()
        return "Added a prompt."
