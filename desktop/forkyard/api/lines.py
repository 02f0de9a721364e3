"""What the run list paints. It imports nothing of the core, as the first list must be quick."""

from dataclasses import dataclass
from typing import Literal

Tone = Literal["text", "muted", "faint", "accent", "good", "warn", "bad"]


@dataclass(frozen=True)
class Look:
    icon: str
    tone: Tone
    words: str


@dataclass(frozen=True)
class Line:
    """A heading, a goal or a run."""

    key: str
    kind: Literal["heading", "goal", "run", "task"]
    title: str
    look: Look
    is_folded: bool = False
    offers_merge_all: bool = False
    is_unread: bool = False
    age: str = ""
    marks: tuple[tuple[str, Tone], ...] = ()  # Icons, by name.
    is_in_conflict: bool = False


@dataclass(frozen=True)
class FirstList:
    theme: str
    lines: list[Line]
