"""The table beside the chart, which is its legend too, and the scorecard."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from PySide6.QtCore import QSize
from PySide6.QtGui import QColor, QFontMetrics, QIcon, QPixmap

from forkyard.api.values.reports import HEADINGS, Score
from forkyard.api.values.usage import DASH, cost_notes, short_count
from forkyard.ui.context import Context
from forkyard.ui.panels.usage.bars import Bars, exact
from forkyard.ui.panels.usage.painting import colour_of
from forkyard.ui.panels.usage.view import Line, View
from forkyard.ui.theme import Tone, backend_colour, ui_font
from forkyard.ui.widgets import Column, EmptyState, PagedModel, Table

_COUNTS = ("In", "Out", "Cache read", "Cache write", "Combined")
# In a narrow dock, the last of these are left to the tooltip.
_BY_IMPORTANCE = ("In", "Out", "Cost", "Runs", "Per merge", "Combined", "Cache read", "Cache write")
_PADDING, _SWATCH, _SCROLL_BAR, _LONGEST_NAME = 28, 18, 10, 210


class UsageTable(Table[Line]):
    def __init__(self, context: Context) -> None:
        figures: dict[str, Callable[[Line], str]] = {
            "Runs": lambda line: f"{line.runs:,}",
            **{title: partial(_count, number) for number, title in enumerate(_COUNTS)},
            "Cost": lambda line: line.amount.cost.label(),
            "Per merge": lambda line: "" if line.key is None else line.per_merge.label(),
        }
        self._figures = [
            Column(title, text, 70, right=True, tone=partial(_tone, text), tip=_details)
            for title, text in figures.items()
        ]
        columns = [_names("Backend", None), *self._figures]
        super().__init__(PagedModel(context, columns, lambda line: line.key), "Usage totals")
        self.verticalHeader().setDefaultSectionSize(28)
        self.setIconSize(QSize(10, 10))
        self._widths: dict[str, int] = {}

    def show_view(self, view: View) -> None:
        self.rows.columns = [_names(view.choice.by.capitalize(), view.bars), *self._figures]
        self.rows.set_rows(view.lines)
        self._widths = {each.title: _width(each, view.lines) for each in self.rows.columns}
        self.horizontalHeader().viewport().update()
        self.viewport().update()

    def fit(self, room: int) -> None:
        """Take no more than `room`, with as many columns as that holds."""
        if not self._widths:
            return
        taken = min(self._widths[self.rows.columns[0].title] + _SWATCH, _LONGEST_NAME) + _SCROLL_BAR
        needed = {"In", "Out", "Cost"}
        if any(line.amount.tokens.total is not None for line in self.rows.rows):
            needed.add("Combined")
        shown = set()
        for title in sorted(_BY_IMPORTANCE, key=lambda title: title not in needed):
            if title not in needed and taken + self._widths[title] > room:
                break
            shown.add(title)
            taken += self._widths[title]
        for number, each in enumerate(self._figures, start=1):
            self.setColumnHidden(number, each.title not in shown)
            if each.title in shown:
                self.setColumnWidth(number, self._widths[each.title])
        self.setMaximumWidth(taken)


class ScoreTable(Table[Score]):
    hides_what_does_not_fit = True

    def __init__(self, context: Context) -> None:
        columns: list[Column[Score]] = [
            Column(
                title,
                partial(_score_cell, number),
                80,
                right=number > 1,
                tone=partial(_tone, partial(_score_cell, number)),
                tip=_score_details,
                icon=None
                if number
                else lambda score: _swatch(backend_colour(score.backend).name()),
            )
            for number, title in enumerate(HEADINGS)
        ]
        empty = EmptyState(
            "No ended runs in this range",
            "As runs end, this compares backends and models by how much of their work is merged, "
            "and at what cost.",
        )
        model = PagedModel(context, columns, lambda score: (score.backend, score.model))
        super().__init__(model, "Scorecard", empty)
        self.setIconSize(QSize(10, 10))

    def show_view(self, view: View) -> None:
        self.rows.set_rows(view.scores)
        for number, each in enumerate(self.rows.columns):
            self.setColumnWidth(number, _width(each, view.scores) + (0 if number else _SWATCH))


def _names(title: str, bars: Bars | None) -> Column[Line]:
    def swatch(line: Line) -> QIcon:
        return _swatch(colour_of(bars, line.key).name() if bars and line.key else "transparent")

    return Column(title, lambda line: line.name, tip=_details, icon=swatch)


def _count(number: int, line: Line) -> str:
    return short_count(line.amount.tokens.counts()[number], line.amount.tokens.approximate)


def _score_cell(number: int, score: Score) -> str:
    return score.labels()[number]


def _tone(text: Callable[[Any], str], row: object) -> Tone:
    return "faint" if text(row) == DASH else "text"


def _details(line: Line) -> str:
    per_merge = (
        [] if line.per_merge.usd is None else [f"{line.per_merge.label()} per merged change"]
    )
    figures = [f"Runs: {line.runs:,}", *exact(line.amount).split(" · "), *per_merge]
    return "\n".join([line.key or line.name, *figures, *cost_notes(line.amount.cost)])


def _score_details(score: Score) -> str:
    lines = [
        f"Approved at the first attempt: {score.approved_first:,} of {score.runs:,}",
        f"Merged: {score.merged:,} of {score.tracked:,}",
        "Median is the time that a run was at work.",
        "Per merge is what all of these runs cost, over the number merged. "
        "Author, repair, review and handoff are its parts.",
    ]
    if score.tracked < score.runs:
        lines.append("Whether an imported run was merged is not known.")
    return "\n".join([*lines, *cost_notes(score.per_merge)])


def _width(column: Column[Any], rows: list[Any]) -> int:
    metrics = QFontMetrics(ui_font())
    texts = [column.text(row)[:60] for row in [*rows[:30], *rows[-1:]]]
    heading = QFontMetrics(ui_font(12)).horizontalAdvance(column.title)
    return max([heading, *map(metrics.horizontalAdvance, texts)]) + _PADDING


@cache
def _swatch(colour: str) -> QIcon:
    square = QPixmap(20, 20)
    square.fill(QColor(colour))
    swatch = QIcon(square)
    swatch.addPixmap(square, QIcon.Mode.Selected)
    return swatch
