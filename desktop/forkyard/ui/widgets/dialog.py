"""Dialogs that never block: they are opened, and call back."""

import time
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

from PySide6.QtCore import QEvent, Qt, QTimer, Slot
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QDialog, QLayout, QProgressBar, QScrollArea, QWidget
from shiboken6 import isValid

from forkyard.system.errors import BadInputError, Remedy, explain, remedies_of
from forkyard.system.text import printable
from forkyard.ui.background.activity import PROGRESS_AFTER_SECONDS, Activity, StoppedError
from forkyard.ui.theme import ui_font
from forkyard.ui.widgets.buttons import button
from forkyard.ui.widgets.fields import edit_signals
from forkyard.ui.widgets.labels import ElidedLabel, label, named, set_style
from forkyard.ui.widgets.layouts import column, row, surface
from forkyard.ui.widgets.wording import for_the_window

ERROR_LIMIT = 1500


class Dialog(QDialog):
    """A title, a `body` to fill, a place for an error, and buttons. Override `submit`."""

    def __init__(
        self,
        parent: QWidget | None,
        title: str,
        verb: str,
        *,
        danger: bool = False,
        width: int = 520,
    ) -> None:
        super().__init__(host := parent.window() if parent else None)
        self._host = host
        self._activity: Activity | None = None
        self._refused_input = False
        self._remedies: dict[Remedy, QWidget] = {}
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(width)
        self.body = column(spacing=10)
        self.error = label("", "bad", wrap=True, selectable=True)
        self.error.setMinimumWidth(80)  # Or one long word would widen the dialog past the screen.
        self._step = ElidedLabel("", "muted")
        bar = named(QProgressBar(maximum=0), "Progress")
        self._progress = surface(None, column(self._step, bar, spacing=4))
        self._following = QTimer(self, interval=200)
        self._following.timeout.connect(self._show_progress)
        self.cancel_button = button("Cancel", self.reject)
        self.submit_button = button(verb, self.submit, primary=not danger, danger=danger)
        self.submit_button.setDefault(not danger)
        self.footer = row(None, self.cancel_button, self.submit_button)
        self.heading = label(title, font=ui_font(16, bold=True), wrap=True)
        parts = (self.heading, self.body, self.error, self._progress, self.footer)
        layout = column(*parts, spacing=14, margins=20)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.error.hide()
        self._progress.hide()
        self.shortcut = QShortcut(QKeySequence("Ctrl+Return"), self, self.submit_button.click)
        self.shortcut.setAutoRepeat(False)

    def submit(self) -> None:
        self.accept()

    def open(self, *, modal: bool = True) -> None:
        """One whose work can take minutes is not modal, so that the window stays usable."""
        if not self.testAttribute(Qt.WidgetAttribute.WA_Resized):
            self.resize(max(self.minimumWidth(), self.minimumSizeHint().width()), 0)
        self._fit()
        self.order_tabs()
        if modal:
            super().open()
        else:
            self.show()

    def reject(self) -> None:
        if self._activity:
            self._activity.cancel()
        super().reject()

    def event(self, event: QEvent) -> bool:
        handled = super().event(event)
        if event.type() == QEvent.Type.LayoutRequest and self.isVisible():
            self._fit()
            self.order_tabs()
        return handled

    def offer(self, remedy: Remedy, handler: Callable[[], object]) -> None:
        """Have a button ready, which shows with any error that has this remedy."""
        self._remedies[remedy] = made = button(remedy.button, handler)
        self.footer.insertWidget(len(self._remedies) - 1, made)
        made.hide()

    def working(self, on_done: Callable[[Any], object] | None = None) -> dict[str, Any]:
        """The callbacks for Context.act: close on success, else show the error and stay."""

        def done(result: object) -> None:
            if on_done:
                on_done(result)
            if isValid(self):
                self.accept()

        def failed(error: Exception) -> None:
            if isValid(self):
                self.follow(None)
            if not isinstance(error, StoppedError) or isValid(self):
                self.show_error(error)

        for each in (self.error, *self._remedies.values()):
            each.hide()
        self.submit_button.setEnabled(False)
        return {"on_done": done, "on_error": failed}

    def follow(self, activity: Activity | None) -> None:
        """Show an action's progress here once it is slow. Closing the dialog cancels it."""
        self._activity = activity
        self._following.start()
        self._show_progress()

    def show_error(self, error: Exception | str) -> None:
        buttons = self._remedies if isValid(self) else {}
        text = printable(error if isinstance(error, str) else explain(error, buttons=list(Remedy)))
        text = for_the_window(text[:ERROR_LIMIT]) + ("…" if len(text) > ERROR_LIMIT else "")
        if isValid(self):
            self.error.setText(text)
            set_style(self.error, tone="bad")
            self.error.show()
            for remedy, each in buttons.items():
                each.setVisible(remedy in remedies_of(error))
            self.submit_button.setEnabled(True)
            self._refused_input = isinstance(error, BadInputError)
            for edited in edit_signals(self):
                edited.connect(self._fade_error, Qt.ConnectionType.UniqueConnection)
        else:  # The user closed it while the work went on, and must still learn of the failure.
            tell(self._host if isValid(self._host) else None, "That did not work", text)

    @Slot()
    def _fade_error(self) -> None:
        # The edit may have fixed the input. The words stay, as they say how to.
        if self._refused_input:
            self._refused_input = False
            self.error.setText(f"Last try: {self.error.text()}")
            set_style(self.error, tone="muted")

    def _show_progress(self) -> None:
        activity = self._activity
        is_slow = activity and time.monotonic() - activity.started >= PROGRESS_AFTER_SECONDS
        self._progress.setVisible(bool(is_slow))
        if activity:
            self._step.setText(printable(activity.step or activity.label))
        else:
            self._following.stop()

    def _fit(self) -> None:
        # Qt's own minimum size ignores how much height wrapped labels need at this width.
        needed = self.heightForWidth(self.width())
        height = max(self.height(), needed if needed > 0 else self.sizeHint().height())
        if height > self.height() and self.isWindow():
            self.resize(self.width(), height)
            room = self.screen().availableGeometry()
            below = self.frameGeometry().bottom() - room.bottom()
            if self.isVisible() and below > 0:  # Its buttons must stay on the screen.
                self.move(self.x(), max(self.y() - below, room.top()))

    def order_tabs(self) -> None:
        """Make Tab follow the layout, not the order in which the widgets were made."""
        for earlier, later in pairwise(_in_layout_order(self)):
            QWidget.setTabOrder(earlier, later)


