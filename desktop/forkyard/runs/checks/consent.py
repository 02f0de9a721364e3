"""Asks before code runs outside a sandbox, where the user has not agreed to that."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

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
OTHERS_COMMITS = asks.Ask(
    "permission", "others' commits", "Run what others push to its pull request, with no sandbox"
)


class ChecksDeniedError(ForkyardError):
    pass


async def require_consent(ledger: Ledger, run: Run, plan: Plan, checks: Sequence[Check]) -> None:
    """One request names all the commands. Its answer lasts until the files change."""
    detail = "\n".join(filter(None, (plan.fork.setup, *(check.cmd for check in checks))))
    if not (plan.asks_to_check and detail) or await blocking(_is_allowed, ledger, run, detail):
        return
    request = asks.Ask("permission", _TOOL, detail, action="command", reason=_REASON)
    await _require(ledger, run, request, "You did not allow its checks to run.")
    await blocking(ledger.append, ChecksAllowed(), run.id)


async def require_consent_to_commits(ledger: Ledger, run: Run, head: str, url: str) -> None:
    """For commits that others pushed. Choosing `ask` or `auto` trusts only the user's agents."""
    reason = f"Someone pushed {head[:12]}. The checks and agents would run it, so read it: {url}"
    request = replace(OTHERS_COMMITS, reason=reason)
    if not await blocking(_has_rule, ledger, run, request):
        await _require(ledger, run, request, "You did not allow the commits that others pushed.")


async def _require(ledger: Ledger, run: Run, request: asks.Ask, refusal: str) -> None:
    about = {"project_id": run.project_id, "run_id": run.id}
    ask = await blocking(asks.ask, ledger, run.name, request, **about)
    try:
        while not (answer := await blocking(_answer, ledger, ask)):
            await asyncio.sleep(_POLL_SECONDS)
    finally:
        await blocking(asks.withdraw, ledger, ask)
    if answer.decision == "deny":
        raise ChecksDeniedError(f"{refusal} {answer.text}".strip())


def _is_allowed(ledger: Ledger, run: Run, detail: str) -> bool:
    with ledger.read() as db:
        by_rule = rules.is_allowed(db, run.project_id, _TOOL, detail, run.id)
        return by_rule or history_of(db, run.id).checks_allowed


def _has_rule(ledger: Ledger, run: Run, request: asks.Ask) -> bool:
    with ledger.read() as db:
        return rules.is_allowed(db, run.project_id, request.tool, request.detail, run.id)


def _answer(ledger: Ledger, ask: str) -> asks.Answer | None:
    with ledger.read() as db:
        return asks.answer_of(db, ask)
