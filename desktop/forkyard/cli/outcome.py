"""Waits for a run in the terminal, and prints where it stands."""

import math
import sys
import time
from collections.abc import Sequence
from contextlib import nullcontext
from typing import NoReturn

from forkyard.cli.common import print_json, say, slow_steps
from forkyard.cli.follow import following
from forkyard.forks.create.setup import project_of
from forkyard.forks.records import get_fork
from forkyard.forks.sandbox.setup_hosts import unlisted_hosts
from forkyard.ledger.store import Ledger
from forkyard.runs.commands import table
from forkyard.runs.commands.actions import cancel_all
from forkyard.runs.commands.rules import Situation
from forkyard.runs.history import history_of
from forkyard.runs.merging.holds import unmergeable
from forkyard.runs.merging.requests import require_merged, wait_for_merges
from forkyard.runs.prompts import result_of
from forkyard.runs.records import Run, get_run
from forkyard.runs.reports.run_json import run_json
from forkyard.runs.status import COMMITTED, RunStatus
from forkyard.runs.wording import summary
from forkyard.settings.files import usable_settings
from forkyard.system.errors import ForkyardError
from forkyard.system.supervision import Watch
from forkyard.system.text import listing
from forkyard.usage.amounts import exact_count
from forkyard.usage.totals import models_of, run_cost, run_usage

DONE = (*COMMITTED, RunStatus.ANSWERED)


def wait_and_exit(ledger: Ledger, run: Run, after: int, detach: bool, as_json: bool) -> NoReturn:
    if not detach:
        run = wait_for_outcome(ledger, run, after)
        if run.merge_state:
            wait_in_terminal(ledger, [run], after, follow=False)
    run = print_run(ledger, run.id, as_json)
    sys.exit(0 if detach or run.status in DONE else 1)


def wait_for_outcome(ledger: Ledger, run: Run, after: int) -> Run:
    return wait_for_outcomes(ledger, [run], after)[0]


def wait_for_outcomes(ledger: Ledger, runs: Sequence[Run], after: int) -> list[Run]:
    """Follow the runs until they end. Ctrl+C cancels them, and a second one stops waiting."""
    with following(ledger, runs, after):
        try:
            return wait_until_ended(ledger, runs)
        except KeyboardInterrupt:
            cancel_all(ledger, _as_now(ledger, runs))
            return wait_until_ended(ledger, runs)


def wait_until_ended(ledger: Ledger, runs: Sequence[Run], seconds: float = math.inf) -> list[Run]:
    deadline, watch, shown = time.monotonic() + seconds, Watch(), set[str]()
    runs = _as_now(ledger, runs)
    while (active := [run.id for run in runs if run.is_active]) and time.monotonic() < deadline:
        time.sleep(0.03 if len(active) == 1 else 0.2)
        for problem in set(watch.problems(active if seconds == math.inf else ())) - shown:
            shown.add(problem)
            say(problem, err=True)
        runs = _as_now(ledger, runs)
    return runs


def _as_now(ledger: Ledger, runs: Sequence[Run]) -> list[Run]:
    with ledger.read() as db:
        return [get_run(db, run.id) for run in runs]


def wait_in_terminal(
    ledger: Ledger, queued: Sequence[Run], after: int, *, follow: bool
) -> dict[str, ForkyardError]:
    """Wait for the merge queue. Returns why runs did not merge. `follow` shows their fixes."""
    with following(ledger, queued, after) if follow and queued else nullcontext():
        wait_for_merges(ledger, queued, slow_steps())
    problems = {}
    for run in queued:
        try:
            require_merged(ledger, run.id)
        except ForkyardError as error:
            problems[run.id] = error
    return problems


def print_run(ledger: Ledger, run_id: str, as_json: bool) -> Run:
    with ledger.read() as db:
        run = get_run(db, run_id)
        if as_json:
            print_json(run_json(db, run))
            return run
        history, usage = history_of(db, run.id), run_usage(db, run.id)
        cost = run_cost(db, run.id, usable_settings())
        models = models_of(db, run.id) or [run.model or ""]
        fork = get_fork(db, run.fork_id) if run.fork_id else None
    rows = [("Run", run.id), ("Task", run.title), ("Status", summary(run)), ("", run.detail)]
    rows.append(("Model", ", ".join(models)))
    for check in history.latest_checks(run.tree):
        labels = ", flaky" if history.is_flaky(check) else ""
        labels += ", also on the base" if history.fails_on_base(check) else ""
        log = "" if check.passed else f" ({check.log})"
        rows.append(("Check", f"{check.name}: {result_of(check)}{labels}{log}"))
    rows += [] if run.check_count else [("Checks", "no checks")]
    for finding in history.reviews[-1].findings if history.reviews else ():
        rows.append(("Finding", f"{finding.place} ({finding.severity}) {finding.text}".strip()))
    rows += [("Note", note.shown) for note in history.notes(run.tree)]
    if fork and fork.is_sandboxed and (hosts := unlisted_hosts(ledger, project_of(ledger, fork))):
        offer = "To let agents and checks reach them too: forkyard projects allow-hosts"
        rows.append(("Hosts", f"The set-up used {listing(hosts)}.\n{offer}"))
    situation = Situation(unmergeable=unmergeable(ledger, [run]))
    left = history.left_merge_queue
    rows.append(("Merge", situation.unmergeable.get(run.id) or (left.detail if left else "")))
    if run.status in COMMITTED and run.commit:
        branch = run.target if run.status == RunStatus.MERGED else run.branch
        rows.append(("Commit", f"{run.commit[:12]} on {branch}"))
    rows += [("Fork", fork.path if fork.status == "active" else fork.status)] if fork else []
    for row in usage:
        counts = row.as_json()
        names = ("input", "output", "cache_read", "cache_write", "total")
        shown = [
            f"{exact_count(counts[n], counts['approximate'])} {n}"
            for n in names
            if counts[n] is not None
        ]
        rows.append(("Tokens", f"{row.backend} ({row.role}): {', '.join(shown) or '–'}"))
    rows += [
        ("Cost", cost.label() if usage else ""),
        ("Next", "\n".join(table.next_in_terminal(run, situation))),
    ]
    for name, text in rows:
        if text:
            say(f"{name:8}" + text.strip().replace("\n", "\n" + " " * 8))
    return run
