"""Adding, removing, pausing and listing schedules. The user's config.toml says which there are."""

import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from sqlalchemy import Connection, select

from forkyard.backends.registry import backend_named
from forkyard.forges.finding import project_forge
from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger
from forkyard.runs.start.attachments import check_attachments
from forkyard.runs.start.request import make_plan
from forkyard.schedules import events
from forkyard.schedules.events import subject_of
from forkyard.schedules.records import Poll, Schedule, read_schedule
from forkyard.schedules.requests import project_of, request_of
from forkyard.schedules.tables import schedules
from forkyard.settings.files import checked, edit_file, usable_settings, user_settings
from forkyard.settings.schema import ScheduleSettings
from forkyard.settings.toml_text import Values, user_file
from forkyard.system import locks
from forkyard.system.errors import BadInputError
from forkyard.system.text import first_line
from forkyard.usage.days import zone_named

Defined = Mapping[str, ScheduleSettings]


def defined() -> Defined:
    try:
        stat = user_file().stat()
    except FileNotFoundError:
        return {}
    return _defined(user_file(), stat.st_mtime_ns, stat.st_ino, stat.st_size)


@lru_cache(1)  # The supervisor asks each second.
def _defined(*_version: object) -> Defined:
    return user_settings().schedules


def listed(ledger: Ledger) -> list[Schedule]:
    """It first notes what is new in the settings.

    What is gone from them is not noted, as an editor may be just saving the file.
    """
    while True:
        with ledger.read() as db:
            if not _news(db, wanted := defined()):
                return [read_schedule(db, *each, ledger.clock()) for each in sorted(wanted.items())]
        with ledger.write(durable=True) as tx:
            for name, event in _news(tx.db, defined()).items():
                tx.append(event, subject_of(name))
                Poll.file_of(name).unlink(missing_ok=True)


def _news(db: Connection, wanted: Defined) -> dict[str, events.ScheduleSet]:
    known = {row.name: row.trigger for row in db.execute(select(schedules))} if wanted else {}
    return {
        name: events.ScheduleSet(trigger=_trigger(each), zone=each.timezone or _system_zone())
        for name, each in wanted.items()
        if known.get(name) != _trigger(each)
    }


def _trigger(settings: ScheduleSettings) -> str:
    return " ".join(filter(None, (settings.cron, settings.timezone, settings.label)))


def _system_zone() -> str:
    """Empty if it has no name."""
    name = str(getattr(zone_named(None), "key", None) or "")
    return "" if name == "local" else name


def get(ledger: Ledger, name: str) -> Schedule:
    for schedule in listed(ledger):
        if schedule.name == name:
            return schedule
    raise _unknown(name)


def _unknown(name: str) -> BadInputError:
    return BadInputError(
        f'There is no schedule "{first_line(name, 60)}". `forkyard schedules list` lists them.'
    )


def add(ledger: Ledger, name: str, values: Values) -> Schedule:
    """`values` are as in the settings. Whatever would keep a run from starting is refused now."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,39}", name):
        raise BadInputError("Give the schedule a name of up to 40 letters, digits and hyphens.")
    values = {key: value for key, value in values.items() if value not in (None, False, [])}
    settings = checked({"schedules": {name: values}}).schedules[name]
    project = project_of(ledger, settings)
    plan, effective = make_plan(ledger, project, request := request_of(settings))
    check_attachments(backend_named(plan.author, effective), request.attachments)
    if settings.label:
        project_forge(project).open_issues(settings.label, limit=1)
    elif zone := settings.timezone or _system_zone():
        values["timezone"] = zone
    values["project"] = str(project.path)
    if not (settings.include_dirty or settings.after or settings.in_fork):
        # Or it would follow whichever branch the user has left checked out.
        values["from"] = plan.ref
    with locks.named_lock("schedules"):
        if name.lower() in map(str.lower, defined()):
            raise BadInputError(f'There is a schedule "{name}" already. Remove it first.')
        _forget(ledger, name)  # One of this name may have been deleted from the file.
        edit_file(user_file(), {("schedules", name): values})
    resume(ledger, name)
    return get(ledger, name)


def remove(ledger: Ledger, name: str) -> None:
    """Its runs stay."""
    with locks.named_lock("schedules"):
        edit_file(user_file(), {("schedules", get(ledger, name).name): None})
        _forget(ledger, name)


def _forget(ledger: Ledger, name: str) -> None:
    with ledger.write(durable=True) as tx:
        if tx.db.scalar(select(schedules.c.name).filter_by(name=name)):
            tx.append(events.ScheduleRemoved(), subject_of(name), actor=USER)


def pause(ledger: Ledger, name: str) -> None:
    if not get(ledger, name).is_paused:
        ledger.append(events.SchedulePaused(), subject_of(name), actor=USER, durable=True)


def resume(ledger: Ledger, name: str) -> None:
    """It also gets the caller's environment, so this serves one that is not paused too."""
    Poll.file_of(get(ledger, name).name).unlink(missing_ok=True)
    ledger.append(events.ScheduleResumed(), subject_of(name), actor=USER, durable=True)


def follow_move(old: Path, new: Path) -> None:
    moved = (
        name
        for name, each in usable_settings().schedules.items()
        if Path(each.project).expanduser() == old
    )
    for name in moved:
        edit_file(user_file(), {("schedules", name, "project"): str(new)})
