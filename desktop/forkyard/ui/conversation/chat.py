"""A conversation above the box in which the user writes to it."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QWidget

from forkyard.api.requests import Call
from forkyard.api.values.seats import Seat, fill_percent
from forkyard.system.text import plural
from forkyard.ui.context import Context
from forkyard.ui.conversation.composer import Composer
from forkyard.ui.conversation.history import History
from forkyard.ui.theme import ui_font
from forkyard.ui.widgets import ElidedLabel, EmptyState, column, divider, surface

Send = Callable[[str, Sequence[Path]], Call[object]]
Draft = tuple[str, list[Path]]


def occupant_words(seat: Seat) -> str:
    fill = fill_percent(seat.fill_tokens, seat.fill_window)
    return seat.backend if fill is None else f"{seat.backend} · {fill:.0f}% full"


class Chat(QWidget):
    def __init__(self, context: Context, empty: EmptyState) -> None:
        super().__init__()
        self._context = context
        self._address: str | None = None
        self._send: Send | None = None
        self._sending = False
        self.history = History(context, empty)
        # In a low pane the history gives way, so the reply box stays whole.
        self.history.setMinimumHeight(1)
        self.composer = Composer(context, chat=True)
        self._note = ElidedLabel("", "warn", font=ui_font(12))
        self._note.hide()
        self.above_composer = column(self._note, self.composer, spacing=6, margins=(16, 8, 16, 10))
        self.footer = surface(None, column(divider(), self.above_composer, spacing=0))
        layout = column(self.history, self.footer, spacing=0)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self.composer.submitted.connect(self._submit)
        self._keeping = QTimer(self, singleShot=True, interval=400)
        self._keeping.timeout.connect(self._keep_draft)
        self.composer.changed.connect(self._keeping.start)
        self.addActions(self.history.actions())  # Ctrl+F works in the prompt box too.
        self.history.loaded.connect(self._show_note)

    def write_to(self, address: str | None, send: Send | None) -> None:
        """A draft is kept for each address."""
        self._send = send
        if address != self._address:
            self._keep_draft()
            self.composer.stop_uploads()
            self._address, saved = address, self._context.saved
            files = saved.text("attached", address).split("\0")
            self._set_draft((saved.text("reply", address), [Path(each) for each in files if each]))
            self._note.hide()

    def hideEvent(self, event: QHideEvent) -> None:
        self._keep_draft()

    def _keep_draft(self) -> None:
        self._keeping.stop()
        if self._address:
            self._keep(self._address, (self.composer.text(), self.composer.attachments()))

    def _keep(self, address: str, draft: Draft) -> None:
        self._context.saved.keep_text(draft[0], "reply", address)
        self._context.saved.keep_text("\0".join(map(str, draft[1])), "attached", address)

    def _set_draft(self, draft: Draft) -> None:
        self.composer.set_text(draft[0])
        self.composer.set_attachments(draft[1])

    def _submit(self) -> None:
        send, address = self._send, self._address or ""
        text, files = self.composer.text(), self.composer.attachments()
        if not send or not (text.strip() or files or self.composer.has_comments) or self._sending:
            return

        def sent(_: object) -> None:
            # Only now, so that a refused message stays, and so does what was typed since.
            self._sending = False
            if address != self._address:
                self._keep(address, ("", []))
                return
            added = [path for path in self.composer.attachments() if path not in files]
            self._set_draft((self.composer.text().removeprefix(text), added))
            self._keep_draft()
            self.history.go_to_end()

        def refused(error: Exception) -> None:
            self._sending = False
            self._context.report(error)

        self._sending = True
        words = text if text.strip() or not files else "See what is attached."
        self._context.act("Sending", send(words, files), sent, refused)

    def _show_note(self) -> None:
        seat, waiting = self.history.seat, self.history.waiting
        self.composer.completion.backends = [seat.backend] if seat else []
        notes = []
        if seat and seat.handoff_reason:
            notes.append(f"A fresh {seat.handoff_backend or seat.backend} session is to take over.")
        if waiting:
            whom = "it" if notes else "the agent’s next turn"
            notes.append(f"{plural(waiting, 'message')} waiting for {whom}.")
        self._note.setText(" ".join(notes))
        self._note.setVisible(bool(notes))
