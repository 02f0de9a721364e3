"""Puts away the runs that lost a race. As anywhere, a fork goes only if its path is given."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QLabel, QLineEdit, QWidget

from forkyard.forks.records import Fork, get_fork
from forkyard.forks.remove.removal import confirms, preview_removal, remove_fork
from forkyard.ledger.store import Ledger
from forkyard.runs.commands import actions
from forkyard.runs.records import Run, get_run
from forkyard.system.errors import explain
from forkyard.system.text import plural, printable
from forkyard.ui.background.activity import Report
from forkyard.ui.context import Context
from forkyard.ui.run.snapshot import Snapshot
from forkyard.ui.theme import code_font, ui_font
from forkyard.ui.widgets import (
    Dialog,
    ElidedLabel,
    button,
    column,
    label,
    named,
    row,
    scrolling,
    set_tooltip,
    surface,
)

CARD_HEIGHT = 140


class RaceCleanupDialog(Dialog):
    def __init__(self, parent: QWidget, context: Context, losers: Sequence[Snapshot]) -> None:
        super().__init__(parent, "Clean up the rest of the race", "Clean up", width=640)
        self._context, self._runs = context, [entry.run for entry in losers]
        self._typed: list[tuple[Run, Fork, QLineEdit]] = []
        words = (
            "These runs are archived. To remove a run's fork too, paste the fork's path; "
            "leave the field empty to keep it."
        )
        cards = named(scrolling(column(*map(self._card, losers), None)), "Runs to clean up")
        cards.setMinimumHeight(min(len(losers), 3) * CARD_HEIGHT)
        self.body.addWidget(label(words, wrap=True))
        self.body.addWidget(cards, 1)

    def submit(self) -> None:
        context, runs = self._context, self._runs
        typed = [(run, fork, field.text()) for run, fork, field in self._typed if field.text()]
        for run, fork, text in typed:
            if not confirms(fork, text):
                self.show_error(
                    f"That is not the path of {run.author}'s fork. Nothing was changed."
                )
                return
        removals = [(fork, text) for _, fork, text in typed]
        self.follow(
            context.act_in_steps(
                "Cleaning up the race",
                partial(_clean_up, context.ledger, runs, removals),
                **self.working(context.notify),
            )
        )

    def _card(self, entry: Snapshot) -> QWidget:
        run, fork = entry.run, entry.fork
        about = label("", "muted", wrap=True)
        box = column(label(run.author, font=ui_font(bold=True)), about, spacing=4, margins=12)
        if run.is_active:
            about.setText("Still at work, so it is cancelled. Clean up again once it has stopped.")
        elif fork is None or fork.status != "active":
            about.setText("It has no fork left.")
        else:
            path = ElidedLabel(fork.path, font=code_font())
            set_tooltip(path, fork.path)
            copy = button("Copy", lambda: QGuiApplication.clipboard().setText(fork.path), link=True)
            field = QLineEdit(placeholderText="Keep this fork")
            field.setFont(code_font())
            box.addLayout(row(path, named(copy, f"Copy the path of {run.author}'s fork"), None))
            box.addWidget(named(field, f"Path of {run.author}'s fork"))
            self._typed.append((run, fork, field))
            self._count(fork, about, field)
        return surface("card", box)

    def _count(self, fork: Fork, about: QLabel, field: QLineEdit) -> None:
        """The path is taken only once the user can see what would go."""

        def show(lines: list[str]) -> None:
            about.setText(printable(" ".join(lines)))
            field.setEnabled(True)

        about.setText("Counting its files…")
        field.setEnabled(False)
        ledger = self._context.ledger
        self._context.load(
            self,
            fork.id,
            lambda: preview_removal(ledger, fork).lines(),
            show,
            lambda error: about.setText(printable(explain(error))),
        )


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
