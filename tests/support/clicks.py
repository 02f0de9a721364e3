"""Using widgets as a person would: by what they say, with real mouse and key events."""

import time

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QContextMenuEvent, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QDialog,
    QLabel,
    QListView,
    QMenu,
    QWidget,
)
from shiboken6 import isValid


def until(condition, seconds=60):
    """Run the event loop until `condition` gives something true, and return that."""
    deadline, pause = time.monotonic() + seconds, 0.002
    while True:
        QApplication.processEvents()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        if result := condition():
            return result
        assert time.monotonic() < deadline, f"the condition never held; shown:\n{_everything()}"
        time.sleep(pause)  # Unlike QTest.qWait, this lets other threads have the GIL.
        pause = min(pause * 1.2, 0.04)


def settle(context):
    """Wait until no load or action is under way."""
    until(context.is_idle)


def find(root, name, kind=QWidget):
    """The visible widget with this accessible name or, for a button, this text. Else None."""
    for widget in root.findChildren(kind):
        text = _plain(widget.text()) if isinstance(widget, QAbstractButton) else None
        if widget.isVisible() and name in (widget.accessibleName(), text):
            return widget
    return None


def click(root, name):
    """Wait for a button to be there and enabled, and click it."""
    button = until(lambda: (b := find(root, name, QAbstractButton)) and b.isEnabled() and b)
    if getattr(button, "menu", lambda: None)():
        # A click would enter the menu's own event loop, and not return.
        button.menu().popup(button.mapToGlobal(button.rect().bottomLeft()))
    else:
        place = button.rect().center()
        place.setX(min(place.x(), 8))  # A stretched check box reacts only over its box and text.
        QTest.mouseClick(button, Qt.MouseButton.LeftButton, pos=place)


def type_into(widget, text):
    """Replace a field's text."""
    widget.setFocus()
    widget.selectAll()
    QTest.keyClick(widget, Qt.Key.Key_Delete)
    if text.isascii() and text.isprintable():
        QTest.keyClicks(widget, text)
    else:
        QApplication.clipboard().setText(text)
        widget.paste()


def pick(combo, text):
    """Move a combo box, with the arrow keys, to the first entry that starts with `text`."""
    starts_so = Qt.MatchFlag.MatchStartsWith | Qt.MatchFlag.MatchCaseSensitive
    target = until(lambda: combo.findText(text, starts_so) + 1) - 1
    for _ in range(combo.count()):
        if combo.currentIndex() != target:
            down = combo.currentIndex() < target
            QTest.keyClick(combo, Qt.Key.Key_Down if down else Qt.Key.Key_Up)
    assert combo.currentIndex() == target


def press(widget, keys):
    """Press a combination such as "Ctrl+K" in the widget's window, with the focus on it."""
    window = widget.window()
    until(lambda: window.isActiveWindow() or window.activateWindow())
    if not widget.isWindow():
        widget.setFocus()
    combination = QKeySequence(keys)[0]
    target = QApplication.focusWidget() or widget
    QTest.keyClick(target, combination.key(), combination.keyboardModifiers())


def click_tab(bar, text):
    index = [bar.tabText(n) for n in range(bar.count())].index(text)
    QTest.mouseClick(bar, Qt.MouseButton.LeftButton, pos=bar.tabRect(index).center())


def click_row(view, row, column=0):
    QTest.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, pos=_centre(view, row, column))


def right_click(view, row):
    """Open a row's menu, and return it. The menu must be shown with popup(), not exec()."""
    place, viewport = _centre(view, row, 0), view.viewport()
    QTest.mouseClick(viewport, Qt.MouseButton.RightButton, pos=place)
    event = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, place, viewport.mapToGlobal(place))
    QApplication.sendEvent(viewport, event)
    return shown(QMenu)


def choose(menu, text):
    """Click an entry of an open menu."""
    entries = {_plain(action.text()): action for action in menu.actions()}
    assert text in entries and entries[text].isEnabled(), list(entries)
    place = menu.actionGeometry(entries[text]).center()
    QTest.mouseClick(menu, Qt.MouseButton.LeftButton, pos=place)


def shown(kind=QDialog):
    """Wait for a dialog or menu of this class to be open, and return it."""
    return until(lambda: next((w for w in _windows() if isinstance(w, kind)), None))


def closed(dialog):
    """Wait until a dialog has gone."""
    until(lambda: not (isValid(dialog) and dialog.isVisible()))


def texts(root):
    """All that the visible labels and buttons say, a line each."""
    widgets = [*root.findChildren(QLabel), *root.findChildren(QAbstractButton)]
    return "\n".join(w.text() for w in widgets if w.isVisible() and w.text())


def cells(view):
    """A view's text, as a list of rows."""
    model = view.model()
    columns = range(1 if isinstance(view, QListView) else model.columnCount())
    return [[model.index(r, c).data() for c in columns] for r in range(model.rowCount())]


def _centre(view, row, column):
    index = view.model().index(row, column)
    view.scrollTo(index)
    return view.visualRect(index).center()


def _windows():
    return [widget for widget in QApplication.topLevelWidgets() if widget.isVisible()]


def _everything():
    return "\n".join(map(texts, _windows()))


def _plain(text):
    return text.replace("&&", "\0").replace("&", "").replace("\0", "&")
