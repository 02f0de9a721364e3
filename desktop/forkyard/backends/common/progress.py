"""An agent's edits and to-do list in one form, whatever its protocol."""

from collections.abc import Iterable
from difflib import unified_diff

from forkyard.backends.common.clipping import clipped
from forkyard.backends.common.wire import Json
from forkyard.backends.events import Planned, Todo, TodoState

_COMPARED_CHARACTERS = 100_000
_PATCH_LIMIT = 8000
_STATES: dict[str, TodoState] = {
    "in_progress": "in_progress",
    "inProgress": "in_progress",
    "completed": "completed",
}


def patch_between(old: str, new: str) -> str:
    before, after = (text[:_COMPARED_CHARACTERS].splitlines() for text in (old, new))
    return tidy_patch(list(unified_diff(before, after, lineterm="", n=2))[2:])


def tidy_patch(lines: Iterable[str]) -> str:
    """The patch without line numbers, which an edit of a fragment does not have."""
    text = "\n".join(" …" if line.startswith("@@") else line for line in lines)
    return clipped(text.removeprefix(" …\n"), _PATCH_LIMIT)


def planned(items: Iterable[Json]) -> Planned:
    kept = (item for item in items if item["status"].text not in ("cancelled", "deleted"))
    names = ("content", "step", "subject", "description")
    return Planned(
        [
            Todo(
                next(filter(None, (item[name].text[:500] for name in names)), ""),
                _STATES.get(item["status"].text, "pending"),
            )
            for item in kept
        ][:200]
    )
