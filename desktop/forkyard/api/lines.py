"""What the run list paints. It imports nothing of the core, as the first list must be quick."""

from dataclasses import dataclass
from typing import Literal

Tone = Literal["text", "muted", "faint", "accent", "good", "warn", "bad"]


@dataclass(frozen=True)
class Look:
    icon: str
    tone: Tone
    words: str
