"""The list that a starting window gets from the supervisor."""

import subprocess
import sys
import threading

from PySide6.QtCore import QRect, Qt
from PySide6.QtWidgets import QDockWidget

from forkyard.api import wire
from forkyard.api.client import Client
from forkyard.system import supervision
from forkyard.ui.boot import startup
from forkyard.ui.boot.first_list import FirstRunList, ask_supervisor, place_of_list
from forkyard.ui.saved_state import SavedState
from tests.support.clicks import click_row, until
from tests.support.commands import wait_for
from tests.support.windows import run_list

TELL_AT_THE_FIRST_PAINT = """
import os, sys
from forkyard.cli.main import main
from forkyard.ui.boot import startup
from forkyard.ui.panels.runs.delegate import RunDelegate

def paint_row(self, painter, box, line):
    print(line.title, {"sqlalchemy", "pydantic"} & set(sys.modules), flush=True)
    os._exit(0)

RunDelegate._paint_row, startup.HEAD_START_SECONDS = paint_row, 100
sys.argv[1:] = []
main()
"""


def test_it_is_painted_before_the_core_is_loaded(yard, tmp_path, monkeypatch):
    monkeypatch.setenv("DISPLAY", "offscreen")
    yard.start("Fix the cart")
    wait_for(lambda: ask_supervisor(None, SavedState()))
    command = [sys.executable, "-c", TELL_AT_THE_FIRST_PAINT]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert done.stdout == "Fix the cart set()\n", done.stderr


def test_a_run_that_is_chosen_in_it_opens_in_the_window(yard, launch, monkeypatch):
    older, _ = yard.run("Older"), yard.run("Newer")
    monkeypatch.setattr(supervision, "ask", lambda asked: wire.answer(Client(yard.ledger), asked))
    chosen, open_data = threading.Event(), startup._open_data
    show = FirstRunList.show

    def show_and_choose(first):
        show(first)
        click_row(first, 2)
        chosen.set()

    monkeypatch.setattr(FirstRunList, "show", show_and_choose)
    monkeypatch.setattr(startup, "_open_data", lambda *given: chosen.wait(90) and open_data(*given))
    shell = launch()
    until(lambda: shell.context.selected_run == older.id and not shell.findChild(FirstRunList))


def test_it_stands_where_the_list_will_be(launch):
    def place_in(shell):
        view = run_list(shell)
        return QRect(view.mapTo(shell, view.rect().topLeft()), view.size())

    shell = launch()
    assert place_of_list(shell) == place_in(shell)
    shell.resizeDocks([shell.findChild(QDockWidget, "Runs")], [250], Qt.Orientation.Horizontal)
    until(lambda: place_in(shell).width() == 250)
    moved = place_in(shell)
    shell.close()
    assert place_of_list(shell) == moved
