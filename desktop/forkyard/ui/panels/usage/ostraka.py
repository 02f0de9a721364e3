"""File > Import from ostraka."""

from pathlib import Path

from PySide6.QtWidgets import QPlainTextEdit, QWidget
from shiboken6 import isValid

from forkyard import api
from forkyard.api.imports import ImportResult
from forkyard.api.values.projects import Project
from forkyard.system.text import printable
from forkyard.ui.context import Context
from forkyard.ui.servers.folders import choose_folder
from forkyard.ui.widgets import Dialog, label


def import_ostraka(context: Context, parent: QWidget) -> None:
    def start(folder: Path) -> None:
        importing = api.imports.ostraka(folder)
        context.act("Importing runs", importing, lambda done: _tell(context, parent, *done))

    choose_folder(context, parent, "Choose an ostraka workspace", start)


def _tell(context: Context, parent: QWidget, result: ImportResult, projects: list[Project]) -> None:
    if projects and context.project not in projects:
        context.set_project(projects[0])
    context.notify(result.summary())
    if result.warnings and isValid(parent):
        dialog = Dialog(parent, result.summary(), "OK", width=640)
        dialog.cancel_button.hide()
        warnings = QPlainTextEdit(printable("\n".join(result.warnings[:1000])), readOnly=True)
        warnings.setAccessibleName("Warnings")
        dialog.body.addWidget(label("Some things could not be read:", "muted"))
        dialog.body.addWidget(warnings)
        dialog.open()
