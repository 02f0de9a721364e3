"""A run's Pull request tab: where it stands, its jobs, and what people said."""

from functools import partial

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices, QShowEvent
from PySide6.QtWidgets import QCheckBox, QWidget

from forkyard import api
from forkyard.api.pull_requests import SEND, View
from forkyard.api.requests import Call
from forkyard.api.values.events import CiJob, Envelope, RunEvent
from forkyard.api.values.runs import MERGEABLE, table
from forkyard.ui.context import Context
from forkyard.ui.pull_request.dialogs import LogDialog
from forkyard.ui.pull_request.sending import ReviewForm
from forkyard.ui.pull_request.topics import paragraph, topic_card
from forkyard.ui.theme import Tone, ui_font
from forkyard.ui.widgets import ElidedLabel, button, clear, column, confirm, label, row, scrolling
from forkyard.ui.widgets.note import Kind, Mark, Note

FIX = "Give failed jobs, conflicts and comments to the author"
MERGE = "Merge it once the forge allows that"
_AT_ONCE = 30
_JOB_MARKS: dict[str, tuple[str, Tone]] = {
    "failed": ("circle-x", "bad"),
    "pending": ("clock", "warn"),
    "unknown": ("circle-help", "muted"),
    "passed": ("circle-check", "good"),
    "skipped": ("circle-minus", "faint"),
}
_SENT = {"approved": "an approval", "changes-requested": "a request for changes"}


