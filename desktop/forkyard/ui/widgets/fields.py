"""Inputs with their captions."""

from typing import TypeVar

from PySide6.QtCore import Qt, SignalInstance
from PySide6.QtGui import QPaintEvent, QTextCursor, QWheelEvent
from PySide6.QtWidgets import (
    QAbstractSpinBox,
    QCheckBox,
    QComboBox,
    QCompleter,
    QDoubleSpinBox,
    QLineEdit,
    QPlainTextEdit,
    QSpinBox,
    QStyle,
    QStyleOptionComboBox,
    QStylePainter,
    QVBoxLayout,
    QWidget,
)

from forkyard.ui.saved_state import SavedState
from forkyard.ui.theme import code_font, ui_font
from forkyard.ui.widgets.labels import label
from forkyard.ui.widgets.layouts import column

SpinBox = TypeVar("SpinBox", bound=QAbstractSpinBox)


def field(caption: str, editor: QWidget) -> QVBoxLayout:
    """An input under its caption, which is also its accessible name."""
    editor.setAccessibleName(caption)
    return column(label(caption, "muted", font=ui_font(12)), editor, spacing=4)


def edit_signals(form: QWidget) -> list[SignalInstance]:
    """What each input in the form emits when its value changes."""
    typed = (QLineEdit, QPlainTextEdit, QSpinBox, QDoubleSpinBox)
    inputs = form.findChildren(QWidget)
    return [
        *(each.textChanged for each in inputs if isinstance(each, typed)),
        *(each.activated for each in inputs if isinstance(each, QComboBox)),
        *(each.clicked for each in inputs if isinstance(each, QCheckBox)),
    ]


def text_box(lines: int, *, code: bool = False) -> QPlainTextEdit:
    box = QPlainTextEdit(tabChangesFocus=True)
    box.setFont(code_font() if code else ui_font())
    box.setFixedHeight(box.fontMetrics().lineSpacing() * lines + 20)
    return box


def padded(box: SpinBox) -> SpinBox:
    """Qt ignores a style sheet's left padding in a spin box."""
    box.lineEdit().setTextMargins(7, 0, 0, 0)
    return box


class _Choice(QComboBox):
    def wheelEvent(self, event: QWheelEvent) -> None:
        # Scrolling a form must not change the value that passes under the pointer.
        event.ignore()

    def paintEvent(self, event: QPaintEvent) -> None:
        # Qt would cut a long value through a letter.
        option, box = QStyleOptionComboBox(), QStyle.ComplexControl.CC_ComboBox
        self.initStyleOption(option)
        room = self.style().subControlRect(
            box, option, QStyle.SubControl.SC_ComboBoxEditField, self
        )
        option.currentText = self.fontMetrics().elidedText(
            option.currentText, Qt.TextElideMode.ElideRight, room.width() - 2
        )
        painter = QStylePainter(self)
        with painter:
            painter.drawComplexControl(box, option)
            painter.drawControl(QStyle.ControlElement.CE_ComboBoxLabel, option)


def choice(*, placeholder: str | None = None) -> QComboBox:
    """A list that takes the width it is given. With a placeholder, any text can be typed."""
    box = _Choice(minimumContentsLength=6)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    if placeholder is not None:
        box.setEditable(True)
        # Completing inline would turn the branch "fix" into "fix-old".
        if completer := box.completer():
            completer.setCompletionMode(QCompleter.CompletionMode.PopupCompletion)
        box.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        if editor := box.lineEdit():
            editor.setPlaceholderText(placeholder)
    box.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    return box


def select(box: QComboBox, value: str | None) -> list[str]:
    """Choose the entry with this data, or else the first. Returns the value if there is none."""
    box.setCurrentIndex(max(found := box.findData(value), 0))
    return [value] if value and found < 0 else []


def suggest(box: QComboBox, suggestions: list[str]) -> None:
    """Replace the list of an editable choice, and keep what was typed."""
    typed = box.currentText()
    box.clear()
    box.addItems(suggestions)
    box.setCurrentIndex(box.findText(typed))
    box.setEditText(typed)


def keep_typed(saved: SavedState, box: QPlainTextEdit, *about: object) -> None:
    """Bring back what was last typed about these things, and keep what is typed now."""
    if typed := saved.text(*about):
        box.setPlainText(typed)
        box.moveCursor(QTextCursor.MoveOperation.End)
    box.textChanged.connect(lambda: saved.keep_text(box.toPlainText(), *about))
