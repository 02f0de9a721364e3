"""The rows of the Checks tab: the set-up and each check's result, newest attempt first."""

from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from forkyard.api.runs import Gate
from forkyard.api.values.runs import CheckRun, RunStatus
from forkyard.system.text import duration
from forkyard.ui.theme import Tone


class CheckRow(NamedTuple):
    """Without a `result`, it is a heading."""

    name: str
    result: str = ""
    icon: str = ""
    tone: Tone = "muted"
    labels: tuple[str, ...] = ()
    command: str = ""
    log: Path | None = None
    is_running: bool = False
    can_rerun: bool = False
    failed_tests: tuple[str, ...] = ()


def check_rows(gate: Gate) -> list[CheckRow]:
    history, rows = gate.history, []
    if history.merge_checks:
        rows.append(CheckRow("Merge queue"))
        rows += [_check_row(gate, check, ()) for check in history.merge_checks[::-1]]
    attempts = groupby(history.checks, lambda check: check.started.attempt)
    for attempt, checks in reversed([(attempt, list(group)) for attempt, group in attempts]):
        rows.append(CheckRow(f"Attempt {attempt}"))
        for at, check in enumerate(checks):
            is_rerun = any(earlier.name == check.name for earlier in checks[:at])
            rows.append(_check_row(gate, check, ("rerun",) if is_rerun else ()))
        if checks[-1] is history.checks[-1] and _is_checking(gate):
            started = {c.name for c in checks if c.started.tree == gate.run.tree}
            waiting = [c.name for c in gate.plan.checks if c.name not in started]
            rows += [CheckRow(name, "waiting", "circle") for name in waiting]
    if history.base_checks:
        rows.append(CheckRow("Base commit"))
        rows += [_check_row(gate, check, ()) for check in history.base_checks.values()]
    if set_up := _set_up_row(gate):
        rows += [CheckRow("Fork"), set_up]
    return rows


def _is_checking(gate: Gate) -> bool:
    return gate.run.status == RunStatus.RUNNING and gate.run.step == "checks"


def _check_row(gate: Gate, check: CheckRun, labels: tuple[str, ...]) -> CheckRow:
    run, history, started = gate.run, gate.history, check.started
    if history.is_flaky(check):
        labels = ("flaky", *labels)
    if history.fails_on_base(check) and not started.on_base:
        labels = ("also fails on base", *labels)
    if not started.required:
        labels += ("optional",)
    row = CheckRow(check.name, labels=labels, command=started.cmd, log=check.log)
    if not check.finished and started.on_merge:
        return _unfinished(row, bool(run.merge_state) and check is history.merge_checks[-1])
    if not check.finished:
        is_last = started.on_base or check is history.checks[-1]
        return _unfinished(row, is_last and _is_checking(gate))
    is_latest = any(check is latest for latest in history.latest_checks(run.tree))
    row = row._replace(can_rerun=check.failed and run.is_editable and is_latest)
    row = row._replace(failed_tests=check.finished.failed_tests)
    return _finished(row, check.finished.exit_code, check.finished.seconds)


def _set_up_row(gate: Gate) -> CheckRow | None:
    history, done = gate.history, gate.history.set_up.last
    row = CheckRow("Set-up", command=gate.plan.fork.setup or "", log=history.setup_log)
    is_running = gate.run.status == RunStatus.RUNNING and gate.run.step == "setup"
    if done and done.cmd and not is_running:
        return _finished(row._replace(command=done.cmd), done.exit_code, done.seconds)
    if row.command and (is_running or not done) and any(s.step == "setup" for s in history.steps):
        return _unfinished(row, is_running)
    return None


def _unfinished(row: CheckRow, is_running: bool) -> CheckRow:
    if is_running:
        return row._replace(result="running", icon="contrast", tone="accent", is_running=True)
    return row._replace(result="stopped", icon="ban")


def _finished(row: CheckRow, exit_code: int | None, seconds: float) -> CheckRow:
    if exit_code == 0:
        return row._replace(result=f"passed · {duration(seconds)}", icon="check", tone="good")
    how = "out of time" if exit_code is None else f"failed · exit {exit_code}"
    return row._replace(result=f"{how} · {duration(seconds)}", icon="x", tone="bad")
