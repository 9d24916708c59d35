"""The order server: a catalog from a spreadsheet, and orders that a person has confirmed.

Its interface is the `askback-orders` command and the MCP tools, not these modules.
"""
