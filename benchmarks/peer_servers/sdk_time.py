"""The time tools on the bare SDK: over stdio, or over HTTP if a port (and perhaps `json`) is given."""

import sys

import clock
from mcp.server.mcpserver import MCPServer

mcp = MCPServer("time", log_level="WARNING")
mcp.add_tool(clock.get_current_time)
mcp.add_tool(clock.convert_time)
if sys.argv[1:]:
    mcp.run("streamable-http", port=int(sys.argv[1]), json_response="json" in sys.argv)
else:
    mcp.run()
