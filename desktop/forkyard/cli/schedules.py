"""The commands for runs that start by themselves."""

import sys
from pathlib import Path
from typing import Any

import click

from forkyard import api
from forkyard.api.client import Client
from forkyard.cli.common import detach_option, json_option, print_json, say
from forkyard.cli.outcome import DONE, wait_and_exit, wait_for_outcomes
from forkyard.cli.projects import ready_project
from forkyard.cli.start import run_command, text_argument, with_saved
from forkyard.cli.tables import print_table
from forkyard.system.errors import BadInputError

commands = click.Group()

# Where the settings have other names.
_KEYS = {"provider": "fork", "ref": "from", "fork_id": "in_fork", "attachments": "attach"}
_OPTIONS_OF_RUN = [
    each
    for each in run_command.params
    if isinstance(each, click.Option) and each.name not in ("detach", "issue")
]


@commands.group("schedules")
def schedules_group() -> None:
    """Start runs at set times, or for issues that get a label."""


@schedules_group.command("add", params=_OPTIONS_OF_RUN)
@click.argument("name")
@click.argument("prompt", default="")
@click.option("--cron", metavar="EXPR", help='When, such as "0 3 * * mon-fri".')
@click.option("--timezone", metavar="ZONE", help="Of those times; by default the system's.")
@click.option("--label", metavar="NAME", help="Instead: for each issue that a writer labels so.")
def add_command(name: str, repo: Path | None, trust: bool, as_json: bool, **asked: Any) -> None:
    """Add a schedule. It takes the options of `run`.

    With --label, each run gets its issue and then PROMPT, and opens a pull request with --fix.
    """
    if bool(asked["cron"]) == bool(asked["label"]):
        raise BadInputError("Give either --cron EXPR or --label NAME.")
    asked = with_saved(**asked)
    asked["prompt"] = text_argument(asked["prompt"], "prompt") or None
    asked["checks"] = list(asked["checks"])
    asked["attachments"] = [str(each.absolute()) for each in asked["attachments"]]
    project = ready_project(core := Client(), repo, trust, has_checks=bool(asked["checks"]))
    values = {_KEYS.get(key, key): value for key, value in asked.items()}
    added = core.call(api.schedules.add(name, {"project": str(project.path), **values}))
    if as_json:
        print_json(next(e for e in core.call(api.schedules.as_json()) if e["name"] == name))
    else:
        say(f"{added.name}: {added.when}. Next: {added.next}.")


@schedules_group.command("list")
@json_option
def list_command(as_json: bool) -> None:
    """List the schedules, with their next times and last results."""
    if as_json:
        return print_json(Client().call(api.schedules.as_json()))
    found = Client().call(api.schedules.listed())
    rows = [
        (s.name, s.project, s.when, s.next, ", ".join(f.result for f in s.firings[:3]) or None)
        for s in found
    ]
    empty = 'No schedules yet. Add one with: forkyard schedules add NAME --cron "0 3 * * *" PROMPT'
    print_table(("Schedule", "Project", "When", "Next", "Last results"), rows, empty)
    for each in (each for each in found if each.problem):
        say(f"{each.name}: {each.problem}")
    return None


@schedules_group.command("remove")
@click.argument("name")
def remove_command(name: str) -> None:
    """Remove a schedule. Its runs stay."""
    Client().call(api.schedules.remove(name))
    say(f"Removed {name}.")


@schedules_group.command("pause")
@click.argument("name")
def pause_command(name: str) -> None:
    """Start no more of its runs until it is resumed."""
    Client().call(api.schedules.pause(name))
    say(f"Paused {name}. To go on: forkyard schedules resume {name}")


@schedules_group.command("resume")
@click.argument("name")
def resume_command(name: str) -> None:
    """Go on from now, with this terminal's environment."""
    (core := Client()).call(api.schedules.resume(name))
    for each in core.call(api.schedules.listed()):
        if each.name == name:
            say(f"Resumed {name}. Next: {each.next}.")


@schedules_group.command("run")
@click.argument("name")
@detach_option
@json_option
def fire_command(name: str, detach: bool, as_json: bool) -> None:
    """Fire a schedule now. With a label, this also takes issues that had it before."""
    core = Client()
    after = core.call(api.events.last_seq())
    runs = core.call(api.schedules.run_now(name))
    if len(runs) == 1 and not as_json:
        wait_and_exit(core, runs[0], after, detach, as_json)
    runs = runs if detach else wait_for_outcomes(core, runs, after)
    if as_json:
        print_json(core.call(api.runs.as_json(runs)))
    else:
        rows = [(run.name, run.status, run.title) for run in runs]
        print_table(("Run", "Status", "Title"), rows, "No labelled issue lacks a run.")
    sys.exit(0 if detach or all(run.status in DONE for run in runs) else 1)
