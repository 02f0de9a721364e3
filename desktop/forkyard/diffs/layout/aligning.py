"""Finds the lines that a split view should put side by side, where an edit also adds or removes."""

from forkyard.diffs.document import Document
from forkyard.diffs.layout.lines import PAIRED_CELLS, pairs_in
from forkyard.diffs.model import Side
from forkyard.diffs.patches import Edit

# The layout waits for this, so past about a quarter of a second's work, edits align at their tops.
_BUDGET = 25_000
_COST_OF_AN_EDIT = 20

Alignment = dict[Edit, list[tuple[int, int]]]


def align(document: Document) -> dict[int, Alignment]:
    """By file and edit, the old and new numbers of the lines that belong together."""
    chosen: list[tuple[int, Edit]] = []
    spent = 0
    for file, edits in enumerate(document.edits):
        for edit in () if document.files[file].generated else edits:
            if 1 < (cells := edit.removed * edit.added) <= PAIRED_CELLS and spent < _BUDGET:
                chosen.append((file, edit))
                spent += cells + _COST_OF_AN_EDIT
    document.blobs.fetch(document.files[file].version(side) for file, _ in chosen for side in Side)
    aligned: dict[int, Alignment] = {}
    for file, edit in chosen:
        texts = document.text(file, Side.OLD), document.text(file, Side.NEW)
        aligned.setdefault(file, {})[edit] = pairs_in(texts, edit)
    return aligned
