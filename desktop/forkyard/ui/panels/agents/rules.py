"""The rules that "Always" saved, each with a way to revoke it."""

from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QCheckBox, QWidget

from forkyard import api
from forkyard.api.agents import NamedRule
from forkyard.api.values.agents import Rule
from forkyard.api.values.events import RuleEvent
from forkyard.ui.context import Context
from forkyard.ui.widgets import Column, Dialog, EmptyState, PagedModel, Table, button, label
from forkyard.ui.widgets.fields import field, text_box


class RulesDialog(Dialog):
    def __init__(self, context: Context, parent: QWidget) -> None:
        super().__init__(parent, "Permission rules", "Done", width=720)
        self._context = context
        columns: list[Column[NamedRule]] = [
            Column("Allows", lambda each: each[0].one_line()),
            Column("Tool", lambda each: each[0].tool, 130),
            Column("For", lambda each: each[1], 170),
        ]
        self._rules = PagedModel(context, columns, lambda each: each[0].id)
        empty = EmptyState("No rules", "Answer an agent's request with Always to save one.")
        self._table = Table(self._rules, "Permission rules", empty)
        self._table.setMinimumHeight(240)
        self._edit = button("Edit…", self._edit_current)
        self._table.opened.connect(lambda _: self._edit_current())
        self._revoke = button("Revoke", self._revoke_current)
        self._table.selectionModel().selectionChanged.connect(self._enable)
        self._rules.loaded.connect(self._enable)
        QShortcut(QKeySequence.StandardKey.Delete, self, self._revoke.click)
        about = "A rule allows one exact request, or with … all commands that start so."
        self.body.addWidget(label(about, "muted", wrap=True))
        self.body.addWidget(self._table, 1)
        self.footer.insertWidget(0, self._revoke)
        self.footer.insertWidget(0, self._edit)
        self.cancel_button.hide()
        context.watch(self, (RuleEvent,), lambda _: self._load())
        self._enable()
        self._load()

    def _load(self) -> None:
        self._context.query(self, "rules", api.agents.rules(), self._rules.set_rows)

    def _enable(self) -> None:
        for each in (self._edit, self._revoke):
            each.setEnabled(self._table.current() is not None)

    def _edit_current(self) -> None:
        if current := self._table.current():
            _RuleDialog(self._context, self, current[0]).open()

    def _revoke_current(self) -> None:
        if current := self._table.current():
            self._table.clearSelection()
            self._context.act(
                "Revoking", api.agents.revoke(current[0].id), on_error=self.show_error
            )


class _RuleDialog(Dialog):
    def __init__(self, context: Context, parent: QWidget, rule: Rule) -> None:
        super().__init__(parent, "Edit the rule", "Save")
        self._context, self._rule = context, rule
        self._text, self._is_prefix = text_box(3, code=True), QCheckBox("And all that start so")
        self._text.setPlainText(rule.detail)
        self._is_prefix.setChecked(rule.is_prefix)
        self.body.addLayout(field("Allows", self._text))
        self.body.addWidget(self._is_prefix)

    def submit(self) -> None:
        rule = self._rule.id, self._text.toPlainText()
        editing = api.agents.edit_rule(*rule, is_prefix=self._is_prefix.isChecked())
        self._context.act("Saving", editing, **self.working())
