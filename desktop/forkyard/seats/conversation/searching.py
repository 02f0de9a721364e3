"""Finds words anywhere in a seat's history."""

from functools import partial

from sqlalchemy import Connection

from forkyard.seats.conversation.entries import Key, fold
from forkyard.seats.conversation.pages import read_page, whole_turns


def entries_with(db: Connection, seat: str, query: str) -> list[Key]:
    wanted = query.casefold()
    return [
        entry.key
        for turn in whole_turns(partial(read_page, db, seat))
        for entry in fold(turn, {})
        if any(wanted in part.casefold() for part in (entry.text, entry.detail, entry.patch))
    ]
