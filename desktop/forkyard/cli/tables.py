"""Tables in a terminal."""

from collections.abc import Iterable, Sequence

import click
from wcwidth import width as columns_of

from forkyard.cli.common import say
from forkyard.system.text import printable


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> None:
    """Aligned columns that are never cut, so that ids and paths can be copied. None is a dash."""
    cells = [
        ["–" if cell is None else printable(str(cell)).replace("\n", " ") for cell in row]
        for row in rows
    ]
    if not cells:
        say(empty)
        return
    widths = [max(map(columns_of, column)) for column in zip(headers, *cells, strict=True)]
    for number, row in enumerate([list(headers), *cells]):
        padded = (
            cell + " " * (width - columns_of(cell)) for cell, width in zip(row, widths, strict=True)
        )
        click.secho("  ".join(padded).rstrip(), bold=number == 0)
