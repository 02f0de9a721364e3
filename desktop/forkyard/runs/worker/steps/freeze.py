"""Records the fork's files as a tree, and refuses one that no gate should see."""

import posixpath
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Literal

from forkyard.forks.freeze.freeze import NestedRepositoryError, freeze
from forkyard.runs.changes import count_lines
from forkyard.runs.events import RunFrozen
from forkyard.runs.status import Reason, rejected
from forkyard.runs.worker.context import RunContext
from forkyard.system.text import listing


def freeze_change(context: RunContext, after: Literal["turn", "checks", "edits", "stop"]) -> None:
    try:
        tree = freeze(context.ledger, context.fork)
    except NestedRepositoryError as error:
        raise rejected(Reason.NESTED_REPOSITORY, str(error), feedback=str(error)) from None
    if after != "turn" and tree == context.run.tree:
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
    context.record(frozen)


def require_allowed(context: RunContext) -> None:
    assert context.run.tree
    allowed = context.plan.allowed_paths
    changed = context.source.changed_paths(context.base, context.run.tree) if allowed else []
    if outside := [path for path in changed if not is_allowed(path, allowed)]:
        detail = f"Changed outside allowed_paths ({listing(allowed)}): {listing(outside)}."
        raise rejected(Reason.PATH_FORBIDDEN, detail)
    if context.history.conflicts:
        search = ("grep", "-l", "-z", "-E", "^(<{7}|>{7}) ", context.run.tree, "--")
        literal = [f":(literal){path}" for path in context.history.conflicts]
        found = context.source.attempt(*search, *literal).stdout.decode(errors="replace")
        if marked := [name.partition(":")[2] for name in found.split("\0") if name]:
            detail = f"Conflict markers remain in {listing(marked)}."
            raise rejected(Reason.UNRESOLVED_CONFLICT, detail, feedback=f"{detail} Resolve them.")


def is_allowed(path: str, allowed: Sequence[str]) -> bool:
    """An entry is a file, a folder or a glob, from the repository's root."""
    for entry in allowed:
        root = posixpath.normpath(entry.replace("\\", "/")).strip("/")
        if root in (".", "", path) or path.startswith(f"{root}/") or fnmatchcase(path, root):
            return True
    return False
