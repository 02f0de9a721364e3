"""Proposes pull requests as the way to merge, once a run is ready for a protected branch."""

from functools import partial

from PySide6.QtWidgets import QWidget

from forkyard import api
from forkyard.api.values.runs import MERGEABLE, Run
from forkyard.ui.context import Context
from forkyard.ui.overview import Overview
from forkyard.ui.widgets import button, clear, column
from forkyard.ui.widgets.note import Note


class Proposal(QWidget):
    def __init__(self, context: Context, overview: Overview) -> None:
        super().__init__()
        self._context, self._overview = context, overview
        self._key: object = None
        self._protected: dict[object, str | None] = {}  # The forge is asked once for each branch.
        self._box = column(margins=(16, 0, 16, 6))
        self.setLayout(self._box)
        self.hide()

    def show_run(self, run: Run) -> None:
        is_ready = run.status in MERGEABLE and not (run.pull_state or run.is_imported)
        if (key := (run.project_id, run.target) if is_ready else None) == self._key:
            return
        self._key = key
        self._context.drop(self, "protection")
        self._show(run, self._protected.get(key))
        if key and key not in self._protected:
            asking = api.pull_requests.protected_target(run.id)
            self._context.query(
                self, "protection", asking, partial(self._take, run), lambda _: None
            )

    def _take(self, run: Run, branch: str | None) -> None:
        self._protected[run.project_id, run.target] = branch
        self._show(run, branch)

    def _show(self, run: Run, branch: str | None) -> None:
        clear(self._box)
        self.setVisible(bool(branch))
        if branch:
            ways = {"Use pull requests": "pull-request", "Merge here": "local"}
            links = [button(n, partial(self._choose, run, v), link=True) for n, v in ways.items()]
            text = f"{branch} is protected on its forge, so a merge here may not be pushed."
            self._box.addWidget(Note("info", text, *links))

    def _choose(self, run: Run, via: str) -> None:
        def done(_: object) -> None:
            self._protected[run.project_id, run.target] = None
            self.hide()
            self._overview.refresh()

        self._context.act("Saving the setting", api.pull_requests.choose_via(run.id, via), done)
