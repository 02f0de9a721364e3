"""The commands of seats: handoffs, the lead and a run's conversation."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from forkyard import api
from forkyard.api.client import Client
from forkyard.api.values.projects import Project
from forkyard.api.values.seats import COLUMNS, LEAD, lead_seat, mark_of
from forkyard.cli.common import (
    detach_option,
    json_option,
    only_repo_option,
    print_json,
    project_at,
    repo_option,
    say,
    scope_of,
)
from forkyard.cli.conversation import print_conversation, wait_for_lead
from forkyard.cli.outcome import wait_and_exit
from forkyard.cli.start import attach_option, text_argument
from forkyard.cli.tables import print_table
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
    core = Client()
    if apply:
        _apply(core, project_at(core, repo), as_json)
        return
    project_id = scope_of(core, repo)
    seat = None if run_id is None else _seat_of_run(core, run_id, reviewer=False)
    rows = core.call(api.handoffs.log(project_id=project_id, seat=seat, briefs=as_json))
    if as_json:
        print_json([row.as_json() | {"mark": mark_of(row)} for row in rows])
        return
    print_table(
        ("Agent", "Age", *COLUMNS),
        [
            (row.agent, duration(core.now() - row.at), *(c(row) for c in COLUMNS.values()))
            for row in rows
        ],
        "No handoffs yet. One happens when a session's context fills up.",
    )
    for each in dict.fromkeys(row.project_id for row in rows):
        _print_suggestions(core, core.call(api.projects.get(each)))


@commands.command("handoff")
@click.argument("who", metavar="ID|lead")
@click.option("--to", "backend", metavar="BACKEND", help="Switch to this backend.")
@repo_option
@json_option
def handoff_command(who: str, backend: str | None, repo: Path | None, as_json: bool) -> None:
    """Replace the session of a run's author, or of the lead, with a fresh one."""
    core = Client()
    if who == LEAD:
        seat = _known_lead(core, project_at(core, repo))
    else:
        seat = _seat_of_run(core, who, reviewer=False)
    said = core.call(api.handoffs.hand_off(seat, backend))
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
    core = Client()
    project = project_at(core, repo)
    seat, answer, error = lead_seat(project), None, None
    if stop:
        core.call(api.conversations.stop_lead(_known_lead(core, project)))
    elif text is None:
        print_conversation(core, seat, as_json)
        return
    else:
        seq = core.call(
            api.conversations.ask_lead(project, text_argument(text, "message"), attachments)
        )
        if not detach:
            answer, error = wait_for_lead(core, seat, seq, quiet=as_json)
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
    core = Client()
    seat = _seat_of_run(core, run_id, reviewer=reviewer)
    if turn is None or prompt is None:
        print_conversation(core, seat, as_json)
        return
    turns = core.call(api.conversations.turns(seat))
    if not 1 <= turn <= len(turns):
        raise BadInputError(f"There is no turn {turn}: the run has finished {len(turns)}.")
    after = core.call(api.events.last_seq())
    run = core.call(
        api.runs.fork_conversation(run_id, turns[turn - 1], text_argument(prompt, "prompt"))
    )
    wait_and_exit(core, run, after, detach, as_json)


def _print_suggestions(core: Client, project: Project) -> None:
    try:
        found = core.call(api.handoffs.suggestions(project))
    except BadInputError as error:  # One project's broken settings should not end the list.
        say(str(error), err=True)
        return
    say("".join(f"\n{project.name}: {each.summary}" for each in found))
    if any(each.changes for each in found):
        say(f"To accept, run `forkyard handoffs --apply` in {project.path}")


def _apply(core: Client, project: Project, as_json: bool) -> None:
    found = core.call(api.handoffs.suggestions(project))
    if not (changes := [each for each in found if each.changes]):
        raise ForkyardError(" ".join(["Nothing is suggested.", *(each.summary for each in found)]))
    for each in changes:
        core.call(api.handoffs.apply(project, each))
    if as_json:
        print_json([{"backend": each.backend, "at_percent": each.value} for each in changes])
    else:
        say("\n".join(f"{each.backend} now hands off at {each.value}%." for each in changes))


def _known_lead(core: Client, project: Project) -> str:
    if seat := core.call(api.conversations.lead(lead_seat(project))).seat:
        return seat.id
    raise ForkyardError('This project has no lead yet. Start with: forkyard lead "QUESTION"')


def _seat_of_run(core: Client, run_id: str, *, reviewer: bool) -> str:
    role = "reviewer" if reviewer else "author"
    seats = core.call(api.conversations.of_run(run_id)).seats
    if role not in seats:
        raise ForkyardError(f"This run has no {role} agent.")
    return seats[role].id
