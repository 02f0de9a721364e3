"""`forkyard --on HOST …`, and the command that a window's link runs there."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

import click

from forkyard.cli.loaders import NAMES
from forkyard.system.errors import BadInputError

commands = click.Group()


@commands.command("link", hidden=True)
@click.argument("window", type=lambda word: bytes.fromhex(word).hex())
@click.argument("number", type=int)
def link_command(window: str, number: int) -> None:
    from forkyard.servers.bridge import serve_link

    serve_link(window, number)


def run_on(name: str, arguments: list[str]) -> NoReturn:
    """The window opens here, on that machine's data. Any other command runs there."""
    from forkyard.servers.server import SSH_FAILED, server_named

    server = server_named(name)
    match arguments:
        case [] | ["window"]:
            _open_window(name, None)
        case ["window", folder] if not folder.startswith("-"):
            _open_window(name, folder)
        case [folder] if os.path.basename(folder) != folder:
            _open_window(name, folder)
        case [word] if word not in NAMES and not word.startswith("-"):
            raise BadInputError(f'There is no command "{word}". For a folder, give ./{word}.')
    # A terminal there would mix stderr into stdout, which a pipe or a file here must not get.
    is_terminal = all(each and each.isatty() for each in (sys.stdin, sys.stdout, sys.stderr))
    argv = server.in_terminal(arguments) if is_terminal else server.command(arguments, "-T")
    try:
        status = subprocess.call(argv)
    except KeyboardInterrupt:
        status = SSH_FAILED
    if status == SSH_FAILED:
        click.echo(f"Error: No connection to {name}. Any work there goes on.", err=True)
    sys.exit(status)


def _open_window(name: str, folder: str | None) -> NoReturn:
    from forkyard.ui.boot.requirements import require_window

    require_window()
    from forkyard.ui.boot.app import run_window

    sys.exit(run_window(Path(folder) if folder else None, server=name))
