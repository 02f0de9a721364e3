"""Shows what removing a fork would do, and asks for its path."""

from PySide6.QtWidgets import QLineEdit, QWidget
from shiboken6 import isValid

from forkyard import api
from forkyard.api.values.forks import Fork, Preview, confirms
from forkyard.system.text import first_line
from forkyard.ui.context import Context
from forkyard.ui.theme import code_font
from forkyard.ui.widgets import Dialog, button, clear, column, label, set_style
from forkyard.ui.widgets.fields import field
from forkyard.ui.widgets.note import Note


class RemovalDialog(Dialog):
    def __init__(self, parent: QWidget, context: Context, fork: Fork) -> None:
        title = f"Remove the fork “{first_line(fork.name, 60)}”?"
        super().__init__(parent, title, "Remove", width=700)
        self._context, self._fork = context, fork
        self._may_remove = False
        path = QLineEdit(fork.path, readOnly=True)
        self._what_goes = column(label("Looking at what it holds…", "muted"))
        self.typed = QLineEdit()
        for each in (path, self.typed):
            each.setFont(code_font())
        self._again = button("Look again", self._look)
        self.body.addLayout(field(f"Folder on {fork.host}" if fork.host else "Folder", path))
        self.body.addLayout(self._what_goes)
        self.body.addLayout(field("Type or paste that path to confirm", self.typed))
        self.footer.insertWidget(0, self._again)
        self.typed.textChanged.connect(self._enable)
        self.submit_button.setDefault(False)  # Enter counts only in the path's field.
        self.typed.returnPressed.connect(self.submit_button.click)
        self.typed.setFocus()
        self._look()

    def submit(self) -> None:
        context, fork = self._context, self._fork
        removing = api.forks.remove(fork, self.typed.text())
        callbacks = self.working(
            lambda _: context.notify(f"Removed {fork.name}. Restore brings it back.")
        )
        self._may_remove = False
        self.follow(context.act(f"Removing {fork.name}", removing, **callbacks))

    def show_error(self, error: Exception | str) -> None:
        super().show_error(error)
        if isValid(self):
            self._may_remove = False
            clear(self._what_goes)
            self._again.show()
            self._enable()

    def _look(self) -> None:
        self.error.hide()
        self._again.hide()
        self._enable()
        previewing = api.forks.preview(self._fork)
        self._context.query(self, "preview", previewing, self._show_preview, self.show_error)

    def _show_preview(self, preview: Preview) -> None:
        kept, *warnings = preview.lines()
        is_calm = not (preview.has_unmerged_work or preview.strangers)
        clear(self._what_goes)
        self._what_goes.addWidget(label(kept, wrap=True))
        for text in warnings:
            line = label(text, "muted", wrap=True) if is_calm else Note("warn", text, lines=8)
            self._what_goes.addWidget(line)
        set_style(self.submit_button, primary=is_calm, danger=not is_calm)
        self._may_remove = True
        self._enable()

    def _enable(self) -> None:
        self.submit_button.setEnabled(self._may_remove and confirms(self._fork, self.typed.text()))
