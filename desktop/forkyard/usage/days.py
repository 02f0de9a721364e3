"""Days, weeks and months in the user's time zone."""

import difflib
import warnings
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from math import inf
from typing import Literal
from zoneinfo import ZoneInfo, available_timezones

import tzlocal

from forkyard.system.errors import BadInputError
from forkyard.usage.keys import SLOT_SECONDS

Step = Literal["day", "week", "month"]
_WEEK = 7 * 86400


def zone_named(name: str | None) -> tzinfo:
    """A zone such as Asia/Kolkata; with no name, the system's."""
    if not name:
        return _system_zone()
    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        known = {zone.lower(): zone for zone in sorted(available_timezones())}
        if name.strip().lower() in known:
            return ZoneInfo(known[name.strip().lower()])
        nearest = known[difflib.get_close_matches(name.lower()[:60], known, n=1, cutoff=0)[0]]
        raise BadInputError(
            f'There is no time zone "{name}". The nearest valid one is "{nearest}".'
        ) from None


def _system_zone() -> tzinfo:
    try:
        with warnings.catch_warnings(action="ignore"):
            zone: tzinfo = tzlocal.get_localzone()
            return zone
    except (LookupError, ValueError, OSError):  # TZ holds a rule, such as IST-5:30, not a name.
        return datetime.now().astimezone().tzinfo or UTC


def day_of(at: float, zone: tzinfo) -> date:
    return datetime.fromtimestamp(at, zone).date()


def start_of(day: date, zone: tzinfo) -> float:
    return datetime.combine(day, time(), zone).timestamp()


def span_of(first: date | None, last: date | None, zone: tzinfo) -> tuple[float, float]:
    """From the start of one day until the end of another. None leaves that side open."""
    start = start_of(first, zone) if first else 0.0
    return start, start_of(last + timedelta(1), zone) if last and last < date.max else inf


def first_day(day: date, step: Step) -> date:
    """The start of the day, week or month that holds `day`. Weeks start on Monday."""
    if step == "week":
        return day - timedelta(day.weekday())
    return day.replace(day=1) if step == "month" else day


def steps_between(first: date, last: date, step: Step) -> list[date]:
    days = (first + timedelta(number) for number in range((last - first).days + 1))
    return sorted({first_day(day, step) for day in days})


def offsets_between(start: float, end: float, zone: tzinfo) -> list[tuple[int, int]]:
    """Each (since, seconds ahead of UTC) that the zone goes through, in order."""

    def offset(at: int) -> int:
        return int((datetime.fromtimestamp(at, zone).utcoffset() or timedelta()).total_seconds())

    first = int(start) // SLOT_SECONDS * SLOT_SECONDS
    offsets = [(first, offset(first))]
    for week in range(first, int(end) + 1, _WEEK):
        if offset(week + _WEEK) != offsets[-1][1]:
            slots = range(week, week + _WEEK + 1, SLOT_SECONDS)
            change = next(at for at in slots if offset(at) != offsets[-1][1])
            offsets.append((change, offset(change)))
    return offsets
