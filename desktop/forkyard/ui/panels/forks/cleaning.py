"""Clean up, and deleting old snapshots. Each lists exactly what it would take, and asks once."""

from datetime import datetime

from PySide6.QtWidgets import QPlainTextEdit, QSpinBox, QWidget
from shiboken6 import isValid

from forkyard import api
from forkyard.api.forks import Merged
from forkyard.api.values.forks import DAY, OldSnapshot
from forkyard.api.values.projects import Project
from forkyard.system.errors import ForkyardError
from forkyard.system.text import byte_size, listing, plural, printable
from forkyard.ui.background.activity import StoppedError
from forkyard.ui.context import Context
from forkyard.ui.widgets import Dialog, label, named, row
from forkyard.ui.widgets.fields import padded, text_box


class _ListDialog(Dialog):
    def __init__(self, parent: QWidget, title: str, verb: str, about: str) -> None:
        super().__init__(parent, title, verb, danger=True, width=680)
        self._total = label("Looking…", wrap=True)
        self.listed = text_box(9, code=True)
        self.listed.setReadOnly(True)
        self.listed.setAccessibleName("What would go")
        self.listed.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        for each in (label(about, "muted", wrap=True), self._total, self.listed):
            self.body.addWidget(each)
        self.submit_button.setEnabled(False)
        self.cancel_button.setFocus()

    def _list(self, total: str, lines: list[str]) -> None:
        self._total.setText(total)
        self.listed.setPlainText(printable("\n".join(lines)))
        self.submit_button.setEnabled(bool(lines))


class CleanUpDialog(_ListDialog):
    def __init__(self, parent: QWidget, context: Context, project: Project) -> None:
        about = "These forks are merged and hold nothing else. Each can be restored afterwards."
        super().__init__(parent, "Clean up merged forks", "Remove them", about)
        self._context = context
        self._found, finding = Merged([], []), api.forks.merged(project.id)
        self.follow(context.act("Finding merged forks", finding, self._show, self._fail))

    def submit(self) -> None:
        context, found = self._context, self._found.forks
        remove = api.forks.clean_up(self._found).then(_require_none)
        done = self.working(lambda _: context.notify(f"Removed {plural(len(found), 'fork')}."))
        self.follow(context.act("Cleaning up", remove, **done))

    def _show(self, read: Merged) -> None:
        if not isValid(self):
            return
        self.follow(None)
        self._found, found, lines = read, read.forks, []
        for each in found:
            lines.append(f"{each.fork.path}  ({byte_size(each.size or 0)})")
            lines += [f"  not kept: {listing(each.not_kept, 6)}"] if each.not_kept else []
        gain = byte_size(sum(each.size or 0 for each in found))
        total = f"{plural(len(found), 'fork')}, with up to {gain} to gain:"
        lines += [f"The merged branch {run.branch}" for run, _ in read.branches]
        self._list(total if lines else "There is no such fork.", lines)

    def _fail(self, error: Exception) -> None:
        if not isinstance(error, StoppedError):
            self.show_error(error)


def _require_none(problems: dict[str, str]) -> None:
    if problems:
        raise ForkyardError("\n".join(f"{path}: {why}" for path, why in problems.items()))


class SnapshotsDialog(_ListDialog):
    def __init__(self, parent: QWidget, context: Context, project: Project) -> None:
        about = (
            "This cannot be undone. A removed fork can then be restored only to its last commit "
            "or frozen change: its other edits are gone."
        )
        super().__init__(parent, "Delete old snapshots", "Delete for good", about)
        self._context, self._project = context, project
        self._found: list[OldSnapshot] = []
        self._days = named(padded(QSpinBox(maximum=36500, value=30, suffix=" days")), "Older than")
        self.body.insertLayout(1, row(label("Older than"), self._days, None))
        self._days.valueChanged.connect(self._load)
        self._load()

    def submit(self) -> None:
        context, found = self._context, self._found
        done = self.working(lambda _: context.notify(f"Deleted {plural(len(found), 'snapshot')}."))
        deleting = api.forks.delete_snapshots(found)
        self.follow(context.act("Deleting snapshots", deleting, **done))

    def _load(self) -> None:
        self.submit_button.setEnabled(False)
        before = self._context.core.now() - self._days.value() * DAY
        finding = api.forks.old_snapshots(self._project.id, before)
        self._context.query(self, "snapshots", finding, self._show, self.show_error)

    def _show(self, found: list[OldSnapshot]) -> None:
        self._found = found
        lines = [f"{datetime.fromtimestamp(s.at):%Y-%m-%d %H:%M}  {s.fork_name}" for s in found]
        self._list(f"{plural(len(found), 'snapshot')}:" if found else "None is that old.", lines)
