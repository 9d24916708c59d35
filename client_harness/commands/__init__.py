"""One module for each command. Each holds a click command named `command`."""
