"""Schedules: what each is in words, and changing or firing one."""

from dataclasses import dataclass
from pathlib import Path

from forkyard.api.requests import request
from forkyard.ledger.store import Ledger
from forkyard.schedules import actions, firing, wording
from forkyard.schedules.events import ScheduleEvent as ScheduleEvent
from forkyard.schedules.records import Schedule
from forkyard.schedules.rules import Result as Result
from forkyard.settings.toml_text import Values
from forkyard.system.text import first_line


@dataclass(frozen=True)
class FiringRow:
    seq: int
    when: str
    result: Result
    words: str
    run_id: str | None
    title: str


@dataclass(frozen=True)
class ScheduleRow:
    name: str
    project: str
    task: str
    when: str
    next: str
    is_paused: bool
    problem: str | None
    firings: list[FiringRow]  # Newest first.


remove = request(actions.remove)
pause = request(actions.pause)
resume = request(actions.resume)
run_now = request(firing.run_now)


@request
def listed(ledger: Ledger) -> list[ScheduleRow]:
    return [_row(each, ledger.clock()) for each in actions.listed(ledger)]


@request
def as_json(ledger: Ledger) -> list[Values]:
    return [wording.as_json(each) for each in actions.listed(ledger)]


@request
def add(ledger: Ledger, name: str, values: Values) -> ScheduleRow:
    return _row(actions.add(ledger, name, values), ledger.clock())


def _row(schedule: Schedule, now: float) -> ScheduleRow:
    firings = [
        FiringRow(
            each.seq,
            wording.time_words(schedule, each.at),
            each.result,
            wording.result_words(each),
            each.run.id if each.run else None,
            each.run.title if each.run else "",
        )
        for each in schedule.firings
    ]
    return ScheduleRow(
        schedule.name,
        Path(schedule.settings.project).name,
        first_line(schedule.settings.prompt or "", 200),
        wording.when(schedule),
        wording.next_words(schedule, now),
        schedule.is_paused,
        schedule.problem,
        firings,
    )
