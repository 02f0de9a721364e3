"""What a goal asks of the user: a task's text, a note for the lead, a larger budget."""

from functools import partial

from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QLineEdit, QWidget

from forkyard.backends.registry import backend_names
from forkyard.ledger.store import Ledger
from forkyard.runs.goals import actions
from forkyard.runs.goals.events import TaskSpec
from forkyard.runs.goals.progress import progress_of
from forkyard.runs.goals.records import Goal, Task, get_goal
from forkyard.runs.goals.rules import Progress
from forkyard.system.errors import ForkyardError
from forkyard.ui.context import Context
from forkyard.ui.conversation.completion import Completion
from forkyard.ui.widgets import Dialog, button, column, literal, row, scrolling
from forkyard.ui.widgets.fields import choice, field, keep_typed, padded, text_box


def replace_task(ledger: Ledger, goal_id: str, name: str | None, new: TaskSpec | None) -> None:
    """Add, change or drop one that has not started. Those after a dropped one take its place."""
    with ledger.read() as db:
        progress = progress_of(db, get_goal(db, goal_id))
    old = actions.task_named(progress, name) if name else None
    if old and (old.run or old.is_skipped):
        raise ForkyardError(f"“{name}” has started meanwhile.")
    instead = (new.name,) if new else old.after if old else ()
    tasks = []
    for task in progress.tasks:
        if task is old:
            tasks += [new] if new else []
        elif not (task.run or task.is_skipped):
            after = (
                each for before in task.after for each in (instead if before == name else [before])
            )
            tasks.append(task.spec.model_copy(update={"after": tuple(dict.fromkeys(after))}))
    actions.set_tasks(ledger, goal_id, [*tasks, new] if new and not old else tasks)


class TaskDialog(Dialog):
    def __init__(
        self, parent: QWidget, context: Context, progress: Progress, task: Task | None
    ) -> None:
        super().__init__(parent, "Edit the task" if task else "Add a task", "Save", width=600)
        self._context, self._goal_id, self._old = (
            context,
            progress.goal.id,
            task.name if task else None,
        )
        self._name, self._prompt, self._author = QLineEdit(self._old or ""), text_box(7), choice()
        self._prompt.setPlainText(task.prompt if task else "")
        self._about = "task", progress.goal.id, self._old
        keep_typed(context.saved, self._prompt, *self._about)
        Completion(context, self._prompt)
        self._author.addItem("The goal's", None)
        for name in backend_names(context.settings):
            self._author.addItem(name, name)
        self._author.setCurrentIndex(max(self._author.findData(task and task.author), 0))
        self._after = {
            each.name: QCheckBox(literal(each.name)) for each in progress.tasks if each is not task
        }
        for name, box in self._after.items():
            box.setChecked(bool(task and name in task.after))
        self.body.addLayout(row(field("Name", self._name), field("Author", self._author)))
        self.body.addLayout(field("Prompt", self._prompt))
        if self._after:
            boxes = scrolling(column(*self._after.values(), None, spacing=6))
            boxes.setFixedHeight(min(len(self._after), 6) * 24)
            self.body.addLayout(field("Comes after", boxes))
        if task:
            self.footer.insertWidget(0, button("Drop this task", partial(self._save, None)))
        self._name.setFocus()

    def submit(self) -> None:
        after = tuple(name for name, box in self._after.items() if box.isChecked())
        name, prompt = self._name.text().strip(), self._prompt.toPlainText()
        self._save(
            TaskSpec(name=name, prompt=prompt, after=after, author=self._author.currentData())
        )

    def _save(self, new: TaskSpec | None) -> None:
        context, about = self._context, self._about
        saving = partial(replace_task, context.ledger, self._goal_id, self._old, new)
        context.act("Saving", saving, **self.working(lambda _: context.saved.keep_text("", *about)))


class GoalBudgetDialog(Dialog):
    def __init__(self, parent: QWidget, context: Context, goal: Goal) -> None:
        super().__init__(parent, "Resume with a larger budget", "Resume", width=440)
        self._context, self._goal = context, goal
        self._budget = padded(QDoubleSpinBox(prefix="$", minimum=0.01, maximum=1e6))
        self._budget.setValue(2 * (goal.budget_usd or 1))
        self.body.addLayout(field("Budget for the whole goal", self._budget))

    def submit(self) -> None:
        resuming = partial(
            actions.resume, self._context.ledger, self._goal.id, self._budget.value()
        )
        self._context.act("Resuming", resuming, **self.working())
