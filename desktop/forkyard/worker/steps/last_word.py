"""Keeps out of the change what the user discarded, and the edits that the user left out."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from forkyard.forks.freeze.freeze import NestedRepositoryError, peek, reset_files
from forkyard.forks.git.checkout import UnreadableFilesError
from forkyard.forks.git.trees import with_edit, with_files_of
from forkyard.forks.workspace import Workspace
from forkyard.runs.changes import without_discards
from forkyard.runs.events import EditsSetAside, RunWarned, UserDiscarded
from forkyard.system.text import listing
from forkyard.worker.context import RunContext

_LEFT_TO_THE_FREEZE = (NestedRepositoryError, UnreadableFilesError)


def set_edits_aside(context: RunContext) -> None:
    """Take the fork from the user: until `put_edits_back`, no change in it is theirs."""
    edits, git = context.history.edits, context.source
    if not edits.aside and (edits.ignored or edits.discards or context.history.merge.is_fixing):
        lift_discards(context)
        context.record(EditsSetAside(trees=_without_and_with_edits(context)), durable=True)
    if not edits.aside or not (edited := {*git.changed_paths(*edits.aside)}):
        return
    # After a kill, some may be aside already, and an author may have changed others since.
    (without, with_edits), now = edits.aside, peek(context.ledger, context.fork)
    if still_there := edited.difference(git.changed_paths(with_edits, now)):
        reset_files(context.ledger, context.fork, with_files_of(git, now, without, still_there))


def _without_and_with_edits(context: RunContext) -> tuple[str, str]:
    """The edits are the ignored ones; or all of them, for a fix that the queue asked for."""
    history, git, frozen = context.history, context.source, context.run.tree
    if not (frozen and (history.edits.ignored or history.merge.is_fixing)):
        return context.base, context.base
    Workspace(context.fork).keep(now := peek(context.ledger, context.fork))
    edited = set(git.changed_paths(frozen, now))
    edited = edited if history.merge.is_fixing else edited & history.edits.ignored
    return with_files_of(git, now, frozen, edited), now


def put_edits_back(context: RunContext) -> None:
    if not (trees := context.history.edits.aside):
        return
    git, conflicts = context.source, []
    if trees[0] != trees[1]:
        merged = with_edit(git, now := peek(context.ledger, context.fork), *trees)
        conflicts = merged.conflicts
        reset_files(context.ledger, context.fork, with_files_of(git, merged.tree, now, conflicts))
    note = _note(conflicts, "no longer fit, so they are not in the fork", trees)
    context.record(EditsSetAside(), *note)


def put_edits_back_after_stop(context: RunContext) -> None:
    """Edits return only to frozen work, or the next worker could not tell the two apart."""
    if not (trees := context.history.edits.aside):
        return
    if peek(context.ledger, context.fork) == context.run.tree:
        put_edits_back(context)
    else:
        edited = context.source.changed_paths(*trees)
        context.record(*_note(edited, "were set aside, and return when its gate ends", trees))


def _note(paths: Sequence[str], fate: str, trees: tuple[str, str]) -> list[RunWarned]:
    command = f"git diff {trees[0][:12]} {trees[1][:12]}"
    text = f"Your edits to {listing(paths)} {fate}. To see them: {command}"
    return [RunWarned(text=text)] if paths else []


def lift_discards(context: RunContext, *, after_intake: bool = False) -> None:
    """Lift the discards that are back in the fork, when only a person can have done that."""
    if context.history.edits.discards and (context.run.tree or after_intake):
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
    return without_discards(context.source, context.base, tree, discards)
