"""The text of a selection, which may reach far beyond the rows that the window has."""

from forkyard.diffs.layout.sheet import Sheet
from forkyard.diffs.model import Side

# A row's y, and a character in its line.
Point = tuple[int, int]


def text_between(sheet: Sheet, start: Point, end: Point, only: Side | None) -> str:
    """Lines without numbers or signs. A split view gives `only` the side that was selected."""
    pieces = []
    for file, y, block in sheet.blocks_between(start[0], end[0] + 1):
        height = block.row_height(sheet.view.heights)
        side = (Side.NEW if block.new_count else Side.OLD) if only is None else only
        first = max((start[0] - y) // height, 0)
        numbers = block.numbers(side)[first : (end[0] - y) // height + 1]
        if not (block.has_lines and numbers):
            continue
        content = sheet.document.text(file, side).lines(numbers.start, len(numbers))
        if y + (first + len(numbers) - 1) * height == end[0]:
            content = content[: content.rfind("\n") + 1 + end[1]]
        if y + first * height == start[0]:
            content = content[min(start[1], len(content.partition("\n")[0])) :]
        pieces.append(content)
    return "\n".join(pieces)
