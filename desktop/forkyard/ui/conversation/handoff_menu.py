"""The entries "Hand off now" and "Switch backend" of an agent's menu."""

from functools import partial

from PySide6.QtWidgets import QMenu

from forkyard.backends.registry import backend_names
from forkyard.lead.actions import hand_off_seat
from forkyard.seats.records import Seat, get_seat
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

    context.query(now, "seat", lambda db: get_seat(db, seat_id), allow)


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

    context.query(menu, "seat", lambda db: get_seat(db, seat_id), mark_current)
    return menu


def _hand_off(context: Context, seat_id: str, backend: str | None) -> None:
    request = partial(hand_off_seat, context.ledger, seat_id, backend)
    context.act("Handing off", request, context.notify)


def emptied(menu: QMenu) -> QMenu:
    """QMenu.clear leaves the submenus alive."""
    menu.clear()
    for submenu in menu.findChildren(QMenu):
        submenu.deleteLater()
    return menu
