"""Finishing a change in its diff: discarding, editing, and undoing either."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QStackedWidget
from shiboken6 import isValid

from forkyard import api
from forkyard.api.requests import Call
from forkyard.api.run_diff import State
from forkyard.api.values.runs import Edit
from forkyard.diffs.discarding import Discard
from forkyard.diffs.model import FileChange
from forkyard.system.errors import explain
from forkyard.system.text import printable
from forkyard.ui.context import Context
from forkyard.ui.diff.file_editor import FileEditor, why_not_editable
from forkyard.ui.diff.viewer import DiffViewer
from forkyard.ui.files.contents import Contents, read
from forkyard.ui.frame.desktop import open_in_editor

T = TypeVar("T")


class Editing(QObject):
    changed = Signal()

    def __init__(self, context: Context, viewer: DiffViewer, pages: QStackedWidget) -> None:
        super().__init__(viewer)
        self._context, self._viewer, self._pages = context, viewer, pages
        self._state: State | None = None
        self._done: defaultdict[str, list[tuple[str, Edit]]] = defaultdict(list)  # By run.
        self._editor: FileEditor | None = None
        self._is_busy = False
        viewer.controls.discard_wanted.connect(self._discard)
        viewer.controls.edit_wanted.connect(self._edit)
        viewer.controls.editor_wanted.connect(self._open_elsewhere)
        viewer.controls.undo_wanted.connect(self.undo)

    @property
    def last_done(self) -> str:
        done = self._done[self._state.run.id] if self._state and self._state.can_edit else []
        return done[-1][0] if done else ""

    def show_state(self, state: State | None) -> None:
        self._state = state
        self._viewer.canvas.is_editable = bool(state and state.can_edit)
        self._viewer.canvas.viewport().update()
        if not state:
            self._close_editor()

    def undo(self) -> None:
        if self._state and self.last_done:
            done = self._done[self._state.run.id]
            self._act(api.review.undo(done[-1][1]), lambda _: done.pop())

    def _discard(self, chosen: Discard | None) -> None:
        if not (self._state and chosen):
            self._context.notify("There is no change here to discard.")
            return
        run_id, file = self._state.run.id, chosen.file
        if chosen.content is None:
            self._change(f"You discarded {file.path}.", api.review.discard(run_id, [file.path]))
        else:
            writing = api.review.write_file(
                run_id, file.path, file.new.blob or None, chosen.content, chosen.words
            )
            self._change(f"You discarded a part of {file.path}.", writing)

    def _edit(self, file: FileChange, line: int) -> None:
        if not (state := self._state) or not state.change:
            return

        def refuse(why: str) -> None:
            self._context.show_error(
                why, {"Open in editor": partial(self._open_elsewhere, file.path, line)}
            )

        def show(contents: Contents) -> None:
            if why := why_not_editable(contents):
                refuse(f"{file.path} cannot be edited here. {why}.")
            elif self._state and self._state.run.id == state.run.id and not self._editor:
                self._editor = editor = FileEditor(self._context, state.run.id, contents, line)
                editor.editor.saved.connect(partial(self._save, editor))
                editor.closed.connect(self._close_editor)
                self._pages.addWidget(editor)
                self._pages.setCurrentWidget(editor)
                editor.setFocus()

        reading = read(
            state.run.id, state.change.repository.as_posix(), state.change.new, file.path
        )
        self._context.query(self, "file", reading, show, lambda error: refuse(explain(error)))

    def _save(self, editor: FileEditor, content: bytes) -> None:
        file = editor.version
        writing = api.review.write_file(editor.run_id, file.path, file.blob, content)
        self._change(
            f"You edited {file.path}.",
            writing,
            lambda: editor.finish() if isValid(editor) else None,
        )

    def _close_editor(self) -> None:
        if editor := self._editor:
            self._editor, had_focus = None, editor.hasFocus()
            self._pages.removeWidget(editor)
            editor.hide()
            editor.deleteLater()
            if had_focus:
                self._viewer.setFocus()

    def _open_elsewhere(self, path: str, line: int) -> None:
        if self._state:
            open_in_editor(self._context, self._state.run.id, path, line)

    def _change(self, words: str, perform: Call[Edit], then: Callable[[], object] = tuple) -> None:
        def done(edit: Edit) -> None:
            self._done[edit.run_id].append((printable(words), edit))
            then()

        self._act(perform, done)

    def _act(self, perform: Call[T], on_done: Callable[[T], object]) -> None:
        """One at a time: each is about the diff that the one before it leaves."""

        def ended(callback: Callable[[Any], object], result: object) -> None:
            self._is_busy = False
            callback(result)
            self.changed.emit()

        if not self._is_busy:
            self._is_busy = True
            self._context.act(
                "Changing the fork",
                perform,
                partial(ended, on_done),
                partial(ended, self._context.report),
            )
