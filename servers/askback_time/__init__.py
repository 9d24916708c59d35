"""The time server. Only `cli` and `server` know of MCP; the rest is plain functions."""
