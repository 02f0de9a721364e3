"""A schedule in words and in JSON, the same in the window and the terminal."""

from datetime import datetime
from math import inf
from typing import Any

from forkyard.runs.wording import summary
from forkyard.schedules.records import Firing, Schedule
from forkyard.schedules.rules import Result, result_of
from forkyard.system.text import iso_time
from forkyard.usage.days import zone_named


def when(schedule: Schedule) -> str:
    from cronsim import CronSim

    if not (cron := schedule.settings.cron):
        return f"For each issue that is labelled “{schedule.settings.label}”"
    words = CronSim(cron, datetime.now()).explain()
    return f"{words} ({schedule.zone})" if schedule.zone else words


def next_words(schedule: Schedule, now: float) -> str:
    if schedule.is_paused or schedule.must_pause:
        return "Paused after failures" if schedule.problem or schedule.must_pause else "Paused"
    if schedule.settings.label:
        return "Cannot look for issues" if schedule.problem else "Looks each minute"
    if schedule.next_at is None:
        is_going = result_of(schedule.held_by) == Result.GOING
        return f"Its last run {'is going' if is_going else 'waits for you'}"
    return "Now" if schedule.is_due(now) else time_words(schedule, schedule.next_at)


def time_words(schedule: Schedule, at: float) -> str:
    if at == inf:
        return "Never"
    moment = datetime.fromtimestamp(at, zone_named(schedule.zone))
    return f"{moment:%a} {moment.day} {moment:%b %H:%M}"


def result_words(firing: Firing) -> str:
    if firing.problem:
        return f"Could not start: {firing.problem}"
    if firing.result == Result.UNCHANGED:
        return "Nothing changed"
    return summary(firing.run) if firing.run else "Deleted"


def as_json(schedule: Schedule) -> dict[str, Any]:
    settings, at = schedule.settings, schedule.next_at
    return {
        "name": schedule.name,
        **settings.model_dump(include={"project", "cron", "label", "prompt"}),
        "when": when(schedule),
        "paused": schedule.is_paused,
        "problem": schedule.problem,
        "next_at": iso_time(at) if settings.cron and at and at < inf else None,
        "results": [
            {
                "at": iso_time(each.at),
                "run": each.run.id if each.run else None,
                "result": each.result.name.lower(),
                "problem": each.problem,
                "issue": each.issue,
            }
            for each in schedule.firings
        ],
    }
