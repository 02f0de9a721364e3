"""Says what works and what does not, and repairs the database on request."""

import sys
from collections.abc import Iterator
from dataclasses import asdict
from typing import NoReturn

import click

from forkyard import api
from forkyard.api.client import Client
from forkyard.api.doctor import NOTICE, Finding, Step
from forkyard.cli.common import json_option, print_json, say
from forkyard.system.errors import BadInputError
from forkyard.system.text import printable
from forkyard.ui.boot.requirements import has_display, qt_problem

commands = click.Group()

_MARKS = {
    "ok": ("✓", "green"),
    "warning": ("!", "yellow"),
    "problem": ("✗", "red"),
    "skipped": ("-", "reset"),
}


@commands.command("doctor")
@click.option("--rebuild", is_flag=True, help="Rebuild the tables from the ledger's events.")
@click.option("--restore", is_flag=True, help="Set the database aside; use the latest backup.")
@click.option("--clean", is_flag=True, help="Remove the containers, Pods and volumes left over.")
@click.option(
    "--confirm",
    multiple=True,
    metavar="PATH",
    help="With --clean: remove this leftover, though its work cannot be saved.",
)
@click.option(
    "--try",
    "tried",
    is_flag=False,
    flag_value="",
    metavar="[BACKEND]",
    help="Take a tiny task through each ready backend, or this one. It spends a few tokens.",
)
@json_option
def doctor_command(
    rebuild: bool,
    restore: bool,
    clean: bool,
    confirm: tuple[str, ...],
    tried: str | None,
    as_json: bool,
) -> None:
    """Check git, the settings, the backends and their sign-in, the sandbox, the database and Qt."""

    repairs = restore or rebuild or clean
    if tried is not None:
        if repairs:
            raise BadInputError("--try does not go with --rebuild, --restore or --clean.")
        _try(tried or None, as_json)
    if repairs:
        findings = Client().call(api.doctor.repair(restore, rebuild, clean, confirm))
    else:
        findings = [*Client().call(api.doctor.examine()), *_qt()]
    if as_json:
        print_json([asdict(finding) for finding in findings])
    else:
        for finding in findings:
            mark, colour = _MARKS[finding.state]
            click.secho(f"{mark} {printable(finding.name):12} ", fg=colour, nl=False)
            say(finding.detail)
    sys.exit(any(finding.state == "problem" for finding in findings))


def _try(backend: str | None, as_json: bool) -> NoReturn:
    def show(step: Step) -> None:
        mark, colour = _MARKS[step.state]
        click.secho(f"{mark} {step.backend:9} {step.name:8} ", fg=colour, nl=False, err=as_json)
        say(step.detail, err=as_json)

    say(NOTICE, err=as_json)
    steps = Client().call(api.doctor.trial(backend), show)
    if as_json:
        print_json([asdict(step) for step in steps])
    sys.exit(any(step.state == "problem" for step in steps))


def _qt() -> Iterator[Finding]:
    if problem := qt_problem():
        if has_display():
            yield Finding("qt", "warning", problem)
        else:
            yield Finding("qt", "ok", f"Not needed, as there is no display. {problem}")
    else:
        yield Finding(
            "qt", "ok", "The libraries load." + ("" if has_display() else " There is no display.")
        )
