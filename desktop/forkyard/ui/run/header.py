"""A run's title, its buttons, its steps and what there is to say about it."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QMenu, QToolButton, QWidget

from forkyard.runs.commands.table import COMPARE, Command, offers_for
from forkyard.ui.context import Context
from forkyard.ui.overview import Facts
from forkyard.ui.panels.forks.commands import ForkCommands
from forkyard.ui.panels.forks.menu import fill_open_menu
from forkyard.ui.run.offers import fill_menu
from forkyard.ui.run.remarks import Remark, remarks_on
from forkyard.ui.run.snapshot import Snapshot
from forkyard.ui.run.stepper import Stepper
from forkyard.ui.run.steps import steps_of
from forkyard.ui.theme import ui_font
from forkyard.ui.widgets import (
    ElidedLabel,
    button,
    clear,
    column,
    icon_button,
    menu_button,
    row,
    set_tooltip,
)
from forkyard.ui.widgets.note import Note


class Header(QWidget):
    command_requested = Signal(object, object)

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._snapshot: Snapshot | None = None
        self._buttons_for: object = None
        self._remarks: list[Remark] = []
        self._dismissed: set[Remark] = set()
        self._title = ElidedLabel(font=ui_font(15, bold=True))
        self._title.setMinimumHeight(30)
        self.stepper = Stepper()
        self._buttons, self._notes = row(spacing=6), column(spacing=4)
        top = row(self._title, self._buttons, spacing=12)
        top.setStretch(0, 1)
        self.setLayout(column(top, self.stepper, self._notes, spacing=4, margins=(16, 10, 16, 0)))
        context.ticked.connect(self._show_steps)

    def show_snapshot(self, snapshot: Snapshot, facts: Facts) -> None:
        if not self._snapshot or self._snapshot.run.id != snapshot.run.id:
            self._dismissed.clear()
        self._snapshot = snapshot
        self._title.setText(snapshot.run.title)
        set_tooltip(self._title, snapshot.run.title)
        self._show_steps()
        self._show_buttons(snapshot, facts)
        self._show_remarks(remarks_on(snapshot, facts))

    def _show_steps(self) -> None:
        if self._snapshot:
            self.stepper.set_steps(steps_of(self._snapshot, self._context.ledger.clock()))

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
        if has_fork:
            menu = QMenu()
            menu.aboutToShow.connect(partial(self._fill_fork_menu, menu))
            self._buttons.addWidget(menu_button("Open fork", menu))
        if primary := offers.primary:
            self._buttons.addWidget(
                button(primary.label_for(run), partial(self._ask, primary), primary=True)
            )

    def _fill_fork_menu(self, menu: QMenu) -> None:
        menu.clear()
        if self._snapshot and self._snapshot.fork:
            fill_open_menu(menu, ForkCommands(self._context, self, self._snapshot.fork))

    def _ask(self, command: Command) -> None:
        if self._snapshot:
            self.command_requested.emit(command, self._snapshot.run)

    def _show_remarks(self, remarks: list[Remark]) -> None:
        remarks = [remark for remark in remarks if remark not in self._dismissed]
        if remarks != self._remarks:
            self._remarks = remarks
            clear(self._notes)
            for remark in remarks:
                dismiss = icon_button("x", "Hide this note", partial(self._dismiss, remark))
                self._notes.addWidget(Note(*remark, dismiss, lines=2))

    def _dismiss(self, remark: Remark) -> None:
        self._dismissed.add(remark)
        self._show_remarks(self._remarks)
