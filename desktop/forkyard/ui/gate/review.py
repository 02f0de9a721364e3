"""A run's Review tab: the verdict, its findings and the reviewer's own words."""

from functools import partial

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QBoxLayout, QComboBox, QWidget

from forkyard.api.run_diff import severity_tone, takes_replies
from forkyard.api.runs import Gate
from forkyard.api.values.events import CommentAdded, Finding, Reviewed
from forkyard.api.values.runs import ME, Reason, RunStatus, as_comments
from forkyard.system.text import plural
from forkyard.ui.context import Context
from forkyard.ui.diff.comments.commenting import send_findings
from forkyard.ui.diff.jumps import open_file
from forkyard.ui.gate.answer import SHOWN_CHARACTERS, Answer, without_marker_lines
from forkyard.ui.gate.gate_tab import GateTab
from forkyard.ui.theme import Tone, code_font, colours, icon, ui_font
from forkyard.ui.widgets import button, clear, column, label, row, scrolling, surface

_VERDICTS: dict[str | None, tuple[str, str, Tone]] = {
    "approve": ("Approved by {}", "circle-check", "good"),
    "reject": ("Rejected by {}", "circle-x", "bad"),
    "escalate": ("{} asks you to decide", "circle-alert", "warn"),
    None: ("No verdict from {}", "circle-help", "warn"),
}
_FINDINGS_AT_ONCE = 20
_LABEL_CHARACTERS = 3000


class ReviewTab(GateTab):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._picked: int | None = None  # None follows the latest review.
        self._shown: object = None
        self._findings_shown = _FINDINGS_AT_ONCE
        self._picker = QComboBox()
        self._picker.setAccessibleName("Review to show")
        self._picker.setProperty("flat", True)
        self._picker.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self._picker.activated.connect(self._pick)
        self.corner = QWidget()
        self.corner.setLayout(row(self._picker))
        self._picker.hide()
        self._body = column(spacing=8)
        self._area = scrolling(column(self._body, None, margins=16))
        self._area.setAccessibleName("Review")
        self.content.setLayout(column(self._area))
        context.theme_changed.connect(self._redraw)

    def forget_run(self) -> None:
        self._picked = self._shown = None
        self._findings_shown = _FINDINGS_AT_ONCE
        self._picker.hide()

    def show_gate(self, gate: Gate) -> None:
        reviews = gate.history.reviews
        if not reviews:
            self.say(*_without_a_review(gate))
            return
        at = len(reviews) - 1 if self._picked is None else self._picked
        remarks = _remarks(gate, reviews[at])
        self.show_content()
        if (shown := (at, len(reviews), remarks, _unsent(gate, reviews[at]))) == self._shown:
            return
        self._shown = shown
        self._picker.clear()
        self._picker.addItems([f"Attempt {r.attempt} · {_headline(r)}" for r in reviews])
        self._picker.setCurrentIndex(at)
        self._picker.setVisible(len(reviews) > 1)
        clear(self._body)
        self._add_verdict(reviews[at], remarks)
        self._add_findings(gate, reviews[at])
        self._add_answer(gate, reviews[at])

    def _redraw(self) -> None:
        self._shown = None
        if self.gate:
            self.show_gate(self.gate)

    def _pick(self, at: int) -> None:
        self._picked = at if at < self._picker.count() - 1 else None
        self._redraw()

    def _show_more(self) -> None:
        self._findings_shown += _FINDINGS_AT_ONCE
        self._redraw()

    def _add_verdict(self, review: Reviewed, remarks: list[str]) -> None:
        _, name, tone = _VERDICTS[review.decision]
        mark = label()
        mark.setPixmap(icon(name, colours().of(tone)).pixmap(18, 18))
        self._body.addLayout(row(mark, label(_headline(review), font=ui_font(15, bold=True)), None))
        reason = review.reason
        if not review.decision:
            reason = "The answer did not have exactly one verdict line, so nothing was approved."
        if reason:
            self._body.addWidget(_paragraph(reason))
        for remark in remarks:
            self._body.addWidget(label(remark, "muted", wrap=True))

    def _add_findings(self, gate: Gate, review: Reviewed) -> None:
        if not review.findings:
            return
        send = button("Send to author", link=True)
        unsent, run_id = _unsent(gate, review), gate.run.id
        send.clicked.connect(lambda: send_findings(self.context, run_id, unsent))
        self._add_heading(plural(len(review.findings), "finding"), *([send] if unsent else []))
        for finding in review.findings[: self._findings_shown]:
            heading = self._finding_heading(gate, review, finding)
            card = column(heading, _paragraph(finding.text), spacing=3, margins=(12, 8, 12, 10))
            self._body.addWidget(surface("card", card))
        if len(review.findings) > self._findings_shown:
            self._body.addLayout(
                row(button("Show more findings", self._show_more, link=True), None)
            )

    def _finding_heading(self, gate: Gate, review: Reviewed, finding: Finding) -> QBoxLayout:
        tone = severity_tone(finding.severity)
        severity = label(finding.severity[:40], tone, font=ui_font(12, bold=True))
        if not finding.path:
            return row(severity, None)
        opening = partial(
            open_file, self.context, gate.run.id, finding.path, finding.line or 0, review.tree
        )
        path = finding.path if len(finding.path) <= 70 else f"…{finding.path[-69:]}"
        place = f"{path}:{finding.line}" if finding.line else path
        link = button(place, opening, link=True)
        link.setFont(code_font())
        return row(severity, link, None, spacing=6)

    def _add_answer(self, gate: Gate, review: Reviewed) -> None:
        # Without a verdict, the marker lines are what explains it.
        text = without_marker_lines(review.answer) if review.decision else review.answer
        if not text:
            return
        self._add_heading("The reviewer's answer")
        self._body.addWidget(Answer(self.context, gate.run.id, text))
        if len(text) > SHOWN_CHARACTERS:
            cut = label(f"{len(text) - SHOWN_CHARACTERS:,} more characters are not shown.", "muted")
            copy = button(
                "Copy the whole answer",
                lambda: QGuiApplication.clipboard().setText(text),
                link=True,
            )
            self._body.addLayout(row(cut, copy, None))

    def _add_heading(self, text: str, *buttons: QWidget) -> None:
        self._body.addSpacing(8)
        self._body.addLayout(row(label(text, "muted", font=ui_font(12, bold=True)), None, *buttons))


