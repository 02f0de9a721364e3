"""Carries out what the user chose for a fork."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

from forkyard import api
from forkyard.api.values.forks import Fork
from forkyard.api.values.projects import UntrustedError
from forkyard.api.values.runs import MERGEABLE, Run
from forkyard.ui.background.activity import StoppedError
from forkyard.ui.context import Context
from forkyard.ui.frame.desktop import open_path
from forkyard.ui.panels.forks.details import DetailsDialog
from forkyard.ui.panels.forks.diff import DiffDialog
from forkyard.ui.panels.forks.removal import RemovalDialog
from forkyard.ui.projects.trust import TrustDialog
from forkyard.ui.terminal import opening


@dataclass(frozen=True)
class ForkCommands:
    context: Context
    parent: QWidget
    fork: Fork

    def open_editor(self) -> None:
        chosen = self.context.settings.window.editor
        self.context.act("Opening the editor", api.forks.open_editor(self.fork, chosen))

    def open_terminal(self) -> None:
        opening.open_shell(self.context, self.fork)

    def open_system_terminal(self) -> None:
        opening.open_system_terminal(self.context, self.fork)

    def show_folder(self) -> None:
        open_path(self.context, lambda: Path(self.fork.path))

    def copy_path(self) -> None:
        QGuiApplication.clipboard().setText(self.fork.path)
        self.context.notify(f"Copied {self.fork.path}")

    def show_run(self) -> None:
        if self.fork.run_id:
            self.context.open_run(self.fork.run_id)

    def start_run(self) -> None:
        self.context.new_run(self.fork.id)

    def show_details(self) -> None:
        DetailsDialog(self.parent, self.context, self.fork).open(modal=False)

    def show_diff(self) -> None:
        DiffDialog(self.parent, self.context, self.fork).open(modal=False)

    def run_app(self) -> None:
        opening.run_app(self.context, self.fork.id)

    def remove(self) -> None:
        RemovalDialog(self.parent, self.context, self.fork).open(modal=False)

    def restore(self) -> None:
        def done(fork: Fork) -> None:
            new = [warning for warning in fork.warnings if warning not in self.fork.warnings]
            self.context.notify(" ".join([f"Restored {fork.name}.", *new]))

        label = f"Restoring {self.fork.name}"
        if all(each.label != label for each in self.context.activities):  # A double click.
            self.context.act(label, api.forks.restore(self.fork), done)

    def set_up(self) -> None:
        self.context.act(
            f"Setting up {self.fork.name}",
            api.forks.set_up(self.fork),
            lambda fork: self.context.notify(f"{fork.name} is ready at {fork.path}"),
            partial(self.trust_or_tell, self.set_up),
        )

    def merge_back(self) -> None:
        def gated(run: Run) -> None:
            self.context.open_run(run.id, "merge" if run.status in MERGEABLE else "diff")
            if run.status not in MERGEABLE:
                self.context.notify("Checks and review come first. Merge it once it is approved.")

        failed = partial(self.trust_or_tell, self.merge_back)
        self.context.act(f"Looking at {self.fork.name}", api.forks.gate(self.fork), gated, failed)

    def trust_or_tell(self, again: Callable[[], object], error: Exception) -> None:
        project = self.context.project
        if isinstance(error, UntrustedError) and project and project.id == self.fork.project_id:
            TrustDialog(self.parent, self.context, project, error, again).open()
        elif isinstance(error, StoppedError):
            self.context.notify(str(error))
        else:
            self.context.report(error)
