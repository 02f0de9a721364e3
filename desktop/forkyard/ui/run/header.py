"""A run's title, its buttons, its steps and what there is to say about it."""

from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit, QMenu, QToolButton, QWidget

from forkyard import api
from forkyard.api.overview import Facts
from forkyard.api.runs import Snapshot
from forkyard.api.values.runs import COMPARE, MERGE, MERGE_AS, Command, offers_for, remark_counts
from forkyard.ui.context import Context
from forkyard.ui.panels.forks.commands import ForkCommands
from forkyard.ui.panels.forks.menu import fill_open_menu
from forkyard.ui.run.evidence import EvidenceLine
from forkyard.ui.run.offers import fill_menu
from forkyard.ui.run.remarks import Remark, remarks_on, warnings_of
from forkyard.ui.run.stepper import Stepper
from forkyard.ui.run.steps import steps_of
from forkyard.ui.terminal.opening import run_app
from forkyard.ui.theme import ui_font
from forkyard.ui.widgets import (
    ElidedLabel,
    button,
    clear,
    column,
    icon_button,
    menu_button,
    named,
    row,
    set_tooltip,
)
from forkyard.ui.widgets.labels import badge
from forkyard.ui.widgets.note import Note


class Header(QWidget):
    command_requested = Signal(object, object)

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._snapshot: Snapshot | None = None
        self._buttons_for: object = None
        self._remarks: list[Remark] = []
        self._remark: Remark | None = None
        self._dismissed: set[Remark] = set()
        self._title = ElidedLabel(font=ui_font(15, bold=True))
        self._title.setMinimumHeight(30)
        self._title.installEventFilter(self)
        self._new_title = named(QLineEdit(maxLength=200), "Title")
        self._new_title.editingFinished.connect(self._rename)
        self._new_title.installEventFilter(self)
        self._badge = badge("Sandboxed")
        self._counts = button("", self._show_what_is_counted, link=True)
        self._counts.setProperty("tone", "warn")
        self._counts.setStyleSheet("padding: 0 4px")
        self._is_covered = False  # By the window's own banner.
        self.stepper, self.evidence = Stepper(), EvidenceLine(context)
        self._buttons, self._notes = row(spacing=6), column(spacing=4)
        top = row(self._title, self._new_title, self._badge, None, self._buttons, spacing=10)
        top.setStretch(1, 4)
        steps = row(self.stepper, self._counts)
        steps.setStretch(0, 1)
        self.setLayout(
            column(top, steps, self.evidence, self._notes, spacing=4, margins=(16, 8, 16, 6))
        )
        for each in (self._new_title, self._badge, self._counts):
            each.hide()
        context.banner_changed.connect(self._follow_banner)
        context.ticked.connect(self._show_steps)

    def show_snapshot(self, snapshot: Snapshot, facts: Facts) -> None:
        if not self._snapshot or self._snapshot.run.id != snapshot.run.id:
            self._dismissed.clear()
            self._end_renaming()
        self._snapshot = snapshot
        self._title.setText(snapshot.run.title)
        set_tooltip(self._title, snapshot.run.title)
        self._badge.setVisible(bool(snapshot.fork and snapshot.fork.is_sandboxed))
        findings = snapshot.history.findings(snapshot.run.tree)
        self._counts.setText(remark_counts(findings, warnings_of(snapshot)))
        self._counts.setVisible(bool(self._counts.text()))
        self._show_steps()
        self.evidence.show_snapshot(snapshot)
        self._show_buttons(snapshot, facts)
        self._show_remarks(remarks_on(snapshot, facts))

    def start_renaming(self) -> None:
        self._new_title.setText(self._title.text())
        self._new_title.selectAll()
        self._title.hide()
        self._new_title.show()
        self._new_title.setFocus()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if watched is self._title and event.type() == QEvent.Type.MouseButtonDblClick:
            self.start_renaming()
        elif isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape:
            self._end_renaming()
        return False

    def _rename(self) -> None:
        title = self._new_title.text()
        if self._snapshot and self._new_title.isModified():
            renaming = api.runs.rename(self._snapshot.run.id, title)
            self._context.act("Renaming", renaming)
        self._end_renaming()

    def _end_renaming(self) -> None:
        self._new_title.setModified(False)
        self._new_title.hide()
        self._title.show()

    def _show_what_is_counted(self) -> None:
        if shown := self._snapshot:
            self._ask("review" if shown.history.findings(shown.run.tree) else "details")

    def _follow_banner(self, is_shown: bool) -> None:
        self._is_covered = is_shown
        self._show_remarks(self._remarks)

    def _show_steps(self) -> None:
        if self._snapshot:
            self.stepper.set_steps(steps_of(self._snapshot, self._context.core.now()))

    def _show_buttons(self, snapshot: Snapshot, facts: Facts) -> None:
        run, offers = snapshot.run, offers_for(snapshot.run, facts)
        has_fork = snapshot.fork is not None and snapshot.fork.status == "active"
        # Rebuilding them at each event would swallow a click and drop the keyboard focus.
        wanted = (run.id, run.target, offers, has_fork)
        if wanted == self._buttons_for:
            return
        self._buttons_for = wanted
        clear(self._buttons)
        beside = [*([COMPARE] if run.race else []), *offers.beside]
        more = icon_button("ellipsis", "More actions")
        more.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        more.setMenu(QMenu(more))
        rest = [each for each in offers.all if each != offers.primary and each not in beside]
        fill_menu(more.menu(), run, rest, lambda command, _: self._ask(command))
        self._buttons.addWidget(more)
        for command in beside:
            self._buttons.addWidget(button(command.label_for(run), partial(self._ask, command)))
        if snapshot.fork and has_fork:
            running = partial(run_app, self._context, snapshot.fork.id)
            self._buttons.insertWidget(1, icon_button("play", "Run the app", running))
            menu = QMenu()
            menu.aboutToShow.connect(partial(self._fill_fork_menu, menu))
            self._buttons.addWidget(menu_button("Open fork", menu))
        if primary := offers.primary:
            self._buttons.addWidget(
                button(primary.label_for(run), partial(self._ask, primary), primary=True)
            )
        if MERGE_AS in offers.all and offers.primary is MERGE:
            self._buttons.addWidget(
                icon_button("pencil", MERGE_AS.label, partial(self._ask, MERGE_AS))
            )

    def _fill_fork_menu(self, menu: QMenu) -> None:
        menu.clear()
        if self._snapshot and self._snapshot.fork:
            fill_open_menu(menu, ForkCommands(self._context, self, self._snapshot.fork))

    def _ask(self, command: Command | str) -> None:
        if self._snapshot and isinstance(command, str):
            self._context.open_run(self._snapshot.run.id, command)
        elif self._snapshot:
            self.command_requested.emit(command, self._snapshot.run)

    def _show_remarks(self, remarks: list[Remark]) -> None:
        """One at a time."""
        self._remarks = [remark for remark in remarks if remark not in self._dismissed]
        remark = None if self._is_covered else next(iter(self._remarks), None)
        if remark != self._remark:
            self._remark = remark
            clear(self._notes)
            if remark:
                buttons: list[QWidget] = [
                    icon_button("x", "Hide this note", partial(self._dismiss, remark))
                ]
                if remark.remedy:
                    name, remedy = remark.remedy
                    buttons.insert(0, button(name, partial(self._ask, remedy), link=True))
                self._notes.addWidget(Note(remark.kind, remark.text, *buttons, lines=2))

    def _dismiss(self, remark: Remark) -> None:
        self._dismissed.add(remark)
        self._show_remarks(self._remarks)
