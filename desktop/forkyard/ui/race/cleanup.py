"""Puts away the runs that lost a race. One confirmation lists the paths that go."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QLabel, QLineEdit, QWidget

from forkyard.forks.records import Fork, get_fork
from forkyard.forks.remove.removal import preview_removal, remove_fork
from forkyard.ledger.store import Ledger
from forkyard.runs.commands import actions
from forkyard.runs.records import Run, get_run
from forkyard.system.errors import explain
from forkyard.system.text import plural, printable
from forkyard.ui.background.activity import Report
from forkyard.ui.context import Context
from forkyard.ui.race.entrants import entrant_name
from forkyard.ui.run.snapshot import Snapshot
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
        cleaning = partial(_clean_up, context.ledger, self._runs, removals)
        self.follow(
            context.act_in_steps("Cleaning up the race", cleaning, **self.working(context.notify))
        )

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
        ledger = self._context.ledger
        self._context.load(self, fork.id, lambda: preview_removal(ledger, fork).lines(), show, show)


def _clean_up(
    ledger: Ledger, runs: Sequence[Run], removals: Sequence[tuple[Fork, str]], report: Report
) -> str:
    """Returns what was done, in words. A second try skips what the first one finished."""
    with ledger.read() as db:
        runs = [get_run(db, run.id) for run in runs]
        removals = [each for each in removals if get_fork(db, each[0].id).status != "removed"]
    for run in runs:
        if run.is_active:
            actions.cancel(ledger, run.id)
        elif not run.archived:
            actions.archive(ledger, run.id)
    for fork, typed in removals:
        report(f"Removing {fork.name}")
        remove_fork(ledger, fork, typed)
    active = sum(run.is_active for run in runs)
    counts = (
        ("Archived", len(runs) - active, "run"),
        ("Cancelled", active, "run"),
        ("Removed", len(removals), "fork"),
    )
    return " ".join(f"{verb} {plural(count, noun)}." for verb, count, noun in counts if count)
