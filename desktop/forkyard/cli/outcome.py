"""Waits for a run in the terminal, and prints where it stands."""

import math
import sys
import time
from collections.abc import Sequence
from contextlib import nullcontext
from typing import NoReturn

from forkyard import api
from forkyard.api.client import Client
from forkyard.api.values.evidence import explanation, finding_lines, headline
from forkyard.api.values.runs import (
    COMMITTED,
    MERGEABLE,
    MergeOptions,
    PullState,
    Run,
    RunStatus,
    result_of,
    summary,
    table,
)
from forkyard.api.values.usage import exact_count
from forkyard.cli.common import print_json, say, slow_steps
from forkyard.cli.follow import following
from forkyard.system.errors import ForkyardError
from forkyard.system.supervision import Watch
from forkyard.system.text import listing

DONE = (*COMMITTED, RunStatus.ANSWERED)


def wait_and_exit(core: Client, run: Run, after: int, detach: bool, as_json: bool) -> NoReturn:
    if not detach:
        run = wait_for_outcome(core, run, after)
        if run.merge_state:
            wait_in_terminal(core, [run], after, follow=False)
        wait_until_opened(core, run)
    run = print_run(core, run.id, as_json)
    may_propose = run.status in MERGEABLE and not (detach or as_json or run.pull_state)
    if may_propose and (branch := core.call(api.pull_requests.protected_target(run.id))):
        say(
            f"{branch} is protected on its forge. To open a pull request: forkyard pull-request "
            f'{run.name}\nTo make that the usual way, set via = "pull-request" under [merge].',
            err=True,
        )
    is_held = run.pull_state == PullState.OPENING and run.pull_needs_you
    sys.exit(0 if detach or (run.status in DONE and not is_held) else 1)


def wait_until_opened(core: Client, run: Run) -> None:
    """Or until it is known why its pull request cannot be opened now."""
    watch = Watch()
    while run.pull_state == PullState.OPENING and run.status in MERGEABLE and not run.archived:
        if run.pull_words or watch.problems([run.id]):
            return
        watch.pause()
        run = core.call(api.runs.get(run.id))


def wait_for_outcome(core: Client, run: Run, after: int) -> Run:
    return wait_for_outcomes(core, [run], after)[0]


def wait_for_outcomes(core: Client, runs: Sequence[Run], after: int) -> list[Run]:
    """Follow the runs until they end. Ctrl+C cancels them, and a second one stops waiting."""
    with following(core, runs, after):
        try:
            return wait_until_ended(core, runs)
        except KeyboardInterrupt:
            core.call(api.runs.cancel_all([run.id for run in runs]))
            return wait_until_ended(core, runs)


def wait_until_ended(core: Client, runs: Sequence[Run], seconds: float = math.inf) -> list[Run]:
    deadline, watch, shown = time.monotonic() + seconds, Watch(), set[str]()
    runs = core.call(api.runs.several([run.id for run in runs]))
    while (active := [run.id for run in runs if run.is_active]) and time.monotonic() < deadline:
        watch.pause()
        for problem in set(watch.problems(active if seconds == math.inf else ())) - shown:
            shown.add(problem)
            say(problem, err=True)
        runs = core.call(api.runs.several([run.id for run in runs]))
    return runs


def wait_in_terminal(
    core: Client, queued: Sequence[Run], after: int, *, follow: bool
) -> dict[str, ForkyardError]:
    """Wait for the merge queue. Returns why runs did not merge. `follow` shows their fixes."""
    with following(core, queued, after) if follow and queued else nullcontext():
        return core.call(api.merges.wait(queued), slow_steps())


def merge_and_wait(core: Client, run_id: str, options: MergeOptions) -> None:
    """Raises if the run is not merged."""
    queued = core.call(api.merges.merge([run_id], options))
    queued.require_all()
    if problem := core.call(api.merges.wait(queued.runs), slow_steps()).get(run_id):
        raise problem


def print_run(core: Client, run_id: str, as_json: bool) -> Run:
    if as_json:
        run = core.call(api.runs.get(run_id))
        print_json(core.call(api.runs.as_json([run]))[0])
        return run
    found, usage, models, hosts, situation = core.call(api.runs.outcome(run_id))
    run, history, fork, cost = found.run, found.history, found.fork, found.cost
    rows = [("Run", run.id), ("Task", run.title), ("Status", summary(run)), ("", run.detail)]
    rows.append(("Model", ", ".join(models)))
    for check in history.latest_checks(run.tree):
        labels = ", flaky" if history.is_flaky(check) else ""
        labels += ", also on the base" if history.fails_on_base(check) else ""
        log = "" if check.passed else f" ({check.log})"
        rows.append(("Check", f"{check.name}: {result_of(check)}{labels}{log}"))
        rows += (
            [("", f"failed: {n}") for n in check.finished.failed_tests] if check.finished else []
        )
    rows += [] if run.check_count else [("Checks", "no checks")]
    if (probed := history.evidence_on(run)) and probed.has_source:
        lines = [headline(probed), explanation(probed), *finding_lines(probed)]
        lines += (
            [] if probed.complete or run.is_active else [f"To go on: forkyard probe {run.name}"]
        )
        rows.append(("Probes", "\n".join(filter(None, lines))))
    for finding in history.reviews[-1].findings if history.reviews else ():
        rows.append(("Finding", f"{finding.place} ({finding.severity}) {finding.text}".strip()))
    rows += [("Note", note.shown) for note in history.notes(run.tree)]
    if hosts:
        offer = "To let agents and checks connect too: forkyard projects allow-hosts"
        rows.append(("Hosts", f"The set-up used {listing(hosts)}.\n{offer}"))
    left = history.merge.left
    rows.append(("Merge", situation.unmergeable.get(run.id) or (left.detail if left else "")))
    if known := history.pull.opened or history.pull.theirs:
        rows.append(("Link", known.url))
    rows.append(("Forge", history.pull.stands.detail if history.pull.stands else ""))
    if run.status in COMMITTED and run.commit and not history.pull.theirs:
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
