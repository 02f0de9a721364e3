"""A run's Files tab. It is there only from the moment that a file is asked for."""

import os
import posixpath
import time
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QStackedWidget, QWidget

from forkyard import api
from forkyard.api.run_diff import ALL, State
from forkyard.api.values.events import Envelope, RunEvent
from forkyard.api.values.runs import Change
from forkyard.diffs.model import LINK_MODE, Side, Spot
from forkyard.system.errors import explain
from forkyard.system.text import byte_size, plural, printable
from forkyard.ui.context import Context
from forkyard.ui.diff.comments.commenting import Commenting
from forkyard.ui.diff.file_editor import why_not_editable
from forkyard.ui.diff.jumps import FileJump, jumps_of, show_file
from forkyard.ui.diff.wording import shown_name
from forkyard.ui.files.contents import Contents, read
from forkyard.ui.files.editor import Editor
from forkyard.ui.files.finder import NAMES, TEXT, find_file
from forkyard.ui.files.notes import Notes
from forkyard.ui.files.previews import LONGEST_MARKDOWN, MarkdownView, PictureView
from forkyard.ui.frame.desktop import open_in_editor
from forkyard.ui.theme import ui_font
from forkyard.ui.widgets import (
    ElidedLabel,
    EmptyState,
    button,
    column,
    divider,
    icon_button,
    row,
    set_style,
    set_tooltip,
    surface,
)

_LIVE_SECONDS = 2
_LIVE_SHARE = 0.1  # Of the time may go to reading the fork's files.
_MARKDOWN = (".md", ".markdown")


