"""Writing and keeping the comments on a run's diff or files."""

from contextlib import suppress
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QApplication

from forkyard import api
from forkyard.api.run_diff import ADD, ASK, EDIT, REMOVE, REOPEN, RESOLVE, SEND, THREAD, State
from forkyard.api.values.events import CommentAdded
from forkyard.diffs.model import Spot
from forkyard.system.text import storable
from forkyard.ui.context import Context, OnError
from forkyard.ui.conversation.completion import Completion
from forkyard.ui.diff.comments.cards import Cards, Draft
from forkyard.ui.pull_request.topics import act_on_topic

if TYPE_CHECKING:
    from forkyard.ui.files.notes import Notes


class Commenting(QObject):
    draft_opened = Signal(object)  # With its Spot.
    draft_ended = Signal()

    def __init__(self, context: Context, cards: "Cards | Notes", kept_as: str = "comment") -> None:
        super().__init__(cards)
        self._context, self._cards, self._kept_as = context, cards, kept_as
        self._state: State | None = None
        # The draft's run, its comment but for the text, and the comment that it replaces.
        self._drafted: tuple[str, CommentAdded, int | None] | None = None
        self._cards.chosen.connect(self._choose)

    @property
    def is_drafting(self) -> bool:
        return self._drafted is not None

    def show_state(self, state: State | None) -> None:
        is_new = state and not (self._state and self._state.run.id == state.run.id)
        self._state = state
        if state and is_new and (kept := self._context.saved.text(self._kept_as, state.run.id)):
            with suppress(ValueError):  # The window ended while it was being written.
                comment, history = CommentAdded.model_validate_json(kept), state.history
                if (
                    comment
                    not in (history.reading.comments | history.reading.sent_comments).values()
                ):
                    self._save_later(state.run.id, comment, None)
        edited = f"comment {self._drafted[2]}" if self._drafted else None
        self._cards.set_notes([note for note in state.notes if note.key != edited] if state else [])

    def keep_draft(self) -> None:
        self._end_draft(keep=True)

    def offer_to_send(self) -> None:
        if self._state and self._state.history.reading.comments:
            self._context.open_run(self._state.run.id, "reply")
        else:
            self._context.notify("No comment waits to be sent. Press C on a line to write one.")

    def send(self) -> None:
        if self._state:
            self._context.act("Sending the comments", api.review.send_comments(self._state.run.id))

    def start(self, spot: Spot, tree: str | None, quote: str, first_line: int | None) -> None:
        """`tree` is the one on screen: the state may be a step ahead of it."""
        if not self._state:
            return
        if self._state.change and self._state.change.new == tree:
            tree = self._state.tree  # Which is never a commit.
        comment = CommentAdded(
            path=spot.path or None,
            line=spot.line or None,
            side="new" if spot.side else "old",
            text="",
            tree=tree,
            quote=quote,
            first_line=first_line,
        )
        self._open_draft(self._state, spot, comment, None)

    def _open_draft(
        self, state: State, spot: Spot, comment: CommentAdded, replaces: int | None
    ) -> None:
        self.keep_draft()
        self._drafted = state.run.id, comment, replaces
        draft = Draft(spot, comment.text)
        draft.ended.connect(self._end_draft)
        draft.field.textChanged.connect(self._note_typing)
        Completion(self._context, draft.field).run_id = state.run.id
        self._cards.set_draft(draft)
        self.show_state(self._state)
        self.draft_opened.emit(spot)

    def _end_draft(self, keep: bool) -> None:
        if not (self._drafted and self._cards.draft):
            return
        (run_id, comment, replaces), self._drafted = self._drafted, None
        text, spot = self._cards.draft.field.toPlainText().strip(), self._cards.draft.spot
        had_focus = self._cards.draft.field.hasFocus()
        self._cards.set_draft(None)
        if had_focus:
            self.draft_ended.emit()
        if not (keep and text and text != comment.text):
            self._context.saved.keep_text("", self._kept_as, run_id)
            self.show_state(self._state)
            return
        written = comment.model_copy(update={"text": text})

        def failed(error: Exception) -> None:
            self._context.report(error)
            if self._state and self._state.run.id == run_id and not self._drafted:
                self._open_draft(self._state, spot, comment, replaces)
                assert self._cards.draft
                self._cards.draft.field.setPlainText(text)

        self._save_later(run_id, written, replaces, failed)

    def _note_typing(self) -> None:
        if self._drafted and self._cards.draft:
            (run_id, comment, _), text = (
                self._drafted,
                self._cards.draft.field.toPlainText().strip(),
            )
            typed = (
                comment.model_copy(update={"text": storable(text)}).model_dump_json()
                if text
                else ""
            )
            self._context.saved.keep_text(typed, self._kept_as, run_id)

    def _save_later(
        self,
        run_id: str,
        comment: CommentAdded,
        replaces: int | None,
        on_error: OnError | None = None,
    ) -> None:
        saved, typed = self._context.saved, self._context.saved.text(self._kept_as, run_id)

        def forget(_: object) -> None:
            if saved.text(self._kept_as, run_id) == typed:  # Else the next one is being written.
                saved.keep_text("", self._kept_as, run_id)

        saving = api.review.save_comment(run_id, comment, replaces)
        self._context.act("Saving the comment", saving, forget, on_error)

    def _choose(self, key: str, name: str) -> None:
        if self._state and key.startswith(THREAD):
            topic, window = key.removeprefix(THREAD), QApplication.activeWindow()
            act_on_topic(self._context, window, self._state.run.id, topic, name)
        if not (state := self._state) or key not in state.comments:
            return
        (comment, number), run_id = state.comments[key], state.run.id
        if name == EDIT:
            spot = next(note.spot for note in state.notes if note.key == key)
            self._open_draft(state, spot, comment, number)
        elif name == REMOVE and number is not None:
            self._context.act("Removing the comment", api.review.delete_comment(run_id, number))
        elif name in (RESOLVE, REOPEN) and number is not None:
            self._context.act("Saving", api.review.resolve_comment(run_id, number, name == RESOLVE))
        elif name in (ADD, ASK):
            self._context.act("Adding the finding", api.review.add_findings(run_id, [comment]))
        elif name == SEND:
            send_findings(self._context, run_id, [comment])


def send_findings(context: Context, run_id: str, findings: list[CommentAdded]) -> None:
    """Put the reviewer's findings in the reply, and the keyboard in its box."""
    adding = api.review.add_findings(run_id, findings)
    context.act("Adding the findings", adding, lambda _: context.open_run(run_id, "reply"))
