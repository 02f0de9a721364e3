"""The row of choices that narrows the ledger to a kind, an agent or a run."""

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QComboBox, QWidget

from forkyard import api
from forkyard.api.events import Choice, Options
from forkyard.system.text import first_line
from forkyard.ui.context import Context
from forkyard.ui.widgets import row


class _Picker(QComboBox):
    def __init__(self, name: str) -> None:
        super().__init__()
        self._options: Options = {}
        self.addItem(f"All {name.lower()}s", "")
        self.setAccessibleName(name)
        self.setProperty("flat", True)
        self.setSizeAdjustPolicy(self.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(10)
        self.setMaxVisibleItems(18)

    def offer(self, options: Options) -> None:
        """The current choice stays, whether or not it is among them."""
        if chosen := self.currentData():
            options = options | {chosen: options.get(chosen, self.currentText())}
        if options == self._options or self.view().isVisible():
            return
        self._options = options
        with QSignalBlocker(self):
            self.model().removeRows(1, self.count() - 1)
            for value, words in options.items():
                self.addItem(first_line(words, 60), value)
            self.setCurrentIndex(self.findData(chosen))
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 24)

    def choose(self, value: str, words: str = "") -> None:
        if self.findData(value) < 0:
            self.addItem(first_line(words or value, 60), value)
        self.setCurrentIndex(self.findData(value))


class Filters(QWidget):
    changed = Signal()

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._open_run = ""
        self.kind, self.agent, self.run = self._pickers = [*map(_Picker, ("Kind", "Agent", "Run"))]
        for picker in self._pickers:
            picker.currentIndexChanged.connect(self.changed)
        self.setLayout(row(*self._pickers, spacing=2))
        context.run_selected.connect(self._note_run)

    def choice(self) -> Choice:
        return Choice(*(picker.currentData() for picker in self._pickers))

    def knows(self, kind: str) -> bool:
        return self.kind.findData(kind) >= 0

    def load_options(self) -> None:
        self._context.query(self, "options", api.events.options(self._open_run), self._offer)

    def _note_run(self, run_id: str) -> None:
        # However old, the run that is open in the window is on offer.
        self._open_run = run_id
        if self.isVisible():
            self.load_options()

    def _offer(self, options: list[Options]) -> None:
        for picker, offered in zip(self._pickers, options, strict=True):
            picker.offer(offered)
