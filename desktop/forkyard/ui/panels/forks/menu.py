"""A fork's menus. What it cannot do just now, or its provider cannot do at all, is disabled."""

from PySide6.QtWidgets import QMenu

from forkyard.api.values.forks import ListedFork
from forkyard.ui.panels.forks.commands import ForkCommands
from forkyard.ui.terminal.opening import HAS_EMULATOR
from forkyard.ui.widgets import action


def fill_open_menu(menu: QMenu, commands: ForkCommands) -> None:
    """The ways into a fork."""
    is_active = commands.fork.status == "active"
    is_here = is_active and commands.fork.is_on_disk
    editor = action(menu, "Open in editor", commands.open_editor, enabled=is_here)
    action(menu, "Open terminal", commands.open_terminal, enabled=is_active)
    if HAS_EMULATOR:
        action(menu, "Open system terminal", commands.open_system_terminal, enabled=is_active)
    files = action(menu, "Show in file manager", commands.show_folder, enabled=is_here)
    for each in (editor, files):
        each.setVisible(not commands.context.server)
    action(menu, "Copy path", commands.copy_path)
    action(menu, "Run the app", commands.run_app, enabled=is_active)


def fill_fork_menu(menu: QMenu, commands: ForkCommands, listed: ListedFork) -> None:
    fork = commands.fork
    is_active = fork.status == "active"
    is_free = is_active and not listed.in_use
    fill_open_menu(menu, commands)
    menu.addSeparator()
    action(menu, "Show diff", commands.show_diff, enabled=is_active or bool(fork.frozen_tree))
    action(menu, "Show its run", commands.show_run, enabled=bool(fork.run_id))
    action(menu, "Details", commands.show_details)
    menu.addSeparator()
    if is_free and not fork.is_set_up:
        action(menu, "Run set-up", commands.set_up)
    action(menu, "Start a run here", commands.start_run, enabled=is_free)
    action(menu, "Merge back", commands.merge_back, enabled=is_free)
    menu.addSeparator()
    action(menu, "Remove…", commands.remove, enabled=fork.status != "removed")
    action(menu, "Restore", commands.restore, enabled=not is_active)
