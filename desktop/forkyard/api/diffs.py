"""Diffs, their colours and logs, a screen at a time. A client gives each view a helper process."""

from forkyard.api.requests import request
from forkyard.diffs import reader
from forkyard.diffs.colour import lexer_calls
from forkyard.diffs.logs import reader as logs
from forkyard.projects.repository import Repository

warm_up = request(reader.warm_up)
contents = request(reader.contents)
screen = request(reader.screen)
tiles = request(reader.tiles)
next_change = request(reader.next_change)
next_card = request(reader.next_card)
find = request(reader.find)
copy = request(reader.copy)
to_discard = request(reader.to_discard)

warm_up_lexer = request(lexer_calls.warm_up)
guess_colours = request(lexer_calls.guess)
colour = request(lexer_calls.colour)
colour_snippets = request(lexer_calls.colour_snippets)

log_extent = request(logs.refresh)
log_pages = request(logs.pages)
find_in_log = request(logs.find)
copy_from_log = request(logs.copy)


@request
def blob(repo: str, blob_id: str) -> bytes:
    return Repository(repo).blob(blob_id)
