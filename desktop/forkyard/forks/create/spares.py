"""Forks that are checked out and set up before a run asks for one. They hold no work."""

import asyncio
import logging
import time
from contextlib import suppress

import psutil
from sqlalchemy import func, select

from forkyard.forks.create.creation import create_fork
from forkyard.forks.create.scratch import discard, discard_abandoned, fork_kind
from forkyard.forks.create.setup import require_set_up, setup_settings
from forkyard.forks.create.starting_point import starting_point
from forkyard.forks.events import ForkAssigned, ForkWarned, SpareTaken
from forkyard.forks.records import SPARE, Fork, get_fork, list_forks
from forkyard.forks.tables import forks
from forkyard.forks.workspace import Workspace
from forkyard.ledger.store import Ledger
from forkyard.projects.permissions import permissions_of
from forkyard.projects.registry import Project, get_project
from forkyard.projects.settings import project_settings
from forkyard.settings.schema import ForkSettings
from forkyard.system import locks, supervision
from forkyard.system.errors import ForkyardError

log = logging.getLogger(__name__)

IN_USE_SECONDS = 3600
_LOOK_SECONDS = 2.0
_PROVIDER = "git-worktree"  # The others bring what would go stale, or would idle on a host.


def want_spares(project: Project) -> None:
    with suppress(ForkyardError):  # The run that asks does without.
        supervision.start_worker("spares", project.id)


def take_spare(
    ledger: Ledger,
    project: Project,
    settings: ForkSettings,
    sandboxed: bool,
    ref: str | None,
    taker: SpareTaken,
) -> Fork | None:
    """A spare that is just as a new fork would be, if there is one."""
    if not waiting_forks(ledger, project.id):
        return None
    start = starting_point(project.git(), ref, include_dirty=False)
    wanted = _owner(project, settings, sandboxed, start.commit)
    with locks.named_lock(f"spares-{project.id}"):
        for fork in waiting_forks(ledger, project.id):
            if fork.owner == wanted and (workspace := Workspace(fork)).is_marked():
                workspace.keep(fork.base_commit)
                with ledger.write() as tx:
                    tx.append(taker.model_copy(update={"source_branch": start.branch}), fork.id)
                    tx.append(ForkWarned(warnings=start.warnings), fork.id)
                    return get_fork(tx.db, fork.id)
    return None


def keep_spares(ledger: Ledger, project_id: str) -> None:
    """Keep spares ready for as long as the project is in use, at low priority."""
    with suppress(psutil.Error):
        psutil.Process().nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 10))
    began, failed = ledger.clock(), None
    while ledger.clock() - max(began, _last_used(ledger, project_id)) < IN_USE_SECONDS:
        time.sleep(_LOOK_SECONDS)  # First, so that the run which called has its start.
        if supervision.should_leave():
            return
        with ledger.read() as db:
            project = get_project(db, project_id)
        settings = setup_settings(ledger, project)
        failed = _renew(ledger, project, settings, failed)
        if not settings.spares:
            return


def waiting_forks(ledger: Ledger, project_id: str | None) -> list[Fork]:
    with ledger.read() as db:
        found = list_forks(db, project_id, statuses=["active"], scratch=True)
    return [fork for fork in found if fork.is_waiting]


def discard_waiting(ledger: Ledger, unwanted: list[Fork]) -> None:
    for fork in unwanted:
        with locks.named_lock(f"spares-{fork.project_id}"), ledger.write() as tx:
            if get_fork(tx.db, fork.id).owner != fork.owner:  # It has just been taken.
                continue
            tx.append(ForkAssigned(owner=locks.process_name(), run_id=None), fork.id)
        discard(ledger, fork)


def _renew(
    ledger: Ledger, project: Project, settings: ForkSettings, failed: str | None
) -> str | None:
    """Returns the kind of spare whose set-up fails. It is not tried again until it changes."""
    sandboxed = permissions_of(project_settings(project)) == "sandbox"
    commit = project.git().text("rev-parse", "HEAD")
    owner = _owner(project, settings, sandboxed, commit)
    count = settings.spares if settings.provider == _PROVIDER else 0
    waiting = waiting_forks(ledger, project.id)
    good = [fork for fork in waiting if fork.owner == owner][:count]
    kept = [fork for fork in waiting if fork.is_kept and settings.spares]
    discard_waiting(ledger, [fork for fork in waiting if fork not in (*good, *kept)])
    if len(good) >= count or owner == failed:
        return failed
    discard_abandoned(ledger, project.id)
    me = locks.process_name()
    fork = create_fork(
        ledger, project, "ready", ref=commit, owner=me, scratch=True, sandboxed=sandboxed
    )
    try:
        asyncio.run(require_set_up(ledger, fork, settings))
    except ForkyardError as error:
        log.warning("No spare fork of %s is kept: %s", project.path, error)
        discard(ledger, fork)
        return owner
    Workspace(fork).status(refresh=True)  # So that the run's first look at its files is quick.
    ledger.append(ForkAssigned(owner=owner, run_id=None), fork.id)
    return None


def _owner(project: Project, settings: ForkSettings, sandboxed: bool, commit: str) -> str:
    return f"{SPARE}{fork_kind(project, settings, sandboxed)}-{commit}"


def _last_used(ledger: Ledger, project_id: str) -> float:
    newest = select(func.max(forks.c.created_at)).where(forks.c.project_id == project_id)
    with ledger.read() as db:
        return db.scalar(newest.where(~forks.c.is_scratch)) or 0
