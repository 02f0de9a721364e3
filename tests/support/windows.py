"""Fixtures for tests of widgets and of the whole window."""

import gc
import sys

import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import QApplication, QListView

from forkyard.runs.reports.inbox import Section
from forkyard.settings.files import usable_settings, user_settings
from forkyard.ui.context import Context
from forkyard.ui.saved_state import SavedState
from tests.support.clicks import cells, click, find, settle, texts, type_into, until


def make_context(ledger, saved=None):
    context = Context(ledger, usable_settings(), ledger.last_seq(), saved or SavedState())
    context.set_settings(user_settings())
    context.errors, context.notices = [], []
    context.error_shown.connect(lambda text, _: context.errors.append(text))
    context.notified.connect(context.notices.append)
    return context


def delete_windows():
    for widget in QApplication.topLevelWidgets():
        # A completer's list has no parent, but its completer deletes it.
        is_completion = isinstance(widget, QListView) and widget.windowType() == Qt.WindowType.Popup
        if widget.parent() is None and not is_completion:
            widget.hide()
            widget.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@pytest.fixture
def context(qtbot, ledger, project):
    """On the `project`. What it was told to show is in `.errors` and `.notices`."""
    gc.disable()  # As in the app: only the UI thread may free Qt objects.
    context = make_context(ledger)
    context.set_project(project)
    yield context
    context.close()
    context.saved.flush()
    delete_windows()
    gc.collect(0)
    gc.enable()


@pytest.fixture
def show(context):
    """`show(widget)` puts a widget on screen, waits for its loads and returns it."""
    kept = []

    def show(widget, width=1000, height=600):
        kept.append(widget)
        widget.resize(width, height)
        widget.show()
        widget.activateWindow()
        settle(context)
        return widget

    return show


@pytest.fixture
def window(context):
    """The whole window on the `project`, with its upkeep: queued runs get real workers."""
    from forkyard.ui.boot.shell import Shell
    from forkyard.ui.window import Window

    shell = Shell()
    shell.resize(1440, 900)
    shell.show()
    shell.activateWindow()
    shell.parts = Window(shell, context)
    settle(context)
    yield shell
    shell.saved.flush()


@pytest.fixture
def launch(qtbot, monkeypatch):
    """`launch(folder)` starts as `forkyard FOLDER` does, after ending the window before it."""
    from forkyard.ui.boot.shell import Shell
    from forkyard.ui.boot.startup import Startup

    running = []
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)

    def end():
        if running:
            running.pop().finish()
            delete_windows()

    def launch(folder=None):
        end()
        shell = Shell()
        shell.show()
        shell.activateWindow()
        running.append(Startup(shell, folder))
        until(shell.centralWidget)
        shell.context = running[0].context
        if shell.context:
            settle(shell.context)
        return shell

    gc.disable()
    yield launch
    end()
    gc.unfreeze()
    gc.enable()


def new_run(window, prompt=None):
    """Open New run with the mouse, wait until it is filled, and type the task."""
    from forkyard.ui.new_run.form import NewRunForm

    click(window, "New run")
    dialog = inline(window, NewRunForm)
    until(dialog.submit_button.isEnabled)
    if prompt is not None:
        type_into(find(dialog, "Prompt"), prompt)
    return dialog


def run_list(window):
    return until(lambda: find(window, "Runs", QListView))


def listed(window):
    """The Runs dock's rows, each as "title: state", without the headings."""
    return [row for row in inbox(window) if row.partition(":")[0] not in tuple(Section)]


def inbox(window):
    return [row[0] for row in cells(run_list(window))]


def row_of(window, title):
    rows = until(lambda: [n for n, row in enumerate(inbox(window)) if row.startswith(f"{title}:")])
    return rows[0]


def inline(window, kind):
    """Wait for a widget of this class to show in the window, and return it."""
    return until(
        lambda: next((each for each in window.findChildren(kind) if each.isVisible()), None)
    )


def titles(window):
    return [row.rpartition(": ")[0] for row in listed(window)]


def says(root, words):
    """Wait until a visible label or button has these words."""
    until(lambda: words in texts(root))
