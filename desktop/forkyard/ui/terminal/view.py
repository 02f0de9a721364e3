"""One terminal: its program, its screen, the keyboard and the mouse."""

import re
import time
from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QEvent, QSignalBlocker, Qt, QTimer, QUrl, Signal
from PySide6.QtGui import (
    QAction,
    QClipboard,
    QContextMenuEvent,
    QDesktopServices,
    QFocusEvent,
    QGuiApplication,
    QInputMethodEvent,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QSinglePointEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QApplication, QFrame, QMenu

from forkyard.system.errors import explain
from forkyard.system.text import byte_size
from forkyard.ui.context import Context
from forkyard.ui.terminal import keys
from forkyard.ui.terminal.emulator import SHIFT, Cell, Emulator
from forkyard.ui.terminal.painting import Grid, use_theme
from forkyard.ui.terminal.program import INPUT_LIMIT, Program, Started, start
from forkyard.ui.widgets import action

Button = Qt.MouseButton
_BUTTONS = {Button.LeftButton: 1, Button.RightButton: 2, Button.MiddleButton: 3}
_FRAME_MS = 16
_LONGEST_HOLD = 0.3  # Seconds for which a program may keep its screen from being painted.
_WHEEL_STEP = 40  # Eighths of a degree for each line.
_WITH = "Ctrl" if keys.IS_MAC else "Ctrl+Shift"


class TerminalView(QAbstractScrollArea):
    ended = Signal(int)
    dismissed = Signal()  # After it has ended.
    selection_changed = Signal()
    path_clicked = Signal(str)  # Any word that is no web address.

    def __init__(self, context: Context, command: Sequence[str]) -> None:
        super().__init__()
        self.emulator = Emulator(80, 24, self._write)
        self.has_ended = False
        self._context, self._grid = context, Grid()
        self._program: Program | None = None
        self._typed_early = b""
        self._composing = ""
        self._pressed_at: Cell | None = None
        self._is_selecting = False
        self._double_clicked = self._painted = self._wheel = 0.0
        self._frame = self.emulator.frame()
        self._soon = QTimer(self, singleShot=True, interval=_FRAME_MS)
        self._soon.timeout.connect(self._refresh)
        self.setAccessibleName("Terminal screen")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setAttribute(Qt.WidgetAttribute.WA_InputMethodEnabled)
        # Or the first line of scrollback would change the width, and wrap every line again.
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.viewport().setCursor(Qt.CursorShape.IBeamCursor)
        self.verticalScrollBar().valueChanged.connect(self._scroll)
        self.menu = QMenu(self)
        self.add_action("Copy", self._copy, "C")
        self.add_action("Paste", self._paste, "V")
        self.add_action("Select all", self._select_all, "A")
        context.theme_changed.connect(self._follow_theme)
        self._follow_theme()
        starting = partial(start, command, *self.emulator.size)
        context.load(self, "start", starting, self._attach, self._fail_to_start)

    def add_action(self, text: str, handler: Callable[[], object], letter: str) -> None:
        made = action(self.menu, text, handler, f"{_WITH}+{letter}")
        made.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        self.addAction(made)

    def hang_up(self) -> None:
        if self._program:
            self._program.hang_up()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent):
            if event.type() == QEvent.Type.ShortcutOverride:
                # Its own shortcuts too: Qt would call one that the window also has ambiguous.
                is_for_program = not (self.has_ended or keys.is_the_windows(event))
                event.setAccepted(is_for_program or bool(self._action_for(event)))
                return True
            if event.type() == QEvent.Type.KeyPress:  # Here, or Tab would move the focus.
                self._press(event)
                return True
        return super().event(event)

    def inputMethodEvent(self, event: QInputMethodEvent) -> None:
        self._composing = event.preeditString()
        self._type(event.commitString().encode(errors="replace"))
        self.viewport().update()

    def inputMethodQuery(self, query: Qt.InputMethodQuery) -> object:
        if query == Qt.InputMethodQuery.ImCursorRectangle:
            return self._grid.area(*self._frame.cursor or (0, 0))
        return super().inputMethodQuery(query)

    def focusInEvent(self, event: QFocusEvent) -> None:
        self._write(self.emulator.focus(event.gotFocus()))
        self.viewport().update()

    focusOutEvent = focusInEvent

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            self._grid.paint(painter, self._frame, self.hasFocus(), self._composing)

    def showEvent(self, event: QEvent) -> None:
        self._fit()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        cell, is_left = self._cell(event), event.button() == Button.LeftButton
        since = time.monotonic() - self._double_clicked
        if is_left and event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self._open_link(cell)
        elif self._report(event, "PRESS", _BUTTONS.get(event.button(), 0)):
            pass
        elif is_left and since * 1000 < QApplication.doubleClickInterval():
            self.emulator.select_around(cell, "line")
        elif is_left:
            self._pressed_at, self._is_selecting = cell, True
            self.emulator.select_nothing()
        elif event.button() == Button.MiddleButton:
            self._paste(QClipboard.Mode.Selection)
        self._refresh_soon()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if not self._report(event, "PRESS", _BUTTONS.get(event.button(), 0)):
            self._double_clicked = time.monotonic()
            self.emulator.select_around(self._cell(event), "word")
            self._refresh_soon()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if not self._is_selecting:
            held = next((n for button, n in _BUTTONS.items() if event.buttons() & button), 0)
            self._report(event, "MOTION", held)
        elif self._cell(event) != self._pressed_at:
            self.emulator.select(self._pressed_at, self._cell(event))
            self._pressed_at, y = None, event.position().y()
            self._scroll_by((y > self.viewport().height()) - (y < 0))
            self._refresh_soon()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if not self._is_selecting:
            self._report(event, "RELEASE", _BUTTONS.get(event.button(), 0))
        self._is_selecting, clipboard = False, QGuiApplication.clipboard()
        if clipboard.supportsSelection() and (text := self.emulator.selected_text()):
            clipboard.setText(text, QClipboard.Mode.Selection)
        self.selection_changed.emit()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._wheel += event.angleDelta().y()
        lines = int(self._wheel / _WHEEL_STEP)
        self._wheel -= lines * _WHEEL_STEP
        for _ in range(abs(lines)):
            if self._report(event, "PRESS", 4 if lines > 0 else 5):
                continue
            if self.emulator.wheel_sends_arrows:
                self._write(self.emulator.key("ARROW_UP" if lines > 0 else "ARROW_DOWN", "", 0))
            else:
                self._scroll_by(-1 if lines > 0 else 1)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if not self.emulator.wants_mouse or keys.modifiers_of(event) & SHIFT:
            self.menu.popup(event.globalPos())

    def _attach(self, started: Started) -> None:
        self._program = Program(self, started, self._show_output)
        self._program.ended.connect(self._end)
        self._program.resize(*self.emulator.size)
        self._write(self._typed_early)

    def _fail_to_start(self, error: Exception) -> None:
        self._show_output(explain(error).encode(errors="replace"))
        self._end(1)

    def _show_output(self, output: bytes) -> None:
        self.emulator.feed(output)
        self._refresh_soon()

    def _end(self, status: int) -> None:
        self.has_ended = True
        note = f"[It ended with the status {status}. Enter closes this tab.]"
        self._show_output(f"\r\n\x1b[0;2m{note}\x1b[?25l".encode())
        self.ended.emit(status)

    def _action_for(self, event: QKeyEvent) -> QAction | None:
        pressed = QKeySequence(event.keyCombination())
        return next((each for each in self.actions() if each.shortcut() == pressed), None)

    def _press(self, event: QKeyEvent) -> None:
        pages = {Qt.Key.Key_PageUp.value: -1, Qt.Key.Key_PageDown.value: 1}
        is_shifted = keys.modifiers_of(event) == SHIFT
        if chosen := self._action_for(event):
            chosen.trigger()
        elif is_shifted and event.key() in pages:
            self._scroll_by(pages[event.key()] * (self.emulator.size[1] - 1))
        elif self.has_ended:
            if event.text() == "\r":
                self.dismissed.emit()
        elif is_shifted and event.key() == Qt.Key.Key_Insert:
            self._paste()
        else:
            self._type(keys.encode(self.emulator, event))

    def _type(self, data: bytes) -> None:
        if not data:
            return
        if not self._write(data):
            limit = byte_size(INPUT_LIMIT)
            self._context.show_error(f"Nothing was typed: a terminal takes up to {limit} at once.")
        self.emulator.select_nothing()
        self.emulator.scroll_to(None)
        self.selection_changed.emit()
        self._refresh_soon()

    def _write(self, data: bytes) -> bool:
        if self._program:
            return self._program.write(data)
        self._typed_early += data
        return True

    def _report(self, event: QSinglePointEvent, what: str, button: int) -> bool:
        """Give the mouse to a program that wants it. Shift keeps it for selecting."""
        held = keys.modifiers_of(event)
        if held & SHIFT or self.has_ended or not self.emulator.wants_mouse:
            return False
        self._write(self.emulator.mouse(what, button, self._cell(event), held))
        return True

    def _cell(self, event: QSinglePointEvent) -> Cell:
        column, row = self._grid.cell_at(event.position().toPoint())
        columns, rows = self.emulator.size
        return max(0, min(column, columns - 1)), max(0, min(row, rows - 1))

    def _open_link(self, cell: Cell) -> None:
        """Only a web address that is written out, so that what opens is what was seen."""
        word = self.emulator.word_at(cell)
        if link := re.search(r"https?://\S*[^\s.:]", word):
            QDesktopServices.openUrl(QUrl(link[0]))
        else:
            self.path_clicked.emit(word)

    def _copy(self) -> None:
        if text := self.emulator.selected_text():
            QGuiApplication.clipboard().setText(text)

    def _paste(self, source: QClipboard.Mode = QClipboard.Mode.Clipboard) -> None:
        if text := QGuiApplication.clipboard().text(source):
            self._type(self.emulator.paste(text))

    def _select_all(self) -> None:
        self.emulator.select_all()
        self.selection_changed.emit()
        self._refresh_soon()

    def _scroll_by(self, lines: int) -> None:
        if lines:
            self._scroll(max(self.emulator.scroll_range()[0] + lines, 0))

    def _scroll(self, row: int) -> None:
        self.emulator.scroll_to(row if row < self.emulator.scroll_range()[1] else None)
        self._refresh_soon()

    def _follow_theme(self) -> None:
        self._grid = Grid()
        use_theme(self.emulator)
        self._fit()

    def _fit(self) -> None:
        size = self._grid.fitting(self.viewport().size())
        if self.isVisible() and size != self.emulator.size:
            self.emulator.resize(*size)
            if self._program:
                self._program.resize(*size)
        self._refresh_soon()

    def _refresh_soon(self) -> None:
        if not self._soon.isActive():
            self._soon.start()

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        if self.emulator.is_mid_frame and time.monotonic() - self._painted < _LONGEST_HOLD:
            self._refresh_soon()
            return
        self._frame, self._painted = self.emulator.frame(), time.monotonic()
        first, last = self.emulator.scroll_range()
        with QSignalBlocker(bar := self.verticalScrollBar()):
            bar.setRange(0, last)
            bar.setPageStep(self.emulator.size[1])
            bar.setValue(first)
        self.viewport().update()
