"""A fork of Forkyard's own, for running checks on one commit after another."""

import logging
import re
from pathlib import Path

from forkyard.forks.create.creation import create_fork
from forkyard.forks.create.setup import require_success, set_up
from forkyard.forks.events import ForkRemoved
from forkyard.forks.git import worktrees
from forkyard.forks.git.checkout import GITLINK, Difference, differences
from forkyard.forks.git.commits import apply_change
from forkyard.forks.providers.interface import Progress, no_progress
from forkyard.forks.records import Fork, list_forks
from forkyard.forks.workspace import Workspace
from forkyard.hosts.access import Referee
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import Project
from forkyard.settings.schema import ForkSettings
from forkyard.system import locks
from forkyard.system.errors import ForkyardError
from forkyard.system.threads import blocking

log = logging.getLogger(__name__)

# What a set-up usually reads: manifests, lock files and the versions of tools.
_MANIFEST = re.compile(
    r"""(^|/)(package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-[^/]+\.yaml|[^/]+\.lock(b|file)?
    |pyproject\.toml|pylock[^/]*\.toml|setup\.(py|cfg)|Pipfile|(requirements|constraints)[^/]*\.(txt|in)
    |requirements/[^/]+|environment\.ya?ml|Cargo\.toml|go\.(mod|sum|work)|Gemfile|[^/]+\.gemspec
    |composer\.json|pom\.xml|[^/]+\.gradle(\.kts)?|[^/]+\.(cs|fs)proj|mix\.exs|pubspec\.yaml
    |Package\.(swift|resolved)|Podfile|deno\.jsonc?|CMakeLists\.txt|Makefile|\.gitmodules
    |\.(npmrc|nvmrc|yarnrc\.yml|tool-versions|python-version)|\.?mise\.toml)$""",
    re.VERBOSE,
)


class Scratch:
    """It has the provider and host of `like`. Call `close` to delete it."""

    def __init__(
        self, ledger: Ledger, project: Project, settings: ForkSettings, like: Fork
    ) -> None:
        self._ledger, self._project, self._settings, self._like = ledger, project, settings, like
        self._workspace: Workspace | None = None
        self._left_tree: str | None = None  # The tracked files as the set-up left them.
        self._left_files: set[str] = set()

    async def at(
        self, commit: str, setup_log: Path, referee: Referee, progress: Progress = no_progress
    ) -> Workspace:
        """With the files of `commit`, and set up for it. Raises CommandFailedError."""
        if self._workspace:
            is_ready = await blocking(self._reset, self._workspace, commit)
            if is_ready:
                return self._workspace
        await blocking(self.close)
        workspace = await blocking(self._create, commit)
        await blocking(progress, "Setting up")
        result = await set_up(self._ledger, workspace.fork, self._settings, setup_log, referee)
        require_success("The set-up", result, setup_log)
        await blocking(self._remember, workspace)
        return workspace

    def close(self) -> None:
        if self._workspace:
            discard(self._ledger, self._workspace.fork)
        self._workspace = self._left_tree = None
        discard_abandoned(self._ledger, self._project.id)

    def _create(self, commit: str) -> Workspace:
        fork = create_fork(
            self._ledger,
            self._project,
            "scratch",
            provider=self._like.provider,
            host=self._like.host,
            ref=commit,
            owner=locks.process_name(),
            scratch=True,
            sandboxed=self._like.is_sandboxed,
        )
        self._workspace = Workspace(fork)
        return self._workspace

    def _remember(self, workspace: Workspace) -> None:
        with workspace.index_copy() as index:
            index.run("add", "--update")
            self._left_tree = index.tree()
        self._left_files = set(workspace.git.fields("ls-files", "-z", "--others"))

    def _reset(self, workspace: Workspace, commit: str) -> bool:
        """Give it another commit, and take away what checks made. False if it needs a set-up."""
        git, set_up_at = workspace.git, workspace.fork.base_commit
        workspace.provider.send(workspace.fork, commit)
        changes = differences(git, set_up_at, commit)
        if not self._left_tree or any(map(self._affects_set_up, changes)):
            return False
        files = apply_change(git, set_up_at, self._left_tree, commit)
        if files.conflicts:
            return False
        workspace.host.end_processes()
        git.raw("reset", "-q", "--hard", "--no-recurse-submodules", commit)
        for path in set(git.fields("ls-files", "-z", "--others")) - self._left_files:
            workspace.files.delete(f"{workspace.path}/{path}")
        git.raw("read-tree", "--reset", "-u", "--no-recurse-submodules", files.tree)
        return True

    def _affects_set_up(self, change: Difference) -> bool:
        if (change.new or "").startswith(GITLINK) or change.path in self._left_files:
            return True
        command = self._settings.setup
        return bool(command and (_MANIFEST.search(change.path) or change.path in command))


def discard_abandoned(ledger: Ledger, project_id: str | None) -> None:
    """Delete the scratch forks of processes that died."""
    with ledger.read() as db:
        left = list_forks(db, project_id, statuses=("active", "missing"), scratch=True)
    for fork in left:
        if not locks.is_alive(fork.owner):
            discard(ledger, fork)


def discard(ledger: Ledger, fork: Fork) -> None:
    try:
        workspace = Workspace(fork)
        workspace.provider.check_deletable(fork)
        workspace.end_everything()
        tip = worktrees.recorded_head(workspace)
        worktrees.discard(workspace)
        workspace.provider.clear_away(fork)
        worktrees.delete_branch(workspace, tip or fork.base_commit)
        ledger.append(ForkRemoved(), fork.id)
    except (ForkyardError, OSError) as error:
        log.warning("The scratch fork %s could not be deleted yet: %s", fork.path, error)
