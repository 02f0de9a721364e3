"""Carries "show this line" from another tab to the Diff tab, which may not exist yet."""

from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from forkyard import api
from forkyard.diffs.model import Side, Spot
from forkyard.ui.context import Context
from forkyard.ui.frame.desktop import open_in_editor


class Jump(NamedTuple):
    run_id: str
    tree: str | None
    spot: Spot


class Jumps(QObject):
    posted = Signal()
    waiting: Jump | None = None


def jumps_of(context: Context) -> Jumps:
    return context.findChild(Jumps) or Jumps(context)


def jump_to(context: Context, jump: Jump) -> None:
    jumps = jumps_of(context)
    jumps.waiting = jump
    context.open_run(jump.run_id, "diff")
    jumps.posted.emit()


def open_file(context: Context, run_id: str, path: str, line: int) -> None:
    """In the diff, if the run changed it, and else in the user's editor."""

    def show(in_diff: bool) -> None:
        if in_diff:
            jump_to(context, Jump(run_id, None, Spot(path, Side.NEW, line)))
        else:
            open_in_editor(context, run_id, path, line or 1)

    context.act("Opening the file", api.review.is_changed(run_id, path), show)
