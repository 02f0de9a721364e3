"""Carries out what the user chose for a run, asking first where more is needed."""

from functools import partial

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

from forkyard.projects.settings import UntrustedError
from forkyard.runs.commands import table
from forkyard.runs.records import Run
from forkyard.runs.status import Reason
from forkyard.ui.context import Context
from forkyard.ui.projects.trust import TrustDialog
from forkyard.ui.run.publishing import MergeDialog, PullRequestDialog
from forkyard.ui.run.questions import BudgetDialog, RejectDialog, SwitchDialog
from forkyard.ui.widgets import confirm


def perform(context: Context, parent: QWidget, command: table.Command, run: Run) -> None:
    ledger = context.ledger
    match command:
        case table.REPLY:
            context.open_run(run.id, "reply")
        case table.COMPARE:
            context.open_run(run.id, "race")
        case table.COPY_ID:
            QGuiApplication.clipboard().setText(run.id)
            context.notify(f"Copied {run.id}")
        case table.MERGE:
            MergeDialog(parent, context, run).open(modal=False)
        case table.PULL_REQUEST:
            PullRequestDialog(parent, context, run).open(modal=False)
        case table.REJECT:
            RejectDialog(parent, context, run).open()
        case table.SWITCH:
            SwitchDialog(parent, context, run).open()
        case table.RESUME if run.reason == Reason.OVER_BUDGET:
            BudgetDialog(parent, context, run).open()
        case table.PROMOTE:
            context.act(
                "Promoting",
                lambda: table.PROMOTE.perform(ledger, run.id),
                lambda branch: context.notify(f"Created the branch {branch}."),
            )
        case table.APPROVE:
            context.act("Approving", lambda: table.APPROVE.perform(ledger, run.id, run.tree))
        case table.ACCEPT:
            confirm(
                parent,
                "Accept this change without an approval?",
                "It is committed as it stands, and you can then merge it. The run and the commit "
                "will say that you accepted it, not that it was approved.",
                "Accept",
                lambda: context.act(
                    "Accepting", lambda: table.ACCEPT.perform(ledger, run.id, run.tree)
                ),
            )
        case table.Action():
            refused = partial(_offer_remedy, context, parent, command, run)
            context.act(command.doing, partial(command.perform, ledger, run.id), on_error=refused)


def _offer_remedy(
    context: Context, parent: QWidget, command: table.Command, run: Run, error: Exception
) -> None:
    project = context.project
    if isinstance(error, UntrustedError) and project and project.id == run.project_id:
        again = partial(perform, context, parent, command, run)
        TrustDialog(parent, context, project, error, again).open()
    else:
        context.report(error)