def _unsent(gate: Gate, review: Reviewed) -> list[CommentAdded]:
    """The findings that can still go to the author."""
    if review.tree != gate.run.tree or not takes_replies(gate.run):
        return []
    return [
        each
        for each in as_comments(review)
        if each not in gate.history.reading.sent_comments.values()
    ]


def _paragraph(text: str) -> QWidget:
    shown = text[:_LABEL_CHARACTERS] + ("…" if len(text) > _LABEL_CHARACTERS else "")
    paragraph = label(shown, wrap=True, selectable=True)
    paragraph.setMinimumWidth(1)  # Or one long word would widen the page.
    return paragraph


def _headline(review: Reviewed) -> str:
    return _VERDICTS[review.decision][0].format("you" if review.reviewer == ME else review.reviewer)


def _remarks(gate: Gate, review: Reviewed) -> list[str]:
    run, remarks = gate.run, []
    steps = [s for s in gate.history.steps if s.step == "author" and s.attempt <= review.attempt]
    author = (steps[-1].backend if steps else None) or run.author
    if review.reviewer == author != ME:
        remarks.append(f"The reviewer is the author's own backend, {author}, in a fresh session.")
    if review.tree and review.tree != run.tree:
        remarks.append("The change has moved on since this review.")
    elif run.status == RunStatus.ACCEPTED:
        remarks.append("You accepted the change without an approval.")
    if run.status == RunStatus.RUNNING and run.step == "review":
        remarks.append(f"{run.reviewer} is reviewing again.")
    elif run.reason == Reason.REVIEWER_FAILED:
        remarks.append(f"The latest review failed. {run.detail[:_LABEL_CHARACTERS]}")
    elif run.awaits_review and run.reviewer == ME:
        remarks.append("The latest change waits for your review.")
    return remarks


def _without_a_review(gate: Gate) -> tuple[str, str]:
    run = gate.run
    if run.awaits_review:
        return "Your review", "Read the Diff, then approve or reject the change above."
    if run.status == RunStatus.RUNNING and run.step == "review":
        return f"{run.reviewer} is reviewing", "Its verdict and findings appear here."
    if run.is_active:
        return "No review yet", "The change is reviewed once its required checks pass."
    if run.reason == Reason.REVIEWER_FAILED:
        return "The review failed", run.detail[:600]
    if run.status == RunStatus.ACCEPTED:
        return "Not reviewed", "You accepted the change without an approval."
    return "Not reviewed", "A change is reviewed only after its required checks pass."
