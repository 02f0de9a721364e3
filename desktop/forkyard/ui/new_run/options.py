"""The less usual choices for a new run: where it works, when it starts and what it may do."""

from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QSpinBox, QWidget

from forkyard.api.new_run import Choices
from forkyard.api.prompts import Options
from forkyard.api.values.runs import REMOTE
from forkyard.settings.schema import Settings
from forkyard.system.text import first_line
from forkyard.ui.widgets import grid
from forkyard.ui.widgets.fields import choice, field, padded, select, suggest


class OptionFields(QWidget):
    start_changed = Signal()

    def __init__(self, *, has_fork: bool) -> None:
        super().__init__()
        self._provider, self._host, self._permissions, self._after = (choice() for _ in range(4))
        self._ref = choice(placeholder="The current branch")
        self._attempts = padded(QSpinBox(minimum=1, maximum=100))
        self._permissions.addItem("The default", None)
        self._permissions.addItem("Sandbox: never ask", "sandbox")
        self._permissions.addItem("Ask me beyond edits", "ask")
        self._permissions.addItem("Auto: no limits", "auto")
        places = grid(8, 10)
        self.setLayout(places)
        fields = (
            field("Permissions", self._permissions),
            field("Attempts", self._attempts),
            field("After another run", self._after),
            field("Start from", self._ref),
            field("Fork provider", self._provider),
            field("Host", self._host),
        )
        for number, each in enumerate(fields):
            places.addLayout(each, *divmod(number, 3))
            places.setColumnStretch(number % 3, 1)
        self._has_fork = has_fork
        self._settings = Settings()
        for box in (self._provider, self._after):
            box.setEnabled(not has_fork)
            box.currentIndexChanged.connect(self._follow_choice)
        self._ref.currentTextChanged.connect(self.start_changed)
        self._after.currentIndexChanged.connect(self.start_changed)

    def start_from(self, ref: str) -> None:
        self._ref.setCurrentText(ref)

    def offer(self, choices: Choices, after: str | None) -> None:
        settings = choices.settings
        self._permissions.setItemText(0, f"The default: {choices.default_permissions}")
        for name in dict.fromkeys([*choices.providers, settings.fork.provider]):
            self._provider.addItem(name, name)
        self._host.addItem(settings.fork.host or "The least loaded", None)
        for name in settings.hosts:
            self._host.addItem(name, name)
        self._after.addItem("No, start now", None)
        for run in choices.earlier_runs:
            self._after.addItem(first_line(run.title, 60), run.id)
        self._after.setCurrentIndex(max(self._after.findData(after), 0))
        suggest(self._ref, choices.refs)
        self.show_settings(settings)

    def show_settings(self, settings: Settings) -> None:
        self._settings = settings
        self._provider.setCurrentText(settings.fork.provider)
        self._permissions.setCurrentIndex(max(self._permissions.findData(settings.permissions), 0))
        self._attempts.setValue(settings.attempts)

    def values(self) -> dict[str, Any]:
        """Fields of a Request."""
        lists = {"provider": self._provider, "host": self._host, "after": self._after}
        return {
            **{key: box.currentData() for key, box in lists.items() if box.isEnabled()},
            "ref": (self._ref.isEnabled() and self._ref.currentText().strip()) or None,
            "permissions": self._permissions.currentData(),
            "attempts": self._attempts.value(),
        }

    def unusual(self) -> dict[str, Any]:
        """The options of a saved prompt that differ from the settings."""
        settings, values = self._settings, self.values()
        usual = {
            "permissions": settings.permissions,
            "attempts": settings.attempts,
            "provider": settings.fork.provider,
            "host": None,
        }
        return {key: values[key] for key in usual if values.get(key) not in (None, usual[key])}

    def use(self, options: Options) -> list[str]:
        """Returns the names that are not known here."""
        settings = self._settings
        self._attempts.setValue(options.attempts or settings.attempts)
        select(self._permissions, options.permissions or settings.permissions)
        unknown = select(self._provider, options.provider or settings.fork.provider)
        return unknown + select(self._host, options.host)

    def _follow_choice(self) -> None:
        self._host.setEnabled(not self._has_fork and self._provider.currentData() == REMOTE)
        self._ref.setEnabled(not self._has_fork and not self._after.currentData())
