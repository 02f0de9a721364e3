"""The commands that move a session between a run and the agent's own terminal program."""

from pathlib import Path
from typing import Any

import click

from forkyard.cli.common import detach_option, is_interactive, say
from forkyard.cli.outcome import wait_and_exit
from forkyard.cli.projects import ready_project
from forkyard.cli.runs import run_argument
from forkyard.cli.start import gate_options, request_from
from forkyard.ledger.store import Ledger
from forkyard.runs.terminal.adoption import GO_ON, adopt
from forkyard.runs.terminal.take_over import require_session, take_over
from forkyard.system.errors import BadInputError

commands = click.Group()


@commands.command("take-over")
@run_argument
@detach_option
def take_over_command(run_id: str, detach: bool) -> None:
    """Open a run's author session in its own terminal program. The gate runs when that exits."""
    ledger = Ledger()
    require_session(ledger, run_id)
    if not is_interactive():
        raise BadInputError("Taking a session over needs a terminal.")
    run = take_over(ledger, run_id)
    say("The session is back with its run.", err=True)
    wait_and_exit(ledger, run, ledger.last_seq(), detach, as_json=False)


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
    request, ledger = request_from(**asked), Ledger()
    project = ready_project(ledger, repo, trust, has_checks=request.checks is not None)
    run = adopt(ledger, project, request, session)
    say(f"Run {run.id}", err=True)
    wait_and_exit(ledger, run, ledger.last_seq(), detach, as_json)
