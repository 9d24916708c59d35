"""The server that the suite's server scenarios call. The suite fixes the names, and most of the texts."""

from askback import FastMCP
from tests.conformance.server import content, notifications, questions

mcp = FastMCP("askback-conformance", version="1.0.0")
for part in (content, notifications, questions):
    part.add_to(mcp)
mcp.run()
