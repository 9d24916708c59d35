"""The launcher for `python -m mcp_server_orders`."""

from askback_orders.cli import main

if __name__ == "__main__":
    main()
