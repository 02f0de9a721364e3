"""The review of someone else's pull request, to read, edit and send."""

from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QCheckBox, QWidget

from forkyard import api
from forkyard.api.pull_requests import Draft, ReviewState
from forkyard.system.text import first_line
from forkyard.ui.context import Context
from forkyard.ui.pull_request.topics import paragraph
from forkyard.ui.widgets import button, column, literal, row
from forkyard.ui.widgets.fields import field, keep_typed, text_box

_BUTTONS: dict[str, ReviewState] = {
    "Request changes": "changes-requested",
    "Approve": "approved",
    "Send as a comment": "commented",
}


class ReviewForm(QWidget):
    def __init__(self, context: Context, run_id: str, draft: Draft) -> None:
        super().__init__()
        self._context, self._run_id, self._draft = context, run_id, draft
        self._text = text_box(9)
        self._text.setPlainText(draft.text)
        keep_typed(context.saved, self._text, "review", run_id)
        box = column(field("Your review. Nothing is posted until you send it", self._text))
        self._lines = []
        for line in draft.lines:
            self._lines.append(chosen := QCheckBox(literal(first_line(f"{line.path}:{line.line}"))))
            chosen.setChecked(True)
            box.addLayout(column(chosen, paragraph(line.text, "muted"), spacing=2))
        buttons = [button(name, partial(self._send, each)) for name, each in _BUTTONS.items()]
        box.addLayout(row(None, *buttons))
        self.setLayout(box)

    def _send(self, verdict: ReviewState) -> None:
        pairs = zip(self._draft.lines, self._lines, strict=True)
        lines = tuple(line for line, chosen in pairs if chosen.isChecked())
        draft = replace(self._draft, text=self._text.toPlainText(), lines=lines)
        sending = api.pull_requests.send_review(self._run_id, verdict, draft)
        self._context.act("Sending the review", sending)
