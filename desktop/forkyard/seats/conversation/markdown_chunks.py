"""Cuts a long message into parts that are each quick to lay out."""

import re
from collections.abc import Iterator
from functools import lru_cache

PART_SIZE = 2_000
_LINE_COST, _CELL_COST = 20, 20  # In characters that take as long to lay out.
_MOST_COLUMNS = 30
_FENCE = re.compile(r"\s*(`{3,}|~{3,})")
_TABLE_RULE = re.compile(r"[ |:-]+")


@lru_cache(maxsize=256)
def markdown_parts(text: str) -> tuple[str, ...]:
    """Each renders alone, so that a growing message lays out only its last."""
    parts: list[str] = []
    lines: list[str] = []
    table_head: list[str] = []
    fence, size = "", 0
    for line in short_lines(text):
        is_blank = not line.strip()
        table_head = [] if is_blank or fence else table_head
        # Best at a blank line, so that a table or a list stays in one part.
        if size > PART_SIZE * (1 if fence or is_blank else 3):
            parts.append("\n".join([*lines, fence]))
            lines, size = [fence] if fence else list(table_head), 0
        if found := _FENCE.match(line):
            closes = fence and found[1].startswith(fence) and line.strip() == found[1]
            opens = not fence and "`" not in line[found.end() :]
            fence = "" if closes else found[1] if opens else fence
        cells = 0 if fence else line.count("|")
        if cells and "-" in line and _TABLE_RULE.fullmatch(line):
            # Without its rule, a table that is too wide to read stays text.
            line = line.replace("|", r"\|") if cells > _MOST_COLUMNS else line
            table_head = [*lines[-1:], line] if cells <= _MOST_COLUMNS else []
        # Two spaces keep a line break, which Markdown would turn into a space.
        lines.append(line if fence or found or is_blank else f"{line}  ")
        size += len(line) + _LINE_COST + _CELL_COST * cells
    return tuple(part for part in (*parts, "\n".join(lines)) if part.strip())


def short_lines(text: str) -> Iterator[str]:
    """A line is laid out as a whole, which for a very long one would stall the window."""
    for line in text.split("\n"):
        for start in range(0, len(line) or 1, 2 * PART_SIZE):
            yield line[start : start + 2 * PART_SIZE]
