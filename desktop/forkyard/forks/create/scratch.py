"""A fork of Forkyard's own, for running checks on a commit. It is deleted afterwards."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from forkyard.forks.create.creation import create_fork
from forkyard.forks.create.setup import require_success, set_up
from forkyard.forks.events import ForkRemoved
from forkyard.forks.git import worktrees
from forkyard.forks.providers.interface import Progress, no_progress
from forkyard.forks.records import Fork, list_forks
from forkyard.forks.workspace import Workspace
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import Project
from forkyard.settings.schema import ForkSettings
from forkyard.system import locks
from forkyard.system.errors import ForkyardError

log = logging.getLogger(__name__)


@asynccontextmanager
async def scratch_fork(
    ledger: Ledger,
    project: Project,
    commit: str,
    fork_settings: ForkSettings,
    log_folder: Path,
    *,
    like: Fork | None = None,
    progress: Progress = no_progress,
) -> AsyncIterator[Workspace]:
    """Set up at `commit`, with the provider and host of `like`. Raises CommandFailedError."""
    log_folder.mkdir(parents=True, exist_ok=True)
    creating = asyncio.ensure_future(
        asyncio.to_thread(
            create_fork,
            ledger,
            project,
            "scratch",
            provider=like.provider if like else fork_settings.provider,
            host=like.host if like else fork_settings.host,
            ref=commit,
            owner=locks.process_name(),
            progress=progress,
            scratch=True,
        )
    )
    try:
        fork = await asyncio.shield(creating)
        progress("Setting up")
        output = log_folder / "scratch-setup.log"
        require_success("The set-up", await set_up(ledger, fork, fork_settings, output), output)
        yield Workspace(fork)
    finally:
        with suppress(Exception):  # If it was never made, that error is already on its way.
            await asyncio.to_thread(_discard, ledger, await creating)
        await asyncio.to_thread(discard_abandoned, ledger, project.id)


def discard_abandoned(ledger: Ledger, project_id: str | None) -> None:
    """Delete the scratch forks of processes that died."""
    with ledger.read() as db:
        left = list_forks(db, project_id, statuses=("active", "missing"), scratch=True)
    for fork in left:
        if not locks.is_alive(fork.owner):
            _discard(ledger, fork)


def _discard(ledger: Ledger, fork: Fork) -> None:
    try:
        workspace = Workspace(fork)
        workspace.provider.check_deletable(fork)
        workspace.host.end_processes()
        worktrees.discard(workspace)
        worktrees.delete_branch(workspace, fork.base_commit)
        ledger.append(ForkRemoved(), fork.id)
    except (ForkyardError, OSError) as error:
        log.warning("The scratch fork %s could not be deleted yet: %s", fork.path, error)
