"""The user's hosts: their settings files, registering servers in them, and finding out what is wrong."""

from client_harness.hosts.entries import ServerEntry
from client_harness.hosts.lookup import find_server

__all__ = ["ServerEntry", "find_server"]
