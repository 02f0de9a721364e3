"""Options and output that the commands share. Users' and agents' text stays text."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from forkyard import api
from forkyard.system import terminal
from forkyard.system.text import printable

if TYPE_CHECKING:
    from forkyard.api.client import Client
    from forkyard.api.values.projects import Project

json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON on stdout.")
detach_option = click.option("--detach", is_flag=True, help="Return at once; a worker goes on.")
repo_option = click.option(
    "-C",
    "repo",
    type=click.Path(path_type=Path),
    metavar="REPO",
    help="The project; by default the current folder's.",
)
only_repo_option = click.option(
    "-C", "repo", type=click.Path(path_type=Path), metavar="REPO", help="Only this project's."
)


def project_at(core: "Client", repo: Path | None) -> "Project":
    return core.call(api.projects.at(repo or Path.cwd()))


def scope_of(core: "Client", repo: Path | None) -> str | None:
    """The id of the project that -C names. None stands for all."""
    return project_at(core, repo).id if repo else None


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def say(text: str, *, err: bool = False) -> None:
    click.echo(printable(text), err=err)


def slow_steps() -> Callable[[str], None]:
    """For an action's progress: it prints each new step, at most one a second."""
    shown, shown_at = "", time.monotonic()

    def tell(step: str) -> None:
        nonlocal shown, shown_at
        if step != shown and time.monotonic() - shown_at >= 1:
            shown, shown_at = step, time.monotonic()
            say(f"{step}…", err=True)

    return tell


def is_interactive() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def confirmed(question: str, *, default: bool = False) -> bool:
    """Ask yes or no. What was typed earlier must not agree to something unread."""
    terminal.discard_typed()
    return click.confirm(question, default, err=True)
