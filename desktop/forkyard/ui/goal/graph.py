"""A goal's tasks as cards, each to the right of those that it comes after."""

from collections.abc import Sequence
from dataclasses import replace
from graphlib import TopologicalSorter

from PySide6.QtCore import QPoint, QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QPainter, QPainterPath, QPaintEvent, QPen, QResizeEvent
from PySide6.QtWidgets import QAbstractButton, QWidget

from forkyard.api.lines import Look
from forkyard.api.looks import NEEDS_YOU, look_of
from forkyard.api.overview import Facts
from forkyard.api.values.goals import Progress, Task, task_summary
from forkyard.api.values.runs import MERGEABLE, RunStatus, size
from forkyard.system.text import printable
from forkyard.ui.diff.painting.frame_painter import paint_icon, write
from forkyard.ui.theme import colours, ui_font
from forkyard.ui.widgets import set_tooltip

NARROWEST, WIDEST, HEIGHT = 190, 250, 76
ACROSS, DOWN, MARGIN = 44, 18, 24


def columns_of(tasks: Sequence[Task]) -> list[list[str]]:
    after = {task.name: task.after for task in tasks}
    depth: dict[str, int] = {}
    for name in TopologicalSorter(after).static_order():
        if name in after:
            depth[name] = 1 + max((depth.get(each, -1) for each in after[name]), default=-1)
    columns: list[list[str]] = [[] for _ in range(1 + max(depth.values(), default=-1))]
    for name in after:
        columns[depth[name]].append(name)
    return columns


class TaskCard(QAbstractButton):
    def __init__(self, parent: QWidget, name: str) -> None:
        super().__init__(parent)
        self._name, self._look, self._agents = name, Look("clock", "muted", ""), ""
        self.setAccessibleName(name)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)

    def show_task(self, progress: Progress, task: Task, facts: Facts) -> None:
        run, words = task.run, task_summary(progress, task)
        self._look, self._agents = Look("clock", "muted", words), task.author or ""
        if progress.status_of(task) == "skipped":
            self._look = Look("circle-minus", "muted", words)
        elif run:
            self._look = look_of(run, facts)
            self._agents = run.author + (f", reviewed by {run.reviewer}" if run.reviewer else "")
            if run.status == RunStatus.MERGED:
                self._look = replace(self._look, words=f"Merged · {size(run)}")
            elif run.status in MERGEABLE and not run.merge_state:
                self._look = Look(*NEEDS_YOU, words)
        self.setAccessibleDescription(self._look.words)
        set_tooltip(self, f"{task.name}\n{self._look.words}\n\n{task.prompt[:600]}")
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, look = colours(), self._look
        edge = theme.of(look.tone) if look.tone in ("accent", "warn", "bad") else theme.border
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(theme.text if self.hasFocus() else edge, 1))
            painter.setBrush(theme.canvas)
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 8, 8)
            line = QRect(34, 9, self.width() - 44, 20)
            paint_icon(painter, look.icon, theme.of(look.tone), 12, line)
            write(painter, line, [(self._name, theme.text)], ui_font(bold=True), 0)
            for down, text in ((21, look.words), (38, self._agents)):
                write(
                    painter,
                    line.translated(0, down),
                    [(printable(text), theme.muted)],
                    ui_font(12),
                    0,
                )


class Graph(QWidget):
    chosen = Signal(str)
    menu_requested = Signal(str, QPoint)

    def __init__(self) -> None:
        super().__init__()
        self._cards: dict[str, TaskCard] = {}
        self._columns: list[list[str]] = []
        self._edges: list[tuple[str, str]] = []

    def show_progress(self, progress: Progress, facts: Facts) -> None:
        old = self._cards
        self._cards = {
            task.name: old.pop(task.name) if task.name in old else self._card(task.name)
            for task in progress.tasks
        }
        for gone in old.values():
            gone.hide()
            gone.deleteLater()
        for task in progress.tasks:
            self._cards[task.name].show_task(progress, task, facts)
        self._edges = [
            (a, task.name) for task in progress.tasks for a in task.after if a in self._cards
        ]
        self._columns = columns_of(progress.tasks)
        tallest = max(map(len, self._columns), default=0)
        self.setMinimumSize(
            len(self._columns) * (NARROWEST + ACROSS) - ACROSS + 2 * MARGIN,
            tallest * (HEIGHT + DOWN) - DOWN + 2 * MARGIN,
        )
        self._place()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._place()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(event.rect(), colours().panel)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(colours().faint, 1.2))
            for before, after in self._edges:
                one, other = (
                    QRectF(self._cards[before].geometry()),
                    QRectF(self._cards[after].geometry()),
                )
                start, end = (
                    QPointF(one.right(), one.center().y()),
                    QPointF(other.left(), other.center().y()),
                )
                path, bend = QPainterPath(start), QPointF(ACROSS * 0.6, 0)
                path.cubicTo(start + bend, end - bend, end)
                painter.drawPath(path)

    def _card(self, name: str) -> TaskCard:
        card = TaskCard(self, name)
        card.clicked.connect(lambda: self.chosen.emit(name))
        card.customContextMenuRequested.connect(
            lambda at: self.menu_requested.emit(name, card.mapToGlobal(at))
        )
        card.show()
        return card

    def _place(self) -> None:
        count = max(len(self._columns), 1)
        step = min((self.width() - 2 * MARGIN + ACROSS) // count, WIDEST + ACROSS)
        left = (self.width() - count * step + ACROSS) // 2
        # A tall graph starts at its top, or its first task would be out of sight.
        is_tall = self.minimumHeight() > 6 * HEIGHT
        for across, names in enumerate(self._columns):
            top = MARGIN if is_tall else (self.height() - len(names) * (HEIGHT + DOWN) + DOWN) // 2
            for down, name in enumerate(names):
                self._cards[name].setGeometry(
                    left + across * step, top + down * (HEIGHT + DOWN), step - ACROSS, HEIGHT
                )
        self.update()
