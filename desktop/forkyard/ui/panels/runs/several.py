"""Merging, cancelling and archiving many runs at once."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from PySide6.QtWidgets import QMenu, QWidget

from forkyard import api
from forkyard.api.requests import Call
from forkyard.api.values.runs import MergeOptions, Run, table
from forkyard.system.text import first_line, plural
from forkyard.ui.context import Context
from forkyard.ui.overview import Overview
from forkyard.ui.widgets import action, button, row


def merge_all(context: Context, *, everywhere: bool = False) -> None:
    def queue(found: tuple[list[Run], list[tuple[Run, str]]]) -> None:
        ready, skipped = found
        if not (ready or skipped):
            context.notify("No run is ready to merge.")
            return
        telling = partial(_tell, context, "merged", ready, skipped=skipped)
        context.act("Queueing", _merge([run.id for run in ready]), telling)

    context.act("Queueing", api.merges.ready(None if everywhere else context.project), queue)


def _merge(run_ids: Sequence[str]) -> Call[Mapping[str, object]]:
    return api.merges.merge(run_ids, MergeOptions()).then(lambda queued: queued.refused)


def _tell(
    context: Context,
    done: str,
    runs: Sequence[Run],
    refused: Mapping[str, object],
    skipped: Sequence[tuple[Run, str]] = (),
) -> None:
    if left := [*skipped, *((run, str(refused[run.id])) for run in runs if run.id in refused)]:
        lines = [f"“{run.title}”: {first_line(why, 300)}" for run, why in left]
        context.show_error("\n".join([f"Not {done}: {plural(len(left), 'run')}.", *lines]))


_COMMANDS: dict[
    str, tuple[table.Command, Callable[[Sequence[str]], Call[Mapping[str, object]]], str]
] = {
    "Merge": (table.MERGE, _merge, "merged"),
    "Cancel": (table.CANCEL, api.runs.cancel_all, "cancelled"),
    "Archive": (table.ARCHIVE, api.runs.archive_all, "archived"),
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
        runs = sorted(self._taking(verb), key=lambda run: run.position)
        context.act(verb, perform([run.id for run in runs]), partial(_tell, context, done, runs))
