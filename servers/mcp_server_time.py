"""`python -m mcp_server_time`: the command that starts the official time server starts this one."""

from askback_time.cli import main

if __name__ == "__main__":
    main()
