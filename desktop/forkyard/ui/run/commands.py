"""Carries out what the user chose for a run, asking first where more is needed."""

from functools import partial

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

from forkyard import api
from forkyard.api.values.projects import UntrustedError
from forkyard.api.values.runs import MergeOptions, Reason, Run, table
from forkyard.system.errors import Remedy
from forkyard.ui.context import Context
from forkyard.ui.projects.trust import TrustDialog
from forkyard.ui.run.price import PriceDialog, missing_price
from forkyard.ui.run.publishing import queue_merge, typed_message
from forkyard.ui.run.questions import BudgetDialog, RejectDialog, SwitchDialog
from forkyard.ui.terminal.opening import take_over
from forkyard.ui.widgets import confirm


def perform(context: Context, parent: QWidget, command: table.Command, run: Run) -> None:
    match command:
        case table.REPLY:
            context.open_run(run.id, "reply")
        case table.COMPARE:
            context.open_run(run.id, "race")
        case table.COPY_ID:
            QGuiApplication.clipboard().setText(run.id)
            context.notify(f"Copied {run.id}")
        case table.MERGE if run.target:
            _merge(context, parent, run)
        case table.MERGE | table.MERGE_AS:
            context.open_run(run.id, "merge")
        case table.FIX_AND_MERGE:
            context.act("Queueing", queue_merge(run, MergeOptions(fix=True)))
        case table.PULL_REQUEST:
            context.open_run(run.id, "open pull request")
        case table.SEE_PULL_REQUEST:
            context.open_run(run.id, "pull request")
        case table.CHECK_AND_MERGE:
            checking = api.runs.check_and_merge(run.id, typed_message(context, run))
            context.act("Checking", checking)
        case table.RENAME:
            context.open_run(run.id, "rename")
        case table.TAKE_OVER:
            take_over(context, run.id)
        case table.REJECT:
            RejectDialog(parent, context, run).open()
        case table.SWITCH:
            SwitchDialog(parent, context, run).open()
        case table.RESUME if run.reason == Reason.OVER_BUDGET:
            BudgetDialog(parent, context, run).open()
        case table.RESUME if name := missing_price(context, run.detail):
            PriceDialog(parent, context, name, run.detail, api.runs.resume(run.id)).open()
        case table.PROMOTE:
            context.act(
                "Promoting",
                api.merges.promote(run.id),
                lambda branch: context.notify(f"Created the branch {branch}."),
            )
        case table.APPROVE:
            context.act("Approving", api.runs.approve(run.id, run.tree))
        case table.ACCEPT:
            confirm(
                parent,
                "Accept this change without an approval?",
                "It is committed as it stands, and you can then merge it. The run and the commit "
                "will say that you accepted it, not that it was approved.",
                "Accept",
                lambda: context.act("Accepting", api.runs.accept(run.id, run.tree)),
            )
        case table.Action():
            refused = partial(_offer_remedy, context, parent, command, run)
            context.act(command.doing, api.runs.perform(command.label, run.id), on_error=refused)


def _merge(context: Context, parent: QWidget, run: Run, *, ignore_edits: bool = False) -> None:
    options = MergeOptions(message=typed_message(context, run), ignore_edits=ignore_edits)
    remedies = {
        Remedy.INCLUDE_EDITS: partial(perform, context, parent, table.INCLUDE_EDITS, run),
        Remedy.IGNORE_EDITS: partial(_merge, context, parent, run, ignore_edits=True),
        Remedy.NAME_TARGET: partial(context.open_run, run.id, "merge"),
    }
    context.act(
        "Queueing the merge", queue_merge(run, options), on_error=context.offering(remedies)
    )


def _offer_remedy(
    context: Context, parent: QWidget, command: table.Command, run: Run, error: Exception
) -> None:
    project = context.project
    if isinstance(error, UntrustedError) and project and project.id == run.project_id:
        again = partial(perform, context, parent, command, run)
        TrustDialog(parent, context, project, error, again).open()
    else:
        budget = {Remedy.RAISE_BUDGET: lambda: BudgetDialog(parent, context, run).open()}
        context.offering(budget)(error)
