"""The parts of the window that are imported on first use, so that the run list shows sooner."""

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from forkyard.ui.boot.shell import Shell
from forkyard.ui.context import Context
from forkyard.ui.overview import Overview

if TYPE_CHECKING:
    from forkyard.ui.frame.home import Home
    from forkyard.ui.goal.view import GoalView
    from forkyard.ui.race.view import RaceView
    from forkyard.ui.run.view import RunView
    from forkyard.ui.terminal.panel import TerminalPanel


def run_view(context: Context, overview: Overview) -> "RunView":
    from forkyard.ui.run.view import RunView

    return RunView(context, overview)


def home(context: Context) -> "Home":
    from forkyard.ui.frame.home import Home

    return Home(context)


def start_tray(context: Context, shell: Shell) -> None:
    from forkyard.ui.tray import Tray

    Tray(context, shell)


def import_ostraka(context: Context, parent: QWidget) -> None:
    from forkyard.ui.panels.usage.ostraka import import_ostraka

    import_ostraka(context, parent)


def find_file(context: Context, parent: QWidget, run_id: str, by_text: bool) -> None:
    from forkyard.ui.files import finder

    finder.find_file(context, parent, run_id, finder.TEXT if by_text else finder.NAMES)


def review_pull_request(context: Context, parent: QWidget) -> None:
    from forkyard.ui.pull_request.dialogs import ReviewDialog

    if context.project:
        ReviewDialog(parent, context, context.project).open()
    else:
        context.notify("Open a project first.")


def schedules_page(context: Context) -> QWidget:
    from forkyard.ui.schedules.page import SchedulesPage

    return SchedulesPage(context)


def lead_view(context: Context) -> QWidget:
    from forkyard.ui.conversation.lead import LeadView

    return LeadView(context)


def agents_panel(context: Context) -> QWidget:
    from forkyard.ui.panels.agents.panel import AgentsPanel

    return AgentsPanel(context)


def forks_panel(context: Context) -> QWidget:
    from forkyard.ui.panels.forks.panel import ForksPanel

    return ForksPanel(context)


def handoffs_panel(context: Context) -> QWidget:
    from forkyard.ui.panels.handoffs.panel import HandoffsPanel

    return HandoffsPanel(context)


def ledger_panel(context: Context) -> QWidget:
    from forkyard.ui.panels.ledger.panel import LedgerPanel

    return LedgerPanel(context)


def usage_panel(context: Context) -> QWidget:
    from forkyard.ui.panels.usage.panel import UsagePanel

    return UsagePanel(context)


def merge_queue_panel(context: Context) -> QWidget:
    from forkyard.ui.panels.merge_queue import MergeQueuePanel

    return MergeQueuePanel(context)


def terminal_panel(context: Context) -> "TerminalPanel":
    from forkyard.ui.terminal.panel import TerminalPanel

    return TerminalPanel(context)


def adopt_session(context: Context, parent: QWidget) -> None:
    from forkyard.ui.terminal.adopting import AdoptDialog

    if context.project:
        AdoptDialog(parent, context, context.project).open()
    else:
        context.notify("Open a project first.")


def goal_view(context: Context, overview: Overview) -> "GoalView":
    from forkyard.ui.goal.view import GoalView

    return GoalView(context, overview)


def race_view(context: Context, overview: Overview) -> "RaceView":
    from forkyard.ui.race.view import RaceView

    return RaceView(context, overview)
