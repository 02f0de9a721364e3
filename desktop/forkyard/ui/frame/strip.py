"""The bottom strip: each dock with its key figure, notices, progress, and the limits."""

import time
from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QProgressBar, QStatusBar, QWidget

from forkyard import api
from forkyard.api.values.events import UsageRecorded
from forkyard.api.values.usage import Cost, cost_notes
from forkyard.system.text import printable
from forkyard.ui.background.activity import PROGRESS_AFTER_SECONDS, Activity
from forkyard.ui.context import Context
from forkyard.ui.frame.docks import Docks
from forkyard.ui.frame.meters import Meters
from forkyard.ui.overview import Overview
from forkyard.ui.terminal.dock import TerminalDock
from forkyard.ui.theme import ui_font
from forkyard.ui.widgets import ElidedLabel, button, named, row, set_tooltip, surface
from forkyard.ui.widgets.wording import for_the_window

_ORDER = ("Agents", "Forks", "Usage", "Handoffs", "Merge queue", "Ledger", "Terminal")
NOTICE_MS = 8000
COST_TICKS = 300  # The day can turn without an event.


class BottomStrip(QStatusBar):
    def __init__(
        self, context: Context, overview: Overview, docks: Docks, terminals: TerminalDock
    ) -> None:
        super().__init__(sizeGripEnabled=False)
        self._terminals = terminals
        self._context, self._overview = context, overview
        self._cost, self._ticks, self._spent = "", 0, False
        self._docks, self._meters = docks, Meters(context)
        self._toggles = {
            name: button(name, partial(self._toggle, name), flat=True) for name in _ORDER
        }
        for name, toggle in self._toggles.items():
            toggle.setCheckable(True)
            toggle.setFont(ui_font(12))
            toggle.setAccessibleName(f"Show {name}")
        self._notice = ElidedLabel(font=ui_font(12))
        self._doing = ElidedLabel(font=ui_font(12))
        self._cancel = button("Cancel", self._cancel_activity, link=True)
        self._cancel.setAccessibleName("Cancel the action")
        bar = named(QProgressBar(maximum=0), "Progress")
        bar.setFixedWidth(90)
        self._progress = surface(None, row(self._doing, bar, self._cancel))
        self._progress.hide()
        content = QWidget()
        content.setFixedHeight(26)
        items = (
            row(*self._toggles.values(), spacing=4),
            self._notice,
            None,
            self._progress,
            self._meters,
        )
        content.setLayout(row(*items, spacing=20, margins=(6, 0, 12, 0)))
        self.addPermanentWidget(content, 1)
        self._fading = QTimer(self, singleShot=True, interval=NOTICE_MS)
        self._fading.timeout.connect(self._notice.clear)
        self._following = QTimer(self, interval=200)
        self._following.timeout.connect(self._show_progress)
        context.activities_changed.connect(self._show_progress)
        context.notified.connect(self._show_notice)
        context.settings_changed.connect(self.load_cost)
        context.ticked.connect(self._tick)
        context.watch(self, (UsageRecorded,), lambda _: setattr(self, "_spent", True))
        overview.changed.connect(self._show_counts)
        docks.changed.connect(self._show_counts)

    def load_cost(self) -> None:
        self._spent = False
        self._meters.refresh()
        self._context.query(
            self, "cost", api.overview.spent_today(self._context.core.now()), self._show_cost
        )

    def _toggle(self, name: str) -> None:
        if name == "Terminal" and not self._docks.named[name].is_in_front():
            self._terminals.toggle()
            self._show_counts()  # The system's terminal may have opened instead.
        else:
            self._docks.toggle(name)

    def _tick(self) -> None:
        self._ticks += 1
        if (self._spent and self._ticks % 2 == 0) or self._ticks % COST_TICKS == 0:
            self.load_cost()

    def _show_cost(self, cost: Cost) -> None:
        notes = "\n".join(["What Forkyard's own agents spent today.", *cost_notes(cost)])
        self._cost = "" if cost.usd is None else f" · {cost.label()} today"
        set_tooltip(self._toggles["Usage"], notes if self._cost else "")
        self._show_counts()

    def _show_counts(self) -> None:
        facts = self._overview.facts
        counts = {"Agents": facts.agents, "Forks": facts.forks, "Merge queue": facts.merging}
        figures = {name: f" {count:,}" for name, count in counts.items() if count}
        for name, toggle in self._toggles.items():
            toggle.setText(name + (self._cost if name == "Usage" else figures.get(name, "")))
            toggle.setChecked(self._docks.named[name].is_in_front())
        going = f"{facts.running} running, {len(facts.queue)} queued, {facts.waiting} waiting"
        set_tooltip(self._toggles["Agents"], f"Runs: {going}")

    def _show_notice(self, text: str) -> None:
        self._notice.setText(for_the_window(printable(text)))
        set_tooltip(self._notice, text)
        self._fading.start()

    def _slow_activity(self) -> Activity | None:
        limit = time.monotonic() - PROGRESS_AFTER_SECONDS
        return next((each for each in self._context.activities if each.started <= limit), None)

    def _show_progress(self) -> None:
        if not self._context.activities:
            self._following.stop()
        elif not self._following.isActive():
            self._following.start()
        activity = self._slow_activity()
        self._progress.setVisible(activity is not None)
        if activity:
            step = "cancelling" if activity.cancelled else activity.step
            self._doing.setText(printable(f"{activity.label}: {step}" if step else activity.label))
            self._cancel.setVisible(activity.cancellable and not activity.cancelled)

    def _cancel_activity(self) -> None:
        if activity := self._slow_activity():
            activity.cancel()
