"""The commands that move a session between a run and the agent's own terminal program."""

from pathlib import Path
from typing import Any

import click

from forkyard import api
from forkyard.api.client import Client
from forkyard.api.new_run import GO_ON
from forkyard.cli.common import detach_option, is_interactive, say
from forkyard.cli.outcome import wait_and_exit
from forkyard.cli.projects import ready_project
from forkyard.cli.runs import run_argument
from forkyard.cli.start import gate_options, request_from
from forkyard.system.errors import BadInputError
from forkyard.system.terminal import outlast_hang_up

commands = click.Group()


@commands.command("take-over")
@run_argument
@detach_option
def take_over_command(run_id: str, detach: bool) -> None:
    """Open a run's author session in its own terminal program. The gate runs when that exits."""
    core = Client()
    core.call(api.runs.session(run_id))
    if not is_interactive():
        raise BadInputError("Taking a session over needs a terminal.")
    outlast_hang_up()
    run = core.call(api.runs.take_over(run_id))
    say("The session is back with its run.", err=True)
    wait_and_exit(core, run, core.call(api.events.last_seq()), detach, as_json=False)


@commands.command("adopt")
@click.argument("prompt", default=GO_ON)
@click.option("--session", default="", metavar="ID", help="By default, this project's latest.")
@click.option("--author", metavar="BACKEND", help="Look only at this backend's sessions.")
@gate_options
def adopt_command(
    session: str, repo: Path | None, trust: bool, detach: bool, as_json: bool, **asked: Any
) -> None:
    """Go on, as a run, with a Claude Code or Codex session that you began in this project.

    Copies of your uncommitted files are part of its change.
    """
    request, core = request_from(**asked), Client()
    project = ready_project(core, repo, trust, has_checks=request.checks is not None)
    run = core.call(api.new_run.adopt(project, request, session))
    say(f"Run {run.id}", err=True)
    wait_and_exit(core, run, core.call(api.events.last_seq()), detach, as_json)
