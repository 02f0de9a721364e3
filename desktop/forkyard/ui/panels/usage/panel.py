"""The Usage dock: a chart and a table of what was spent, or the scorecard."""

import time
from functools import partial

from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QBoxLayout, QMenu, QStackedWidget, QWidget

from forkyard.api.values.events import (
    ProjectEvent,
    QuotaReported,
    RunEnded,
    RunImported,
    RunMerged,
    RunQueued,
    UsageRecorded,
)
from forkyard.api.values.projects import Quota
from forkyard.system.errors import explain
from forkyard.ui.context import Context
from forkyard.ui.frame.meters import age, resets, tone_of, used
from forkyard.ui.panels.usage.chart import Chart
from forkyard.ui.panels.usage.controls import Controls
from forkyard.ui.panels.usage.exporting import export
from forkyard.ui.panels.usage.tables import ScoreTable, UsageTable
from forkyard.ui.panels.usage.transcripts import TranscriptStrip
from forkyard.ui.panels.usage.view import View, load_view
from forkyard.ui.widgets import Column, EmptyState, PagedModel, Table, action, column, row, surface

SECONDS_BETWEEN_READINGS = 60
NARROW = 560
REST_PER_LOAD = 10  # However long the history, keeping up takes about a tenth of a core at most.
_KINDS = (UsageRecorded, QuotaReported, RunEnded, RunMerged, RunQueued, RunImported, ProjectEvent)


class UsagePanel(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self.view: View | None = None
        self._is_stale = self._is_loading = False
        self._seconds = 0
        self._rest_until = 0.0
        self.transcripts = TranscriptStrip(context)
        self.chart, self.table, self.scores = Chart(), UsageTable(context), ScoreTable(context)
        self.limits = _LimitTable(context)
        self._beside = beside = row(self.chart, self.table, spacing=4)
        beside.setStretch(1, 1000)
        self._figures, self._empty = surface(None, beside), EmptyState("")
        self._pages = QStackedWidget()
        for page in (self._empty, self._figures, self.scores, self.limits):
            self._pages.addWidget(page)
        self.setLayout(column(self.transcripts, self._pages, spacing=0))
        self.corner = Controls(self._more_menu())
        self.corner.changed.connect(self.refresh)
        self.transcripts.counted.connect(self.refresh)
        context.settings_changed.connect(self.refresh)
        context.ticked.connect(self._tick)
        context.watch(self, _KINDS, lambda _: self._note_change())

    def refresh(self) -> None:
        self._is_stale, self._is_loading = False, True
        view = load_view(self.corner.choice)
        self._context.query(self, "view", view, self._show_view, self._show_error)

    def showEvent(self, event: QShowEvent) -> None:
        self._catch_up()
        if self._is_stale or not (self.view or self._is_loading):
            self.refresh()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_table()

    def _catch_up(self) -> None:
        self._seconds = 0
        self.transcripts.keep_up()
        if self.view and self._context.core.now() >= self.view.day_ends:
            self._is_stale = True

    def _note_change(self) -> None:
        # Busy agents report many times a second, so the next tick does the work.
        self._is_stale = True

    def _tick(self) -> None:
        if self.isVisible() and not self._is_loading:
            self._seconds += 1
            if self._seconds >= SECONDS_BETWEEN_READINGS:
                self._catch_up()
            if self._is_stale and time.monotonic() >= self._rest_until:
                self.refresh()

    def _show_view(self, view: View) -> None:
        self._rest_until = time.monotonic() + view.cpu_seconds * REST_PER_LOAD - 1
        self.view, self._is_loading = view, False
        if view.choice.page == "scorecard":
            self.scores.show_view(view)
            self._pages.setCurrentWidget(self.scores)
        elif view.choice.page == "limits":
            self.limits.rows.set_rows(view.quotas)
            self._pages.setCurrentWidget(self.limits)
        elif view.lines:
            self.chart.show_bars(view.bars)
            self.table.show_view(view)
            self._fit_table()
            self._pages.setCurrentWidget(self._figures)
        elif view.choice.days:
            self._show_empty("No usage in this range", "Choose a longer range above.")
        else:
            self._show_empty("No usage yet", "Runs and agents’ transcripts add their tokens here.")

    def _show_error(self, error: Exception) -> None:
        self.view, self._is_loading = None, False
        self._show_empty("Usage cannot be shown", explain(error))

    def _show_empty(self, title: str, text: str) -> None:
        self._empty.set_text(title, text)
        self._pages.setCurrentWidget(self._empty)

    def _fit_table(self) -> None:
        is_upright, ways = (
            self.width() < NARROW and self.height() > self.width(),
            QBoxLayout.Direction,
        )
        self._beside.setDirection(ways.TopToBottom if is_upright else ways.LeftToRight)
        self._beside.setStretch(0, 1000 if is_upright else 0)
        self.table.fit(self.width() - (0 if is_upright else max(240, self.width() * 2 // 5)))

    def _more_menu(self) -> QMenu:
        menu, strip = QMenu(), self.transcripts
        exports = {
            kind: action(menu, f"Export usage as {kind.upper()}…", partial(self._export, kind))
            for kind in ("csv", "json", "png")
        }
        menu.addSeparator()
        allowed = action(
            menu, "Read agents’ transcripts", lambda: strip.allow(not strip.is_allowed)
        )
        allowed.setCheckable(True)
        again = action(menu, "Read new transcripts now", strip.read_now)

        def update_entries() -> None:
            exports["png"].setEnabled(self._pages.currentWidget() is self._figures)
            allowed.setEnabled(strip.is_offered)
            allowed.setChecked(strip.is_allowed)
            again.setEnabled(strip.is_allowed)

        menu.aboutToShow.connect(update_entries)
        for entry in (exports["csv"], exports["json"]):
            self._context.add_command(entry)
        return menu

    def _export(self, kind: str) -> None:
        if self.view:
            export(self._context, self, self.view, kind)


class _LimitTable(Table[Quota]):
    """Each window of each subscription."""

    def __init__(self, context: Context) -> None:
        clock = context.core.now
        columns: list[Column[Quota]] = [
            Column("Backend", lambda quota: quota.backend),
            Column("Limit", lambda quota: quota.length),
            Column("Used", used, 60, right=True, tone=tone_of),
            Column("Resets", lambda quota: resets(quota, clock()), right=True),
            Column("Reported", lambda quota: age(quota, clock()), right=True),
        ]
        why = "Claude Code and Codex report them while they work on a subscription."
        rows = PagedModel(context, columns, lambda quota: (quota.backend, quota.name))
        super().__init__(rows, "Limits", EmptyState("No limit was reported", why))
