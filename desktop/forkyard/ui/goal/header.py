"""A goal's title, its buttons, its steps, and what it needs of the user."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QMenu, QToolButton, QWidget

from forkyard import api
from forkyard.api.goals import GoalSnapshot
from forkyard.api.looks import spent_of_budget
from forkyard.api.overview import Facts
from forkyard.api.requests import Call
from forkyard.api.values.goals import GoalStatus, Progress, task_summary, why_blocked
from forkyard.api.values.runs import table
from forkyard.system.errors import Remedy
from forkyard.system.text import first_line, printable
from forkyard.ui.context import Context
from forkyard.ui.goal.dialogs import GoalBudgetDialog, TaskDialog
from forkyard.ui.goal.steps import goal_steps
from forkyard.ui.run.price import PriceDialog, missing_price
from forkyard.ui.run.stepper import Stepper
from forkyard.ui.theme import ui_font
from forkyard.ui.widgets import (
    ElidedLabel,
    action,
    button,
    clear,
    column,
    icon_button,
    label,
    row,
    set_tooltip,
)
from forkyard.ui.widgets.labels import badge
from forkyard.ui.widgets.note import Note

Choices = dict[str, Callable[[], object]]


class GoalHeader(QWidget):
    command_requested = Signal(object, object)

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._snapshot: GoalSnapshot | None = None
        self._shown: object = None
        self._title, self._badge = ElidedLabel(font=ui_font(15, bold=True)), badge("Sandboxed")
        self._stepper, self._cost = Stepper(), label("", "muted")
        self._buttons, self._note = row(spacing=6), column()
        self._title.setMinimumHeight(30)
        steps = row(self._stepper, self._cost)
        steps.setStretch(0, 1)
        top = row(self._title, self._badge, None, self._buttons, spacing=10)
        self.setLayout(column(top, steps, self._note, spacing=4, margins=(16, 8, 16, 6)))

    def show_snapshot(self, snapshot: GoalSnapshot, facts: Facts) -> None:
        self._snapshot, goal = snapshot, snapshot.progress.goal
        self._title.setText(printable(goal.title))
        set_tooltip(self._title, goal.text)
        self._badge.setVisible(goal.task_plan.permissions == "sandbox")
        self._stepper.set_steps(goal_steps(snapshot))
        self._cost.setText(spent_of_budget(goal, snapshot.cost))
        (primary, beside, more), (words, remedies) = (
            self._commands(snapshot, facts),
            self._need(snapshot),
        )
        # Rebuilding them at each event would swallow a click and drop the keyboard focus.
        whole = snapshot.progress.whole
        shown = goal.id, whole and whole.id, words, [*primary, *beside, *more, *remedies]
        if shown == self._shown:
            return
        self._shown = shown
        clear(self._buttons)
        clear(self._note)
        if more:
            opener = icon_button("ellipsis", "More actions")
            opener.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
            opener.setMenu(QMenu(opener))
            for name, handler in more.items():
                action(opener.menu(), name, handler)
            self._buttons.addWidget(opener)
        for name, handler in (beside | primary).items():
            self._buttons.addWidget(button(name, handler, primary=name in primary))
        if words:
            links = [button(name, handler, link=True) for name, handler in remedies.items()]
            self._note.addWidget(Note("warn", words, *links, lines=2))

    def act(self, label: str, perform: Callable[..., Call[None]], *arguments: object) -> None:
        if self._snapshot:
            context, goal = self._context, self._snapshot.progress.goal
            budget = {Remedy.RAISE_BUDGET: lambda: GoalBudgetDialog(self, context, goal).open()}
            performing = perform(goal.id, *arguments)
            context.act(label, performing, on_error=context.offering(budget))

    def edit_task(self, name: str | None = None) -> None:
        if progress := self._snapshot and self._snapshot.progress:
            task = next((each for each in progress.tasks if each.name == name), None)
            TaskDialog(self, self._context, progress, task).open()

    def _resume(self, progress: Progress) -> None:
        context = self._context
        for why in (why_blocked(progress), *(run.detail for run in progress.runs)):
            if name := missing_price(context, why):
                PriceDialog(self, context, name, why, api.goals.resume(progress.goal.id)).open()
                return
        self.act("Resuming", api.goals.resume)

    def _commands(self, snapshot: GoalSnapshot, facts: Facts) -> tuple[Choices, Choices, Choices]:
        """The primary button, those beside it, and the menu."""
        progress, add = snapshot.progress, {"Add a task": self.edit_task}
        resume: Choices = {"Resume": partial(self._resume, progress)}
        pause: Choices = {"Pause": partial(self.act, "Pausing", api.goals.pause)}
        more: Choices = {
            "Have the lead propose a new list": partial(
                self.act, "Asking the lead", api.goals.replan
            ),
            "Cancel the goal": partial(self.act, "Cancelling", api.goals.cancel),
        }
        match progress.status:
            case GoalStatus.PROPOSED:
                agree: Choices = {"Agree and start": partial(self.act, "Starting", api.goals.agree)}
                return agree if progress.tasks and snapshot.lead == "idle" else {}, {**add}, more
            case GoalStatus.RUNNING:
                return {}, add | pause, more
            case GoalStatus.PAUSED | GoalStatus.BLOCKED:
                return resume, {**add}, more
            case GoalStatus.APPROVED if whole := progress.whole:
                offers = table.offers_for(whole, facts)
                other: table.Command | None = (
                    None if offers.primary is table.PULL_REQUEST else table.PULL_REQUEST
                )
                other = table.SEE_PULL_REQUEST if not offers.primary and whole.pull_state else other
                commands = (offers.primary, other, table.WITHDRAW)
                primary, *beside = (
                    {each.label_for(whole): partial(self._ask, each)}
                    if each and each in offers.all
                    else {}
                    for each in commands
                )
                return {**primary}, {**add, **beside[0], **beside[1]}, more
            case GoalStatus.CANCELLED:
                return {}, resume, {}
        return {}, {}, {}

    def _need(self, snapshot: GoalSnapshot) -> tuple[str, Choices]:
        progress, context = snapshot.progress, self._context
        if progress.status == GoalStatus.MERGED:
            return snapshot.not_merged, {}
        if progress.status == GoalStatus.CANCELLED:
            return "", {}
        if task := next(iter(progress.stuck), None):
            assert task.run
            why = first_line(task.run.detail, 200) or task_summary(progress, task)
            return f"“{task.name}” needs you. {why}", {
                "Open it": partial(context.open_run, task.run.id),
                "Retry": partial(self.act, "Retrying", api.goals.retry, task.name),
                "Skip": partial(self.act, "Skipping", api.goals.skip, task.name),
            }
        if (whole := progress.whole) and (words := why_blocked(progress) or snapshot.not_merged):
            return words, {"Open it": partial(context.open_run, whole.id)}
        if progress.status != GoalStatus.PROPOSED or snapshot.lead in ("starting", "working"):
            return why_blocked(progress), {}
        if not progress.tasks:
            again = partial(self.act, "Asking the lead", api.goals.replan)
            return "The lead proposed no tasks. Its words are in Conversation.", {
                "Ask again": again
            }
        if progress.goal.task_plan.permissions == "ask":
            return (
                "This goal will stop for each request of an agent. In the sandbox it would not.",
                {},
            )
        return "", {}

    def _ask(self, command: table.Command) -> None:
        if self._snapshot and (whole := self._snapshot.progress.whole):
            self.command_requested.emit(command, whole)
