"""The time tools on fastmcp, over stdio."""

import clock
from fastmcp import FastMCP

mcp = FastMCP("time")
mcp.tool(clock.get_current_time)
mcp.tool(clock.convert_time)
mcp.run(show_banner=False)
