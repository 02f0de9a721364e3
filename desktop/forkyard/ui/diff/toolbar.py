"""The diff's buttons, and the menu that lists every key."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QWidget

from forkyard.system.text import plural
from forkyard.ui.widgets import action, button, icon_button, row, set_tooltip

if TYPE_CHECKING:
    from forkyard.ui.diff.viewer import DiffViewer


_ROOM_FOR_THE_TABS = 300


class Toolbar(QWidget):
    def __init__(self, viewer: "DiffViewer") -> None:
        super().__init__()
        self._viewer = viewer
        self._files = button("", viewer.toggle_tree, flat=True)
        self._files.setAccessibleName("File tree")
        self._unified = button("Unified", lambda: viewer.set_split(False), flat=True)
        self._split = button("Split", lambda: viewer.set_split(True), flat=True)
        for toggle in (self._files, self._unified, self._split):
            toggle.setCheckable(True)
        # The counts leave whitespace out too, so the choice has to show.
        self._ignoring = button("Whitespace ignored", viewer.toggle_whitespace, link=True)
        self._more = icon_button("ellipsis", "More diff actions", self._open_menu)
        self._find = icon_button("search", "Search the diff", viewer.find_bar.open)
        views = self._unified, self._split
        self._row = row(self._ignoring, self._files, *views, self._find, self._more, spacing=2)
        self.setLayout(self._row)
        self.menu = QMenu(self)
        self._fill_menu()
        canvas = viewer.canvas
        canvas.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        canvas.customContextMenuRequested.connect(
            lambda at: self.menu.popup(canvas.mapToGlobal(at))
        )

    def add_first(self, widget: QWidget) -> None:
        self._row.insertWidget(0, widget)

    def refresh(self) -> None:
        viewer = self._viewer
        contents = viewer.canvas.feed.contents
        files, viewed = len(contents.files), len(viewer.canvas.viewed_paths(contents))
        self._more.setEnabled(bool(files))
        self._files.setVisible(bool(files))
        self._files.setText(f"{viewed:,} of {files:,} viewed" if viewed else plural(files, "file"))
        set_tooltip(self._files, f"+{contents.added:,} −{contents.removed:,}. File tree (T)")
        self._ignoring.setVisible(viewer.ignores_whitespace)
        # Where they would run into the tabs, these go. The menu has the same commands.
        spare = (self._unified, self._split, self._find)
        parts = self.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly)
        wanted = (
            part for part in parts if part in spare or not (part.isHidden() or part.isWindow())
        )
        needed = sum(part.sizeHint().width() for part in wanted)
        for each in spare:
            each.setVisible(bool(files) and viewer.width() >= needed + _ROOM_FOR_THE_TABS)
        self._files.setChecked(not viewer.tree.isHidden())
        self._unified.setChecked(not viewer.canvas.split)
        self._split.setChecked(viewer.canvas.split)
        self._whitespace.setChecked(viewer.ignores_whitespace)
        self._wrap.setChecked(viewer.canvas.wraps)
        for command in self._editing:
            command.setVisible(viewer.canvas.is_editable)
        for command in (self._comment, self._send):
            command.setVisible(viewer.controls.takes_comments)

    def _fill_menu(self) -> None:
        viewer, controls, keys = self._viewer, self._viewer.controls, QKeySequence.StandardKey
        self._comment = self._add("Comment here", controls.comment, "C")
        self._send = self._add("Reply with the comments", controls.send_wanted.emit, "R")
        self._editing = [
            self._add("Edit here", controls.edit, "E"),
            self._add("Open in your editor", controls.open_editor, "Shift+E"),
            self._add("Discard the lines or the hunk", controls.discard, "D"),
            self._add("Discard the file", controls.discard_file, "Shift+D"),
            self._add("Undo", controls.undo_wanted.emit, keys.Undo),
        ]
        if viewer.is_on_server:
            self._editing.pop(1).setVisible(False)
        self.menu.addSeparator()
        self._add("Copy", controls.copy, keys.Copy)
        self._add("Copy the file's path", controls.copy_path, "Y")
        self._add("Select all", controls.select_all, keys.SelectAll)
        self.menu.addSeparator()
        self._add("Next change", lambda: controls.next_change(1), "N")
        self._add("Previous change", lambda: controls.next_change(-1), "P")
        self._add(
            "Next finding or comment", lambda: controls.next_comment(backward=False), "Shift+N"
        )
        self._add(
            "Previous finding or comment", lambda: controls.next_comment(backward=True), "Shift+P"
        )
        self._add("Next file", lambda: controls.next_file(1), "J")
        self._add("Previous file", lambda: controls.next_file(-1), "K")
        self.menu.addSeparator()
        self._add("Mark as viewed", lambda: controls.toggle_viewed(controls.current_file()), "V")
        self._add(
            "Fold or open the file", lambda: controls.toggle_fold(controls.current_file()), "X"
        )
        self._add("Fold all files", lambda: viewer.canvas.fold_all(True), "Shift+X")
        self._add("Open all files", lambda: viewer.canvas.fold_all(False), "Shift+O")
        self.menu.addSeparator()
        self.menu.addAction(viewer.find_bar.open_action)
        self._add("Unified or split", lambda: viewer.set_split(not viewer.canvas.split), "S")
        self._add("Show or hide the file tree", viewer.toggle_tree, "T")
        self._wrap = self._add(
            "Wrap long lines", lambda: viewer.set_wrapping(not viewer.canvas.wraps), "L"
        )
        self._wrap.setCheckable(True)
        self._whitespace = self._add("Ignore whitespace", viewer.toggle_whitespace, "W")
        self._whitespace.setCheckable(True)

    def _add(
        self, text: str, handler: Callable[[], object], key: str | QKeySequence.StandardKey
    ) -> QAction:
        made = action(self.menu, text, handler, key)
        made.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        made.setShortcutVisibleInContextMenu(True)
        self._viewer.canvas.addAction(made)
        return made

    def _open_menu(self) -> None:
        corner = QPoint(self._more.width() - self.menu.sizeHint().width(), self._more.height())
        self.menu.popup(self._more.mapToGlobal(corner))