class FilesTab(QWidget):
    closed = Signal()

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, self._jumps = context, jumps_of(context)
        self._run_id: str | None = None
        self._state: State | None = None
        self._paths: dict[str, str] = {}  # By run: its open file.
        self._contents: Contents | None = None
        self._asked: tuple[str, str] | None = None  # The tree and the path that were last read.
        self._line: int | None = None  # To go to, once the file is read. 0 is no line.
        self._wants_source = False
        self._next_look = float("inf")
        self.editor, self._notes = Editor(context), Notes()
        self._markdown, self._picture = MarkdownView(context), PictureView()
        self._target = button("Open that file", self._open_target)
        self._message = EmptyState("", "", self._target)
        self._pages = QStackedWidget()
        for page in (self._message, self.editor, self._markdown, self._picture):
            self._pages.addWidget(page)
        self._commenting = Commenting(context, self._notes, "file comment")
        self._bar = self._make_bar()
        box = column(self._bar, surface("canvas", column(self._pages)), self._notes, spacing=0)
        box.setStretch(1, 1)
        self.setLayout(box)
        self.corner = surface(
            None,
            row(
                icon_button("file", "Go to a file (Ctrl+P)", partial(self._find, NAMES)),
                icon_button("search", "Search all files (Ctrl+Shift+G)", partial(self._find, TEXT)),
                icon_button("x", "Close Files", self.closed.emit),
                spacing=0,
            ),
        )
        self.editor.changed.connect(self._show_bar)
        self.editor.saved.connect(self._save)
        self.editor.view.comment_wanted.connect(self._comment)
        self.editor.view.cursorPositionChanged.connect(self._follow_cursor)
        self._commenting.draft_ended.connect(self._take_focus)
        self._notes.changed.connect(self._show_bar)
        self._markdown.file_wanted.connect(self._open_beside)
        self._jumps.posted.connect(self._take_jump)
        context.watch(self, (RunEvent,), self._on_events)
        context.ticked.connect(self._look_again)
        self._say("No file is open", "Ctrl+P goes to any file of the run.")

    def show_run(self, run_id: str | None) -> None:
        if run_id != self._run_id:
            self._commenting.keep_draft()
            self._run_id, self._state, self._asked = run_id, None, None
            for key in ("state", "file"):
                self._context.drop(self, key)
            self._commenting.show_state(None)
            self._say("No file is open", "Ctrl+P goes to any file of the run.")
            self._reload()
            self._take_jump()

    def showEvent(self, event: QShowEvent) -> None:
        self._reload()

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():
            self._commenting.keep_draft()

    def _make_bar(self) -> QWidget:
        self._name = ElidedLabel(font=ui_font(bold=True))
        self._status = ElidedLabel("", "muted", font=ui_font(12))
        self._send = button("", self._commenting.send, link=True)
        self._source = button("", self._toggle_source, flat=True)
        self._drop = button("Drop my changes", self.editor.drop_changes, flat=True)
        self._saving = button("Save", self.editor.save, primary=True)
        self._commenter = icon_button("message-square", "Comment (Ctrl+Enter)", self._comment)
        elsewhere = icon_button("pencil", "Open in editor", self._open_elsewhere)
        if self._context.server:
            elsewhere.hide()
        buttons = self._send, self._source, self._drop, self._saving, self._commenter, elsewhere
        line = row(self._name, self._status, None, *buttons, spacing=6, margins=(12, 0, 6, 0))
        line.addStrut(36)
        return surface(None, column(line, divider(), spacing=0))

    def _find(self, mode: int) -> None:
        if self._run_id:
            find_file(self._context, self, self._run_id, mode)

    def _take_jump(self) -> None:
        if (jump := self._jumps.file) and jump.run_id == self._run_id:
            self._commenting.keep_draft()
            self._jumps.file, self._asked = None, None
            self._paths[jump.run_id], self._line = jump.path, jump.line
            if jump.files:
                self._read(jump.files)
            else:
                self._reload()

    def _on_events(self, events: list[Envelope]) -> None:
        if any(event.subject == self._run_id for event in events):
            self._reload()

    def _look_again(self) -> None:
        if time.monotonic() >= self._next_look and not self.window().isMinimized():
            self._reload()

    def _reload(self) -> None:
        self._next_look = float("inf")
        if self._run_id and self.isVisible():
            reading = api.run_diff.read(self._run_id, ALL)
            self._context.query(self, "state", reading, self._show_state, self._fail)

    def _show_state(self, state: State) -> None:
        self._state = state
        if state.run.is_open:
            self._next_look = time.monotonic() + max(_LIVE_SECONDS, state.seconds / _LIVE_SHARE)
        self._context.edits_seen.emit(state.run.id, bool(state.unchecked))
        self._commenting.show_state(state)
        if state.files and not self._commenting.is_drafting:
            self._read(state.files)

    def _read(self, files: Change) -> None:
        path = self._paths.get(run_id := self._run_id or "")
        if path and (files.new, path) != self._asked:
            self._asked = files.new, path
            reading = read(run_id, files.repository.as_posix(), files.new, path)
            self._context.query(self, "file", reading, self._show, self._fail)

    def _fail(self, error: Exception) -> None:
        is_same = self._contents and self._contents.path == self._paths.get(self._run_id or "")
        if not (is_same and self.editor.is_modified):  # What was typed stays within reach.
            self._asked = None
            self._say("The file cannot be shown", explain(error))

    def _say(self, title: str, text: str, contents: Contents | None = None) -> None:
        self._contents = contents
        self._message.set_text(title, printable(text))
        self._target.setVisible(bool(contents and _linked_path(contents)))
        self._pages.setCurrentWidget(self._message)
        self._show_bar()

    def _show(self, contents: Contents) -> None:
        before, self._contents, line, self._line = self._contents, contents, self._line, None
        is_other = not before or before.path != contents.path
        if contents.text and self._run_id:
            self.editor.show_file(self._run_id, contents)
            if line:
                self.editor.view.go_to(line)
        if is_other or line:
            self._wants_source = bool(line) or self.editor.is_modified
        self._show_page()
        if is_other:
            self._markdown.verticalScrollBar().setValue(0)
        if line is not None:
            self.activateWindow()
            self._take_focus()

    def _show_page(self) -> None:
        if not (contents := self._contents):
            return
        file = contents.file
        if contents.text and (self._wants_source or not _has_preview(contents)):
            self._pages.setCurrentWidget(self.editor)
        elif contents.picture is not None:
            self._picture.show_picture(contents.picture)
            self._pages.setCurrentWidget(self._picture)
        elif contents.text:
            self._markdown.show_text(self.editor.view.text()[: 2 * LONGEST_MARKDOWN])
            self._pages.setCurrentWidget(self._markdown)
        elif file.version.mode == LINK_MODE:
            target = os.fsdecode(file.content or b"")[:500]
            outside = "" if _linked_path(contents) else " That is outside the fork: it is not read."
            self._say("A link", f"It leads to {target}.{outside}", contents)
        else:
            self._say("It cannot be shown here", f"{why_not_editable(contents)}.", contents)
        self._show_bar()

    def _show_bar(self) -> None:
        contents, state, view = self._contents, self._state, self.editor.view
        self._bar.setVisible(bool(contents))
        self._follow_cursor()
        if not contents:
            return
        is_modified = bool(contents.text) and self.editor.is_modified
        is_source = self._pages.currentWidget() is self.editor
        can_edit = bool(state and state.can_edit and not why_not_editable(contents))
        view.set_editable(can_edit)
        view.takes_comments = bool(state and state.can_reply)
        view.marked = frozenset() if is_modified else self._notes.lines()
        view.highlight()
        self._name.setText(shown_name(contents.path))
        set_tooltip(self._name, contents.path)
        is_outdated = is_modified and self.editor.is_outdated
        status = "Changed since you began" if is_outdated else _status(contents, state)
        self._status.setText(status)
        set_tooltip(self._status, status)
        set_style(self._status, tone="warn" if is_outdated else "muted")
        waiting = len(state.history.reading.comments) if state and state.can_reply else 0
        self._send.setText(f"Send {plural(waiting, 'comment')}")
        self._send.setVisible(bool(waiting) and not is_modified)
        self._source.setText("Preview" if is_source else "Source")
        self._source.setVisible(bool(contents.text) and _has_preview(contents))
        self._drop.setVisible(is_modified)
        self._saving.setVisible(is_modified and can_edit)
        self._commenter.setVisible(view.takes_comments)

    def _follow_cursor(self) -> None:
        is_source = self._pages.currentWidget() is self.editor and not self.editor.is_modified
        path = self._contents.path if self._contents else "\0"
        self._notes.follow(path, self.editor.view.line if is_source else 0)

    def _take_focus(self) -> None:
        (self._pages.currentWidget() or self).setFocus()

    def _toggle_source(self) -> None:
        self._wants_source = not self._wants_source
        self._show_page()
        self._take_focus()

    def _comment(self) -> None:
        if not ((contents := self._contents) and self.editor.view.takes_comments):
            return
        first, last, quote = 0, 0, ""
        if self._pages.currentWidget() is self.editor:
            if self.editor.is_modified:
                self._context.notify("Save or drop your changes first: the author has other lines.")
                return
            first, last, quote = self.editor.view.selected_lines()
        spot = Spot(contents.path, Side.NEW, last)
        tree = None if contents.file.is_ignored else contents.tree
        self._commenting.start(spot, tree, quote, first if first < last else None)

    def _save(self, content: bytes) -> None:
        def failed(error: Exception) -> None:
            self._context.report(error)
            self._reload()

        if (contents := self._contents) and content == contents.file.content:
            self.editor.drop_changes()  # What was typed was taken out again.
        elif self._run_id and contents:
            version = contents.file.version
            writing = api.review.write_file(self._run_id, version.path, version.blob, content)
            self._context.act(f"Saving {version.path}", writing, lambda _: self._reload(), failed)

    def _open_beside(self, written: str) -> None:
        if self._run_id and self._contents:
            path = posixpath.join(posixpath.dirname(self._contents.path), written)
            show_file(self._context, FileJump(self._run_id, posixpath.normpath(path).lstrip("/")))

    def _open_target(self) -> None:
        if self._run_id and self._contents and (path := _linked_path(self._contents)):
            show_file(self._context, FileJump(self._run_id, path))

    def _open_elsewhere(self) -> None:
        if self._run_id and self._contents:
            line = self.editor.view.line if self._contents.text else 1
            open_in_editor(self._context, self._run_id, self._contents.path, line)


