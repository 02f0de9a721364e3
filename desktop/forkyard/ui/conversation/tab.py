"""A run's Conversation tab: the author's whole history, and the reviewer's apart from it."""

from functools import partial

from PySide6.QtWidgets import QWidget

from forkyard import api
from forkyard.api.conversations import RunSeats
from forkyard.api.values.events import Envelope, RunEvent
from forkyard.api.values.runs import ME, table
from forkyard.api.values.seats import fill_percent
from forkyard.diffs.files.places import Names
from forkyard.ui.context import Context
from forkyard.ui.conversation.chat import Chat
from forkyard.ui.conversation.model_button import ModelButton
from forkyard.ui.conversation.places import places_of
from forkyard.ui.files.links import names_of
from forkyard.ui.widgets import EmptyState, button, column, label, row, set_tooltip

_NOTHING_YET = {
    "author": ("No conversation", "An agent’s messages and tool calls appear here as it works."),
    "reviewer": ("No review yet", "The reviewer starts once a change has passed its checks."),
}


class ConversationTab(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._run_id: str | None = None
        self._shown: RunSeats | None = None
        self._role = "author"
        self._wants_focus = False
        self._empty = EmptyState(*_NOTHING_YET["author"])
        self.chat = Chat(context, self._empty)
        self.setLayout(column(self.chat))
        self._reviewer = button("Reviewer", self._toggle_role, flat=True)
        self._reviewer.setCheckable(True)
        self._agent = ModelButton(context)
        self.chat.composer.controls.insertWidget(1, self._agent)
        self._fill = label("", "muted")
        set_tooltip(self._fill, "How full the agent’s context is")
        self.corner = QWidget()
        self.corner.setLayout(row(self._fill, self._reviewer, spacing=6))
        self.chat.history.loaded.connect(self._show_occupant)
        self._places = places_of(context)
        self._places.posted.connect(self._update)
        context.watch(self, (RunEvent,), self._on_events)
        self._update()

    def show_run(self, run_id: str | None) -> None:
        if run_id != self._run_id:
            self._context.drop(self, "run")
            self._run_id, self._shown, self._role = run_id, None, "author"
            self._wants_focus = False
            self._update()
            self._load()

    def focus_composer(self) -> None:
        self._wants_focus = True
        self._show_role("author")

    def _on_events(self, envelopes: list[Envelope]) -> None:
        if any(envelope.subject == self._run_id for envelope in envelopes):
            self._load()

    def _load(self) -> None:
        if run_id := self._run_id:
            self._context.query(self, "run", api.conversations.of_run(run_id), self._show)

    def _show(self, shown: RunSeats) -> None:
        before, self._shown = self._shown, shown
        if not before or (before.run.tree, before.folder) != (shown.run.tree, shown.folder):
            show = self.chat.history.set_files
            self._context.query(
                self, "files", names_of(shown.run.id), show, lambda _: show(Names())
            )
        self._update()

    def _toggle_role(self) -> None:
        self._show_role("reviewer" if self._role == "author" else "author")

    def _show_role(self, role: str) -> None:
        self._role = role
        self._update()

    def _update(self) -> None:
        run, seats = (self._shown.run, self._shown.seats) if self._shown else (None, {})
        if (hit := self._places.waiting) and run and hit.run_id == run.id:
            self._role = hit.role
        if run and run.author == ME:  # No agent wrote it, so only the reviewer has spoken.
            self._role = "reviewer"
        seat, chat = seats.get(self._role), self.chat
        self._reviewer.setChecked(self._role == "reviewer")
        self._reviewer.setVisible("reviewer" in seats)
        self._empty.set_text(*_NOTHING_YET[self._role])
        chat.history.can_continue = bool(run and not run.is_imported)
        chat.history.allow_rewinds(bool(run and not table.REWIND.why_not(run)))
        chat.history.show_seat(seat.id if seat else None)
        can_write = bool(run and not table.REPLY.why_not(run))
        can_write &= bool(seat and seat.role == "author")
        chat.footer.setVisible(can_write)
        self._fill.setVisible(can_write)
        comments = self._shown.comments if self._shown else 0
        reply = api.review.send_comments if comments else api.runs.reply
        chat.write_to(self._run_id, partial(reply, run.id) if run else None)
        chat.composer.show_comments(comments)
        chat.composer.completion.run_id = self._run_id
        if run and can_write:
            verb = "Write to the author" if run.is_active else "Reply, and the run goes on"
            chat.composer.set_placeholder(verb)
            self._show_occupant()
            if self._wants_focus:
                self._wants_focus = False
                chat.composer.activateWindow()
                chat.composer.setFocus()

    def _show_occupant(self) -> None:
        seat = self.chat.history.seat or (self._shown and self._shown.seats.get(self._role))
        self._agent.show_seat(seat or None)
        fill = fill_percent(seat.fill_tokens, seat.fill_window) if seat else None
        self._fill.setText("" if fill is None else f"{fill:.0f}% full")
