"""In the reply box: the backend, model and effort of the next turn, and a menu to change them."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QLineEdit, QMenu, QWidget

from forkyard import api
from forkyard.api.conversations import Models
from forkyard.api.requests import Call
from forkyard.api.values.seats import DEFAULT_EFFORT, Seat
from forkyard.system.text import first_line, printable
from forkyard.ui.context import Context
from forkyard.ui.conversation.handoff_menu import add_handoff_actions, emptied
from forkyard.ui.widgets import Dialog, action, literal, menu_button, row, set_tooltip
from forkyard.ui.widgets.fields import field


class ModelButton(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._seat: Seat | None = None
        self._models: Models | None = None
        self._words = ""
        self._menu = QMenu()
        self._menu.aboutToShow.connect(self._fill_menu)
        self.button = menu_button("", self._menu, flat=True)
        self.button.setAccessibleName("Agent")
        self.button.setMinimumWidth(80)  # Or a long name would widen the pane.
        self.setLayout(row(self.button))

    def show_seat(self, seat: Seat | None) -> None:
        before, self._seat = self._seat, seat
        if seat and before and _choice(seat) == _choice(before):
            return
        self._context.drop(self, "models")
        self._show(Models(*seat.next_turn) if seat else None)
        if seat:
            self._context.query(self, "models", api.conversations.models(seat.id), self._show)

    def sizeHint(self) -> QSize:
        return QSize(self._width_for(self._words), super().sizeHint().height())

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def _width_for(self, words: str) -> int:
        width_of, shown = self.button.fontMetrics().horizontalAdvance, self.button.text()
        return self.button.sizeHint().width() - width_of(shown) + width_of(words) + 2

    def _fit(self) -> None:
        """Qt would cut a button's text off at both ends."""
        room, middle = self.width() - self._width_for("") + 2, Qt.TextElideMode.ElideMiddle
        shown = self.button.fontMetrics().elidedText(self._words, middle, room)
        self.button.setText(literal(shown))

    def _show(self, models: Models | None) -> None:
        self._models = models
        words = [models.backend, models.model or models.default, models.effort] if models else []
        self._words = " · ".join(first_line(word, 60) for word in words if word)
        set_tooltip(self.button, f"The backend, model and effort of the next turn: {self._words}")
        self.updateGeometry()
        self._fit()

    def _fill_menu(self) -> None:
        menu, seat, models = emptied(self._menu), self._seat, self._models
        if not (seat and models):
            return
        for what, now, names, default in (
            ("model", models.model, models.models, models.default),
            ("effort", models.effort, models.efforts, DEFAULT_EFFORT),
        ):
            self._add_choices(menu.addMenu(what.capitalize()), what, now, names, default)
        menu.addSeparator()
        add_handoff_actions(self._context, menu, seat.id)

    def _add_choices(
        self, menu: QMenu, what: str, now: str | None, names: Sequence[str], default: str | None
    ) -> None:
        """A resumed session keeps its last model, so the way back to the default is its name."""
        assert self._seat
        context, seat = self._context, self._seat.id

        def choose(name: str) -> Call[None]:
            return api.conversations.choose_model(seat, **{what: name})

        now = now or default or ""
        for name in dict.fromkeys((default or now, *names, now)):
            choosing = partial(context.act, f"Changing the {what}", choose(name))
            words = f"Default: {name}" if name == default else name
            words = "Default" if name in ("", DEFAULT_EFFORT) else words
            entry = action(menu, printable(words), choosing, enabled=bool(name))
            entry.setCheckable(True)
            entry.setChecked(name == now)
        menu.addSeparator()
        action(menu, "Another…", lambda: _NameDialog(context, self, what, choose).open())


class _NameDialog(Dialog):
    def __init__(
        self, context: Context, parent: QWidget, what: str, choose: Callable[[str], Call[None]]
    ) -> None:
        super().__init__(parent, f"Another {what}", "Use it", width=400)
        self._context, self._choose, self._name = context, choose, QLineEdit()
        self.body.addLayout(field(f"The {what}, as the backend names it", self._name))
        self._name.setFocus()

    def submit(self) -> None:
        self._context.act("Choosing", self._choose(self._name.text()), **self.working())


def _choice(seat: Seat) -> object:
    return seat.id, seat.next_turn, seat.occupant
