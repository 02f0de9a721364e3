"""When a schedule fires, and what came of a firing. Pure rules."""

from collections.abc import Sequence
from datetime import datetime, tzinfo
from enum import StrEnum
from math import inf

from forkyard.runs.records import Run
from forkyard.runs.status import MERGEABLE, NOTHING_CHANGED, RunStatus

MOST_FAILURES = 3


class Result(StrEnum):
    GOING = "going"
    WAITING = "waits for you"
    UNCHANGED = "no change"
    MERGED = "merged"
    FAILED = "failed"
    DROPPED = "dropped"  # The user cancelled, archived or deleted its run.


HOLDING = (Result.GOING, Result.WAITING)


def next_time(cron: str, zone: tzinfo, since: float) -> float:
    """A time that daylight saving skips comes right after the gap, and one it repeats once."""
    from cronsim import CronSim

    times = (each.timestamp() for each in CronSim(cron, datetime.fromtimestamp(since, zone)))
    # From within the repeated hour, CronSim gives times of that hour's first pass.
    return next((at for at in times if at > since), inf)


def result_of(run: Run | None) -> Result:
    if not run or run.status == RunStatus.CANCELLED:
        return Result.DROPPED
    if run.is_active or run.merge_state:
        return Result.GOING
    if run.status == RunStatus.MERGED:
        return Result.MERGED
    if run.status in (*MERGEABLE, RunStatus.ESCALATED) or run.awaits_agreement:
        return Result.DROPPED if run.archived else Result.WAITING
    if run.status == RunStatus.ANSWERED or run.detail == NOTHING_CHANGED:
        return Result.UNCHANGED
    return Result.FAILED


def has_failed_too_often(newest_first: Sequence[Result]) -> bool:
    return newest_first[:MOST_FAILURES].count(Result.FAILED) == MOST_FAILURES
