"""Between the checks and the review: what the checks do not notice."""

from forkyard.evidence.probing import probe_in_gate
from forkyard.evidence.wording import for_author
from forkyard.runs.events import StepStarted
from forkyard.runs.events.probes import risk_in
from forkyard.runs.status import Reason, rejected
from forkyard.system.threads import blocking
from forkyard.worker.context import RunContext


async def gather_evidence(context: RunContext, *, may_send_back: bool) -> None:
    plan, history = context.plan, context.history
    if not (plan.evidence.seconds and history.probe_checks(context.run.tree)):
        return
    if not ((found := history.evidence_on(context.run)) and found.is_over):
        await blocking(context.start_step, StepStarted(step="probes", attempt=context.run.attempt))
        await probe_in_gate(context.ledger, context.id)
        await blocking(context.reload)
    found = history.evidence_on(context.run)
    if found and found.unnoticed and plan.evidence.required and may_send_back:
        raise rejected(Reason.UNNOTICED, risk_in(found), for_author(found))