def _has_preview(contents: Contents) -> bool:
    is_short = bool(contents.text and len(contents.text.shown) <= LONGEST_MARKDOWN)
    return contents.picture is not None or (is_short and contents.path.lower().endswith(_MARKDOWN))


def _linked_path(contents: Contents) -> str | None:
    """Where a link leads, if that is inside the fork."""
    if contents.file.version.mode != LINK_MODE:
        return None
    target = os.fsdecode(contents.file.content or b"")
    path = posixpath.normpath(posixpath.join(posixpath.dirname(contents.path), target))
    return None if path.partition("/")[0] in ("", "..") else path


def _status(contents: Contents, state: State | None) -> str:
    text, words = contents.text, []
    if contents.size:
        words.append(f"{contents.size.width():,} × {contents.size.height():,}")
    if not text:
        return " · ".join([*words, byte_size(contents.file.version.size)])
    if text.encoding != "UTF-8":
        words.append(f"Read as {text.encoding}")
    if contents.path.lower().endswith(_MARKDOWN) and not _has_preview(contents):
        words.append("Too long for a preview")
    if why := why_not_editable(contents):
        words.append(f"Read-only. {why}")
    elif state and not state.can_edit:
        words.append("Read-only while the run works" if state.run.is_active else "Read-only")
    return " · ".join(words)