class InlineForm(Dialog):
    """A dialog's body, error and buttons, as a part of the window."""

    def __init__(self, parent: QWidget, title: str, verb: str) -> None:
        super().__init__(parent, title, verb, width=0)
        self.setWindowFlags(Qt.WindowType.Widget)
        self.shortcut.setContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
        if layout := self.layout():
            layout.setSpacing(10)
            layout.setContentsMargins(16, 10, 16, 10)


def _in_layout_order(part: QWidget | QLayout) -> Iterator[QWidget]:
    """The widgets that take the keyboard."""
    if isinstance(part, QLayout):
        for item in filter(None, map(part.itemAt, range(part.count()))):
            if (inner := item.widget() or item.layout()) is not None:
                yield from _in_layout_order(inner)
    elif isinstance(part, QScrollArea) and (content := part.widget()):
        yield from _in_layout_order(content)
    elif (layout := part.layout()) is not None:
        yield from _in_layout_order(layout)
    elif part.focusPolicy() & Qt.FocusPolicy.TabFocus:
        yield part


def confirm(
    parent: QWidget,
    title: str,
    text: str,
    verb: str,
    on_yes: Callable[[], object],
    *,
    danger: bool = False,
) -> Dialog:
    dialog = Dialog(parent, title, verb, danger=danger, width=460)
    dialog.body.addWidget(label(text, wrap=True, selectable=True))
    dialog.accepted.connect(on_yes)
    (dialog.cancel_button if danger else dialog.submit_button).setFocus()
    dialog.open()
    return dialog


def tell(parent: QWidget | None, title: str, text: str) -> None:
    dialog = Dialog(parent, title, "Close", width=460)
    dialog.body.addWidget(label(text, wrap=True, selectable=True))
    dialog.cancel_button.hide()
    dialog.open()
