"""What the window asks of the lexer's process. Only that process imports Pygments."""

from forkyard.diffs.colour.syntax import Colouring, Passage, Spans
from forkyard.diffs.model import Comparison


def warm_up(comparison: Comparison | None) -> None:
    from forkyard.diffs.colour import lexing

    lexing.prepare(comparison)


def guess(passages: list[Passage]) -> list[Colouring | None]:
    from forkyard.diffs.colour import lexing

    return lexing.guess(passages)


def colour(repo: str, passages: list[Passage], seconds: float) -> list[Colouring | None]:
    """Exact colours, for the passages that are reached in `seconds`."""
    from forkyard.diffs.colour import lexing

    return lexing.settle(repo, passages, seconds)


def colour_snippets(snippets: list[tuple[str, str]]) -> list[list[Spans]]:
    """For each line of each text. A text comes with its language, or with its file's name."""
    from forkyard.diffs.colour import lexing

    return [lexing.snippet(name, text) for name, text in snippets]
