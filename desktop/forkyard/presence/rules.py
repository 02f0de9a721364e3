"""What "Always" saves: one exact request, allowed in one project.

A rule is never a prefix or a pattern. `git status` must not let through `git status; rm -rf ~`,
and no parser can tell which other arguments the user would have allowed.
"""

import secrets
from dataclasses import dataclass

from sqlalchemy import Connection, select

from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger, Transaction
from forkyard.presence.events import RuleRevoked, RuleSaved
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

    def one_line(self) -> str:
        return revealed(self.detail).replace("\n", "\\n")

    def as_json(self) -> dict[str, str]:
        same = {"id": self.id, "tool": self.tool, "detail": self.detail}
        return same | {"project": self.project_id, "at": iso_time(self.at)}


def can_be_rule(detail: str) -> bool:
    """Not a request that says nothing of what it does, or more than anyone reads."""
    return bool(detail.strip()) and len(detail) <= LONGEST_DETAIL


def is_allowed(db: Connection, project_id: str | None, tool: str, detail: str) -> bool:
    if not can_be_rule(detail) or storable(tool + detail) != tool + detail:
        return False
    same = select(rules.c.id).filter_by(project_id=project_id, tool=tool, detail=detail)
    return db.execute(same).first() is not None


def save_rule(tx: Transaction, project_id: str, tool: str, detail: str) -> None:
    if not is_allowed(tx.db, project_id, tool, detail):
        rule = RuleSaved(id=secrets.token_hex(4), tool=tool, detail=detail)
        tx.append(rule, project_id, actor=USER)


def list_rules(db: Connection, project_id: str | None = None) -> list[Rule]:
    """Newest first."""
    query = select(rules).order_by(rules.c.at.desc(), rules.c.id)
    if project_id is not None:
        query = query.filter_by(project_id=project_id)
    return [Rule(*row) for row in db.execute(query)]


def revoke(ledger: Ledger, rule_id: str) -> Rule:
    with ledger.write(durable=True) as tx:
        if not (row := tx.db.execute(select(rules).filter_by(id=storable(rule_id))).first()):
            raise BadInputError(f'There is no rule "{rule_id}". See `forkyard rules`.')
        tx.append(RuleRevoked(id=row.id), row.project_id, actor=USER)
    return Rule(*row)
