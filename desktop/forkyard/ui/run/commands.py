"""Carries out what the user chose for a run, asking first where more is needed."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

from forkyard.forks.programs import run_in_terminal
from forkyard.ledger.store import Ledger
from forkyard.projects.settings import UntrustedError
from forkyard.runs.commands import table
from forkyard.runs.merging.entries import MergeOptions
from forkyard.runs.records import Run, run_fork
from forkyard.runs.status import Reason
from forkyard.runs.terminal.take_over import require_session
from forkyard.system.errors import Remedy
from forkyard.ui.context import Context
from forkyard.ui.projects.trust import TrustDialog
from forkyard.ui.run.publishing import queue_merge, typed_message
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
        case table.MERGE if run.target:
            _merge(context, parent, run)
        case table.MERGE | table.MERGE_AS:
            context.open_run(run.id, "merge")
        case table.PULL_REQUEST:
            context.open_run(run.id, "pull request")
        case table.CHECK_AND_MERGE:
            checking = partial(
                table.CHECK_AND_MERGE.perform, ledger, run.id, typed_message(context, run)
            )
            context.act("Checking", checking)
        case table.RENAME:
            context.open_run(run.id, "rename")
        case table.TAKE_OVER:
            opening = partial(_take_over, ledger, run, context.settings.window.terminal)
            context.act("Opening a terminal", opening)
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


def _merge(context: Context, parent: QWidget, run: Run, *, ignore_edits: bool = False) -> None:
    options = MergeOptions(message=typed_message(context, run), ignore_edits=ignore_edits)
    remedies = {
        Remedy.INCLUDE_EDITS: partial(perform, context, parent, table.INCLUDE_EDITS, run),
        Remedy.IGNORE_EDITS: partial(_merge, context, parent, run, ignore_edits=True),
        Remedy.NAME_TARGET: partial(context.open_run, run.id, "merge"),
    }
    queueing = partial(queue_merge, context.ledger, run.id, options)
    context.act("Queueing the merge", queueing, on_error=context.offering(remedies))


def _take_over(ledger: Ledger, run: Run, terminal: Sequence[str]) -> None:
    require_session(ledger, run.id)
    with ledger.read() as db:
        fork = run_fork(db, run)
    run_in_terminal(fork, terminal, "take-over", run.id)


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
