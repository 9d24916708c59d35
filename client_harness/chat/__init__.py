"""The model, tool, model loop over MCP servers."""

from client_harness.chat.client import MCPClient

__all__ = ["MCPClient"]
