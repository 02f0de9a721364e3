"""Why a budget stops work: it is passed, or what is spent cannot be counted in dollars."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection

from forkyard.settings.schema import Settings
from forkyard.settings.toml_text import user_file
from forkyard.system.model_names import SCRIPTED
from forkyard.usage.amounts import Cost, sum_costs
from forkyard.usage.prices import Prices, Spent
from forkyard.usage.tables import reported_usage
from forkyard.usage.totals import priced_sums


@dataclass(frozen=True)
class BudgetStop:
    text: str
    unpriced: str | None = None  # The name under `prices` that would let the work go on.


def budget_stop(
    db: Connection,
    settings: Settings,
    usage: ColumnElement[bool],
    budget_usd: float | None,
    *,
    next_model: str | None = None,
    subject: str = "It",
) -> BudgetStop | None:
    """For work that is under some budget. With no `budget_usd`, only its prices are required."""
    c = reported_usage.c
    sums = priced_sums(db, settings, reported_usage, [c.backend, c.model], usage)
    if budget_usd and (sum_costs(cost for *_, cost in sums).usd or 0) > budget_usd:
        return BudgetStop(f"{subject} passed its budget of {Cost(budget_usd).label()}.")
    by_model = defaultdict(list)
    for key, spent, cost in sums:
        if spent.model != SCRIPTED:
            by_model[key].append((spent, cost))
    for (backend, model), parts in by_model.items():
        if any(_has_counts(spent) and cost.usd is None for spent, cost in parts):
            return _no_price(model or backend)
        # A program that names no model and counts nothing may cost nothing, as a script does.
        is_silent = all(cost.usd is None for _, cost in parts)
        if is_silent and model and not (is_free(backend, settings) or is_free(model, settings)):
            return _no_usage(backend, model)
    if next_model and not Prices(settings.prices, [next_model]).knows(next_model):
        return _no_price(next_model)
    return None


def price_asked_in(text: str) -> str | None:
    """`BudgetStop.unpriced`, from its text as a run has kept it."""
    found = re.search(r'(?m)^\[prices\.(".*")\]$', text)
    return str(json.loads(found[1])) if found else None


def is_free(name: str, settings: Settings) -> bool:
    own = (price for key, price in settings.prices.items() if key.lower() == name.lower())
    return any(not (price.input or price.output) for price in own)


def _has_counts(spent: Spent) -> bool:
    return spent.input is not None or spent.output is not None


def _no_price(name: str) -> BudgetStop:
    text = (
        f"The budget cannot hold, as {name} has no price. Give it one in {user_file()}, in dollars "
        f"per million tokens, then resume:\n{_table(name)}\ninput = …\noutput = …"
    )
    return BudgetStop(text, name)


def _no_usage(backend: str, model: str) -> BudgetStop:
    text = (
        f"The budget cannot hold, as {backend} does not report what it uses of {model}. To leave "
        f"{backend} out of budgets, give it a price of 0 in {user_file()}, then resume:\n"
        f"{_table(backend)}\ninput = 0\noutput = 0"
    )
    return BudgetStop(text, backend)


def _table(name: str) -> str:
    return f"[prices.{json.dumps(name, ensure_ascii=False)}]"
