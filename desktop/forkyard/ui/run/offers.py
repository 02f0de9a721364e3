"""A menu of the commands that a run takes."""

from collections.abc import Callable, Iterable
from functools import partial

from PySide6.QtWidgets import QMenu

from forkyard.api.values.runs import Command, Run
from forkyard.ui.widgets import action


def fill_menu(
    menu: QMenu, run: Run, commands: Iterable[Command], perform: Callable[[Command, Run], object]
) -> None:
    for command in commands:
        action(menu, command.label_for(run), partial(perform, command, run))
