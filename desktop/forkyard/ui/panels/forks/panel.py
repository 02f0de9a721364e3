"""The project's forks."""

from functools import partial

from PySide6.QtCore import QModelIndex, QPoint, Qt
from PySide6.QtGui import QGuiApplication, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QMenu, QToolButton, QWidget

from forkyard import api
from forkyard.api.forks import Line
from forkyard.api.values.events import Envelope, ForkEvent, ForkMerged, RunEnded, is_one_of
from forkyard.ui.context import Context
from forkyard.ui.panels.forks.cleaning import CleanUpDialog, SnapshotsDialog
from forkyard.ui.panels.forks.columns import NAME, NAME_WIDTH, STATE, columns
from forkyard.ui.panels.forks.commands import ForkCommands
from forkyard.ui.panels.forks.gauge import Gauge
from forkyard.ui.panels.forks.menu import fill_fork_menu
from forkyard.ui.panels.forks.new_fork import NewForkDialog
from forkyard.ui.theme import ui_font
from forkyard.ui.widgets import (
    ElidedLabel,
    EmptyState,
    PagedModel,
    Table,
    action,
    button,
    column,
    icon_button,
    row,
    set_tooltip,
    surface,
)
from forkyard.ui.widgets.note import Mark

REFRESH_TICKS = 3  # A lock is taken, or a folder goes, without an event.
_WHEN_EMPTY = "No forks yet", "Each run works in a fork of its own. You can also make one by hand."


class ForksPanel(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, self._ticks = context, 0
        self._gauge = Gauge(context, self)
        self.rows = PagedModel(context, columns(self._gauge), lambda x: x.listed.fork.id)
        self.table = Table(self.rows, "Forks", EmptyState(*_WHEN_EMPTY))
        self._conflict = ElidedLabel()
        marked = row(Mark("triangle-alert", "warn"), self._conflict, margins=(10, 4, 8, 4))
        marked.setStretch(1, 1)
        self._warning = surface(None, column(surface("warn", marked), margins=(6, 0, 6, 4)))
        self.setLayout(column(self.table, self._warning, spacing=0))
        self._warning.hide()
        self.corner = self._make_corner()
        self._connect()
        self._list()

    def showEvent(self, event: QShowEvent) -> None:
        self._look_again()

    def resizeEvent(self, event: QResizeEvent) -> None:
        """As many columns as fit, and the name takes the rest. Details has them all."""
        room, fits = self.width() - self.table.verticalScrollBar().sizeHint().width(), True
        room -= self.rows.columns[STATE].width or 0
        for number, each in enumerate(self.rows.columns[1:], 1):
            if number != STATE:
                fits = fits and room - (each.width or 0) >= NAME_WIDTH + 60
                self.table.setColumnHidden(number, not fits)
                room -= (each.width or 0) if fits else 0
        self.table.setColumnWidth(NAME, max(room, NAME_WIDTH))
        self._measure()

    def _make_corner(self) -> QWidget:
        more = icon_button("ellipsis", "More about forks")
        more.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        more.setMenu(menu := QMenu(more))
        new = action(menu, "New fork…", partial(self._open, NewForkDialog))
        clean_up = action(menu, "Clean up merged forks…", partial(self._open, CleanUpDialog))
        snapshots = action(menu, "Delete old snapshots…", partial(self._open, SnapshotsDialog))
        for each in (new, clean_up, snapshots):
            self._context.add_command(each)
        menu.addSeparator()
        self._with_removed = action(menu, "Show removed forks", self._list)
        self._with_removed.setCheckable(True)
        self._with_removed.setChecked(True)
        new_fork = button("New fork", new.trigger, flat=True)
        new_fork.setFont(ui_font(12))
        return surface(None, row(new_fork, more, spacing=0))

    def _connect(self) -> None:
        context, table = self._context, self.table
        table.menu_requested.connect(self._show_menu)
        table.opened.connect(lambda line: self._commands(line).show_details())
        table.clicked.connect(self._clicked)
        table.chosen.connect(self._show_warning)
        table.verticalScrollBar().valueChanged.connect(self._measure)
        remove = action(table, "Remove the fork", self._remove_current, "Del")
        remove.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        table.addAction(remove)
        self.rows.loaded.connect(self._show_warning)
        self.rows.loaded.connect(self._measure)
        self._gauge.changed.connect(table.viewport().update)
        self._gauge.changed.connect(self._measure)
        self._gauge.rested.connect(self._measure)
        context.project_changed.connect(self._list)
        context.ticked.connect(self._tick)
        context.watch(self, (ForkEvent, RunEnded), self._follow)
        if isinstance(app := QGuiApplication.instance(), QGuiApplication):
            app.applicationStateChanged.connect(self._look_again)

    def _list(self) -> None:
        context, with_removed = self._context, self._with_removed.isChecked()
        project_id = context.project.id if context.project else None
        self.corner.setEnabled(project_id is not None)
        self.rows.set_fetch(
            lambda page: api.forks.page(project_id, with_removed, page.after, page.limit)
        )

    def _follow(self, events: list[Envelope]) -> None:
        # After a merge all are behind, and a run's end does not name its fork.
        concerns_all = any(is_one_of(event, ForkMerged, RunEnded) for event in events)
        self._gauge.doubt(None if concerns_all else [event.subject for event in events])
        self.rows.refresh()

    def _look_again(self) -> None:
        """The user may have been editing a fork in another program."""
        self._gauge.doubt()
        if self.isVisible():
            self.rows.refresh()

    def _tick(self) -> None:
        self._ticks += 1
        if self._ticks % REFRESH_TICKS == 0 and self.isVisible() and self._may_change():
            self.rows.refresh()

    def _may_change(self) -> bool:
        return any(line.listed.fork.status != "removed" for line in self.rows.rows)

    def _measure(self) -> None:
        if self.isVisible():
            first, last = self.table.rowAt(0), self.table.rowAt(self.table.viewport().height() - 1)
            shown = self.rows.rows[max(first, 0) : last + 1 or None]
            self._gauge.measure([line.listed for line in shown])

    def _show_warning(self) -> None:
        line = self.table.current()
        text = (line and line.listed.conflict) or ""
        self._conflict.setText(text)
        set_tooltip(self._conflict, text)
        self._warning.setVisible(bool(text))

    def _show_menu(self, line: Line, place: QPoint) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        fill_fork_menu(menu, self._commands(line), line.listed)
        menu.popup(place)

    def _clicked(self, index: QModelIndex) -> None:
        line = self.rows.rows[index.row()]
        if index.column() == STATE and line.listed.fork.status != "active":
            self._commands(line).restore()

    def _remove_current(self) -> None:
        if (line := self.table.current()) and line.listed.fork.status != "removed":
            self._commands(line).remove()

    def _commands(self, line: Line) -> ForkCommands:
        return ForkCommands(self._context, self, line.listed.fork)

    def _open(self, dialog: type[NewForkDialog | CleanUpDialog | SnapshotsDialog]) -> None:
        if project := self._context.project:
            dialog(self, self._context, project).open(modal=False)
