"""What "Always" saves: an exact request or a command's prefix, for a project or one run."""

import secrets
from dataclasses import dataclass

from sqlalchemy import Connection, select

from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger, Transaction
from forkyard.presence.events import RuleRevoked, RuleSaved
from forkyard.presence.prefixes import covers, is_prefix
from forkyard.presence.tables import rules
from forkyard.presence.texts import revealed
from forkyard.system.errors import BadInputError
from forkyard.system.text import iso_time, storable

LONGEST_DETAIL = 2000


@dataclass(frozen=True)
class Rule:
    id: str
    project_id: str
    tool: str
    detail: str
    at: float
    is_prefix: bool
    run_id: str | None

    def one_line(self) -> str:
        return revealed(self.detail).replace("\n", "\\n") + (" …" if self.is_prefix else "")

    def as_json(self) -> dict[str, object]:
        same = {"id": self.id, "tool": self.tool, "detail": self.detail}
        scope = {"project": self.project_id, "run": self.run_id, "prefix": self.is_prefix}
        return {**same, **scope, "at": iso_time(self.at)}


def can_be_rule(detail: str) -> bool:
    """False for a request that does not say what it does, or is too long to read."""
    return bool(detail.strip()) and len(detail) <= LONGEST_DETAIL


def is_allowed(
    db: Connection, project_id: str | None, tool: str, detail: str, run_id: str | None = None
) -> bool:
    if not can_be_rule(detail) or storable(tool + detail) != tool + detail:
        return False
    found = _applying(db, project_id, tool, run_id)
    starts = [rule.detail for rule in found if rule.is_prefix]
    return any(rule.detail == detail for rule in found) or covers(starts, detail)


def save_rule(
    tx: Transaction,
    project_id: str,
    tool: str,
    detail: str,
    *,
    is_prefix: bool = False,
    run_id: str | None = None,
) -> None:
    known = _applying(tx.db, project_id, tool, run_id)
    if not any((rule.detail, rule.is_prefix) == (detail, is_prefix) for rule in known):
        scope = {"is_prefix": is_prefix, "run_id": run_id}
        rule = {"id": secrets.token_hex(4), "tool": tool, "detail": detail, **scope}
        tx.append(RuleSaved.model_validate(rule), project_id, actor=USER)


def check_prefix(text: str) -> str:
    if not (can_be_rule(text) and is_prefix(text)):
        raise BadInputError(
            "A prefix is the first words of one command, such as: npm run test. "
            "It has no operator, redirection or variable."
        )
    return storable(text.strip())


def edit_rule(ledger: Ledger, rule_id: str, text: str, *, is_prefix: bool) -> Rule:
    if not can_be_rule(text := check_prefix(text) if is_prefix else storable(text)):
        raise BadInputError(f"A rule has 1 to {LONGEST_DETAIL:,} characters.")
    with ledger.write(durable=True) as tx:
        old = _rule(tx.db, rule_id)
        new = RuleSaved(
            id=old.id, tool=old.tool, detail=text, is_prefix=is_prefix, run_id=old.run_id
        )
        tx.append(RuleRevoked(id=old.id), old.project_id, actor=USER)
        tx.append(new, old.project_id, actor=USER)
        return _rule(tx.db, rule_id)


def list_rules(db: Connection, project_id: str | None = None) -> list[Rule]:
    """Newest first."""
    query = select(rules).order_by(rules.c.at.desc(), rules.c.id)
    if project_id is not None:
        query = query.filter_by(project_id=project_id)
    return [Rule(*row) for row in db.execute(query)]


def revoke(ledger: Ledger, rule_id: str) -> Rule:
    with ledger.write(durable=True) as tx:
        rule = _rule(tx.db, rule_id)
        tx.append(RuleRevoked(id=rule.id), rule.project_id, actor=USER)
    return rule


def _rule(db: Connection, rule_id: str) -> Rule:
    if not (row := db.execute(select(rules).filter_by(id=storable(rule_id))).first()):
        raise BadInputError(f'There is no rule "{rule_id}". See `forkyard rules`.')
    return Rule(*row)


def _applying(db: Connection, project_id: str | None, tool: str, run_id: str | None) -> list[Rule]:
    rows = db.execute(select(rules).filter_by(project_id=project_id, tool=tool))
    return [Rule(*row) for row in rows if row.run_id in (None, run_id)]
