"""The repositories of a workspace, and the commit that a run made in one."""

from dataclasses import dataclass
from pathlib import Path

from forkyard.importers.ostraka.events import Committed
from forkyard.importers.ostraka.folder import is_safe_name
from forkyard.ledger.store import Ledger
from forkyard.projects.opening import open_project
from forkyard.projects.registry import Project
from forkyard.runs.changes import count_lines
from forkyard.system.errors import ForkyardError

_PREFIXES = ("ostraka", "promoted")


@dataclass(frozen=True)
class _Head:
    commit: str
    tree: str
    parents: list[str]
    message: str


class Repository:
    def __init__(self, project: Project) -> None:
        self.project, self._git = project, project.git()
        layout = "--format=%(refname)%00%(objectname)%00%(tree)%00%(parent)%00%(contents)%00"
        listed = self._git.text("for-each-ref", layout, *(f"refs/heads/{p}" for p in _PREFIXES))
        self._heads: dict[str, _Head] = {}
        fields = iter(listed.split("\0"))
        for ref, commit, tree, parents, message in zip(*[fields] * 5, strict=False):
            branch = ref.strip().removeprefix("refs/heads/")
            self._heads[branch] = _Head(commit, tree, parents.split(), message)

    def has_branch_of(self, run_id: str) -> bool:
        return any(f"{prefix}/{run_id}" in self._heads for prefix in _PREFIXES)

    def commit_of(self, run_id: str) -> Committed | None:
        for branch in (f"{prefix}/{run_id}" for prefix in _PREFIXES):
            head = self._heads.get(branch)
            # A refused run has a branch too, and its head is someone else's commit.
            if head and f"Run: {run_id}" in map(str.rstrip, head.message.split("\n")):
                return self._committed(branch, head)
        return None

    def _committed(self, branch: str, head: _Head) -> Committed:
        empty_tree = ("hash-object", "-t", "tree", "--stdin")
        base = head.parents[0] if head.parents else self._git.text(*empty_tree)
        counts = count_lines(self._git, base, head.commit)
        return Committed(
            branch=branch,
            commit=head.commit,
            tree=head.tree,
            base_commit=base,
            files=len(counts),
            added=sum(count.added or 0 for count in counts),
            removed=sum(count.removed or 0 for count in counts),
        )


class Repositories:
    def __init__(self, ledger: Ledger, workspace: Path) -> None:
        self._ledger, self._workspace = ledger, workspace
        self._opened: dict[Path, Repository | None] = {}

    def of_run(self, run_id: str, name: str | None) -> Repository | None:
        parent = self._workspace / "repositories"
        if name:
            is_apart = is_safe_name(name) and (parent / name).is_dir()
            return self._open(parent / name if is_apart else self._workspace)
        # With no record to name it, the run's branch tells.
        folders = [*sorted(git.parent for git in parent.glob("*/.git")), self._workspace]
        found = [repository for repository in map(self._open, folders) if repository]
        with_branch = (repository for repository in found if repository.has_branch_of(run_id))
        return next(with_branch, found[0] if found else None)

    def _open(self, folder: Path) -> Repository | None:
        if folder not in self._opened:
            try:
                self._opened[folder] = Repository(open_project(self._ledger, folder))
            except ForkyardError:
                self._opened[folder] = None
        return self._opened[folder]
