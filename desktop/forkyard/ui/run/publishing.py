"""Sending a run's commit on: a merge, or a pull request. Its message can be edited first."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QWidget

from forkyard import api
from forkyard.api.merges import CommitChoices
from forkyard.api.pull_requests import View
from forkyard.api.requests import Call
from forkyard.api.values.runs import (
    MergeOptions,
    PullRequest,
    PullState,
    Run,
    default_branch_name,
    table,
)
from forkyard.system.errors import Remedy
from forkyard.system.text import listing
from forkyard.ui.context import Context
from forkyard.ui.pull_request.tab import FIX, MERGE
from forkyard.ui.widgets import row
from forkyard.ui.widgets.dialog import InlineForm
from forkyard.ui.widgets.fields import choice, field, suggest, text_box


def typed_message(context: Context, run: Run) -> str | None:
    return context.saved.text("message", run.id) or None


def queue_merge(run: Run, options: MergeOptions) -> Call[None]:
    return api.merges.merge([run.id], options).then(api.merges.Queued.require_all)


class _CommitForm(InlineForm):
    def __init__(self, parent: QWidget, context: Context, run: Run, title: str, verb: str) -> None:
        super().__init__(parent, title, verb)
        self._context, self._run = context, run
        self._message = text_box(4, code=True)
        self._original = ""
        self._agreed: set[Remedy] = set()  # One try can need several.
        self.body.addLayout(field("Commit message", self._message))
        self._message.setToolTip("Trailers that name the run, its author and reviewer are added.")
        self.offer(Remedy.INCLUDE_EDITS, self._include_edits)
        self.offer(Remedy.IGNORE_EDITS, partial(self._agree, Remedy.IGNORE_EDITS))
        self.submit_button.setEnabled(False)

    def submit(self) -> None:
        self._agreed.clear()
        self._go()

    def _agree(self, remedy: Remedy) -> None:
        self._agreed.add(remedy)
        self._go()

    def _go(self) -> None:
        raise NotImplementedError

    def _load(self, names: Callable[[CommitChoices], list[str]], into: QComboBox) -> None:
        """Read the message, and fill a list with names from the repository."""
        run = self._run

        def show(found: CommitChoices) -> None:
            self._message.setPlainText(found.message)
            self._original = self._message.toPlainText()
            if typed := typed_message(self._context, run):
                self._message.setPlainText(typed)
            self._message.textChanged.connect(self._keep_message)
            suggest(into, names(found))
            self.submit_button.setEnabled(True)

        self._context.query(self, "message", api.merges.choices(run.id), show, self.show_error)

    def _keep_message(self) -> None:
        self._context.saved.keep_text(self._edited_message() or "", "message", self._run.id)

    def _edited_message(self) -> str | None:
        text = self._message.toPlainText()
        return None if text == self._original else text

    def _include_edits(self) -> None:
        including = api.runs.perform(table.INCLUDE_EDITS.label, self._run.id)
        self._context.act("Including your edits", including, **self.working())


class MergeForm(_CommitForm):
    def __init__(self, parent: QWidget, context: Context, run: Run) -> None:
        super().__init__(parent, context, run, "Merge this run", "Merge")
        self._target = choice(placeholder="A branch")
        self._target.setEditText(run.target or "")
        self._target.setMinimumWidth(220)
        self.body.insertLayout(0, row(field("Into", self._target), None))
        self.offer(Remedy.NAME_TARGET, self._target.showPopup)
        self.first_field = self._message
        self._load(lambda found: found.branches, self._target)

    def _go(self) -> None:
        ignore_edits = Remedy.IGNORE_EDITS in self._agreed
        options = MergeOptions(self._chosen_target(), self._edited_message(), ignore_edits)

        self._context.act("Queueing the merge", queue_merge(self._run, options), **self.working())

    def _chosen_target(self) -> str | None:
        return self._target.currentText().strip() or None


class PullRequestForm(_CommitForm):
    def __init__(self, parent: QWidget, context: Context, run: Run) -> None:
        super().__init__(parent, context, run, "Open a pull request", "Push and open")
        self._branch = QLineEdit(default_branch_name(run))
        self._remote = choice(placeholder="The usual one")
        where = row(field("Branch", self._branch), field("Remote", self._remote))
        where.setStretch(0, 3)
        where.setStretch(1, 1)
        self.body.insertLayout(0, where)
        self.first_field: QWidget = self._branch
        self._boxes = {
            "draft": QCheckBox("Draft"),
            "fix": QCheckBox(FIX),
            "merge": QCheckBox(MERGE),
        }
        self.body.addLayout(row(*self._boxes.values(), None, spacing=16))
        self._is_open = run.pull_state == PullState.OPEN
        if self._is_open:
            self.heading.setText("Push to its pull request")
            self.submit_button.setText("Push")
            self.first_field = self._message
            for each in (self._branch, self._remote, *self._boxes.values()):
                each.setEnabled(False)
        context.query(self, "options", api.pull_requests.view(run.id), self._show_options)
        self.offer(Remedy.PUSH_THOSE_TOO, partial(self._agree, Remedy.PUSH_THOSE_TOO))
        self._load(lambda found: found.remotes, self._remote)

    def _show_options(self, view: View) -> None:
        for name, box in self._boxes.items() if view.pull.options else ():
            box.setChecked(getattr(view.pull.options, name))
        if opened := view.pull.opened:
            self._branch.setText(opened.branch)
            self._remote.setEditText(opened.remote)

    def _go(self) -> None:
        run_id, boxes = self._run.id, {} if self._is_open else self._boxes
        context, message = self._context, self._edited_message()
        branch, remote = self._branch.text().strip(), self._remote.currentText().strip()

        def done(pushed: PullRequest) -> None:
            if pushed.number:
                context.open_run(run_id, "pull request")
                context.notify(pushed.push_text)
                return
            url = QUrl(pushed.url or "")
            opened = url.scheme() in ("http", "https") and QDesktopServices.openUrl(url)
            rest = "" if opened else f" Open the pull request at {pushed.url or 'that remote'}."
            rest += f" gh said: {pushed.gh_problem}" if pushed.gh_problem else ""
            rest += f" {pushed.note}" if pushed.note else ""
            if pushed.also_pushed:
                rest += f" These unpushed commits went along: {listing(pushed.also_pushed, 3)}."
            context.notify(pushed.push_text + rest)

        pushing = api.merges.pull_request(
            self._run.id,
            branch or None,
            message,
            remote or None,
            ignore_edits=Remedy.IGNORE_EDITS in self._agreed,
            with_unpushed=Remedy.PUSH_THOSE_TOO in self._agreed,
            **{name: box.isChecked() for name, box in boxes.items()},
        )
        self.follow(context.act("Pushing", pushing, **self.working(done)))
