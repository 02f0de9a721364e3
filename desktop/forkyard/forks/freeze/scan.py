"""One look at a fork's files, which gives the tree of its change."""

from collections.abc import Iterator
from contextlib import contextmanager

from forkyard.forks.freeze import byproducts
from forkyard.forks.freeze.caches import changes_by_itself
from forkyard.forks.git.checkout import GITLINK, Index, StatusLine, differences, stage_files
from forkyard.forks.records import get_fork
from forkyard.forks.workspace import Workspace
from forkyard.ledger.store import Ledger
from forkyard.system.windows.paths import is_discarded_output


class Scan:
    def __init__(
        self,
        ledger: Ledger,
        workspace: Workspace,
        *,
        refresh: bool = True,
        after_tools: bool = False,
    ) -> None:
        """`after_tools` says that whatever changed a by-product was a set-up or a check."""
        self._ledger, self.workspace = ledger, workspace
        with ledger.read() as db:
            self.fork = get_fork(db, workspace.fork.id)
            self.byproducts = byproducts.byproducts_of(db, workspace.fork.id)
        changed = workspace.status(refresh=refresh, whole=True)
        self._entries = [entry for entry in changed if not is_discarded_output(entry.path)]
        self._submodules: list[str] = []
        present = {entry.path for entry in self._entries if entry.exists}
        self._adopted = set() if after_tools else self.byproducts.adopted(workspace, present)
        self.byproducts = self.byproducts.without(self._adopted)

    def note_adopted(self) -> None:
        byproducts.note(self._ledger, self.fork.id, forgotten=self._adopted)

    def left_out(self) -> list[str]:
        """The by-products that are there now, and are not in the tree."""
        changed = {entry.path for entry in self._entries}
        altered = [d for d in self.byproducts.altered if d.path in changed]
        now = self.workspace.entries_on_disk([d.path for d in altered])
        unedited = (d.path for d in altered if now.get(d.path) == d.new)
        return sorted({*(changed & self.byproducts.made.keys()), *unedited})

    @property
    def entries(self) -> list[StatusLine]:
        return [entry for entry in self._entries if entry.path not in self.byproducts.made]

    def note_new_files(self, earlier_tree: str) -> None:
        """Take every file that has appeared since `earlier_tree` for a by-product."""
        made = {entry.path for entry in self._entries if entry.is_new}
        if made:
            listed = self.workspace.git.fields("ls-tree", "-r", "-z", "--name-only", earlier_tree)
            made.difference_update(listed)
        made |= {f"{entry.path}/" for entry in self.entries if entry.submodule == "S..U"}
        entries = self.workspace.entries_on_disk([p for p in made if not changes_by_itself(p)])
        known = self.byproducts.made
        new = {p: entries.get(p) for p in made if p not in known or known[p] != entries.get(p)}
        byproducts.note(self._ledger, self.fork.id, made=new)
        known.update(new)

    @contextmanager
    def index(self) -> Iterator[Index]:
        with self.workspace.index_copy() as index:
            self._submodules = stage_files(index, self.entries)
            self.byproducts.leave_out(index)
            yield index

    def tree(self) -> str:
        with self.index() as index:
            return index.tree()

    def nested_changes(self, tree: str) -> list[str]:
        """The nested repositories and changed submodules, whose files `tree` cannot hold."""
        found = {entry.path for entry in self.entries if self._is_nested(entry)}
        if self._submodules:
            changed = differences(self.workspace.git, self.fork.base_commit, tree)
            found |= {d.path for d in changed if (d.new or "").startswith(GITLINK)}
        for path in self._submodules:
            # Git does not see files put into a submodule that was never initialised.
            names = self.workspace.files.names_in(f"{self.workspace.path}/{path}")
            if names and ".git" not in names:
                found.add(path)
        return sorted({path.rstrip("/") for path in found})

    def _is_nested(self, entry: StatusLine) -> bool:
        if entry.submodule == "S..U":
            return f"{entry.path}/" not in self.byproducts.made
        return entry.path.endswith("/") or entry.submodule not in ("N...", "S...")
