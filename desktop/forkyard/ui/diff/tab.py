"""A run's Diff tab."""

import time

from PySide6.QtCore import QEvent, QTimer
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QStackedWidget, QWidget

from forkyard import api
from forkyard.api.run_diff import ALL, Range, State, is_authoring
from forkyard.api.values.events import Envelope, RunEvent
from forkyard.api.values.runs import table
from forkyard.diffs.model import Spot
from forkyard.system.errors import explain
from forkyard.ui.context import Context
from forkyard.ui.diff.comments.commenting import Commenting
from forkyard.ui.diff.editing import Editing
from forkyard.ui.diff.jumps import jumps_of
from forkyard.ui.diff.ranges import RangeButton, Strip, checkpoint_names
from forkyard.ui.diff.viewer import DiffViewer
from forkyard.ui.widgets import column, confirm

_WARM_UP_MS = 1500
_LIVE_SECONDS = 1.5
_LIVE_SHARE = 0.1  # Of the time may go to reading the fork's files.


class DiffTab(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._run_id: str | None = None
        self._range = ALL
        self._state: State | None = None
        self._looked: dict[str, str] = {}  # By run: the tree that was seen before the latest.
        self._caught_up: set[tuple[str, str | None]] = set()  # What is new was shown from here.
        self._next_look = float("inf")
        self._marks_under_way = 0
        self.viewer = DiffViewer(context, own_toolbar=False)
        self._commenting = Commenting(context, self.viewer.canvas.cards)
        self._ranges, self._strip = RangeButton(), Strip()
        self.corner = self.viewer.toolbar
        self.corner.add_first(self._ranges)
        pages = QStackedWidget()
        pages.addWidget(self.viewer)
        self._editing = Editing(context, self.viewer, pages)
        self._editing.changed.connect(self._reload)
        self._strip.undo_wanted.connect(self._editing.undo)
        self.setLayout(column(self._strip, pages, spacing=0))
        self.setFocusProxy(self.viewer)

        self._ranges.picked.connect(self._pick)
        self._strip.picked.connect(self._pick)
        self._strip.revert_wanted.connect(self._confirm_revert)
        self._strip.send_wanted.connect(self._commenting.send)
        self._commenting.draft_opened.connect(self.viewer.canvas.make_room_below)
        self.viewer.controls.comment_wanted.connect(self._comment)
        self.viewer.controls.send_wanted.connect(self._commenting.offer_to_send)
        self.viewer.controls.viewed_changed.connect(self._mark_viewed)
        self.viewer.shown.connect(self._mark_seen)
        self._jumps = jumps_of(context)
        self._jumps.posted.connect(self._reload)
        context.watch(self, (RunEvent,), self._on_events)
        context.ticked.connect(self._look_again)
        context.theme_changed.connect(self._show_bars)
        QTimer.singleShot(_WARM_UP_MS, self.viewer, self.viewer.warm_up)
        self._start_afresh()

    def show_run(self, run_id: str | None) -> None:
        if run_id != self._run_id:
            self._commenting.keep_draft()
            self._run_id = run_id
            self._start_afresh()

    def showEvent(self, event: QShowEvent) -> None:
        self._reload()

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():  # Closing the window must not lose a draft either.
            self._commenting.keep_draft()

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.WindowActivate:
            self._mark_seen()
        return super().event(event)

    def _start_afresh(self) -> None:
        self._state, self._range = None, ALL
        self._context.drop(self, "state")
        self._commenting.show_state(None)
        self._editing.show_state(None)
        self._show_bars()
        self.viewer.show_message("" if self._run_id else "No run is selected")
        self._reload()

    def _on_events(self, events: list[Envelope]) -> None:
        if any(event.subject == self._run_id for event in events):
            self._reload()

    def _look_again(self) -> None:
        if (
            time.monotonic() < self._next_look
            or self._commenting.is_drafting
            or not (state := self._state)
        ):
            return
        if is_authoring(state.run):
            self._reload()
        elif self.isVisible() and not self.window().isMinimized():
            self._look_for_edits(state)

    def _look_for_edits(self, state: State) -> None:
        began, self._next_look = time.monotonic(), float("inf")

        def compare(found: object) -> None:
            if self._state is state:
                self._next_look = began + (time.monotonic() - began) / _LIVE_SHARE
                if not isinstance(found, Exception) and found != state.unchecked:
                    self._reload()

        self._context.query(self, "edits", api.review.unchecked(state.run), compare, compare)

    def _pick(self, picked: Range) -> None:
        self._commenting.keep_draft()
        self._range = picked
        self._reload()

    def _reload(self) -> None:
        self._next_look = float("inf")
        if (run_id := self._run_id) and self.isVisible():
            reading = api.run_diff.read(run_id, self._range)
            self._context.query(self, "state", reading, self._show, self._fail)

    def _fail(self, error: Exception) -> None:
        self.viewer.show_message("The diff cannot be read", explain(error))

    def _show(self, state: State) -> None:
        jump = self._jumps.waiting
        if jump and jump.run_id == state.run.id:
            is_latest = jump.tree in (state.run.tree, None) and not state.is_live
            if (needed := ALL if is_latest else Range(None, jump.tree)) != self._range:
                self._pick(needed)
                return
        before, self._state = self._state, state
        seen = state.history.reading.seen_tree
        if seen and (seen != state.run.tree or (state.is_live and seen != state.tree)):
            self._looked[state.run.id] = seen
        if is_authoring(state.run):
            self._next_look = time.monotonic() + max(_LIVE_SECONDS, state.seconds / _LIVE_SHARE)
        elif state.run.tree and not table.DISCARD.why_not(state.run):
            self._next_look = 0
        canvas = self.viewer.canvas
        if not self._marks_under_way and canvas.viewed != state.history.reading.viewed:
            canvas.viewed = dict(state.history.reading.viewed)
            canvas.arrange()
        self._commenting.show_state(state)
        self._editing.show_state(state)
        self._context.edits_seen.emit(state.run.id, bool(state.unchecked))
        self._show_bars()
        if not (change := state.change):
            self._commenting.keep_draft()
            self.viewer.show_message(*_without_a_change(state))
            return
        self.viewer.when_empty = _when_empty(state)
        # When a guide comes, the diff starts again from its first file.
        guide, self.viewer.guide = self.viewer.guide, state.history.guide(state.checked_tree)
        starts_again = self.viewer.guide not in ((), guide) and not self.viewer.canvas.top
        same_range = before is not None and before.range == state.range and not starts_again
        self.viewer.show_trees(change.repository, change.old, change.new, keep_place=same_range)
        self._mark_seen()
        if jump and jump.run_id == state.run.id:
            self._jumps.waiting = None
            self.viewer.go_to(jump.spot)

    def _comment(self, spot: Spot, quote: str, first_line: int | None) -> None:
        if view := self.viewer.canvas.feed.view:
            tree = view.comparison.new if spot.side else view.comparison.old
            self._commenting.start(spot, tree, quote, first_line)

    def _show_bars(self) -> None:
        state = self._state
        self.viewer.controls.takes_comments = bool(state and state.can_reply)
        looked = self._looked.get(state.run.id) if state else None
        if state and looked == state.run.tree and not state.is_live:
            looked = None
        self._ranges.show_state(state, looked)
        self.corner.refresh()
        if state and state.range == Range(looked):
            self._caught_up.add((state.run.id, looked))
        is_news = state and (state.run.id, looked) not in self._caught_up
        self._strip.show_state(state, looked if is_news else None, self._editing.last_done)

    def _mark_seen(self) -> None:
        state, view = self._state, self.viewer.canvas.feed.view
        is_looked_at = self.isVisible() and self.isActiveWindow()
        if not (state and state.change and view and is_looked_at) or state.is_live:
            return
        run_id, tree = state.run.id, state.run.tree
        is_on_screen = view.comparison.new == state.change.new and state.tree == tree
        if tree and is_on_screen and tree != state.history.reading.seen_tree:
            state.history.reading.seen_tree = tree
            self._context.act("Noting what you saw", api.review.mark_seen(run_id, tree))

    def _mark_viewed(self, path: str, version: str | None) -> None:
        def ended(result: object) -> None:
            self._marks_under_way -= 1
            if isinstance(result, Exception):
                self._context.report(result)
            self._reload()

        if run_id := self._run_id:
            self._marks_under_way += 1
            self._context.act(
                "Marking the file", api.review.mark_viewed(run_id, path, version), ended, ended
            )

    def _confirm_revert(self) -> None:
        if not (state := self._state) or not (tree := state.range.new):
            return
        reverting = api.runs.revert(state.run.id, tree)
        name = next(name for name, its_tree in checkpoint_names(state.history) if its_tree == tree)
        confirm(
            self,
            f"Revert to “{name}”?",
            "The fork's files go back to that checkpoint, and are checked and reviewed again. "
            "The later checkpoints are kept, so you can return to them.",
            "Revert",
            lambda: self._context.act("Reverting", reverting, lambda _: self._pick(ALL)),
        )


def _without_a_change(state: State) -> tuple[str, str]:
    if state.trouble:
        return "No diff yet", state.trouble
    if state.run.planning:
        return "No changes yet", "The author edits once you agree to its plan, in Conversation."
    if state.run.is_active:
        return "No changes yet", "The diff appears here as soon as the author edits a file."
    return "No changes", "This run changed no file. What the author said is in Conversation."


def _when_empty(state: State) -> tuple[str, str]:
    if state.range != ALL:
        return "No difference", "These two checkpoints have the same files."
    if state.unchecked:
        return "No changes", "Nothing of the change is left."
    return _without_a_change(state)
