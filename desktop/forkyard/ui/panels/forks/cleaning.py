"""Clean up, and deleting old snapshots. Each lists exactly what it would take, and asks once."""

from datetime import datetime
from functools import partial

from PySide6.QtWidgets import QPlainTextEdit, QSpinBox, QWidget
from shiboken6 import isValid

from forkyard.forks.remove import cleanup
from forkyard.forks.remove.cleanup import Candidate, OldSnapshot
from forkyard.projects.registry import Project
from forkyard.runs.publish.branches import delete_branches, merged_branches
from forkyard.runs.records import Run
from forkyard.system.errors import ForkyardError
from forkyard.system.text import byte_size, listing, plural, printable
from forkyard.ui.background.activity import Report, StoppedError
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
        self._found: list[Candidate] = []
        self._branches: dict[Run, str] = {}

        def finding(report: Report) -> tuple[list[Candidate], dict[Run, str]]:
            found = cleanup.find_candidates(context.ledger, project.id, report)
            return found, merged_branches(context.ledger, project.id)

        self.follow(context.act_in_steps("Finding merged forks", finding, self._show, self._fail))

    def submit(self) -> None:
        context, found, branches = self._context, self._found, self._branches

        def remove(report: Report) -> None:
            delete_branches(context.ledger, branches)
            if problems := cleanup.clean_up(context.ledger, found, report):
                raise ForkyardError("\n".join(f"{path}: {why}" for path, why in problems.items()))

        done = self.working(lambda _: context.notify(f"Removed {plural(len(found), 'fork')}."))
        self.follow(context.act_in_steps("Cleaning up", remove, **done))

    def _show(self, read: tuple[list[Candidate], dict[Run, str]]) -> None:
        if not isValid(self):
            return
        self.follow(None)
        found, self._branches = read
        self._found, lines = found, []
        for each in found:
            lines.append(f"{each.fork.path}  ({byte_size(each.size or 0)})")
            lines += [f"  not kept: {listing(each.not_kept, 6)}"] if each.not_kept else []
        gain = byte_size(sum(each.size or 0 for each in found))
        total = f"{plural(len(found), 'fork')}, with up to {gain} to gain:"
        lines += [f"The merged branch {run.branch}" for run in self._branches]
        self._list(total if lines else "There is no such fork.", lines)

    def _fail(self, error: Exception) -> None:
        if not isinstance(error, StoppedError):
            self.show_error(error)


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
        deleting = partial(cleanup.delete_snapshots, context.ledger, found)
        self.follow(context.act_in_steps("Deleting snapshots", deleting, **done))

    def _load(self) -> None:
        self.submit_button.setEnabled(False)
        before = self._context.ledger.clock() - self._days.value() * cleanup.DAY
        finding = partial(cleanup.old_snapshots, project_id=self._project.id, before=before)
        self._context.query(self, "snapshots", finding, self._show, self.show_error)

    def _show(self, found: list[OldSnapshot]) -> None:
        self._found = found
        lines = [f"{datetime.fromtimestamp(s.at):%Y-%m-%d %H:%M}  {s.fork_name}" for s in found]
        self._list(f"{plural(len(found), 'snapshot')}:" if found else "None is that old.", lines)
