"""Carries out what the user chose for a run, asking first where more is needed."""

from collections.abc import Callable
from functools import partial

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

from forkyard.ledger.store import Ledger
from forkyard.presence import pausing
from forkyard.presence.queries import present_agents
from forkyard.runs import actions
from forkyard.runs.publish import merge
from forkyard.runs.queue.dispatch import move_in_queue
from forkyard.runs.records import Run, runs_with_status
from forkyard.runs.review import decisions
from forkyard.runs.status import RunStatus
from forkyard.ui.context import Context
from forkyard.ui.run.offers import Command
from forkyard.ui.run.publishing import MergeDialog, PullRequestDialog
from forkyard.ui.run.questions import BudgetDialog, RejectDialog, SwitchDialog
from forkyard.ui.widgets import confirm


def perform(context: Context, parent: QWidget, command: Command, run: Run) -> None:
    ledger = context.ledger
    match command:
        case Command.REPLY:
            context.open_run(run.id, "reply")
        case Command.COMPARE:
            context.open_run(run.id, "race")
        case Command.COPY_ID:
            QGuiApplication.clipboard().setText(run.id)
            context.notify(f"Copied {run.id}")
        case Command.MERGE:
            MergeDialog(parent, context, run).open(modal=False)
        case Command.PULL_REQUEST:
            PullRequestDialog(parent, context, run).open(modal=False)
        case Command.REJECT:
            RejectDialog(parent, context, run).open()
        case Command.SWITCH:
            SwitchDialog(parent, context, run).open()
        case Command.RESUME if run.reason == "over_budget":
            BudgetDialog(parent, context, run).open()
        case Command.PROMOTE:
            context.act(
                "Promoting",
                lambda: merge.promote(ledger, run.id),
                lambda branch: context.notify(f"Created the branch {branch}."),
            )
        case Command.APPROVE:
            context.act("Approving", lambda: decisions.approve(ledger, run.id, run.tree))
        case Command.ACCEPT:
            confirm(
                parent,
                "Accept this change without an approval?",
                "It is committed as it stands, and you can then merge it. The run and the commit "
                "will say that you accepted it, not that it was approved.",
                "Accept",
                lambda: context.act(
                    "Accepting", lambda: decisions.accept(ledger, run.id, run.tree)
                ),
            )
        case _:
            doing, function = _AT_ONCE[command]
            context.act(doing, lambda: function(ledger, run.id))


def _move(ledger: Ledger, run_id: str, *, by: int | None) -> None:
    """Move a run some places in the queue, or with None to its front."""
    with ledger.read() as db:
        queue = [run.id for run in runs_with_status(db, [RunStatus.QUEUED])]
    if run_id in queue:
        place = 0 if by is None else max(queue.index(run_id) + by, 0)
        queue.remove(run_id)
        move_in_queue(ledger, run_id, queue[place] if place < len(queue) else None)


def _for_its_agents(change: Callable[[Ledger, str], None], ledger: Ledger, run_id: str) -> None:
    with ledger.read() as db:
        names = [agent.name for agent in present_agents(db) if agent.run_id == run_id]
    for name in names:
        change(ledger, name)


_AT_ONCE: dict[Command, tuple[str, Callable[[Ledger, str], object]]] = {
    Command.AGREE: ("Agreeing to the plan", actions.agree_to_plan),
    Command.UPDATE: ("Updating from the target", actions.update_from_target),
    Command.INCLUDE_EDITS: ("Including your edits", actions.include_edits),
    Command.RESUME: ("Resuming", actions.resume),
    Command.CANCEL: ("Cancelling", actions.cancel),
    Command.PAUSE: ("Pausing", partial(_for_its_agents, pausing.pause)),
    Command.CONTINUE: ("Continuing", partial(_for_its_agents, pausing.unpause)),
    Command.EARLIER: ("Reordering the queue", partial(_move, by=-1)),
    Command.LATER: ("Reordering the queue", partial(_move, by=1)),
    Command.FIRST: ("Reordering the queue", partial(_move, by=None)),
    Command.ARCHIVE: ("Archiving", actions.archive),
    Command.UNARCHIVE: ("Unarchiving", partial(actions.archive, archived=False)),
}
