"""Saves what the dock shows as CSV, JSON or PNG."""

import json
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QWidget

from forkyard.api.values.reports import as_csv
from forkyard.system.files import write_atomically
from forkyard.ui.context import Context
from forkyard.ui.panels.usage.picture import picture_of, save_picture
from forkyard.ui.panels.usage.view import View


def export(context: Context, parent: QWidget, view: View, kind: str) -> None:
    """`kind` is "csv", "json" or "png"."""

    def save(name: str) -> None:
        path = Path(name)
        if kind == "png":
            write = partial(save_picture, path, picture_of(view.bars))
        else:
            write = partial(_save_rows, path, view, kind)
        context.act("Exporting usage", write, lambda _: context.notify(f"Saved {path}"))

    title = "scorecard" if view.choice.page == "scorecard" else "usage"
    dialog = QFileDialog(parent.window(), f"Export as {kind.upper()}", str(Path.home()))
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setNameFilter(f"{kind.upper()} files (*.{kind})")
    dialog.setDefaultSuffix(kind)
    dialog.selectFile(f"forkyard-{title}.{kind}")
    dialog.fileSelected.connect(save)
    dialog.open()


def _save_rows(path: Path, view: View, kind: str) -> None:
    columns, rows = view.exported()
    if kind == "csv":
        # Without the byte-order mark, Excel does not take it for UTF-8.
        write_atomically(path, as_csv(rows, columns).encode("utf-8-sig"))
    else:
        write_atomically(path, f"{json.dumps(rows, indent=2)}\n".encode())
