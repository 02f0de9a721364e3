"""The line under a run's steps that says what its checks notice."""

from PySide6.QtWidgets import QWidget

from forkyard import api
from forkyard.api.runs import Snapshot
from forkyard.api.values.evidence import explanation, headline
from forkyard.api.values.runs import RunStatus
from forkyard.diffs.model import Side, Spot
from forkyard.system.text import printable
from forkyard.ui.context import Context
from forkyard.ui.diff.jumps import Jump, jump_to
from forkyard.ui.theme import ui_font
from forkyard.ui.widgets import ElidedLabel, button, label, row, set_tooltip
from forkyard.ui.widgets.labels import set_style

_ABOUT = "Probes spoil a copy of the change in small ways, and run the checks on each."


class EvidenceLine(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._snapshot: Snapshot | None = None
        self._probing: set[str] = set()
        self.headline = label(font=ui_font(12))
        set_tooltip(self.headline, _ABOUT)
        self._why = ElidedLabel("", "muted", font=ui_font(12))
        self._show = button("Show", self._show_first, link=True)
        self._show.setAccessibleName("Show the unnoticed lines")
        self._more = button("Probe longer", self._probe, link=True)
        for each in (self._show, self._more):
            each.setFont(ui_font(12))
        self.setLayout(box := row(self.headline, self._show, self._more, self._why, spacing=8))
        box.setStretch(3, 1)
        self.hide()

    def show_snapshot(self, snapshot: Snapshot) -> None:
        self._snapshot, run = snapshot, snapshot.run
        found = snapshot.history.evidence_on(run)
        self.setVisible(bool(found and found.has_source))
        if not found:
            return
        is_weak = found.unnoticed or found.fails_without_change is False
        self.headline.setText(headline(found))
        set_style(self.headline, tone="warn" if is_weak else "muted")
        why = explanation(found).removeprefix("Not all was measured: ")  # As the headline says.
        self._why.setText(printable(why[:1].upper() + why[1:]))
        set_tooltip(self._why, explanation(found))
        self._show.setVisible(bool(found.unnoticed))
        is_settled = run.is_active or run.status == RunStatus.MERGED or run.id in self._probing
        self._more.setVisible(not (found.complete or is_settled))

    def _show_first(self) -> None:
        if (shown := self._snapshot) and (found := shown.history.evidence_on(shown.run)):
            spot = Spot(found.unnoticed[0].path, Side.NEW, found.unnoticed[0].line)
            jump_to(self._context, Jump(shown.run.id, found.tree, spot))

    def _probe(self) -> None:
        def ended(result: object) -> None:
            self._probing.discard(run_id)
            if isinstance(result, Exception):
                self._context.report(result)
            if self._snapshot:
                self.show_snapshot(self._snapshot)

        if self._snapshot:
            self._probing.add(run_id := self._snapshot.run.id)
            self._more.hide()
            self._context.act("Probing", api.evidence.probe(run_id), ended, ended)
