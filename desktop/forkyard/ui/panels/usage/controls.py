"""The choices in the dock's title bar."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from typing import Any

from PySide6.QtCore import QDate, Signal
from PySide6.QtGui import QActionGroup
from PySide6.QtWidgets import QButtonGroup, QDateEdit, QFormLayout, QMenu, QWidget

from forkyard.api.usage import range_on
from forkyard.ui.panels.usage.view import Choice
from forkyard.ui.widgets import Dialog, action, button, icon_button, menu_button, row
from forkyard.ui.widgets.fields import padded

_PAGES = {"Tokens": "tokens", "Cost": "cost", "Scorecard": "scorecard", "Limits": "limits"}
_GROUPINGS = {"By backend": "backend", "By model": "model", "By project": "project"}
_STEPS = {"Automatic bars": None, "Days": "day", "Weeks": "week", "Months": "month"}
_RANGES = {"Today": 1, **{f"Last {days} days": days for days in (7, 30, 90, 365)}, "All time": None}


class Controls(QWidget):
    changed = Signal()

    def __init__(self, more: QMenu) -> None:
        """`more` holds the panel's own actions."""
        super().__init__()
        self.choice = Choice()
        pages = QButtonGroup(self)
        for title, page in _PAGES.items():
            toggle = button(title, partial(self._choose, page=page), flat=True)
            toggle.setCheckable(True)
            toggle.setChecked(page == self.choice.page)
            pages.addButton(toggle)
        self._by = menu_button("", self._grouping_menu(), flat=True)
        self._by.setAccessibleName("Grouping")
        ranges = QMenu()
        self._ranges = self._add_choices(ranges, "days", _RANGES)
        action(ranges, "Choose dates…", self._ask_for_dates)
        self._range = menu_button("", ranges, flat=True)
        self._range.setAccessibleName("Date range")
        extras = icon_button("ellipsis", "Export and transcripts")
        more.setParent(extras, more.windowFlags())
        extras.setMenu(more)
        extras.setPopupMode(extras.ToolButtonPopupMode.InstantPopup)
        self.setLayout(row(*pages.buttons(), self._by, self._range, extras, spacing=2))
        self._name_choices()

    def _grouping_menu(self) -> QMenu:
        menu = QMenu()
        self._add_choices(menu, "by", _GROUPINGS)
        menu.addSeparator()
        self._add_choices(menu, "step", _STEPS)
        menu.addSeparator()
        cached = action(
            menu, "Chart cached tokens too", lambda: self._choose(with_cache=cached.isChecked())
        )
        cached.setCheckable(True)
        return menu

    def _add_choices(self, menu: QMenu, field: str, values: Mapping[str, object]) -> QActionGroup:
        group = QActionGroup(menu)
        for title, value in values.items():
            entry = action(menu, title, partial(self._choose, **{field: value}))
            entry.setCheckable(True)
            entry.setChecked(value == getattr(self.choice, field))
            group.addAction(entry)
        return group

    def _choose(self, **changes: Any) -> None:
        self.choice = replace(self.choice, **changes)
        self._name_choices()
        self.changed.emit()

    def _name_choices(self) -> None:
        self._by.setText(f"By {self.choice.by}")
        self._by.setEnabled(self.choice.page in ("tokens", "cost"))
        if isinstance(days := self.choice.days, tuple):
            self._range.setText(" – ".join(f"{day.day} {day:%b %y}" for day in days))
            if checked := self._ranges.checkedAction():
                checked.setChecked(False)
        else:
            self._range.setText(next(title for title, each in _RANGES.items() if each == days))

    def _ask_for_dates(self) -> None:
        today = date.today()
        first, last = range_on(today, self.choice.days)
        dialog = DatesDialog(self, first or today - timedelta(29), last or today)
        dialog.accepted.connect(lambda: self._choose(days=dialog.days()))
        dialog.open()


class DatesDialog(Dialog):
    def __init__(self, parent: QWidget, first: date, last: date) -> None:
        super().__init__(parent, "Choose dates", "Show", width=320)
        self._fields = []
        form = QFormLayout()
        for title, day in (("First day", first), ("Last day", last)):
            field = padded(QDateEdit(QDate(day.year, day.month, day.day)))
            field.setDisplayFormat("yyyy-MM-dd")
            field.setDateRange(QDate(2000, 1, 1), QDate(2099, 12, 31))
            field.setAccessibleName(title)
            form.addRow(title, field)
            self._fields.append(field)
        self.body.addLayout(form)

    def days(self) -> tuple[date, date]:
        picked = (field.date() for field in self._fields)
        first, last = sorted(date(day.year(), day.month(), day.day()) for day in picked)
        return first, last
