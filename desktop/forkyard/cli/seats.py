"""The commands of seats: handoffs, the lead and a run's conversation."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click
from sqlalchemy import Connection

from forkyard.cli.common import (
    detach_option,
    json_option,
    only_repo_option,
    print_json,
    repo_option,
    say,
)
from forkyard.cli.conversation import print_conversation, wait_for_lead
from forkyard.cli.outcome import wait_and_exit
from forkyard.cli.start import attach_option, text_argument
from forkyard.cli.tables import print_table
from forkyard.lead.actions import ask_lead, hand_off_seat
from forkyard.lead.seat import lead_seat, stop_lead
from forkyard.ledger.store import Ledger
from forkyard.projects.opening import open_project
from forkyard.projects.registry import Project, get_project
from forkyard.runs.commands import actions
from forkyard.runs.records import get_run
from forkyard.seats.handoffs.log import list_handoffs
from forkyard.seats.handoffs.tuning import apply_suggestion, mark_of, project_suggestions
from forkyard.seats.handoffs.wording import COLUMNS
from forkyard.seats.history import finished_turns
from forkyard.seats.records import LEAD, find_seat, seats_of_run
from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.system.text import duration

commands = click.Group()


@commands.command("handoffs")
@only_repo_option
@click.option("--run", "run_id", metavar="ID", help="Only those of this run.")
@click.option("--apply", is_flag=True, help="Set at_percent as suggested, for -C or this folder.")
@json_option
def handoffs_command(repo: Path | None, run_id: str | None, apply: bool, as_json: bool) -> None:
    """List handoffs, newest first, and the at_percent that they suggest."""
    ledger = Ledger()
    if apply:
        _apply(ledger, open_project(ledger, repo or Path.cwd()), as_json)
        return
    project_id = open_project(ledger, repo).id if repo else None
    seat = None if run_id is None else _seat_of_run(ledger, run_id, reviewer=False)
    with ledger.read() as db:
        rows = list_handoffs(db, project_id=project_id, seat=seat, briefs=as_json)
        if as_json:
            print_json([row.as_json() | {"mark": mark_of(row)} for row in rows])
            return
        print_table(
            ("Agent", "Age", *COLUMNS),
            [
                (row.agent, duration(ledger.clock() - row.at), *(c(row) for c in COLUMNS.values()))
                for row in rows
            ],
            "No handoffs yet. One happens when a session's context fills up.",
        )
        for project in (get_project(db, id_) for id_ in dict.fromkeys(r.project_id for r in rows)):
            _print_suggestions(db, project)


@commands.command("handoff")
@click.argument("who", metavar="ID|lead")
@click.option("--to", "backend", metavar="BACKEND", help="Switch to this backend.")
@repo_option
@json_option
def handoff_command(who: str, backend: str | None, repo: Path | None, as_json: bool) -> None:
    """Replace the session of a run's author, or of the lead, with a fresh one."""
    ledger = Ledger()
    if who == LEAD:
        seat = _known_lead(ledger, open_project(ledger, repo or Path.cwd()))
    else:
        seat = _seat_of_run(ledger, who, reviewer=False)
    said = hand_off_seat(ledger, seat, backend)
    if as_json:
        print_json({"seat": seat, "to_backend": backend, "detail": said})
    else:
        say(said)


@commands.command("lead")
@click.argument("text", required=False)
@repo_option
@attach_option
@click.option("--stop", is_flag=True, help="Stop its turn, and drop the messages that wait.")
@detach_option
@json_option
def lead_command(
    text: str | None,
    repo: Path | None,
    attachments: Sequence[Path],
    stop: bool,
    detach: bool,
    as_json: bool,
) -> None:
    """Ask the project's lead, and wait for its answer. With - as TEXT, it is read from stdin.

    With no TEXT, print the conversation so far.
    """
    if (stop and text is not None) or (attachments and text is None):
        raise BadInputError("--attach needs a TEXT, and --stop takes none.")
    ledger = Ledger()
    project = open_project(ledger, repo or Path.cwd())
    seat, answer, error = lead_seat(project), None, None
    if stop:
        stop_lead(ledger, _known_lead(ledger, project))
    elif text is None:
        print_conversation(ledger, seat, as_json)
        return
    else:
        seq = ask_lead(ledger, project, text_argument(text, "message"), attachments)
        if not detach:
            answer, error = wait_for_lead(ledger, seat, seq, quiet=as_json)
    if as_json:
        print_json({"seat": seat, "answer": answer, "error": error})
        sys.exit(1 if error else 0)
    if error:
        raise ForkyardError(error)


@commands.command("conversation")
@click.argument("run_id", metavar="ID")
@click.argument("prompt", required=False)
@click.option("--reviewer", is_flag=True, help="The reviewer's, not the author's.")
@click.option("--fork-at", "turn", type=int, metavar="TURN", help="Start a run from this turn.")
@detach_option
@json_option
def conversation_command(
    run_id: str, prompt: str | None, reviewer: bool, turn: int | None, detach: bool, as_json: bool
) -> None:
    """Print a run's conversation, across all its sessions.

    With --fork-at and a PROMPT, start a new run from the files and messages of that turn.
    """
    if (turn is None) != (prompt is None) or (reviewer and prompt is not None):
        raise BadInputError("To fork the author's conversation, give both --fork-at and a PROMPT.")
    ledger = Ledger()
    seat = _seat_of_run(ledger, run_id, reviewer=reviewer)
    if turn is None or prompt is None:
        print_conversation(ledger, seat, as_json)
        return
    with ledger.read() as db:
        turns = finished_turns(db, seat)
    if not 1 <= turn <= len(turns):
        raise BadInputError(f"There is no turn {turn}: the run has finished {len(turns)}.")
    after = ledger.last_seq()
    run = actions.fork_conversation(
        ledger, run_id, turns[turn - 1], text_argument(prompt, "prompt")
    )
    wait_and_exit(ledger, run, after, detach, as_json)


def _print_suggestions(db: Connection, project: Project) -> None:
    try:
        found = project_suggestions(db, project)
    except BadInputError as error:  # One project's broken settings should not end the list.
        say(str(error), err=True)
        return
    say("".join(f"\n{project.name}: {each.summary}" for each in found))
    if any(each.changes for each in found):
        say(f"To accept, run `forkyard handoffs --apply` in {project.path}")


def _apply(ledger: Ledger, project: Project, as_json: bool) -> None:
    with ledger.read() as db:
        found = project_suggestions(db, project)
    if not (changes := [each for each in found if each.changes]):
        raise ForkyardError(" ".join(["Nothing is suggested.", *(each.summary for each in found)]))
    for each in changes:
        apply_suggestion(project, each)
    if as_json:
        print_json([{"backend": each.backend, "at_percent": each.value} for each in changes])
    else:
        say("\n".join(f"{each.backend} now hands off at {each.value}%." for each in changes))


def _known_lead(ledger: Ledger, project: Project) -> str:
    with ledger.read() as db:
        if seat := find_seat(db, lead_seat(project)):
            return seat.id
    raise ForkyardError('This project has no lead yet. Start with: forkyard lead "QUESTION"')


def _seat_of_run(ledger: Ledger, run_id: str, *, reviewer: bool) -> str:
    with ledger.read() as db:
        run = get_run(db, run_id)
        found = [s.id for s in seats_of_run(db, run.id) if (s.role == "reviewer") == reviewer]
    if not found:
        raise ForkyardError(f"This run has no {'reviewer' if reviewer else 'author'} agent.")
    return found[0]
