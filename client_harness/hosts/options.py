"""The argument and options that `install` and `uninstall` share."""

from pathlib import Path

import click

from client_harness.hosts.known import HOSTS

host_argument = click.argument(
    "host",
    metavar="HOST",
    type=click.Choice(list(HOSTS), case_sensitive=False),
    callback=lambda context, parameter, name: HOSTS[name],
)
"""`host: Host`"""

config_option = click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Edit this file instead of the host's usual one.",
)

scope_option = click.option(
    "--scope",
    type=click.Choice(["user", "project"]),
    help="Your own settings, or the current folder's (the default for claude-code, cursor and vscode).",
)

dry_run_option = click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
