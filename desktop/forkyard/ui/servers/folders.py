"""Asks for a folder of the machine that the window shows."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QLineEdit, QListWidget, QListWidgetItem, QWidget

from forkyard import api
from forkyard.ui.context import Context
from forkyard.ui.theme import icon
from forkyard.ui.widgets import Dialog, label, named

Chosen = Callable[[Path], object]


def choose_folder(context: Context, parent: QWidget, title: str, then: Chosen) -> None:
    if context.server:
        FolderDialog(parent, context, title, then).open()
        return
    dialog = QFileDialog(parent.window(), title, str(Path.home()))
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    dialog.setOption(QFileDialog.Option.ShowDirsOnly)
    dialog.fileSelected.connect(lambda path: then(Path(path)))
    dialog.open()


class FolderDialog(Dialog):
    """A path to type, above the folders that it could go on with."""

    def __init__(self, parent: QWidget, context: Context, title: str, then: Chosen) -> None:
        super().__init__(parent, title, "Open")
        self._context, self._then = context, then
        self._inside: str | None = None
        self._names: list[str] = []
        self._path = named(QLineEdit("~/"), "Folder")
        self._list = named(QListWidget(), "Folders")
        self._list.setMinimumHeight(220)
        for part in (label(f"A folder on {context.server}", "muted"), self._path, self._list):
            self.body.addWidget(part)
        self._path.textChanged.connect(self._follow)
        self._list.itemActivated.connect(self._enter)
        self._path.setFocus()
        self._path.deselect()
        self._follow()

    def submit(self) -> None:
        picked = self._list.selectedItems()
        typed = f"{self._inside}{picked[0].text()}" if picked else self._path.text().strip()
        self._context.act("Looking", api.transfers.folder(typed), **self.working(self._then))

    def _follow(self) -> None:
        def keep(names: list[str]) -> None:
            self._names = names
            self._show()

        if (inside := "".join(self._path.text().rpartition("/")[:2])) != self._inside:
            self._inside, self._names = inside, []
            self._context.query(self, "folders", api.transfers.folders_in(inside), keep)
        self._show()

    def _show(self) -> None:
        begun = self._path.text().rpartition("/")[2].casefold()
        self._list.clear()
        for name in self._names:
            if name.casefold().startswith(begun):
                QListWidgetItem(icon("folder"), name, self._list)

    def _enter(self, item: QListWidgetItem) -> None:
        self._path.setText(f"{self._inside}{item.text()}/")
