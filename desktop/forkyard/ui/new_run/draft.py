"""What was typed into New run, kept for each project until its run starts."""

from dataclasses import dataclass, field, fields
from typing import Any

from forkyard.ui.saved_state import SavedState


@dataclass(frozen=True)
class Draft:
    prompt: str = ""
    attachments: list[str] = field(default_factory=list)
    plan_first: bool = False
    agents: dict[str, Any] = field(default_factory=dict)  # These outlast the run.
    issue: dict[str, Any] = field(default_factory=dict)


def read_draft(saved: SavedState, project_id: str) -> Draft:
    """A part that has the wrong type is left out."""
    kept: dict[str, Any] = saved.get(_key(project_id), {})
    types = {each.name: type(getattr(Draft(), each.name)) for each in fields(Draft)}
    return Draft(**{key: kept[key] for key in types if isinstance(kept.get(key), types[key])})


def keep_draft(saved: SavedState, project_id: str, draft: Draft) -> None:
    saved.set(_key(project_id), vars(draft))


def _key(project_id: str) -> str:
    return f"draft-{project_id}"
