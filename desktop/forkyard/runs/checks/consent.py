"""Asks before an agent's files run outside a sandbox, unless the user chose such permissions."""

import asyncio
from collections.abc import Sequence

from forkyard.ledger.store import Ledger
from forkyard.presence import asks, rules
from forkyard.runs.events import ChecksAllowed
from forkyard.runs.history import history_of
from forkyard.runs.plan import Plan
from forkyard.runs.records import Run
from forkyard.settings.schema import Check
from forkyard.system.errors import ForkyardError
from forkyard.system.threads import blocking

_TOOL = "checks"
_REASON = "The checks and their probes run what the agent wrote, as you, with no sandbox."
_POLL_SECONDS = 0.2


class ChecksDeniedError(ForkyardError):
    pass


async def require_consent(ledger: Ledger, run: Run, plan: Plan, checks: Sequence[Check]) -> None:
    """One request names all the commands. Its answer lasts until the files change."""
    detail = "\n".join(filter(None, (plan.fork.setup, *(check.cmd for check in checks))))
    if not (plan.asks_to_check and detail) or await blocking(_is_allowed, ledger, run, detail):
        return
    request = asks.Ask("permission", _TOOL, detail, action="command", reason=_REASON)
    about = {"project_id": run.project_id, "run_id": run.id}
    ask = await blocking(asks.ask, ledger, run.name, request, **about)
    try:
        while not (answer := await blocking(_answer, ledger, ask)):
            await asyncio.sleep(_POLL_SECONDS)
    finally:
        await blocking(asks.withdraw, ledger, ask)
    if answer.decision == "deny":
        raise ChecksDeniedError(f"You did not allow its checks to run. {answer.text}".strip())
    await blocking(ledger.append, ChecksAllowed(), run.id)


def _is_allowed(ledger: Ledger, run: Run, detail: str) -> bool:
    with ledger.read() as db:
        by_rule = rules.is_allowed(db, run.project_id, _TOOL, detail, run.id)
        return by_rule or history_of(db, run.id).checks_allowed


def _answer(ledger: Ledger, ask: str) -> asks.Answer | None:
    with ledger.read() as db:
        return asks.answer_of(db, ask)
