"""Records the fork's files as a tree, and refuses one that no gate should see."""

from contextlib import suppress
from typing import Literal

from forkyard.forks.freeze.freeze import NestedRepositoryError, freeze, left_out, peek
from forkyard.forks.freeze.ignored import made_by_authors
from forkyard.forks.git.checkout import UnreadableFilesError
from forkyard.runs.changes import count_lines
from forkyard.runs.events import ChangeNoted, Note, RunFrozen, UserEdited
from forkyard.runs.review.risks.notes import NO_ASSERTION, find_risks
from forkyard.runs.status import ME, Reason, rejected
from forkyard.system.globs import matches
from forkyard.system.text import listing
from forkyard.worker.context import RunContext


def freeze_change(context: RunContext, after: Literal["turn", "checks", "edits", "stop"]) -> None:
    try:
        tree = freeze(context.ledger, context.fork)
    except NestedRepositoryError as error:
        raise rejected(Reason.NESTED_REPOSITORY, str(error), feedback=str(error)) from None
    except UnreadableFilesError as error:
        raise rejected(Reason.UNREADABLE_FILES, str(error), feedback=str(error)) from None
    if after != "turn" and tree == context.run.tree:
        note_change(context)
        return
    counts = count_lines(context.source, context.base, tree)
    frozen = RunFrozen(
        tree=tree,
        base_commit=context.base,
        attempt=max(context.run.attempt + (after == "edits"), 1),
        after=after,
        files=len(counts),
        added=sum(count.added or 0 for count in counts),
        removed=sum(count.removed or 0 for count in counts),
        checks=context.history.exit_codes(tree),
    )
    context.record(frozen, _notes_on(context, tree))


def note_change(context: RunContext) -> None:
    assert context.run.tree
    noted = _notes_on(context, context.run.tree)
    if noted != context.history.noted.get(noted.tree):
        context.record(noted)


def note_users_edits(context: RunContext) -> None:
    """Between two workers, only the user changes the files of a run that came to its end."""
    run = context.run
    if not (run.tree and context.history.came_to_its_end):
        return
    with suppress(NestedRepositoryError, UnreadableFilesError):
        if run.author != ME and peek(context.ledger, context.fork) != run.tree:
            context.record(UserEdited())


def _notes_on(context: RunContext, tree: str) -> ChangeNoted:
    known = context.history.noted.get(tree)
    if known and known.base_commit == context.base:
        notes = [note for note in known.notes if note.risk or note.kind == NO_ASSERTION]
    else:
        notes = find_risks(context.source, context.base, tree, context.plan.checks)
    if paths := left_out(context.ledger, context.fork):
        text = f"Left out, as a set-up or a check made or changed them: {listing(paths, 20)}."
        notes.append(Note(text=text, kind="left_out"))
    if ignored := made_by_authors(context.ledger, context.fork):
        text = (
            f"The author made files that git ignores, so they are left out: {listing(ignored, 20)}."
        )
        notes.append(Note(text=text, kind="ignored"))
    return ChangeNoted(
        tree=tree, base_commit=context.base, notes=tuple(notes), made_ignored_files=bool(ignored)
    )


def require_allowed(context: RunContext) -> None:
    assert context.run.tree
    allowed = context.plan.allowed_paths
    changed = context.source.changed_paths(context.base, context.run.tree) if allowed else []
    if outside := [path for path in changed if not matches(path, allowed)]:
        detail = f"Changed outside allowed_paths ({listing(allowed)}): {listing(outside)}."
        raise rejected(Reason.PATH_FORBIDDEN, detail)
    if context.history.update.conflicts:
        search = ("grep", "-l", "-z", "-E", "^(<{7}|>{7}) ", context.run.tree, "--")
        literal = [f":(literal){path}" for path in context.history.update.conflicts]
        found = context.source.attempt(*search, *literal).stdout.decode(errors="replace")
        if marked := [name.partition(":")[2] for name in found.split("\0") if name]:
            detail = f"Conflict markers remain in {listing(marked)}."
            raise rejected(Reason.UNRESOLVED_CONFLICT, detail, feedback=f"{detail} Resolve them.")
