"""The entries "Hand off now" and "Switch backend" of an agent's menu."""

from functools import partial

from PySide6.QtWidgets import QMenu

from forkyard import api
from forkyard.api.values.projects import backend_names
from forkyard.api.values.seats import Seat
from forkyard.ui.context import Context
from forkyard.ui.widgets import action


def add_handoff_actions(context: Context, menu: QMenu, seat_id: str) -> None:
    now = action(menu, "Hand off now", partial(_hand_off, context, seat_id, None))
    switch = switch_menu(context, seat_id)
    switch.setParent(menu, switch.windowFlags())
    menu.addMenu(switch)

    def allow(seat: Seat) -> None:
        now.setEnabled(seat.role != "reviewer")
        switch.setEnabled(seat.role != "reviewer")

    context.query(now, "seat", api.conversations.seat(seat_id), allow)


def switch_menu(context: Context, seat_id: str) -> QMenu:
    menu = QMenu("Switch backend")
    choices = {
        name: action(menu, name, partial(_hand_off, context, seat_id, name))
        for name in backend_names(context.settings)
    }

    def mark_current(seat: Seat) -> None:
        if current := choices.get(seat.backend):
            current.setCheckable(True)
            current.setChecked(True)
            current.setEnabled(False)

    context.query(menu, "seat", api.conversations.seat(seat_id), mark_current)
    return menu


def _hand_off(context: Context, seat_id: str, backend: str | None) -> None:
    context.act("Handing off", api.handoffs.hand_off(seat_id, backend), context.notify)


def emptied(menu: QMenu) -> QMenu:
    """QMenu.clear leaves the submenus alive."""
    menu.clear()
    for submenu in menu.findChildren(QMenu):
        submenu.deleteLater()
    return menu
