"""Each schedule in words, with its next time and its last results."""

from collections.abc import Callable

from PySide6.QtCore import QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from forkyard import api
from forkyard.api.requests import Call
from forkyard.api.schedules import FiringRow, Result, ScheduleEvent, ScheduleRow
from forkyard.api.values.events import RunEvent
from forkyard.api.values.runs import Run
from forkyard.system.errors import explain
from forkyard.ui.context import Context
from forkyard.ui.schedules.dialog import NewScheduleDialog
from forkyard.ui.settings.dialog import SettingsDialog
from forkyard.ui.theme import Tone, ui_font
from forkyard.ui.widgets import (
    Column,
    ElidedLabel,
    EmptyState,
    PagedModel,
    Table,
    button,
    column,
    confirm,
    label,
    row,
    surface,
)

_TONES: dict[Result, Tone] = {
    Result.GOING: "accent",
    Result.WAITING: "warn",
    Result.MERGED: "good",
    Result.FAILED: "bad",
}
_ABOUT = "A schedule starts a run at set times, or for each issue that gets a label."


class SchedulesPage(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        columns: list[Column[ScheduleRow]] = [
            Column("Schedule", lambda each: each.name, 140),
            Column("Project", lambda each: each.project, 110),
            Column("When", lambda each: each.when),
            Column("Next", lambda each: each.next, 190, tone=_tone_of_next),
            Column("Last result", _last_result, 120, tone=_tone_of_last),
        ]
        self._empty = EmptyState("No schedules yet", _ABOUT)
        self._table = Table(
            PagedModel(context, columns, lambda s: s.name), "Schedules", self._empty
        )
        self._table.hides_what_does_not_fit = True
        results: list[Column[FiringRow]] = [
            Column("Fired", lambda each: each.when, 140),
            Column("Run", lambda each: each.title or "–"),
            Column("Result", lambda each: each.words, tone=lambda f: _TONES.get(f.result, "muted")),
        ]
        not_yet = EmptyState("It has not fired yet", "Its last ten results will appear here.")
        self._results = Table(PagedModel(context, results, lambda f: f.seq), "Results", not_yet)
        self._name, self._task = label(font=ui_font(bold=True)), ElidedLabel("", "muted")
        self._problem = label("", "bad", wrap=True, selectable=True)
        self._pause = button("Pause", self._pause_or_resume)
        buttons = button("Run now", self._run_now), self._pause, button("Edit…", self._edit)
        heading = row(self._name, self._task, *buttons, button("Remove…", self._remove), spacing=8)
        heading.setStretch(1, 1)
        self._details = surface(None, column(heading, self._problem, self._results, spacing=8))
        title = label("Schedules", font=ui_font(18, bold=True))
        top = row(title, None, button("New schedule…", self._add, primary=True))
        self.setLayout(layout := column(top, self._table, self._details, spacing=14, margins=20))
        layout.setStretch(1, 2)
        layout.setStretch(2, 3)
        self.setFocusProxy(self._table)
        self._details.hide()
        self._table.chosen.connect(self._show_chosen)
        self._results.opened.connect(self._open)
        context.watch(self, (ScheduleEvent, RunEvent), lambda _: self._load())
        context.settings_saved.connect(self._load)
        timer = QTimer(self, interval=10_000)  # For the clock, and edits of the file.
        timer.timeout.connect(self._load)
        timer.start()

    def showEvent(self, event: QShowEvent) -> None:
        self._load()

    def _load(self) -> None:
        if self.isVisible():
            self._context.query(self, "list", api.schedules.listed(), self._show, self._show_error)

    def _show(self, schedules: list[ScheduleRow]) -> None:
        self._empty.set_text("No schedules yet", _ABOUT)
        self._table.rows.set_rows(schedules)
        if schedules and not self._table.current():
            self._table.selectRow(0)
        self._show_chosen()

    def _show_error(self, error: Exception) -> None:
        self._show([])
        self._empty.set_text("The schedules cannot be read", explain(error))

    def _show_chosen(self, *_: object) -> None:
        self._details.setVisible(bool(chosen := self._table.current()))
        if chosen:
            self._name.setText(chosen.name)
            self._task.setText(chosen.task)
            self._problem.setText(chosen.problem or "")
            self._problem.setVisible(bool(chosen.problem))
            self._pause.setText("Resume" if chosen.is_paused else "Pause")
            self._results.rows.set_rows(chosen.firings)

    def _open(self, firing: FiringRow) -> None:
        if firing.run_id:
            self._context.open_run(firing.run_id)

    def _add(self) -> None:
        if project := self._context.project:
            NewScheduleDialog(self, self._context, project).open()
        else:
            self._context.notify("Open a project first.")

    def _edit(self) -> None:
        SettingsDialog(self, self._context, "Schedules").open()

    def _act(self, doing: str, request: Callable[[str], Call[None]], name: str) -> None:
        self._context.act(f"{doing} the schedule", request(name))

    def _pause_or_resume(self) -> None:
        if (chosen := self._table.current()) and chosen.is_paused:
            self._act("Resuming", api.schedules.resume, chosen.name)
        elif chosen:
            self._act("Pausing", api.schedules.pause, chosen.name)

    def _run_now(self) -> None:
        def tell(runs: list[Run]) -> None:
            if not runs:
                self._context.notify("No labelled issue lacks a run.")

        if chosen := self._table.current():
            self._context.act("Starting its run", api.schedules.run_now(chosen.name), tell)

    def _remove(self) -> None:
        if chosen := self._table.current():
            confirm(
                *(self, f"Remove {chosen.name}?", "It leaves your settings. Its runs stay."),
                "Remove",
                lambda: self._act("Removing", api.schedules.remove, chosen.name),
                danger=True,
            )


def _last_result(schedule: ScheduleRow) -> str:
    return schedule.firings[0].result.capitalize() if schedule.firings else "–"


def _tone_of_last(schedule: ScheduleRow) -> Tone:
    return _TONES.get(schedule.firings[0].result, "muted") if schedule.firings else "muted"


def _tone_of_next(schedule: ScheduleRow) -> Tone:
    return "bad" if schedule.problem else "muted" if schedule.is_paused else "text"
