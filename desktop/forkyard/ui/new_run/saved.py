"""The menu of saved prompts in New run."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QMenu, QWidget

from forkyard import api
from forkyard.api.prompts import NAME_LIMIT, Options, PromptEvent, SavedPrompt
from forkyard.system.text import first_line
from forkyard.ui.context import Context
from forkyard.ui.conversation.composer import Composer
from forkyard.ui.conversation.handoff_menu import emptied
from forkyard.ui.widgets import Dialog, action, label, menu_button, row
from forkyard.ui.widgets.dialog import confirm
from forkyard.ui.widgets.fields import field


class SavedPrompts(QWidget):
    chosen = Signal(object)  # With the Options. The text is in the box by then.

    def __init__(
        self, context: Context, composer: Composer, options: Callable[[], Options]
    ) -> None:
        super().__init__()
        self._context, self._composer, self._options = context, composer, options
        self._prompts: list[SavedPrompt] = []
        self._last: SavedPrompt | None = None
        self._menu = QMenu()
        self._menu.aboutToShow.connect(self._fill_menu)
        self.setLayout(row(menu_button("Saved prompts", self._menu, flat=True)))
        context.watch(self, (PromptEvent,), lambda _: self._load())
        self._load()

    def _load(self) -> None:
        def keep(prompts: list[SavedPrompt]) -> None:
            self._prompts = prompts

        self._context.query(self, "prompts", api.prompts.listed(), keep)

    def _fill_menu(self) -> None:
        menu = emptied(self._menu)
        for each in self._prompts:
            action(menu, each.name, partial(self._use, each))
        menu.addSeparator()
        action(menu, "Save this prompt…", self._save, enabled=bool(self._composer.text().strip()))
        if self._prompts:
            deleting = menu.addMenu("Delete")
            for each in self._prompts:
                action(deleting, each.name, partial(self._delete, each.name))

    def _use(self, prompt: SavedPrompt) -> None:
        """What the user has typed stays, after it."""
        typed = self._composer.text().removeprefix(self._last.text if self._last else "").strip()
        self._last = prompt
        self._composer.set_text(f"{prompt.text}\n\n{typed}" if typed else prompt.text)
        self._composer.setFocus()
        self.chosen.emit(prompt.options)

    def _save(self) -> None:
        text = self._composer.text()
        name = self._last.name if self._last else first_line(text, 40)
        prompt = SavedPrompt(name=name, text=text, options=self._options())
        dialog = _SaveDialog(self._context, self, prompt, {each.name for each in self._prompts})
        dialog.accepted.connect(lambda: setattr(self, "_last", dialog.prompt))
        dialog.open()

    def _delete(self, name: str) -> None:
        deleting = partial(self._context.act, "Deleting the prompt", api.prompts.delete(name))
        about = f"“{name}” is deleted from every project’s list."
        confirm(self, "Delete the saved prompt?", about, "Delete", deleting, danger=True)


class _SaveDialog(Dialog):
    def __init__(
        self, context: Context, parent: QWidget, prompt: SavedPrompt, taken: set[str]
    ) -> None:
        super().__init__(parent, "Save this prompt", "Save", width=440)
        self._context, self.prompt = context, prompt
        self._name = QLineEdit(maxLength=NAME_LIMIT)
        self._name.textChanged.connect(
            lambda name: self.submit_button.setText("Replace" if name.strip() in taken else "Save")
        )
        self._name.setText(prompt.name)
        about = "It is kept with its agents and options, and offered in every project."
        self.body.addWidget(label(about, "muted", wrap=True))
        self.body.addLayout(field("Name", self._name))
        self._name.setFocus()
        self._name.selectAll()

    def submit(self) -> None:
        self.prompt = self.prompt.model_copy(update={"name": self._name.text().strip()})
        self._context.act("Saving the prompt", api.prompts.save(self.prompt), **self.working())
