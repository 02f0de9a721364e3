"""A project's checks and set-up: those it has, or those detected, for the user to accept."""

from PySide6.QtWidgets import QCheckBox, QLineEdit, QWidget

from forkyard import api
from forkyard.api.projects import Detection
from forkyard.api.values.projects import NO_CHECKS, Detected, Project
from forkyard.settings.schema import Check, Settings
from forkyard.system.text import first_line, printable
from forkyard.ui.context import Context
from forkyard.ui.theme import code_font, ui_font
from forkyard.ui.widgets import Dialog, button, column, label, named, row
from forkyard.ui.widgets.fields import field, text_box
from forkyard.ui.widgets.wording import for_the_window

_NEW_CHECK = Check(name="check", cmd="check")


class DetectedDialog(Dialog):
    def __init__(self, parent: QWidget, context: Context, project: Project) -> None:
        super().__init__(parent, f"Checks for {project.name}", "Use these", width=640)
        self._context, self._project = context, project
        self._rows: list[tuple[Check, QCheckBox, QLineEdit, QLineEdit]] = []
        self._intro = label("Looking at the project…", "muted", wrap=True)
        self._checks = column(spacing=6)
        self._setup, self._dev = _command(), _command()
        self._copied = text_box(2, code=True)
        self.body.addWidget(self._intro)
        self.body.addLayout(
            column(label("Checks", "muted", font=ui_font(12)), self._checks, spacing=4)
        )
        self.body.addLayout(row(button("Add a check", self._add, link=True), None))
        self._inputs_of: dict[str | None, list[str] | None] = {}  # By set-up command.
        self._inputs = label("", "muted", font=ui_font(12), wrap=True)
        self._inputs.hide()
        self._setup.textChanged.connect(self._show_inputs)
        setup = field("Set-up command, run in each new fork", self._setup)
        self.body.addLayout(column(setup, self._inputs, spacing=4))
        self.body.addLayout(
            field("Ignored files to copy into each fork, one per line", self._copied)
        )
        self.body.addLayout(field("Dev command, to start the project in a fork", self._dev))
        self._sandbox = QCheckBox("Run agents and checks in the sandbox, so that they need not ask")
        self._no_sandbox = label("", "muted", font=ui_font(12), wrap=True)
        self._spare = QCheckBox("Keep a spare fork set up, so that a run starts at once")
        self._own, self._was_sandboxed = Settings(), False
        self.body.addLayout(column(self._sandbox, self._no_sandbox, self._spare))
        self._no_sandbox.hide()
        self.cancel_button.setText("Not now")
        self.submit_button.setEnabled(False)
        context.query(self, "detect", api.projects.detection(project), self._show, self.show_error)

    def submit(self) -> None:
        project, setup, dev = self._project, self._setup.text().strip(), self._dev.text().strip()
        copied = [line.strip() for line in self._copied.toPlainText().split("\n") if line.strip()]
        checks = [
            check.model_copy(
                update={
                    "name": name.text().strip() or first_line(cmd.text(), 40) or "check",
                    "cmd": cmd.text().strip(),
                }
            )
            for check, wanted, name, cmd in self._rows
            if wanted.isChecked() and cmd.text().strip()
        ]
        changes: dict[tuple[str, ...], object] = {}
        if self._sandbox.isChecked() != self._was_sandboxed:
            changes["permissions",] = "sandbox" if self._sandbox.isChecked() else "ask"
        if self._spare.isChecked() != bool(self._own.fork.spares):
            changes["fork", "spares"] = 1 if self._spare.isChecked() else None

        chosen = Detected(checks, setup, self._inputs_of.get(setup), copied, dev)

        save = api.projects.accept(project, chosen, changes)
        saved = self._context.settings_saved
        self._context.act("Saving", save, **self.working(lambda _: saved.emit()))

    def _show(self, read: Detection) -> None:
        own, found, has_shared, self._was_sandboxed, no_sandbox = read
        self._own = own
        self._sandbox.setChecked(self._was_sandboxed)
        self._sandbox.setEnabled(self._sandbox.isChecked() or not no_sandbox)
        self._no_sandbox.setText(for_the_window(printable(no_sandbox or "")))
        self._no_sandbox.setVisible(bool(no_sandbox))
        self._spare.setChecked(bool(own.fork.spares))
        opening = "These were detected. " if found.checks else f"{NO_CHECKS} Add your own. "
        self._intro.setText(
            f"{'' if own.checks else opening}Checks run in the fork after each attempt, and a "
            "change that fails one is sent back. All of this is saved outside the repository"
            + (", and wins over its .forkyard.toml." if has_shared else ".")
        )
        for check in own.checks:
            self._add(check)
        for check in found.checks:
            if check.cmd not in [each.cmd for each in own.checks]:
                self._add(check, wanted=not own.checks)
        if not self._rows:
            self._add()
        self._inputs_of = {found.setup: found.setup_inputs, own.fork.setup: own.fork.setup_inputs}
        _fill(self._setup, own.fork.setup or found.setup or "")
        _fill(self._dev, own.fork.dev or found.dev or "")
        self._copied.setPlainText("\n".join(own.fork.copied or found.copied))
        self.submit_button.setEnabled(True)
        (self.submit_button if own.checks or found.checks else self._rows[0][-1]).setFocus()

    def _show_inputs(self) -> None:
        """An edited command may read anything, so the inputs do not follow it."""
        setup = self._setup.text().strip()
        inputs = self._inputs_of.get(setup)
        when = f"when one of these changes: {', '.join(inputs)}" if inputs else "before each merge."
        self._inputs.setText(printable(f"It runs again {when}"))
        self._inputs.setVisible(bool(setup))

    def _add(self, check: Check | None = None, *, wanted: bool = True) -> None:
        number = len(self._rows) + 1
        box = named(QCheckBox(), f"Use check {number}")
        box.setChecked(wanted)
        title = named(QLineEdit(placeholderText="Name"), f"Name of check {number}")
        title.setFixedWidth(120)
        command = named(_command(), f"Command of check {number}")
        command.setPlaceholderText("A command that exits with 0 when all is well")
        if check:
            _fill(title, check.name)
            _fill(command, check.cmd)
        self._rows.append((check or _NEW_CHECK, box, title, command))
        self._checks.addLayout(row(box, title, command))


def _command() -> QLineEdit:
    editor = QLineEdit(placeholderText="None")
    editor.setFont(code_font())
    return editor


def _fill(editor: QLineEdit, text: str) -> None:
    editor.setText(text)
    editor.setCursorPosition(0)
