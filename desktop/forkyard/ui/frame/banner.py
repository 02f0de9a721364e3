"""The newest problem, above the centre. An earlier one shows again once that is dismissed."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QWidget

from forkyard.ui.context import Buttons, Context
from forkyard.ui.widgets import button, column, icon_button
from forkyard.ui.widgets.note import Kind, Note

MOST = 3


class Banner(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._notes: dict[str, tuple[str, Note]] = {}
        self._box = column(margins=(16, 8, 16, 0))
        self.setLayout(self._box)
        self.hide()
        context.error_shown.connect(lambda text, buttons: self.put(text, "bad", text, buttons))

    def put(self, key: str, kind: Kind, text: str, buttons: Buttons) -> None:
        """Show a note, in place of any with this key."""
        if key != text and key in self._notes and self._notes[key][0] == text:
            return
        self.take(key)
        if len(self._notes) >= MOST:
            self.take(next(iter(self._notes)))
        remedies = [button(name, partial(self._use, key, buttons[name])) for name in buttons]
        dismiss = icon_button("x", "Dismiss", lambda: self.take(key))
        self._notes[key] = text, Note(kind, text, *remedies, dismiss, lines=5)
        self._box.addWidget(self._notes[key][1])
        self._show_newest()

    def take(self, key: str) -> None:
        if key in self._notes:
            note = self._notes.pop(key)[1]
            note.hide()
            note.deleteLater()
            self._show_newest()

    def _use(self, key: str, remedy: Callable[[], object]) -> None:
        if self._notes[key][0] == key:  # The others go once their cause has.
            self.take(key)
        remedy()

    def _show_newest(self) -> None:
        for age, (_, note) in enumerate(reversed(self._notes.values())):
            note.setVisible(age == 0)
        self.setVisible(bool(self._notes))
        self._context.banner_changed.emit(bool(self._notes))
