"""Turns the pending prompts into one message, so that none is lost and none comes twice."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from forkyard.seats.prompts import Prompt
from forkyard.seats.tables import PromptState

GO_ON = (
    "Your last turn was cut short. Go on from where the work stands. "
    "A command that was running may not have finished."
)
MAYBE_REPEATED = (
    "Forkyard was interrupted while it sent the next message. "
    "If you already have it, this is the same message, not a second request."
)


@dataclass(frozen=True)
class Message:
    text: str
    attachments: tuple[Path, ...] = ()
    prompts: tuple[int, ...] = ()  # Those that count as delivered once the model reads this.


def compose(pending: Sequence[Prompt], session: str | None, transcript: Path | None) -> Message:
    """The next message for `session`, whose transcript is given if it is on this machine."""
    parts: list[str] = []
    attachments: list[Path] = []
    cut_short = False
    for prompt in pending:
        arrived = _arrived(prompt, session, transcript)
        if arrived:
            cut_short = True
            continue
        parts += [prompt.text] if arrived is False else [MAYBE_REPEATED, prompt.text]
        attachments += prompt.attachments
    numbers = tuple(p.seq for p in pending if p.state != PromptState.DELIVERED)
    text = "\n\n".join([GO_ON, *parts] if cut_short else parts)
    return Message(text, tuple(attachments), numbers)


def in_full(prompts: Sequence[Prompt]) -> Message:
    """The prompts for a session that remembers none of them."""
    return Message(
        "\n\n".join(prompt.text for prompt in prompts),
        tuple(path for prompt in prompts for path in prompt.attachments),
        tuple(prompt.seq for prompt in prompts),
    )


def size_of(transcript: Path | None) -> int | None:
    try:
        return transcript.stat().st_size if transcript else None
    except OSError:
        return None


def _arrived(prompt: Prompt, session: str | None, transcript: Path | None) -> bool | None:
    """Whether the session has the prompt already. None if there is no way to tell."""
    if prompt.state == PromptState.DELIVERED:
        return True
    if prompt.state == PromptState.WAITING or not session or prompt.session != session:
        return False
    if not transcript or transcript.suffix != ".jsonl" or prompt.transcript_size is None:
        return None
    wanted = json.dumps(prompt.text.strip(), ensure_ascii=False)[1:-1].encode()
    # A text as short as "ok" could be found in any line.
    if len(wanted) < 12:
        return None
    try:
        with transcript.open("rb") as file:
            file.seek(prompt.transcript_size)
            # Claude Code also logs the messages that it has only queued.
            return any(wanted in line and b'"queue-operation"' not in line for line in file)
    except OSError:
        return None
