"""The ledger itself: its events a page at a time, and exporting them."""

import json
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from sqlalchemy import Connection

import forkyard.catalog  # noqa: F401 (so that every kind of event is known)
from forkyard.api.requests import Progress, request
from forkyard.ledger import export as exporting
from forkyard.ledger.envelope import FORKYARD, USER
from forkyard.ledger.export import ExportedEvent, Filter, partial_path, read_page, stored_kinds
from forkyard.ledger.queries import Stored, read_events
from forkyard.ledger.store import Ledger
from forkyard.presence.events import actor_of
from forkyard.presence.queries import offline_agents, present_agents
from forkyard.presence.subjects import ledger_filter
from forkyard.reports.sentences import sentence
from forkyard.reports.subjects import About, about_subject
from forkyard.runs.records import get_run, list_runs
from forkyard.system.errors import ForkyardError
from forkyard.system.launcher import start_own
from forkyard.system.text import byte_size

LISTED = 100
Options = dict[str, str]  # Each value, and the words for it.


@dataclass(frozen=True)
class Choice:
    kind: str = ""
    agent: str = ""
    run: str = ""


@request
def page(db: Connection, choice: Choice, before: int | None, limit: int) -> list[ExportedEvent]:
    """Newest first."""
    return read_page(db, _filter(db, choice), before=before, limit=limit)


@dataclass(frozen=True)
class Told:
    event: ExportedEvent
    sentence: str
    about: About


@request
def told(db: Connection, choice: Choice, before: int | None, limit: int) -> list[Told]:
    """The same page, for people to read."""
    known = cache(partial(about_subject, db))

    def tell(event: ExportedEvent) -> Told:
        subject = known(event.kind.partition(".")[0], event.subject)
        if event.problem:
            return Told(event, f"Cannot be decoded: {event.kind} {event.payload[:300]}", subject)
        who = {USER: "You", FORKYARD: "Forkyard"}.get(event.actor)
        who = who or known("agent", event.actor.removeprefix(actor_of(""))).agent
        return Told(event, sentence(event.kind, event.payload, who, subject.agent or who), subject)

    return [*map(tell, read_page(db, _filter(db, choice), before=before, limit=limit))]


@request
def options(db: Connection, open_run: str) -> list[Options]:
    kinds: Options = {}
    for kind in stored_kinds(db):
        family, dot, name = kind.partition(".")
        title = family.capitalize()
        kinds |= {family + dot: f"{title}: all", kind: f"{title}: {name.replace('_', ' ')}"}
    agents = present_agents(db) + offline_agents(db, limit=LISTED)
    runs = ([get_run(db, open_run)] if open_run else []) + list_runs(db, limit=LISTED)
    return [kinds, {each.name: each.name for each in agents}, {run.id: run.title for run in runs}]


@request
def page_between(db: Connection, choice: Choice, after: int, before: int) -> list[ExportedEvent]:
    """Oldest first."""
    return read_page(db, _filter(db, choice), after=after, before=before, newest_first=False)


@request
def last_seq(ledger: Ledger) -> int:
    return ledger.last_seq()


@request
def about(db: Connection, subjects: Sequence[str], after: int) -> list[Stored]:
    """The next page of the events of these runs or seats."""
    return read_events(db, after=after, subjects=subjects, limit=exporting.PAGE)


@request
def export(ledger: Ledger, choice: Choice, path: Path) -> int:
    with ledger.read() as db:
        wanted = _filter(db, choice)
    return exporting.export(ledger, wanted, path)


@request
def export_apart(choice: Choice, path: Path, progress: Progress = lambda _: None) -> int:
    """Export in a process of its own, as a million events would starve a window."""
    options = [f"--{name}={value}" for name, value in vars(choice).items() if value]
    arguments = ("ledger", "--json", f"--export={path.absolute()}", *options)
    unfinished = partial_path(path)
    with start_own(*arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            while process.poll() is None:
                progress(f"{byte_size(_size_of(unfinished))} written")
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.2)
        except BaseException:
            process.kill()
            process.wait()
            unfinished.unlink(missing_ok=True)
            raise
        output, errors = process.communicate()
    if process.returncode:
        message = errors.decode(errors="replace").strip().removeprefix("Error: ")
        raise ForkyardError(message or "The export was stopped before it ended. Try again.")
    return int(json.loads(output)["events"])


def _size_of(file: Path) -> int:
    try:
        return file.stat().st_size
    except OSError:
        return 0


def _filter(db: Connection, choice: Choice) -> Filter:
    run = get_run(db, choice.run) if choice.run else None
    ids = (run.id, run.fork_id) if run else None
    return ledger_filter(db, kind=choice.kind, agent=choice.agent, run=ids)
