"""Keeps out of the change what the user discarded, and the edits that the user left out."""

from collections.abc import Iterable
from contextlib import suppress

from forkyard.forks.freeze.freeze import NestedRepositoryError, peek, reset_files
from forkyard.forks.git.checkout import UnreadableFilesError
from forkyard.forks.git.trees import with_edit, with_files_of
from forkyard.forks.workspace import Workspace
from forkyard.hosts.git import GitError
from forkyard.runs.events import EditsSetAside, RunWarned, UserDiscarded
from forkyard.system.text import listing
from forkyard.worker.context import RunContext

_LEFT_TO_THE_FREEZE = (NestedRepositoryError, UnreadableFilesError)


def set_edits_aside(context: RunContext) -> None:
    """Set aside the user's ignored edits; or all of them, for a fix that the queue asked for."""
    history, git, reviewed = context.history, context.source, context.run.tree
    is_due = (history.edits.ignored or history.merge.is_fixing) and history.came_to_its_end
    if not reviewed or not (is_due or history.edits.aside):
        return
    now = peek(context.ledger, context.fork)
    if not history.edits.aside:
        edited = set(git.changed_paths(reviewed, now))
        edited = edited if history.merge.is_fixing else edited & history.edits.ignored
        if (without := with_files_of(git, now, reviewed, edited)) == now:
            return
        Workspace(context.fork).keep(now)
        context.record(EditsSetAside(trees=(without, now)), durable=True)
    assert history.edits.aside
    # After a kill, some may be aside already, and an author may have changed others since.
    without, with_edits = history.edits.aside
    still_there = {*git.changed_paths(without, with_edits)} - {*git.changed_paths(with_edits, now)}
    if still_there:
        reset_files(context.ledger, context.fork, with_files_of(git, now, without, still_there))


def put_edits_back(context: RunContext) -> None:
    if not (trees := context.history.edits.aside):
        return
    git, now = context.source, peek(context.ledger, context.fork)
    merged = with_edit(git, now, *trees)
    reset_files(
        context.ledger, context.fork, with_files_of(git, merged.tree, now, merged.conflicts)
    )
    text = (
        f"Your edits to {listing(merged.conflicts)} no longer fit, so they are not in the fork. "
        f"To see them: git diff {trees[0][:12]} {trees[1][:12]}"
    )
    context.record(EditsSetAside(), *([RunWarned(text=text)] if merged.conflicts else []))


def lift_discards(context: RunContext) -> None:
    """Between two workers, only the user brings back what was discarded."""
    if context.history.edits.discards and context.history.came_to_its_end:
        with suppress(*_LEFT_TO_THE_FREEZE):
            now = peek(context.ledger, context.fork)
            back = [each for each in _standing(context) if _without(context, now, [each]) != now]
            context.record(*(UserDiscarded(what=each.what, undone=True) for each in back))


def discard_again(context: RunContext) -> None:
    if not context.history.edits.discards:
        return
    with suppress(*_LEFT_TO_THE_FREEZE):
        now = peek(context.ledger, context.fork)
        if (tree := _without(context, now, _standing(context))) != now:
            reset_files(context.ledger, context.fork, tree)
            text = (
                f"What you discarded came back, and was taken out again: "
                f"{listing(context.source.changed_paths(now, tree))}. "
                "To let the author change such a file, name it in a reply."
            )
            context.record(RunWarned(text=text))


def _standing(context: RunContext) -> list[UserDiscarded]:
    return list(context.history.edits.discards.values())


def _without(context: RunContext, tree: str, discards: Iterable[UserDiscarded]) -> str:
    git, whole = context.source, set()
    for each in discards:
        if not each.is_part:
            whole.add(each.path or "")
        elif each.trees:
            with suppress(GitError):  # The run that had those trees was pruned.
                merged = with_edit(git, tree, *each.trees)
                # A conflict means that something else stands in those lines now.
                tree = tree if merged.conflicts else merged.tree
    return with_files_of(git, tree, context.base, whole)
