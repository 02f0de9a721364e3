"""Carries "show this line" from elsewhere to the Diff or the Files tab, which may not exist yet."""

from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from forkyard import api
from forkyard.api.values.runs import Change
from forkyard.diffs.model import Side, Spot
from forkyard.ui.context import Context


class Jump(NamedTuple):
    run_id: str
    tree: str | None
    spot: Spot


class FileJump(NamedTuple):
    run_id: str
    path: str
    line: int = 0
    files: Change | None = None  # If they are at hand, the fork need not be read first.


class Jumps(QObject):
    posted = Signal()
    waiting: Jump | None = None
    file: FileJump | None = None


def jumps_of(context: Context) -> Jumps:
    return context.findChild(Jumps) or Jumps(context)


def jump_to(context: Context, jump: Jump) -> None:
    jumps = jumps_of(context)
    jumps.waiting = jump
    context.open_run(jump.run_id, "diff")
    jumps.posted.emit()


def show_file(context: Context, jump: FileJump) -> None:
    jumps = jumps_of(context)
    jumps.file = jump
    context.open_run(jump.run_id, "files")
    jumps.posted.emit()


def open_file(context: Context, run_id: str, path: str, line: int, tree: str | None = None) -> None:
    """In the diff, if that has the file, and else in Files. `tree` is what the line is of."""

    def show(outside: int | None) -> None:
        if outside is None:
            jump_to(context, Jump(run_id, tree, Spot(path, Side.NEW, line)))
        else:
            show_file(context, FileJump(run_id, path, outside))

    context.act("Opening the file", api.files.line_outside_diff(run_id, path, line, tree), show)
