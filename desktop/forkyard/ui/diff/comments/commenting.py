"""Writing and keeping the comments on a run's diff."""

from PySide6.QtCore import QObject

from forkyard.diffs.model import Spot
from forkyard.ledger.store import Ledger
from forkyard.runs.events import CommentAdded
from forkyard.runs.review.comments import add_comment, add_findings, delete_comment
from forkyard.ui.context import Context
from forkyard.ui.diff.comments.cards import Draft
from forkyard.ui.diff.comments.sending import SendDialog, offer_findings
from forkyard.ui.diff.state import ADD, EDIT, REMOVE, SEND, State
from forkyard.ui.diff.viewer import DiffViewer


class Commenting(QObject):
    def __init__(self, context: Context, viewer: DiffViewer) -> None:
        super().__init__(viewer)
        self._context, self._viewer, self._cards = context, viewer, viewer.canvas.cards
        self._state: State | None = None
        # The draft's run, its comment but for the text, and the comment that it replaces.
        self._drafted: tuple[str, CommentAdded, int | None] | None = None
        viewer.controls.comment_wanted.connect(self._start)
        viewer.controls.send_wanted.connect(self.offer_to_send)
        self._cards.chosen.connect(self._choose)

    @property
    def is_drafting(self) -> bool:
        return self._drafted is not None

    def show_state(self, state: State | None) -> None:
        self._state = state
        self._viewer.controls.takes_comments = bool(state and state.can_reply)
        edited = f"comment {self._drafted[2]}" if self._drafted else None
        self._cards.set_notes([note for note in state.notes if note.key != edited] if state else [])

    def keep_draft(self) -> None:
        self._end_draft(keep=True)

    def offer_to_send(self) -> None:
        if self._state and (waiting := list(self._state.history.comments.values())):
            SendDialog(self._context, self._viewer, self._state.run.id, waiting).open()
        else:
            self._context.notify("No comment waits to be sent. Press C on a line to write one.")

    def _start(self, spot: Spot, quote: str) -> None:
        view = self._viewer.canvas.feed.view
        if not (self._state and view):
            return
        # The trees on screen: the state may be a step ahead of them.
        tree: str | None = view.comparison.new if spot.side else view.comparison.old
        if self._state.change and self._state.change.new == tree:
            tree = self._state.tree  # Which is never a commit.
        comment = CommentAdded(
            path=spot.path or None,
            line=spot.line or None,
            side="new" if spot.side else "old",
            text="",
            tree=tree,
            quote=quote,
        )
        self._open_draft(self._state, spot, comment, None)

    def _open_draft(
        self, state: State, spot: Spot, comment: CommentAdded, replaces: int | None
    ) -> None:
        self.keep_draft()
        self._drafted = state.run.id, comment, replaces
        draft = Draft(spot, comment.text)
        draft.ended.connect(self._end_draft)
        self._cards.set_draft(draft)
        self.show_state(self._state)
        self._viewer.canvas.make_room_below(spot)

    def _end_draft(self, keep: bool) -> None:
        if not (self._drafted and self._cards.draft):
            return
        (run_id, comment, replaces), self._drafted = self._drafted, None
        text, spot = self._cards.draft.field.toPlainText().strip(), self._cards.draft.spot
        self._cards.set_draft(None)
        if not (keep and text and text != comment.text):
            self.show_state(self._state)
            return
        written, ledger = comment.model_copy(update={"text": text}), self._context.ledger

        def failed(error: Exception) -> None:
            self._context.report(error)
            if self._state and self._state.run.id == run_id and not self._drafted:
                self._open_draft(self._state, spot, comment, replaces)
                assert self._cards.draft
                self._cards.draft.field.setPlainText(text)

        self._context.act(
            "Saving the comment", lambda: _save(ledger, run_id, written, replaces), None, failed
        )

    def _choose(self, key: str, name: str) -> None:
        if not (state := self._state) or key not in state.comments:
            return
        (comment, number), ledger, run_id = state.comments[key], self._context.ledger, state.run.id
        if name == EDIT:
            spot = next(note.spot for note in state.notes if note.key == key)
            self._open_draft(state, spot, comment, number)
        elif name == REMOVE and number is not None:
            self._context.act(
                "Removing the comment", lambda: delete_comment(ledger, run_id, number)
            )
        elif name == ADD:
            self._context.act("Adding the finding", lambda: add_findings(ledger, run_id, [comment]))
        elif name == SEND:
            offer_findings(self._context, self._viewer, run_id, [comment])


def _save(ledger: Ledger, run_id: str, comment: CommentAdded, replaces: int | None) -> None:
    add_comment(ledger, run_id, comment)
    if replaces is not None:
        delete_comment(ledger, run_id, replaces)
