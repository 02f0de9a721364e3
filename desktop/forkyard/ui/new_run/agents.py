"""Who works on a new run: its author or the authors that race, and its reviewer."""

from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QWidget

from forkyard.api.new_run import Choices
from forkyard.api.prompts import Options
from forkyard.api.values.projects import Capabilities, Readiness
from forkyard.api.values.runs import ME
from forkyard.ui.readiness import readiness_word
from forkyard.ui.widgets import column, grid, label, named, row, surface
from forkyard.ui.widgets.fields import choice, field, select, suggest

RACERS_A_LINE = 3
_KEYS = ("author", "reviewer", "model", "effort")


class AgentFields(QWidget):
    changed = Signal()
    author_changed = Signal()

    def __init__(self, remembered: dict[str, Any]) -> None:
        super().__init__()
        self._remembered = {key: str(remembered.get(key) or "") or None for key in _KEYS}
        self._choices: Choices | None = None
        self._automatic = ""
        self._readiness: dict[str, Readiness] = {}
        self._author, self._reviewer = choice(), choice()
        self._model, self._effort = choice(placeholder="Default"), choice(placeholder="Default")
        self._model.setEditText(self._remembered["model"] or "")
        self._effort.setEditText(self._remembered["effort"] or "")
        self._racers: dict[str, QCheckBox] = {}
        self._racer_grid = grid(24, 8)
        self._models = QLineEdit(placeholderText="Such as claude:opus claude:sonnet")
        racers = row(
            self._racer_grid, field("Or models, as backend:model", self._models), spacing=24
        )
        racers.setContentsMargins(12, 8, 12, 8)
        self._race_box = surface("card", racers)
        self._race_box.hide()
        self._advice = label("", "warn", wrap=True, selectable=True)
        self._advice.hide()
        fields = row(
            field("Author", self._author),
            field("Model", self._model),
            field("Effort", self._effort),
            field("Reviewer", self._reviewer),
        )
        for place, share in enumerate((4, 5, 2, 3)):
            fields.setStretch(place, share)
        self.setLayout(column(fields, self._race_box, self._advice))
        self._author.activated.connect(self._forget_model)
        self._author.currentIndexChanged.connect(self._follow_choice)
        self._author.currentIndexChanged.connect(self.author_changed)
        self._reviewer.currentIndexChanged.connect(self._follow_choice)

    def offer(self, choices: Choices) -> None:
        settings, self._choices = choices.settings, choices
        for box, usual in ((self._author, settings.author), (self._reviewer, settings.reviewer)):
            box.addItem(f"Default: {usual}" if usual else "Automatic", None)
            for name in choices.backends:
                box.addItem(name, name)
        self._reviewer.addItem("me", ME)
        for box, key in ((self._author, "author"), (self._reviewer, "reviewer")):
            box.setCurrentIndex(max(box.findData(self._remembered.get(key)), 0))
        for number, name in enumerate(choices.backends):
            self._racers[name] = named(QCheckBox(name), name)
            self._racers[name].toggled.connect(self._follow_choice)
            self._racer_grid.addWidget(self._racers[name], *divmod(number, RACERS_A_LINE))

    def show_readiness(self, found: list[Readiness]) -> None:
        self._readiness = {each.backend: each for each in found}
        for backend in found:
            if not backend.ready:
                text = f"{backend.backend} ({readiness_word(backend)})"
                for box in (self._author, self._reviewer):
                    box.setItemText(box.findData(backend.backend), text)
                if racer := self._racers.get(backend.backend):
                    racer.setText(text)
        self._follow_choice()

    def show_defaults(self, defaults: tuple[str, str]) -> None:
        """Say who and what works if the author and the model are left as they are."""
        author, model = defaults
        if self._choices and not self.authors() and self._author.isEnabled():
            self._automatic = author
            self._author.setItemText(0, f"Automatic: {author}" if author else "Automatic")
        if editor := self._model.lineEdit():
            editor.setPlaceholderText(model or "Default")
        self._follow_choice()

    def set_racing(self, racing: bool) -> None:
        self._race_box.setVisible(racing)
        for box in (self._author, self._model, self._effort):
            box.setEnabled(not racing)
        self._follow_choice()

    def entrants(self) -> list[str]:
        return [*self.authors(), *self._models.text().replace(",", " ").split()]

    def authors(self) -> list[str]:
        """Those that race, or the one author. None, while the choice is left to Forkyard."""
        if not self._author.isEnabled():
            return [name for name, box in self._racers.items() if box.isChecked()]
        author = self._author.currentData() or (self._choices and self._choices.settings.author)
        return [author] if author else []

    def values(self) -> dict[str, Any]:
        """Fields of a Request."""
        if self._choices is None:
            return dict(self._remembered)
        return {
            "author": _text(self._author),
            "reviewer": _text(self._reviewer),
            "model": _text(self._model),
            "effort": _text(self._effort),
        }

    def use(self, options: Options) -> list[str]:
        """Returns the backends that are not known here."""
        unknown = select(self._author, options.author)
        for box, name in ((self._model, options.model), (self._effort, options.effort)):
            box.setEditText("" if unknown else name or "")
        return unknown + select(self._reviewer, options.reviewer)

    def _forget_model(self) -> None:
        # One backend's model means nothing to another.
        for box in (self._model, self._effort):
            box.setEditText("")

    def _follow_choice(self) -> None:
        if not self._choices:
            return
        settings = self._choices.settings
        ready = [name for name, each in self._readiness.items() if each.ready]
        author = self._author.currentData() or settings.author or self._automatic
        abilities = self._choices.backends.get(author, Capabilities())
        suggest(self._model, list(abilities.models))
        suggest(self._effort, list(abilities.efforts))
        chosen = dict.fromkeys((*self.authors(), self._reviewer.currentData() or settings.reviewer))
        advice = [
            f"{each.backend} is {readiness_word(each)}. {each.advice}"
            for name in chosen
            if (each := self._readiness.get(name or "")) and not each.ready
        ]
        if self._readiness and not ready and not advice:
            advice = ["No backend is ready. Help › Welcome and Backends says how to set one up."]
        self._advice.setText("\n".join(advice))
        self._advice.setVisible(bool(advice))
        self.changed.emit()


def _text(box: QComboBox) -> str | None:
    if not box.isEnabled():
        return None
    return (box.currentText().strip() if box.isEditable() else box.currentData()) or None
