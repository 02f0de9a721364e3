"""The runs of a race, side by side."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from forkyard import api
from forkyard.api.lines import Look
from forkyard.api.looks import look_of
from forkyard.api.overview import Facts
from forkyard.api.runs import Snapshot
from forkyard.api.values.events import ForkEvent, RunEvent, UsageRecorded
from forkyard.api.values.runs import (
    COMMITTED,
    MERGEABLE,
    Run,
    RunStatus,
    checks_summary,
    size,
    table,
)
from forkyard.system.text import duration, first_line, plural
from forkyard.ui.context import Context
from forkyard.ui.overview import Overview
from forkyard.ui.race.cleanup import RaceCleanupDialog
from forkyard.ui.race.entrants import Entrants, entrant_name
from forkyard.ui.run.commands import perform
from forkyard.ui.theme import Tone, ui_font
from forkyard.ui.widgets import (
    ElidedLabel,
    button,
    clear,
    column,
    divider,
    grid,
    label,
    row,
    scrolling,
)
from forkyard.ui.widgets.note import Mark

ASPECTS = ("State", "Checks", "Verdict", "Size", "Time", "Cost")
COLUMN_WIDTH = 150
_TOP = Qt.AlignmentFlag.AlignTop
Cell = tuple[str, Tone]
_VERDICTS: dict[str | None, Cell] = {
    "approve": ("approved", "good"),
    "reject": ("rejected", "bad"),
    "escalate": ("has a question", "warn"),
    None: ("gave no verdict", "bad"),
}


class RaceView(QWidget):
    def __init__(self, context: Context, overview: Overview) -> None:
        super().__init__()
        self._context, self._overview, self._race = context, overview, ""
        self._entries: list[Snapshot] = []
        self._shown: object = None
        self._title, self._hint = ElidedLabel(font=ui_font(15, bold=True)), ElidedLabel("", "muted")
        self._clean_up = button("Clean up the rest…", self._clean_up_the_rest, primary=True)
        self._grid = grid(24, 4)
        top = row(
            column(self._title, self._hint, spacing=4), self._clean_up, margins=(16, 10, 16, 10)
        )
        top.setStretch(0, 1)
        self._entrants = Entrants(context)
        inside = column(column(self._grid, margins=16), divider(), self._entrants, spacing=0)
        inside.setStretch(2, 1)
        area = scrolling(inside)
        area.setAccessibleName("Race")
        self.setLayout(column(top, divider(), area, spacing=0))
        self._clean_up.hide()
        context.watch(self, (RunEvent, ForkEvent, UsageRecorded), lambda _: self._keep_up())
        overview.changed.connect(self._keep_up)

    def show_race(self, race: str) -> None:
        self._race = race
        self._load()

    def _keep_up(self) -> None:
        if self.isVisible():
            self._load()

    def _load(self) -> None:
        self._context.query(self, "race", api.runs.entrants(self._race), self._show)

    def _show(self, entries: list[Snapshot]) -> None:
        self._entries, facts = entries, self._overview.facts
        winner = next((e.run for e in entries if e.run.status == RunStatus.MERGED), None)
        self._title.setText(entries[0].run.title if entries else "")
        advice = (
            f"The run of {entrant_name(winner)} is merged."
            if winner
            else "Compare, then merge one."
        )
        self._hint.setText(f"A race of {plural(len(entries), 'author')}. {advice}")
        self._clean_up.setVisible(winner is not None and any(map(_needs_cleaning, entries)))
        self._entrants.show_entries(entries)
        columns = [(e.run.id, look_of(e.run, facts), _cells(e, facts)) for e in entries]
        if columns == self._shown:
            return
        self._shown = columns
        clear(self._grid)
        for place in range(self._grid.columnCount()):
            self._grid.setColumnStretch(place, 0)
        for number, aspect in enumerate(ASPECTS):
            self._grid.addWidget(divider(), 2 * number + 1, 0, 1, len(entries) + 1)
            self._grid.addWidget(label(aspect, "muted"), 2 * number + 2, 0, _TOP)
        for place, (entry, (_, look, cells)) in enumerate(zip(entries, columns, strict=True), 1):
            self._add_column(place, entry.run, look, cells, is_won=winner is not None)

    def _add_column(
        self, place: int, run: Run, look: Look, cells: list[Cell], *, is_won: bool
    ) -> None:
        author = ElidedLabel(entrant_name(run), font=ui_font(14, bold=True))
        self._grid.addLayout(row(Mark(look.icon, look.tone), author, None, spacing=6), 0, place)
        for number, (text, tone) in enumerate(cells):
            cell = label(text, tone, wrap=True, selectable=True)
            cell.setAlignment(_TOP)
            cell.setMinimumWidth(COLUMN_WIDTH)
            self._grid.addWidget(cell, 2 * number + 2, place)
        buttons = {"Open": button("Open", partial(self._context.open_run, run.id))}
        if run.status in MERGEABLE:
            buttons["Merge"] = button("Merge", partial(self._merge, run), primary=not is_won)
        for verb, each in buttons.items():
            each.setAccessibleName(f"{verb} the run of {entrant_name(run)}")
        line = row(*buttons.values(), None, spacing=6, margins=(0, 6, 0, 0))
        self._grid.addLayout(line, 2 * len(ASPECTS) + 1, place)
        self._grid.setColumnStretch(place, 1)

    def _merge(self, run: Run) -> None:
        perform(self._context, self, table.MERGE, run)

    def _clean_up_the_rest(self) -> None:
        losers = [entry for entry in self._entries if _needs_cleaning(entry)]
        RaceCleanupDialog(self, self._context, losers).open()


def _needs_cleaning(entry: Snapshot) -> bool:
    has_fork = entry.fork is not None and entry.fork.status == "active"
    return entry.run.status != RunStatus.MERGED and (has_fork or not entry.run.archived)


def _cells(entry: Snapshot, facts: Facts) -> list[Cell]:
    run = entry.run
    state = run.status.capitalize() if run.status in COMMITTED else look_of(run, facts).words
    state = state.removeprefix(f"{run.author}: ")  # Its column has the name.
    all_passed = len(run.checks) == run.check_count and all(code == 0 for _, code in run.checks)
    any_failed = any(code != 0 for _, code in run.checks)
    checks: Tone = "bad" if any_failed else "good" if run.checks and all_passed else "muted"
    verdict: Cell = ("none yet" if run.is_active else "not reviewed", "muted")
    if reviews := [review for review in entry.history.reviews if review.tree == run.tree]:
        word, tone = _VERDICTS[reviews[-1].decision]
        reason = first_line(reviews[-1].reason, 200)
        verdict = (f"{reviews[-1].reviewer} {word}" + (f": {reason}" if reason else ""), tone)
    return [
        (state + (" · archived" if run.archived else ""), "text"),
        (checks_summary(run), checks),
        verdict,
        (f"{plural(run.files, 'file')}, {size(run)}" if run.files else "–", "text"),
        (duration(run.work_seconds) if run.work_seconds and not run.is_active else "–", "text"),
        (entry.cost.label(), "text"),
    ]
