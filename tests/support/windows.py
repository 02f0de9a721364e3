"""Fixtures for tests of widgets and of the whole window."""

import gc
import sys
import traceback

import pytest
from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QApplication, QLabel, QListView, QMainWindow, QMenu, QWidget

from forkyard.api.client import Client
from forkyard.reports.inbox import Section
from forkyard.settings.files import usable_settings, user_settings
from forkyard.ui.context import Context
from forkyard.ui.saved_state import SavedState
from tests.support.clicks import cells, click, find, press, settle, texts, type_into, until


def make_context(ledger, saved=None):
    context = Context(Client(ledger), usable_settings(), ledger.last_seq(), saved or SavedState())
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
def opened_urls(monkeypatch):
    urls = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: not urls.append(url.toString()))
    return urls


class _Strays(QObject):
    """A part that is shown before it has a parent flashes up as a window, and takes the focus."""

    def __init__(self):
        super().__init__()
        self.found = []

    def eventFilter(self, watched, event):
        is_shown = event.type() == QEvent.Type.Show and isinstance(watched, QWidget)
        if (
            is_shown
            and not watched.parent()
            and not isinstance(watched, QMainWindow | QMenu | QListView)
        ):
            self.found.append("".join(traceback.format_stack(limit=4)[:-1]))
        return False


@pytest.fixture
def no_strays(qapp):
    qapp.installEventFilter(strays := _Strays())
    yield
    qapp.removeEventFilter(strays)
    assert not strays.found, "\n".join(strays.found)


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

    def launch(folder=None, server=""):
        end()
        shell = Shell(server)
        shell.show()
        shell.activateWindow()
        running.append(Startup(shell, folder))
        until(lambda: shell.centralWidget() and not isinstance(shell.centralWidget(), QLabel))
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


@pytest.fixture(params=["mouse", "keyboard"])
def use(request):
    """Works a button or a check box."""

    def by_keyboard(root, name):
        widget = until(lambda: (found := find(root, name)) and found.isEnabled() and found)
        assert widget.focusPolicy() & Qt.FocusPolicy.TabFocus
        press(widget, "Space")

    return click if request.param == "mouse" else by_keyboard
