"""`python -m tests.servers.laptop STEP`: the window on "box" as a process, and someone at it."""

import os
import sys
import traceback

from PySide6.QtCore import QTimer

from forkyard.cli.main import main
from forkyard.ui.boot.shell import Shell
from tests.support.clicks import click, click_row, find, pick, until
from tests.support.windows import inbox, new_run, run_list, says


def start(window):
    form = new_run(window, "Count to two")
    pick(find(form, "Author"), "claude")
    click(form, "Split into tasks")
    click(window, "Agree and start")
    until(lambda: find(window, "Pause"))


def merge(window):
    until(lambda: inbox(window)[:1] == ["Ready to merge: 1"])
    click_row(run_list(window), 1)
    click(window, "Merge into main")
    until(lambda: inbox(window)[:1] == ["Done: 1"])


def use(window, step):
    try:
        says(window, "On box")
        {"start": start, "merge": merge}[step](window)
        print("done", flush=True)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


if __name__ == "__main__":
    step, sys.argv[1:] = sys.argv[1], ["--on", "box"]
    Shell.showEvent = lambda window, _: QTimer.singleShot(500, lambda: use(window, step))
    main()
