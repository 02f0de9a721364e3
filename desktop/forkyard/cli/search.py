"""The command that searches all conversations."""

from collections.abc import Sequence

import click

from forkyard import api
from forkyard.api.client import Client
from forkyard.cli.common import json_option, print_json, say, slow_steps
from forkyard.cli.tables import print_table
from forkyard.system.errors import BadInputError
from forkyard.system.text import iso_time

commands = click.Group()


@commands.command("search")
@click.argument("words", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 100_000), default=100, show_default=True)
@json_option
def search_command(words: Sequence[str], limit: int, as_json: bool) -> None:
    """Find all these words in conversations and in the names of changed files, newest first."""
    if not any(map(api.search.has_word, words)):
        raise BadInputError("Give a word to find. Only letters and digits are searched.")
    core, finding = Client(), api.search.find(" ".join(words), limit)
    while (found := core.call(finding)).unindexed:
        core.call(api.search.index(), slow_steps())
    if as_json:
        print_json([{"run": h.run_id, "at": iso_time(h.at), "text": h.text} for h in found.hits])
    else:
        rows = [(hit.run_id or "lead", iso_time(hit.at), hit.text) for hit in found.hits]
        print_table(("Run", "At", "Text"), rows, "Nothing has these words.")
    if found.has_more:
        say(f"These are the newest {limit:,}. Add a word, or raise --limit.", err=True)
