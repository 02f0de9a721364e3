"""The run list as the supervisor gives it, shown while the window still loads the core."""

import json
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QRect, Qt
from PySide6.QtWidgets import QListWidget

from forkyard.api.lines import FirstList, Line
from forkyard.system import supervision
from forkyard.ui.boot.shell import Shell
from forkyard.ui.panels.runs.delegate import RunDelegate
from forkyard.ui.saved_state import SavedState
from forkyard.ui.theme import apply_theme, colours

LINES = 40


def ask_supervisor(folder: Path | None, saved: SavedState) -> FirstList | None:
    """Blocks. The message is spelled out, as importing its request would load the core."""
    arguments = {
        "folder": folder and str(folder),
        "last_project": saved.get("project", ""),
        "folded": saved.get("folded", "").split(","),
        "limit": LINES,
    }
    message = json.dumps({"request": "inbox.first_list", "arguments": arguments})
    if not (answer := supervision.ask(message.encode())):
        return None
    from forkyard.api.encoding import loads, typed

    found: FirstList | None = typed(loads(answer).get("result"), FirstList | None)
    return found


def place_of_list(shell: Shell) -> QRect:
    """Where the window last had its list, or first has it. Empty if it was out of sight."""
    match shell.saved.get("list", list[int]()):
        case [int(left), int(top), int(width), int(height)]:
            return QRect(left, top, width, height)
    return QRect(0, 120, max(min(shell.width() // 5, 320), 200), shell.height() - 151)


class FirstRunList(QListWidget):
    def __init__(self, shell: Shell, first: FirstList) -> None:
        apply_theme(first.theme)
        super().__init__(shell)
        # Merging has to wait for the window. A run that is chosen here is opened there.
        self._lines = lines = [replace(line, offers_merge_all=False) for line in first.lines]
        self.setItemDelegate(
            RunDelegate(self, lines.__getitem__, lambda at: lines[at].kind == "heading")
        )
        self.addItems([""] * len(lines))
        self.setAccessibleName("Runs, loading")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setStyleSheet(f"QListWidget {{ background: {colours().panel.name()} }}")
        self.setGeometry(place_of_list(shell))
        self.show()
        self.repaint()

    def chosen(self) -> Line | None:
        return next((self._lines[index.row()] for index in self.selectedIndexes()), None)
