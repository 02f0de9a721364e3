"""Sending the waiting comments to the author, as one reply."""

from PySide6.QtWidgets import QLineEdit, QWidget

from forkyard.runs.events import CommentAdded
from forkyard.runs.review.comments import add_findings, send_comments
from forkyard.system.text import first_line, plural
from forkyard.ui.context import Context
from forkyard.ui.diff.state import place_of
from forkyard.ui.theme import code_font
from forkyard.ui.widgets import Dialog, ElidedLabel, column, label, surface

_LISTED = 6


class SendDialog(Dialog):
    def __init__(
        self, context: Context, parent: QWidget, run_id: str, comments: list[CommentAdded]
    ) -> None:
        super().__init__(parent, f"Send {plural(len(comments), 'comment')} to the author", "Send")
        self._context, self._run_id = context, run_id
        self.cancel_button.setText("Later")
        listed = column(spacing=8, margins=12)
        for comment in comments[:_LISTED]:
            place = ElidedLabel(
                place_of(comment) or "The whole change", "muted", font=code_font(11)
            )
            listed.addLayout(column(place, ElidedLabel(first_line(comment.text, 200)), spacing=1))
        if len(comments) > _LISTED:
            listed.addWidget(label(f"and {len(comments) - _LISTED:,} more", "muted"))
        self._note = QLineEdit(placeholderText="A note to open the reply (optional)")
        self._note.setAccessibleName("Note")
        self.body.addWidget(surface("card", listed))
        self.body.addWidget(self._note)
        self._note.setFocus()

    def submit(self) -> None:
        ledger, run_id, note = self._context.ledger, self._run_id, self._note.text()
        sending = self.working()
        self._context.act(
            "Sending the comments", lambda: send_comments(ledger, run_id, note), **sending
        )


def offer_findings(
    context: Context, parent: QWidget, run_id: str, findings: list[CommentAdded]
) -> None:
    """Add the reviewer's findings to the reply, and offer to send it."""

    def offer(waiting: list[CommentAdded]) -> None:
        # A double click comes here twice.
        if waiting and not parent.window().findChild(SendDialog):
            SendDialog(context, parent, run_id, waiting).open()

    ledger = context.ledger
    context.act("Adding the findings", lambda: add_findings(ledger, run_id, findings), offer)
