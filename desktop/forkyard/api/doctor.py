"""Says what works and what does not, and repairs the database."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from forkyard.alerts.outbox import failing_targets
from forkyard.alerts.sending import name_of
from forkyard.api.requests import Progress, request
from forkyard.backends.registry import probe_all
from forkyard.catalog import rebuild_tables
from forkyard.forges.examining import examine_sites
from forkyard.forks.git.commits import require_identity
from forkyard.forks.records import list_forks
from forkyard.forks.workspace import Workspace
from forkyard.hosts.git import OLDEST_VERSION, Git
from forkyard.hosts.local import LocalHost
from forkyard.hosts.sandbox.probe import sandbox_problem
from forkyard.ledger import backups, database
from forkyard.ledger.store import Ledger
from forkyard.projects.permissions import default_permissions
from forkyard.projects.registry import list_projects
from forkyard.projects.settings import project_settings
from forkyard.samples.trial.steps import Step as Step
from forkyard.samples.trial.trying import NOTICE as NOTICE
from forkyard.samples.trial.trying import try_backends
from forkyard.settings.files import usable_settings, user_settings
from forkyard.settings.schema import Settings
from forkyard.settings.toml_text import user_file
from forkyard.system.errors import BadInputError, ForkyardError, explain
from forkyard.system.text import plural
from forkyard.upkeep.leftovers import leftovers_on, remove_leftover

State = Literal["ok", "warning", "problem"]


@dataclass(frozen=True)
class Finding:
    name: str
    state: State
    detail: str


@request
def examine() -> list[Finding]:
    return _findings(_git, _settings, _backends, _sandbox, _database, _hosts)


@request
def repair(restore: bool, rebuild: bool, clean: bool, confirmed: Sequence[str]) -> list[Finding]:
    """`confirmed` are the paths of leftovers that may go though they hold unsaved work."""

    def _clean() -> Iterator[Finding]:
        return _hosts(confirmed)

    chosen = {_restore: restore, _rebuild: rebuild, _clean: clean}
    return _findings(*(step for step, is_wanted in chosen.items() if is_wanted))


@request
def trial(backend: str | None, progress: Progress = lambda _: None) -> list[Step]:
    """`progress` is told each step as it ends."""
    return try_backends(backend, progress)


def _findings(*examinations: Callable[[], Iterator[Finding]]) -> list[Finding]:
    return [finding for examine in examinations for finding in _safely(examine)]


def _safely(examine: Callable[[], Iterator[Finding]]) -> Iterator[Finding]:
    try:
        yield from examine()
    except (ForkyardError, OSError) as error:
        yield Finding(examine.__name__.strip("_"), "problem", explain(error))


def _git() -> Iterator[Finding]:
    git = Git(Path.cwd())
    version = git.text("version")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_VERSION:
        oldest = ".".join(map(str, OLDEST_VERSION))
        raise ForkyardError(f"{version} is too old to merge. Install {oldest} or later.")
    yield Finding("git", "ok", version)
    try:
        require_identity(git)
    except ForkyardError as error:
        yield Finding("identity", "warning", str(error))


def _settings() -> Iterator[Finding]:
    user_settings()
    yield Finding("settings", "ok", f"{user_file()}{'' if user_file().exists() else ' (none yet)'}")


def _backends() -> Iterator[Finding]:
    try:
        settings = user_settings()
    except BadInputError:
        settings = Settings()  # Reported above.
    for found in probe_all(settings, LocalHost()):
        signed_in = {True: "signed in", False: "not signed in", None: ""}[found.signed_in]
        facts = ", ".join(filter(None, (found.version, signed_in, found.path or "Not found")))
        state: State = "ok" if found.ready and not found.advice else "warning"
        yield Finding(found.backend, state, ". ".join(filter(None, (facts, found.advice))))


def _sandbox() -> Iterator[Finding]:
    chosen = usable_settings().permissions
    whose = "Your permissions are" if chosen else "The default permissions here are"
    in_force = f'{whose} "{chosen or default_permissions()}".'
    if problem := sandbox_problem():
        state: State = "problem" if chosen == "sandbox" else "warning"
        yield Finding("sandbox", state, f"{problem} {in_force}")
    else:
        holds = "It starts, and holds against a write, a read and a connection."
        yield Finding("sandbox", "ok", f"{holds} {in_force}")


def _database() -> Iterator[Finding]:
    ledger = Ledger()
    with ledger.read() as db:
        verdict = db.exec_driver_sql("PRAGMA quick_check").scalar()
    if verdict != "ok":
        raise database.DamagedDatabaseError(ledger.path, str(verdict))
    with ledger.write():
        kept = plural(len(backups.list_backups(ledger.path)), "backup")
    yield Finding("database", "ok", f"{ledger.path}, {plural(ledger.last_seq(), 'event')}, {kept}")
    yield from _projects(ledger)
    yield from _forks(ledger)
    yield from _forges(ledger)
    with ledger.read() as db:
        failing = [name_of(usable_settings().alerts, int(each)) for each in failing_targets(db)]
    for name in failing:
        yield Finding("alerts", "warning", f"{name} takes no alerts. Try `forkyard alerts test`.")


def _projects(ledger: Ledger) -> Iterator[Finding]:
    try:
        user_settings()
    except BadInputError:
        return  # Reported above, and not again for each project.
    with ledger.read() as db:
        known = list_projects(db)
    for project in known:
        try:
            project_settings(project)
        except BadInputError as error:
            yield Finding("project", "warning", str(error))


def _forks(ledger: Ledger) -> Iterator[Finding]:
    with ledger.read() as db:
        active = list_forks(db, statuses=["active"])
    for fork in active:
        if fork.is_on_disk and os.path.isdir(fork.path) and not Workspace(fork).is_marked():
            remedy = f"To link it again, with its files: forkyard forks restore {fork.id}"
            yield Finding("fork", "warning", f"{fork.path} has lost its repository. {remedy}")


def _forges(ledger: Ledger) -> Iterator[Finding]:
    with ledger.read() as db:
        known = list_projects(db)
    with suppress(BadInputError):  # The settings are reported above.
        for each in examine_sites(known):
            yield Finding("forge", "ok" if each.login else "warning", each.detail)


def _hosts(confirmed: Collection[str] | None = None) -> Iterator[Finding]:
    """With `confirmed`, even if empty, the leftovers are removed."""
    for name, host in usable_settings().hosts.items():
        try:
            found = leftovers_on(Ledger(), name, host) if host.is_on_demand else None
        except ForkyardError as error:
            yield Finding(name, "warning", str(error))
            continue
        if found == []:
            yield Finding(name, "ok", "Nothing is left over there.")
        for leftover in found or ():
            if confirmed is None:
                remedy = "To remove it: forkyard doctor --clean"
                yield Finding(name, "warning", f"Left over: {leftover}. {remedy}")
                continue
            try:
                remove_leftover(Ledger(), leftover, confirmed)
                yield Finding(name, "ok", f"Removed {leftover.machine.id}.")
            except ForkyardError as error:
                yield Finding(name, "problem", f"Kept {leftover}. {error}")


def _rebuild() -> Iterator[Finding]:
    done = rebuild_tables(Ledger())
    skipped = f"; {done.skipped:,} could not be used" if done.skipped else ""
    yield Finding(
        "rebuild",
        "warning" if skipped else "ok",
        f"Replayed {plural(done.events, 'event')}{skipped}.",
    )


def _restore() -> Iterator[Finding]:
    path = database.default_path()
    latest = next(filter(backups.is_sound, backups.list_backups(path)), None)
    aside = backups.restore(path, latest)
    done = f"Restored {latest}" if latest else "No backup is usable, so the database starts empty"
    yield Finding("restore", "ok", f"{done}. The old files are in {aside}.")
