"""Asks for a fork to work in by hand."""

from PySide6.QtWidgets import QCheckBox, QLineEdit, QWidget

from forkyard import api
from forkyard.api.forks import Choices
from forkyard.api.values.forks import Fork
from forkyard.api.values.projects import Project
from forkyard.system.text import plural
from forkyard.ui.context import Context
from forkyard.ui.panels.forks.commands import ForkCommands
from forkyard.ui.widgets import Dialog, label, row, surface
from forkyard.ui.widgets.fields import choice, field, suggest


class NewForkDialog(Dialog):
    def __init__(self, parent: QWidget, context: Context, project: Project) -> None:
        super().__init__(parent, f"New fork of {project.name}", "Create fork", width=560)
        self._context, self._project, self._opener = context, project, parent
        self._choices: Choices | None = None
        self._name = QLineEdit(placeholderText="What you will do there")
        self._ref, self._provider = choice(placeholder="The current branch"), choice()
        self._remote_host = choice()
        self._where = surface(None, field("Host", self._remote_host))
        self._how = label("", "muted", wrap=True)
        self._dirty = QCheckBox("Include uncommitted files")
        lists = row(field("Start from", self._ref), field("Provider", self._provider), self._where)
        self.body.addLayout(field("Name", self._name))
        self.body.addLayout(lists)
        self.body.addWidget(self._how)
        self.body.addWidget(self._dirty)
        self._where.hide()
        self._dirty.setEnabled(False)
        self._provider.currentIndexChanged.connect(self._follow_provider)
        self.submit_button.setEnabled(False)
        self._name.setFocus()
        context.query(self, "choices", api.forks.choices(project), self._offer, self.show_error)

    def submit(self) -> None:
        context, opener = self._context, self._opener
        create = api.forks.create(
            self._project,
            self._name.text(),
            provider=self._provider.currentText(),
            ref=self._ref.currentText().strip() or None,
            include_dirty=self._dirty.isEnabled() and self._dirty.isChecked(),
            host=self._remote_host.currentData(),
        )

        def created(fork: Fork) -> None:
            ForkCommands(context, opener, fork).set_up()

        self.follow(context.act("Making the fork", create, **self.working(created)))

    def _offer(self, choices: Choices) -> None:
        self._choices, settings = choices, choices.settings
        suggest(self._ref, choices.refs)
        self._remote_host.addItem(settings.fork.host or "The least loaded", settings.fork.host)
        for name in settings.hosts:
            self._remote_host.addItem(name, name)
        if choices.uncommitted:
            self._dirty.setText(f"Include {plural(choices.uncommitted, 'uncommitted file')}")
        self._provider.addItems(list(choices.providers))
        self._provider.setCurrentText(settings.fork.provider)
        self.submit_button.setEnabled(True)

    def _follow_provider(self) -> None:
        if choices := self._choices:
            how, shares_files = choices.providers[self._provider.currentText()]
            self._how.setText(how)
            self._where.setVisible(not shares_files)
            self._dirty.setEnabled(shares_files and choices.uncommitted > 0)
