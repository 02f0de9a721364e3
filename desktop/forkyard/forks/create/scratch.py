"""A fork of Forkyard's own, for running checks on one commit after another."""

import asyncio
import hashlib
import json
import logging
import secrets
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from forkyard.forks.create.creation import create_fork
from forkyard.forks.create.setup import is_strangers, require_success, set_up
from forkyard.forks.create.validity import Standing, recipe, standing
from forkyard.forks.events import ForkAssigned, ForkRemoved
from forkyard.forks.git import worktrees
from forkyard.forks.git.checkout import GITLINK, differences
from forkyard.forks.git.commits import apply_change, delete_refs
from forkyard.forks.providers.interface import Progress, no_progress
from forkyard.forks.providers.registry import provider_named
from forkyard.forks.records import KEPT, Fork, list_forks
from forkyard.forks.sandbox.caches import note_caches, undo_caches
from forkyard.forks.workspace import Workspace
from forkyard.hosts.access import Referee
from forkyard.hosts.interface import HostBusyError
from forkyard.hosts.on_demand.machine import Machine, machine_id
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import Project
from forkyard.settings.schema import ForkSettings
from forkyard.system import locks
from forkyard.system.errors import ForkyardError
from forkyard.system.text import listing
from forkyard.system.threads import blocking

log = logging.getLogger(__name__)

_STATE = "forkyard-set-up"
_BUSY_SECONDS = 3.0


class Scratch:
    """It has the provider and host of `like`. Call `close` to delete it."""

    def __init__(
        self, ledger: Ledger, project: Project, settings: ForkSettings, like: Fork
    ) -> None:
        if is_strangers(ledger, like):  # A kept fork would have those files too.
            settings = settings.model_copy(update={"copied": [], "spares": 0})
        self._ledger, self._project, self._settings, self._like = ledger, project, settings, like
        self._workspace: Workspace | None = None
        self._left_tree: str | None = None  # The tracked files as the set-up left them.
        self._left_files: set[str] = set()
        self._key: str | None = None

    async def at(
        self, commit: str, setup_log: Path, referee: Referee, progress: Progress = no_progress
    ) -> Workspace:
        """The fork with the files of `commit`, and set up for it. Raises CommandFailedError."""
        if not self._workspace and self._settings.spares:
            await blocking(self._take_kept)
        if self._workspace:
            is_ready = await blocking(self._reset, self._workspace, commit)
            if is_ready:
                return self._workspace
        await blocking(self.close)
        while True:
            try:
                workspace = await blocking(self._create, commit)
                break
            except HostBusyError as busy:
                await blocking(progress, str(busy))
                await asyncio.sleep(_BUSY_SECONDS)
        await blocking(progress, "Setting up")
        result = await set_up(self._ledger, workspace.fork, self._settings, setup_log, referee)
        require_success("The set-up", result, setup_log)
        await blocking(self._remember, workspace)
        return workspace

    def switch_files(self, commit: str) -> None:
        """After `at`: the tracked files of a like commit. The set-up and all ignored files stay."""
        workspace = self._workspace
        assert workspace and self._left_tree
        git = workspace.git
        workspace.host.end_processes()
        workspace.provider.send(workspace.fork, commit)
        files = apply_change(git, workspace.fork.base_commit, self._left_tree, commit)
        if files.conflicts:
            raise ForkyardError(f"the set-up rewrites {listing(files.conflicts)}.")
        git.raw("read-tree", "--reset", "-u", "--no-recurse-submodules", files.tree)
        made = git.fields("ls-files", "-z", "--others", "--exclude-standard")
        for path in set(made) - self._left_files:
            workspace.files.delete(f"{workspace.path}/{path}")

    def close(self) -> None:
        if self._workspace:
            discard(self._ledger, self._workspace.fork)
        elif self._like.host and (machine := self._pending_machine()):
            with suppress(ForkyardError):
                machine.stop(keep_storage=False)
        self._workspace = self._left_tree = self._key = None
        discard_abandoned(self._ledger, self._project.id)

    def pause(self) -> None:
        """While there is nothing to check, no machine idles for it."""
        if self._workspace and self._workspace.provider.own_machine(self._workspace.fork):
            self.close()

    def put_away(self) -> None:
        """Like `close`, but with fork.spares it is kept for the next batch."""
        workspace = self._workspace
        if not (self._settings.spares and workspace and self._left_tree and self._like.is_on_disk):
            self.close()
            return
        workspace.host.end_processes()
        workspace.keep(self._left_tree)
        state = json.dumps([self._left_tree, sorted(self._left_files)])
        Path(workspace.git_folder, _STATE).write_text(state)
        self._ledger.append(ForkAssigned(owner=self._kept_as, run_id=None), workspace.fork.id)
        self._workspace = None

    @property
    def _kept_as(self) -> str:
        return KEPT + fork_kind(self._project, self._settings, self._like.is_sandboxed)

    def _take_kept(self) -> None:
        with self._ledger.write() as tx:
            found = list_forks(tx.db, self._project.id, statuses=["active"], scratch=True)
            kept = [fork for fork in found if fork.is_kept]
            for fork in kept:
                tx.append(ForkAssigned(owner=locks.process_name(), run_id=None), fork.id)
        for fork in kept:
            workspace = Workspace(fork)
            if fork.owner != self._kept_as or self._workspace or not workspace.is_marked():
                discard(self._ledger, fork)
                continue
            self._left_tree, files = json.loads(Path(workspace.git_folder, _STATE).read_bytes())
            self._workspace, self._left_files = workspace, set(files)

    def _pending_machine(self) -> Machine | None:
        pending = replace(self._like, session_id=machine_id(self._key or ""))
        return provider_named(pending.provider).own_machine(pending) if self._key else None

    def _create(self, commit: str) -> Workspace:
        self._key = self._key or secrets.token_hex(8)
        fork = create_fork(
            self._ledger,
            self._project,
            "scratch",
            provider=self._like.provider,
            host=self._like.host,
            ref=commit,
            owner=locks.process_name(),
            scratch=True,
            key=self._key,
            sandboxed=self._like.is_sandboxed,
        )
        self._workspace = Workspace(fork)
        return self._workspace

    def _remember(self, workspace: Workspace) -> None:
        note_caches(workspace.fork)
        self._left_tree = tracked_tree(workspace)
        self._left_files = set(workspace.git.fields("ls-files", "-z", "--others"))

    def _reset(self, workspace: Workspace, commit: str) -> bool:
        """Give it another commit, and take away what checks made. False if it needs a set-up."""
        git, set_up_at = workspace.git, workspace.fork.base_commit
        workspace.provider.send(workspace.fork, commit)
        changes = differences(git, set_up_at, commit)
        if not self._left_tree or any(
            (change.new or "").startswith(GITLINK) or change.path in self._left_files
            for change in changes
        ):
            return False
        files = apply_change(git, set_up_at, self._left_tree, commit)
        if files.conflicts:
            return False
        workspace.host.end_processes()
        if not undo_caches(workspace.fork):
            return False
        git.raw("reset", "-q", "--hard", "--no-recurse-submodules", commit)
        for path in set(git.fields("ls-files", "-z", "--others")) - self._left_files:
            workspace.files.delete(f"{workspace.path}/{path}")
        git.raw("read-tree", "--reset", "-u", "--no-recurse-submodules", files.tree)
        return standing(self._ledger, workspace.fork, self._settings, commit) == Standing.HOLDS