class PullRequestTab(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._run_id: str | None = None
        self._view: View | None = None
        self._most = _AT_ONCE
        self._body = column(spacing=8)
        area = scrolling(column(self._body, None, margins=16))
        area.setAccessibleName("Pull request")
        self.setLayout(column(area))
        context.watch(self, (RunEvent,), self._on_events)

    def show_run(self, run_id: str | None) -> None:
        self._run_id, self._view, self._most = run_id, None, _AT_ONCE
        self._context.drop(self, "view")
        clear(self._body)
        self._load()

    def showEvent(self, event: QShowEvent) -> None:
        self._load()

    def _on_events(self, events: list[Envelope]) -> None:
        if any(event.subject == self._run_id for event in events):
            self._load()

    def _load(self) -> None:
        if self._run_id and self.isVisible():
            self._context.query(self, "view", api.pull_requests.view(self._run_id), self._take)

    def _take(self, view: View) -> None:
        # Rebuilding it at each event would swallow a click and drop the keyboard focus.
        before, self._view = self._view, view
        if not before or _shown(before) != _shown(view):
            self._draw(view)

    def _draw(self, view: View) -> None:
        clear(self._body)
        self._add_top(view)
        if view.pull.theirs:
            self._add_review(view)
            return
        self._add_state(view)
        self._add_jobs(view)
        if view.topics:
            self._add_heading("Reviews and comments")
        for each in view.topics[-self._most :]:
            self._body.addWidget(topic_card(self._context, self, view.run.id, each))
        if max(len(view.topics), len(view.pull.seen.jobs if view.pull.seen else ())) > self._most:
            self._body.addLayout(row(button("Show more", self._show_more, link=True), None))

    def _show_more(self) -> None:
        self._most += _AT_ONCE
        if self._view:
            self._draw(self._view)

    def _add_top(self, view: View) -> None:
        run, known = view.run, view.pull.opened or view.pull.theirs
        seen = view.pull.seen
        words = f"#{known.number} {seen.title}" if known and seen else run.pull_words
        title = ElidedLabel(words or "Opening a pull request", font=ui_font(15, bold=True))
        top = row(title, spacing=2)
        top.setStretch(0, 1)
        if run.pull_state and run.is_open and not view.pull.theirs:
            top.addWidget(self._link("Refresh", api.pull_requests.look_now(run.id)))
        if known:
            top.addWidget(button("Open in browser", partial(_browse, known.url), link=True))
        self._body.addLayout(top)

    def _add_state(self, view: View) -> None:
        run, pull, requests = view.run, view.pull, api.pull_requests
        is_open, is_at_rest = not table.why_not_in_review(run), run.status in MERGEABLE
        remedies: list[QWidget] = []
        if is_open and is_at_rest and pull.seen:
            if not (view.is_pushed and pull.seen.has_branch):
                pushing = partial(self._context.open_run, run.id, "open pull request")
                remedies.append(button("Push…", pushing, link=True))
            elif pull.seen.conflicts or pull.seen.is_behind:
                remedies.append(self._link("Update from target", api.runs.update(run.id)))
        if pull.stands and pull.stands.detail:
            is_trouble = pull.stands.needs_you and requests.READY_TO_MERGE not in pull.stands.words
            kind: Kind = "warn" if is_trouble else "info"
            self._body.addWidget(Note(kind, pull.stands.detail, *remedies, lines=6))
        elif pull.seen and pull.seen.state == "merged":
            by = f" by {pull.seen.merged_by}" if pull.seen.merged_by else ""
            self._body.addWidget(paragraph(f"Merged into {pull.seen.base_branch}{by}.", "muted"))
        elif words := run.pull_words.partition(" · ")[2]:
            self._body.addWidget(paragraph(f"{words[:1].upper()}{words[1:]}.", "muted"))
        if not (is_open and pull.options and pull.seen):
            return
        fix, merge = QCheckBox(FIX), QCheckBox(MERGE)
        fix.setChecked(pull.options.fix)
        merge.setChecked(pull.options.merge)
        fix.clicked.connect(lambda on: self._act(requests.set_options(run.id, fix=on)))
        merge.clicked.connect(lambda on: self._act(requests.set_options(run.id, merge=on)))
        ready = partial(self._act, requests.set_options(run.id, draft=False))
        step = button("Ready for review", ready)
        step = step if pull.seen.is_draft else button("Merge now…", partial(self._merge, view))
        step.setEnabled(pull.seen.is_draft or view.is_pushed)
        self._body.addLayout(row(column(fix, merge, spacing=4), None, step))

    def _add_jobs(self, view: View) -> None:
        if not (seen := view.pull.seen):
            return
        self._add_heading(f"Jobs on {seen.head[:7]}")
        awaited = [CiJob(name=n, state="pending", summary="has not started") for n in view.missing]
        jobs = [job for job in (*seen.jobs, *awaited) if job.name != "*"]
        for job in sorted(jobs, key=lambda job: [*_JOB_MARKS].index(job.state))[: self._most]:
            words = " · ".join(filter(None, (job.state, job.summary)))
            line = row(Mark(*_JOB_MARKS[job.state]), ElidedLabel(job.name), spacing=6)
            line.addWidget(ElidedLabel(words, "muted", font=ui_font(12)), 1)
            if job.state == "failed" and view.can_send:
                line.addWidget(
                    self._link(SEND, api.pull_requests.send_to_author(view.run.id, [job.name]))
                )
            if job.job:
                line.addWidget(button("Log", partial(self._show_log, view, job), link=True))
            elif job.url:
                line.addWidget(button("Open", partial(_browse, job.url), link=True))
            self._body.addLayout(line)
        if not jobs:
            self._body.addWidget(label("No job has reported.", "muted"))

    def _add_review(self, view: View) -> None:
        if sent := view.pull.sent_review:
            self._body.addWidget(paragraph(f"You sent {_SENT.get(sent, 'a comment')}.", "muted"))
        elif view.draft:
            self._body.addWidget(ReviewForm(self._context, view.run.id, view.draft))
        else:
            self._body.addWidget(paragraph("The review appears here once its gate ends.", "muted"))

    def _add_heading(self, text: str) -> None:
        self._body.addSpacing(6)
        self._body.addWidget(label(text, "muted", font=ui_font(12, bold=True)))

    def _show_log(self, view: View, job: CiJob) -> None:
        LogDialog(self, self._context, view.run.id, job.name).open(modal=False)

    def _merge(self, view: View) -> None:
        assert view.pull.seen
        seen, merging = view.pull.seen, api.pull_requests.merge_now(view.run.id)
        text = f"The forge merges {seen.head[:7]} into {seen.base_branch}, if its rules allow that."
        confirm(self, "Merge this pull request?", text, "Merge", partial(self._act, merging))

    def _link(self, name: str, call: Call[object]) -> QWidget:
        return button(name, partial(self._act, call), link=True)

    def _act(self, call: Call[object]) -> None:
        def failed(error: Exception) -> None:
            self._context.report(error)
            self._view = None  # A box may show what was not saved.
            self._load()

        self._context.act("Asking the forge", call, on_error=failed)


def _shown(view: View) -> object:
    run, pull = view.run, view.pull
    of_pull = pull.options, pull.seen, pull.stands, pull.sent_review
    return run.status, run.pull_words, of_pull, view.topics, view.is_pushed, view.draft


def _browse(address: str) -> None:
    if (url := QUrl(address)).scheme() in ("http", "https"):
        QDesktopServices.openUrl(url)
