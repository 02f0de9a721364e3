"""Reading and pointing at a diff or a log, which are painted and so have no widgets to find."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from forkyard.diffs.model import Kind
from forkyard.ui.diff.painting.style import column_width
from forkyard.ui.diff.wording import tags, title
from forkyard.ui.run.tabs import Tabs
from tests.support.clicks import press, settle, until
from tests.support.diffs import sketch

LEFT = Qt.MouseButton.LeftButton


class Screen:
    """Each action waits until the view has done all that follows from it."""

    def __init__(self, context, viewer):
        self.context, self.viewer, self.canvas = context, viewer, viewer.canvas

    def rows(self):
        settle(self.context)
        return self.canvas.feed.rows(self.canvas.top, self.canvas.bottom)

    def lines(self):
        return sketch(self.rows())

    def headers(self):
        files = [row.file for row in self.rows() if row.kind is Kind.HEADER]
        changes = self.canvas.feed.contents.files
        return {title(changes[at]): tags(changes[at], self.canvas.is_folded(at)) for at in files}

    def row(self, text):
        """The row with this line, or the header of this file."""
        rows, files = self.rows(), self.canvas.feed.contents.files
        for row in rows:
            texts = [line.text for line in (row.old, row.new) if line]
            if text in ([files[row.file].path] if row.kind is Kind.HEADER else texts):
                return row
        raise AssertionError(f"{text!r} is not among {self.lines()}")

    def current(self):
        """What the cursor is on: a line's text, or else a file's path."""
        settle(self.context)
        row = self.viewer.controls.current_row()
        line = row.line(self.canvas.selection.side) or row.new or row.old
        return line.text if line else self.canvas.feed.contents.files[row.file].path

    def keys(self, *combinations):
        for keys in combinations:
            press(self.canvas, keys)
            settle(self.context)

    def at(self, row, column=0, pane=0):
        x = self.canvas.panes()[pane].text_left + round(column * column_width())
        return QPoint(x, row.y - self.canvas.top + row.height // 2)

    def click(self, row, x=None):
        place = self.at(row) if x is None else QPoint(x, self.at(row).y())
        QTest.mouseClick(self.canvas.viewport(), LEFT, pos=place)
        settle(self.context)

    def pixel(self, place):
        return self.canvas.viewport().grab().toImage().pixelColor(place)


def drag(view, start, end):
    QTest.mousePress(view.viewport(), LEFT, pos=start)
    QTest.mouseMove(view.viewport(), end)
    QTest.mouseRelease(view.viewport(), LEFT, pos=end)


def copied(context, view):
    QApplication.clipboard().clear()
    press(view, "Ctrl+C")
    settle(context)
    return QApplication.clipboard().text()


def log_lines(context, log):
    settle(context)
    return [line.text for row in log.canvas.visible_rows() if (line := log.canvas.line(row))]


def open_tab(context, show, run, name):
    """The run's tabs, with this one in front, and that tab."""
    tabs = Tabs(context)
    context.run_requested.connect(tabs.show_run)
    show(tabs, 1100, 800).show_run(run.id, name)
    tab = until(lambda: (made := tabs.pages[name].widget) and made.isVisible() and made)
    settle(context)
    return tabs, tab
