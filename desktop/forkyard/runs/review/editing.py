"""The user's own changes to a run's files: discarding, editing, and undoing either."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from forkyard.forks.access import require_active
from forkyard.forks.freeze.freeze import peek, reset_files
from forkyard.forks.git.checkout import Difference, differences
from forkyard.forks.git.trees import with_edit, with_entries
from forkyard.forks.resting import in_use
from forkyard.hosts.git import Git
from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger
from forkyard.runs import rules
from forkyard.runs.changes import count_lines
from forkyard.runs.events import UserDiscarded
from forkyard.runs.queue.merge_entries import withdraw_in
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
        return with_entries(git, tree, {d.path: d.old for d in chosen})

    def discards() -> list[UserDiscarded]:
        return [UserDiscarded(what=f"Your change to {d.path}", path=d.path) for d in chosen]

    return _apply(ledger, run_id, change, discards)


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
        return with_entries(git, tree, {path: f"{mode} {written}"})

    part = UserDiscarded(what=discarded, path=path, is_part=True)
    return _apply(ledger, run_id, change, lambda: [part] if discarded else [])


def undo(ledger: Ledger, edit: Edit) -> None:
    """Take back one edit. Later edits stay."""

    def change(git: Git, run: Run, tree: str) -> str:
        merged = with_edit(git, tree, edit.after, edit.before)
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
    discarded: Callable[[], list[UserDiscarded]],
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
        for each in discarded():
            tx.append(each.model_copy(update={"trees": (before, after)}), run.id, actor=USER)
    return Edit(run.id, before, after, tuple(each.what or "" for each in discarded()))
