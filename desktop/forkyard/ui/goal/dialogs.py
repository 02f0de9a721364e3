"""What a goal asks of the user: a task's text, a note for the lead, a larger budget."""

from functools import partial

from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QLineEdit, QWidget

from forkyard import api
from forkyard.api.values.events import TaskSpec
from forkyard.api.values.goals import Goal, Progress, Task
from forkyard.api.values.projects import backend_names
from forkyard.ui.context import Context
from forkyard.ui.conversation.completion import Completion
from forkyard.ui.widgets import Dialog, button, column, literal, row, scrolling
from forkyard.ui.widgets.fields import choice, field, keep_typed, padded, text_box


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
        saving = api.goals.replace_task(self._goal_id, self._old, new)
        context.act("Saving", saving, **self.working(lambda _: context.saved.keep_text("", *about)))


class GoalBudgetDialog(Dialog):
    def __init__(self, parent: QWidget, context: Context, goal: Goal) -> None:
        super().__init__(parent, "Resume with a larger budget", "Resume", width=440)
        self._context, self._goal = context, goal
        self._budget = padded(QDoubleSpinBox(prefix="$", minimum=0.01, maximum=1e6))
        self._budget.setValue(2 * (goal.budget_usd or 1))
        self.body.addLayout(field("Budget for the whole goal", self._budget))

    def submit(self) -> None:
        resuming = api.goals.resume(self._goal.id, self._budget.value())
        self._context.act("Resuming", resuming, **self.working())
