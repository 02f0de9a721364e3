"""`forkyard window` and `forkyard demo`."""

import sys
from pathlib import Path

import click

from forkyard import api
from forkyard.cli.common import json_option
from forkyard.system.errors import BadInputError
from forkyard.ui.boot.requirements import has_display, require_window

commands = click.Group()


@commands.command("window")
@click.argument("repo", required=False, type=click.Path(path_type=Path))
def window_command(repo: Path | None) -> None:
    """Open the window, on REPO or on the last project."""
    if repo and not repo.is_dir():
        raise BadInputError(f"{repo} is not a folder.")
    _open_window(repo.absolute() if repo else None)


@commands.command("demo")
@click.option("--terminal", is_flag=True, help="Run it here, even if there is a display.")
@json_option
def demo_command(terminal: bool, as_json: bool) -> None:
    """Watch a run and a goal on a sample project, with scripted agents and data of its own."""
    if terminal or as_json or not has_display():
        from forkyard.cli.demo import demo_in_terminal

        demo_in_terminal(as_json)
    else:
        from forkyard.api.client import Client

        require_window()
        _open_window(Client().call(api.new_run.prepare_demo()), demo=True)


def _open_window(folder: Path | None, *, demo: bool = False) -> None:
    require_window()
    from forkyard.ui.boot.app import run_window

    sys.exit(run_window(folder, demo=demo))
