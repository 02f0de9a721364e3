"""The user's own changes to a run's files: discarding, editing, and undoing either."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from forkyard.forks.access import require_active
from forkyard.forks.freeze.freeze import peek, reset_files
from forkyard.forks.git.checkout import Checkout, Difference, Index, differences
from forkyard.forks.git.commits import merge_trees, stand_in
from forkyard.forks.resting import in_use
from forkyard.hosts.files import LocalFiles
from forkyard.hosts.git import Git
from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger
from forkyard.runs.changes import count_lines
from forkyard.runs.commands import rules
from forkyard.runs.events import UserDiscarded
from forkyard.runs.merging.entries import withdraw_in
from forkyard.runs.records import Run, get_run, run_fork
from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.system.text import listing


@dataclass(frozen=True)
class Edit:
    """What Undo needs."""

    run_id: str
    before: str
    after: str
    discarded: tuple[str, ...] = ()


def discard_files(ledger: Ledger, run_id: str, paths: Sequence[str]) -> Edit:
    """Give these files, or all below these folders, what the base has."""
    chosen: list[Difference] = []

    def change(git: Git, run: Run, tree: str) -> str:
        assert run.base_commit
        changed = differences(git, run.base_commit, tree)
        renamed = {
            c.path: c.old_path for c in count_lines(git, run.base_commit, tree) if c.old_path
        }
        for path in paths:
            found = {d.path for d in changed if f"{d.path}/".startswith(f"{path}/") or path == "."}
            if not found:
                raise BadInputError(f'"{path}" is no part of the change. Nothing was discarded.')
            found |= {renamed[each] for each in found if each in renamed}
            chosen.extend(d for d in changed if d.path in found)
        return _with(git, tree, {d.path: d.old for d in chosen})

    return _apply(ledger, run_id, change, lambda: [f"Your change to {d.path}" for d in chosen])


def write_file(
    ledger: Ledger, run_id: str, path: str, seen: str | None, content: bytes, discarded: str = ""
) -> Edit:
    """`seen` is the blob that the user was shown, and `discarded` what to tell the author."""

    def change(git: Git, run: Run, tree: str) -> str:
        listed = git.fields("ls-tree", "-z", tree, "--", f":(literal){path}")
        mode, _, blob = listed[0].split("\t")[0].split() if listed else ("100644", "", None)
        if blob != seen:
            raise ForkyardError(f"{path} has changed since it was shown. Nothing was written.")
        written = git.text("hash-object", "-w", "--stdin", stdin=content)
        return _with(git, tree, {path: f"{mode} {written}"})

    return _apply(ledger, run_id, change, lambda: [discarded] if discarded else [])


def undo(ledger: Ledger, edit: Edit) -> None:
    """Later edits stay."""

    def change(git: Git, run: Run, tree: str) -> str:
        base = stand_in(git, edit.after)
        merged = merge_trees(git, stand_in(git, tree, base), stand_in(git, edit.before, base))
        if merged.conflicts:
            raise ForkyardError(f"{listing(merged.conflicts)} changed since. Nothing was undone.")
        return merged.tree

    _apply(ledger, edit.run_id, change, list)
    for what in edit.discarded:
        ledger.append(UserDiscarded(what=what, undone=True), edit.run_id, actor=USER)


def _apply(
    ledger: Ledger,
    run_id: str,
    change: Callable[[Git, Run, str], str],
    discarded: Callable[[], list[str]],
) -> Edit:
    with ledger.read() as db:
        rules.require(rules.regate, run := get_run(db, run_id))
        fork = run_fork(db, run)
    with in_use(ledger, require_active(ledger, fork)) as fork:
        before = peek(ledger, fork)
        after = change(Git(fork.source), run, before)
        with ledger.write() as tx:
            withdraw_in(tx, run.id, "You edited it, so it left the merge queue.")
        reset_files(ledger, fork, after)
    with ledger.write(durable=True) as tx:
        for what in discarded():
            tx.append(UserDiscarded(what=what), run.id, actor=USER)
    return Edit(run.id, before, after, tuple(discarded()))


def _with(git: Git, tree: str, entries: Mapping[str, str | None]) -> str:
    with Checkout(git, LocalFiles()).spare_path() as spare:
        index = Index(git, spare)
        index.run("read-tree", tree)
        index.drop(entries)
        index.put(f"{entry}\t{path}" for path, entry in entries.items() if entry)
        return index.tree()
