"""Merging, cancelling and archiving many runs at once."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtWidgets import QMenu, QWidget

from forkyard.ledger.store import Ledger
from forkyard.projects.registry import Project
from forkyard.runs.commands import actions, table
from forkyard.runs.merging.entries import MergeOptions
from forkyard.runs.merging.requests import enqueue_all, ready_to_merge
from forkyard.runs.records import Run
from forkyard.system.errors import ForkyardError
from forkyard.system.text import first_line, plural
from forkyard.ui.context import Context
from forkyard.ui.overview import Overview
from forkyard.ui.widgets import action, button, row


def merge_all(context: Context) -> None:
    def queue(project: Project) -> dict[Run, str]:
        ready, skipped = ready_to_merge(context.ledger, project)
        if not (ready or skipped):
            context.notify("No run is ready to merge.")
        return skipped | _merge(context.ledger, ready)

    if context.project:
        context.act("Queueing", partial(queue, context.project), partial(_tell, context, "merged"))


def _merge(ledger: Ledger, runs: Sequence[Run]) -> dict[Run, str]:
    oldest_first = sorted(runs, key=lambda run: run.position)
    _, refused = enqueue_all(ledger, [run.id for run in oldest_first], MergeOptions())
    return {run: str(refused[run.id]) for run in runs if run.id in refused}


def _archive(ledger: Ledger, runs: Sequence[Run]) -> dict[Run, str]:
    refused = {}
    for run in runs:
        try:
            actions.archive(ledger, run.id)
        except ForkyardError as error:
            refused[run] = str(error)
    return refused


def _tell(context: Context, done: str, refused: dict[Run, str]) -> None:
    if refused:
        lines = [f"“{run.title}”: {first_line(why, 300)}" for run, why in refused.items()]
        context.show_error("\n".join([f"Not {done}: {plural(len(refused), 'run')}.", *lines]))


_COMMANDS: dict[
    str, tuple[table.Command, Callable[[Ledger, Sequence[Run]], dict[Run, str]], str]
] = {
    "Merge": (table.MERGE, _merge, "merged"),
    "Cancel": (table.CANCEL, actions.cancel_all, "cancelled"),
    "Archive": (table.ARCHIVE, _archive, "archived"),
}


class SeveralRuns(QWidget):
    """Shown below the inbox while more than one run is selected."""

    def __init__(self, context: Context, overview: Overview) -> None:
        super().__init__()
        self._context, self._overview = context, overview
        self._runs: list[Run] = []
        self._buttons = {verb: button(verb, partial(self._perform, verb)) for verb in _COMMANDS}
        self.setLayout(row(*self._buttons.values(), None, spacing=4, margins=(10, 4, 4, 8)))
        self.hide()

    def show_runs(self, runs: list[Run]) -> None:
        self._runs = runs
        for verb, each in self._buttons.items():
            each.setText(f"{verb} {len(self._taking(verb))}")
            each.setVisible(bool(self._taking(verb)))
        self.setVisible(len(runs) > 1)

    def fill_menu(self, menu: QMenu) -> None:
        for verb in filter(self._taking, _COMMANDS):
            action(
                menu,
                f"{verb} {plural(len(self._taking(verb)), 'run')}",
                partial(self._perform, verb),
            )

    def _taking(self, verb: str) -> list[Run]:
        return [
            run for run in self._runs if _COMMANDS[verb][0].is_offered(run, self._overview.facts)
        ]

    def _perform(self, verb: str) -> None:
        context, (_, perform, done) = self._context, _COMMANDS[verb]
        context.act(
            verb,
            partial(perform, context.ledger, self._taking(verb)),
            partial(_tell, context, done),
        )
