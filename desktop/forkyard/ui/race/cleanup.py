"""Puts away the runs that lost a race. One confirmation lists the paths that go."""

from collections.abc import Sequence

from PySide6.QtWidgets import QLabel, QLineEdit, QWidget

from forkyard import api
from forkyard.api.runs import Snapshot
from forkyard.api.values.forks import Fork
from forkyard.system.errors import explain
from forkyard.system.text import printable
from forkyard.ui.context import Context
from forkyard.ui.race.entrants import entrant_name
from forkyard.ui.theme import code_font, ui_font
from forkyard.ui.widgets import (
    Dialog,
    column,
    label,
    named,
    scrolling,
    surface,
)

CARD_HEIGHT = 100


class RaceCleanupDialog(Dialog):
    def __init__(self, parent: QWidget, context: Context, losers: Sequence[Snapshot]) -> None:
        super().__init__(
            parent, "Clean up the rest of the race", "Clean up", danger=True, width=700
        )
        self._context, self._runs = context, [entry.run for entry in losers]
        self._forks: list[Fork] = []
        self._uncounted: set[str] = set()
        words = "These runs are archived, and these folders removed. A snapshot of each is kept."
        cards = named(scrolling(column(*map(self._card, losers), None)), "Runs to clean up")
        cards.setMinimumHeight(min(len(losers), 3) * CARD_HEIGHT)
        self.body.addWidget(label(words, wrap=True))
        self.body.addWidget(cards, 1)
        self.submit_button.setEnabled(not self._uncounted)
        self.cancel_button.setFocus()

    def submit(self) -> None:
        context, removals = self._context, [(fork, fork.path) for fork in self._forks]
        cleaning = api.forks.clean_up_race(self._runs, removals)
        self.follow(context.act("Cleaning up the race", cleaning, **self.working(context.notify)))

    def _card(self, entry: Snapshot) -> QWidget:
        run, fork = entry.run, entry.fork
        about = label("", "muted", wrap=True)
        box = column(
            label(entrant_name(run), font=ui_font(bold=True)), about, spacing=4, margins=12
        )
        if run.is_active:
            about.setText("Still at work, so it is cancelled. Clean up again once it has stopped.")
        elif fork is None or fork.status != "active":
            about.setText("It has no fork left.")
        else:
            path = named(QLineEdit(fork.path, readOnly=True), f"Path of {entrant_name(run)}'s fork")
            path.setFont(code_font())
            box.addWidget(path)
            self._count(fork, about)
        return surface("card", box)

    def _count(self, fork: Fork, about: QLabel) -> None:
        """A fork goes only once the user could see what it holds."""

        def show(found: list[str] | Exception) -> None:
            if isinstance(found, Exception):
                about.setText(printable(f"It stays. {explain(found)}"))
            else:
                about.setText(printable(" ".join(found)))
                self._forks.append(fork)
            self._uncounted.discard(fork.id)
            self.submit_button.setEnabled(not self._uncounted)

        about.setText("Counting its files…")
        self._uncounted.add(fork.id)
        counting = api.forks.preview(fork).then(lambda preview: preview.lines())
        self._context.query(self, fork.id, counting, show, show)
