"""`forkyard usage` and `forkyard import`."""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from forkyard import api
from forkyard.api.client import Client
from forkyard.api.values.usage import Step, cost_notes, first_day, sum_costs, zone_named
from forkyard.cli.common import json_option, print_json, say
from forkyard.cli.tables import print_table
from forkyard.system.errors import BadInputError
from forkyard.system.text import byte_size

if TYPE_CHECKING:
    from forkyard.api.values.reports import Grouping, Report, Score

commands = click.Group()

_STEPS = ("day", "week", "month")
_DAY: dict[str, Any] = {"type": click.DateTime(["%Y-%m-%d"]), "metavar": "YYYY-MM-DD"}
_NOTHING = "No usage yet. It appears after a run, or once an agent has written a transcript."


@commands.command("usage")
@click.option(
    "--by",
    type=click.Choice(["backend", "model", "project", *_STEPS]),
    default="backend",
    help="What each row sums; by default a backend.",
)
@click.option("--timezone", metavar="ZONE", help="Where days begin, such as Asia/Kolkata.")
@click.option("--since", **_DAY, help="The first day to count.")
@click.option("--until", **_DAY, help="The last day to count.")
@click.option("--scorecard", is_flag=True, help="Compare backends and models by what got merged.")
@click.option("--no-transcripts", is_flag=True, help="Do not look for new transcripts first.")
@click.option("--csv", "as_csv", is_flag=True, help="Print only CSV on stdout.")
@click.option("--png", type=click.Path(dir_okay=False, path_type=Path), help="Save the chart too.")
@json_option
def usage_command(
    by: Any,
    timezone: str | None,
    since: datetime | None,
    until: datetime | None,
    scorecard: bool,
    no_transcripts: bool,
    as_csv: bool,
    png: Path | None,
    as_json: bool,
) -> None:
    """Show what each backend spent, after reading the agents' new transcripts."""
    if as_csv and as_json:
        raise BadInputError("Choose one of --csv and --json.")
    gc.disable()  # The process is brief, and collecting would take a tenth of its time.
    first, last = _days(since, until)
    if timezone:
        zone_named(timezone)  # A wrong one is refused before the long reading.
    core, reads = Client(), not (no_transcripts or scorecard)
    if reads:
        core.call(api.transcripts.begin())
    from forkyard.api.values import reports

    with closing(core):
        if reads:
            _count(core)
        step = by if by in _STEPS else None
        grouping: Grouping = "backend" if step else by
        report = core.call(api.usage.report(grouping, first, last, timezone))
        columns, rows = list(reports.COLUMNS), report.rows(step)
        if scorecard:
            scores = core.call(api.usage.scores(first, last, timezone))
            columns, rows = reports.score_columns(), [score.as_json() for score in scores]
    if png:
        from forkyard.ui.panels.usage.picture import save_without_window

        save_without_window(png, report, grouping, step, first, last)
    if as_json:
        print_json(rows)
    elif as_csv:
        click.echo(reports.as_csv(rows, columns).encode(), nl=False)
    elif scorecard:
        _print_scores(scores)
    else:
        _print_usage(report, by, step)


@commands.group("import")
def import_command() -> None:
    """Bring in runs from another tool."""


@import_command.command("ostraka")
@click.argument("workspace", type=click.Path(path_type=Path))
@json_option
def _import_ostraka(workspace: Path, as_json: bool) -> None:
    """Import the runs in WORKSPACE/.ostraka/runs. Importing again changes nothing."""
    with closing(Client()) as core, _status_line() as show:
        result, _ = core.call(api.imports.ostraka(workspace), show)
    for warning in result.warnings:
        say(warning, err=True)
    if as_json:
        print_json(asdict(result))
    else:
        say(result.summary())


def _days(since: datetime | None, until: datetime | None) -> tuple[date | None, date | None]:
    if since and until and since > until:
        raise BadInputError("--since is after --until. Swap them.")
    return since.date() if since else None, until.date() if until else None


def _count(core: Client) -> None:
    with _status_line() as show:
        imported = core.call(api.usage.count(), lambda done, total: show(_bar(done, total)))
    for warning in imported.warnings():
        say(warning, err=True)


def _bar(done: int, total: int) -> str:
    filled = "#" * (24 * done // max(total, 1))
    return f"Reading transcripts [{filled:-<24}] {byte_size(done)} of {byte_size(total)}"


@contextmanager
def _status_line() -> Iterator[Callable[[str], None]]:
    """One line of progress on a terminal, which is wiped at the end."""

    def show(text: str) -> None:
        if sys.stderr.isatty():
            click.echo(f"\r{text:<72}\r", nl=False, err=True)

    try:
        yield show
    finally:
        show("")


def _print_usage(report: "Report", by: str, step: Step | None) -> None:
    amounts: dict[Any, Any] = report.by_step(step) if step else report.by_key()
    runs = report.run_counts(lambda day, key: first_day(day, step) if step else key)
    rows = [[k, runs[k], *each.tokens.labels(), each.cost.label()] for k, each in amounts.items()]
    total = report.total()
    if len(rows) > 1:
        all_runs = report.run_counts(lambda *_: True)[True]
        rows.append(["Total", all_runs, *total.tokens.labels(), total.cost.label()])
    counts = ["Input", "Output", "Cache read", "Cache write", "Combined"]
    print_table([by.capitalize(), "Runs", *counts, "Cost"], rows, _NOTHING)
    notes = cost_notes(total.cost)
    if total.tokens.approximate:
        notes.append("~ before a count: some of it was rounded by its backend.")
    if notes:
        say("\n" + "\n".join(notes))


def _print_scores(scores: "list[Score]") -> None:
    from forkyard.api.values.reports import HEADINGS

    print_table(HEADINGS, [score.labels() for score in scores], "No run has ended yet.")
    if notes := cost_notes(sum_costs(score.per_merge for score in scores)):
        say("\n" + "\n".join(notes))
