"""Editing an earlier message, and returning to a version that this dropped."""

from pathlib import Path

from PySide6.QtWidgets import QPlainTextEdit, QWidget

from forkyard import api
from forkyard.api.rewinds import Message, Version
from forkyard.system.text import first_line, plural, printable
from forkyard.ui.context import Context
from forkyard.ui.conversation.composer import Composer
from forkyard.ui.conversation.documents import clock_time
from forkyard.ui.widgets import Dialog, label
from forkyard.ui.widgets.fields import choice, field


class EditMessageDialog(Dialog):
    def __init__(self, context: Context, parent: QWidget, run_id: str, seq: int) -> None:
        super().__init__(parent, "Edit your message", "Rewind and send", width=600)
        self._context, self._run_id, self._seq = context, run_id, seq
        self._about = label("", "muted", wrap=True)
        self.composer = Composer(context)
        self.composer.completion.run_id = run_id
        self.composer.setMinimumHeight(170)
        self.composer.submitted.connect(self.submit_button.click)
        self.body.addWidget(self._about)
        self.body.addWidget(self.composer, 1)
        self.submit_button.setEnabled(False)
        self.composer.setFocus()
        context.query(self, "messages", api.rewinds.messages(run_id), self._show, self.show_error)

    def submit(self) -> None:
        if self.composer.holds_back():
            return
        context, run_id, seq = self._context, self._run_id, self._seq
        text, files = self.composer.text(), self.composer.attachments()
        rewinding = api.rewinds.rewind(run_id, seq, text, attachments=files)
        sent = self.working(lambda _: context.saved.keep_text("", "rewind", run_id, seq))
        self.follow(context.act("Rewinding", rewinding, **sent))

    def _show(self, messages: list[Message]) -> None:
        saved, key = self._context.saved, ("rewind", self._run_id, self._seq)
        later = sum(each.seq > self._seq for each in messages)
        also = f", with your {plural(later, 'later message')}," if later else ""
        self._about.setText(
            "The files and the conversation go back to just before this message. "
            f"All that followed{also} is set aside, and you can return to it."
        )
        for each in (each for each in messages if each.seq == self._seq):
            self.composer.set_text(saved.text(*key) or each.text)
            self.composer.set_attachments([Path(path) for path in each.attachments])
        self.composer.changed.connect(lambda: saved.keep_text(self.composer.text(), *key))
        self.submit_button.setEnabled(True)


class VersionsDialog(Dialog):
    def __init__(self, context: Context, parent: QWidget, run_id: str) -> None:
        super().__init__(parent, "Return to a dropped version", "Return to it", width=600)
        self._context, self._run_id = context, run_id
        self._versions: list[Version] = []
        about = "Its files, conversation and outcome come back. The present version is kept too."
        self._choice, self._messages = choice(), QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self._choice.currentIndexChanged.connect(self._show_messages)
        self.body.addWidget(label(about, "muted", wrap=True))
        self.body.addLayout(field("Version", self._choice))
        self.body.addLayout(field("Your messages in it", self._messages), 1)
        self.submit_button.setEnabled(False)
        context.query(self, "versions", api.rewinds.dropped(run_id), self._show, self.show_error)

    def submit(self) -> None:
        returning = api.rewinds.return_to(self._run_id, self._choice.currentData())
        self.follow(self._context.act("Returning", returning, **self.working()))

    def _show(self, versions: list[Version]) -> None:
        self._versions = versions[::-1]
        for each in self._versions:
            last = printable(first_line(each.messages[-1].text, 50)) if each.messages else ""
            when = clock_time(each.dropped_at)
            self._choice.addItem(f"{last} · {each.status} · dropped {when}", each.number)
        self.submit_button.setEnabled(bool(versions))

    def _show_messages(self, index: int) -> None:
        numbered = enumerate(self._versions[index].messages, 1)
        lines = (f"{number}. {first_line(each.text, 300)}" for number, each in numbered)
        self._messages.setPlainText(printable("\n".join(lines)))
