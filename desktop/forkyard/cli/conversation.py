"""A seat's conversation in the terminal: all of it, or the lead's turn as it happens."""

import time
from itertools import count

from forkyard import api
from forkyard.api.client import Client
from forkyard.api.values.events import Stored, TurnFinished
from forkyard.api.values.seats import (
    INSTRUCTIONS,
    Entry,
    Place,
    Progress,
    Words,
    fold,
    naming_attachments,
    whole_turns,
)
from forkyard.cli.asking import Asker
from forkyard.cli.common import print_json, say
from forkyard.system.errors import ForkyardError
from forkyard.system.supervision import Watch
from forkyard.system.text import first_line, iso_time

POLL_SECONDS = 0.2
_STOPPED = "The lead was stopped before it answered."
_STALLED = "The lead's worker stopped. Your message is kept, and goes with the next one."


def print_conversation(core: Client, seat: str, as_json: bool) -> None:
    turns, listed, any_printed = count(1), [], False
    held = core.call(api.conversations.page(seat, Place(before=0))).undelivered

    def read(place: Place) -> list[Stored]:
        return core.call(api.conversations.page(seat, place)).events

    for happened in whole_turns(read):
        for entry in fold(happened, held, in_parts=False):
            turn = next(turns) if entry.kind == "turn" else None
            if entry.text == INSTRUCTIONS:
                continue
            if as_json:
                listed.append(_as_json(entry, turn))
            else:
                say(_as_text(entry, turn))
                any_printed = True
    if as_json:
        print_json(listed)
    elif not any_printed:
        say("Nothing has been said yet.")


def wait_for_lead(
    core: Client, seat: str, prompt: int, *, quiet: bool
) -> tuple[str | None, str | None]:
    """Follow the lead until it is done with a prompt. Returns its answer, or why there is none."""
    try:
        last, is_pending = _follow(core, seat, prompt, quiet)
    except KeyboardInterrupt:
        core.call(api.conversations.stop_lead(seat))
        return None, _STOPPED
    if not is_pending:
        return (last.answer, None) if last and last.complete else (None, _STOPPED)
    if last and last.stop == "timed_out":
        return None, "The lead passed its time limit (author_timeout)."
    return None, last.message if last and last.failure else _STALLED


def _follow(
    core: Client, seat_id: str, prompt: int, quiet: bool
) -> tuple[TurnFinished | None, bool]:
    """The last turn that ended, and whether the prompt is still pending."""
    progress, after, last, watch = Progress(), prompt, None, Watch()
    asker = Asker(core, [], agent=core.call(api.conversations.seat(seat_id)).agent)
    while True:
        found, is_pending, state = core.call(api.conversations.lead_news(seat_id, prompt, after))
        for stored in found:
            after = stored.envelope.seq
            for line in progress.lines(stored):
                # Only its words go to stdout, so that an answer can be piped.
                say(line, err=quiet or not isinstance(line, Words))
            if isinstance(event := stored.decode(), TurnFinished):
                last = event
        if not is_pending or (state == "stalled" and not found):
            return last, is_pending
        if state == "starting" and (problems := watch.problems([seat_id])):
            raise ForkyardError(" ".join(problems))
        asker.announce()
        time.sleep(POLL_SECONDS)


def _as_json(entry: Entry, turn: int | None) -> dict[str, object]:
    return {
        "at": iso_time(entry.at),
        "kind": entry.kind,
        "title": entry.title,
        "text": entry.text,
        "detail": entry.detail,
        "state": entry.state,
        "attachments": entry.attachments,
        "log": entry.log,
        "turn": turn,
    }


def _as_text(entry: Entry, turn: int | None) -> str:
    state = f" ({entry.state})" if entry.state else ""
    match entry.kind:
        case "prompt":
            quoted = naming_attachments(entry.text, entry.attachments).replace("\n", "\n> ")
            return f"{entry.title}{state}:\n> {quoted}\n"
        case "call":
            indent = "    " if entry.subagent else ""
            return f"{indent}› {entry.title} {first_line(entry.text, 160)}{state}"
        case "turn":
            return f"── End of turn {turn} ──\n"
        case "failure":
            return f"{entry.title}: {entry.text}\n"
        case "said":
            return entry.text + (f"\n[The rest is in {entry.log}]" if entry.log else "")
    return f"── {entry.text} ──"