def tracked_tree(workspace: Workspace) -> str:
    """The tracked files as they are on disk."""
    with workspace.index_copy() as index:
        index.run("add", "--update")
        return index.tree()


def fork_kind(project: Project, settings: ForkSettings, sandboxed: bool) -> str:
    """A key that is equal for forks that were made and set up in the same way."""
    made_by = [settings.provider, recipe(project.path, settings), sandboxed, str(project.path)]
    return hashlib.sha256(json.dumps(made_by).encode()).hexdigest()[:16]


def discard_abandoned(ledger: Ledger, project_id: str | None) -> None:
    """Delete the scratch forks of processes that died."""
    with ledger.read() as db:
        left = list_forks(db, project_id, statuses=("active", "missing"), scratch=True)
    for fork in left:
        if not (fork.is_waiting or locks.is_alive(fork.owner)):
            discard(ledger, fork)


def discard(ledger: Ledger, fork: Fork) -> None:
    try:
        workspace = Workspace(fork)
        if machine := workspace.provider.own_machine(fork):
            machine.stop(keep_storage=False)
            ledger.append(ForkRemoved(), fork.id)
            return
        workspace.provider.check_deletable(fork)
        workspace.end_everything()
        tip = worktrees.recorded_head(workspace)
        worktrees.discard(workspace)
        workspace.provider.clear_away(fork)
        delete_refs(workspace.source, [f"refs/forkyard/forks/{fork.id}"])
        worktrees.delete_branch(workspace, tip or fork.base_commit)
        ledger.append(ForkRemoved(), fork.id)
    except (ForkyardError, OSError) as error:
        log.warning("The scratch fork %s could not be deleted yet: %s", fork.path, error)
