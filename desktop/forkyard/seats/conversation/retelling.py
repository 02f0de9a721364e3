"""A seat's conversation as text, for a new session that is to go on with it."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from sqlalchemy import Connection

from forkyard.seats.conversation.entries import Entry, fold
from forkyard.seats.conversation.pages import read_page, whole_turns
from forkyard.seats.prompts import read_prompts
from forkyard.seats.tables import PromptState

BUDGET = 200_000  # Characters.
ATTACHMENTS = 10
_OPENING = (
    "# The conversation so far\n\n"
    "This is your earlier conversation with the user. All of it has been done already, and the "
    "files are as it left them."
)


def retell(db: Connection, seat: str) -> tuple[str, tuple[Path, ...]]:
    """The text and its latest attachments. It is empty if no message was ever answered."""
    done = {prompt.seq: prompt for prompt in read_prompts(db, seat, [PromptState.DONE])}
    if not done:
        return "", ()
    entries = [
        entry
        for turn in whole_turns(partial(read_page, db, seat))
        for entry in fold(turn, {}, in_parts=False)
        if entry.kind in ("said", "call", "prompt") and not entry.subagent
        if entry.kind != "prompt"
        or entry.key[0] in done
        or (entry.by_user and not entry.is_message)
    ]
    files = [path for prompt in done.values() for path in prompt.attachments if path.is_file()]
    return "\n\n".join([_OPENING, *within_budget(entries)]), tuple(files[-ATTACHMENTS:])


def within_budget(entries: Sequence[Entry], budget: int = BUDGET) -> list[str]:
    """The user's messages always stay. The oldest calls go first, then the oldest of the rest."""
    texts = dict(enumerate(map(_told, entries)))
    excess = sum(map(len, texts.values())) - budget
    spare = [n for n, entry in enumerate(entries) if not entry.by_user]
    for number in sorted(spare, key=lambda n: entries[n].kind != "call"):
        if excess > 0:
            excess -= len(texts.pop(number))
    left_out = len(entries) - len(texts)
    note = [f"[Shortened: {left_out:,} older tool calls and answers are left out.]"]
    return [*(note if left_out else []), *texts.values()]


def _told(entry: Entry) -> str:
    if entry.kind == "call":
        state = f" ({entry.state})" if entry.state else ""
        parts = (f"## Your tool call: {entry.title}{state}", entry.text, entry.patch, entry.detail)
        return "\n\n".join(filter(None, parts))
    who = "You" if entry.kind == "said" else "The user" if entry.by_user else "Forkyard"
    names = "".join(f"\n(Attached: {Path(path).name})" for path in entry.attachments)
    return f"## {who}\n\n{entry.text}{names}"
