"""The rules that "Always" saved, each with a way to revoke it."""

from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QWidget
from sqlalchemy import Connection

from forkyard.presence.events import RuleEvent
from forkyard.presence.rules import Rule, list_rules, revoke
from forkyard.projects.registry import list_projects
from forkyard.ui.context import Context
from forkyard.ui.widgets import Column, Dialog, EmptyState, PagedModel, Table, button, label

NamedRule = tuple[Rule, str]  # With its project's name.


class RulesDialog(Dialog):
    def __init__(self, context: Context, parent: QWidget) -> None:
        super().__init__(parent, "Permission rules", "Done", width=720)
        self._context = context
        columns: list[Column[NamedRule]] = [
            Column("Allows exactly", lambda each: each[0].one_line()),
            Column("Tool", lambda each: each[0].tool, 130),
            Column("Project", lambda each: each[1], 130),
        ]
        self._rules = PagedModel(context, columns, lambda each: each[0].id)
        empty = EmptyState("No rules", "Answer an agent's request with Always to save one.")
        self._table = Table(self._rules, "Permission rules", empty)
        self._table.setMinimumHeight(240)
        self._revoke = button("Revoke", self._revoke_current)
        self._table.selectionModel().selectionChanged.connect(self._enable)
        self._rules.loaded.connect(self._enable)
        QShortcut(QKeySequence.StandardKey.Delete, self, self._revoke.click)
        about = "A rule allows one exact command or path, in one project, without asking."
        self.body.addWidget(label(about, "muted", wrap=True))
        self.body.addWidget(self._table, 1)
        self.footer.insertWidget(0, self._revoke)
        self.cancel_button.hide()
        context.watch(self, (RuleEvent,), lambda _: self._load())
        self._enable()
        self._load()

    def _load(self) -> None:
        self._context.query(self, "rules", _named_rules, self._rules.set_rows)

    def _enable(self) -> None:
        self._revoke.setEnabled(self._table.current() is not None)

    def _revoke_current(self) -> None:
        if current := self._table.current():
            ledger = self._context.ledger
            self._table.clearSelection()
            self._context.act(
                "Revoking", lambda: revoke(ledger, current[0].id), on_error=self.show_error
            )


def _named_rules(db: Connection) -> list[NamedRule]:
    names = {project.id: project.name for project in list_projects(db)}
    return [(rule, names.get(rule.project_id, rule.project_id)) for rule in list_rules(db)]
