"""The Usage dock's Limits page: each window of each subscription."""

from forkyard.api.values.projects import Quota
from forkyard.ui.context import Context
from forkyard.ui.frame.meters import age, resets, tone_of, used
from forkyard.ui.widgets import Column, EmptyState, PagedModel, Table


class LimitTable(Table[Quota]):
    def __init__(self, context: Context) -> None:
        clock = context.core.now
        columns: list[Column[Quota]] = [
            Column("Backend", lambda quota: quota.backend),
            Column("Limit", lambda quota: quota.length),
            Column("Used", used, 60, right=True, tone=tone_of),
            Column("Resets", lambda quota: resets(quota, clock()), right=True),
            Column("Reported", lambda quota: age(quota, clock()), right=True),
        ]
        why = "Claude Code and Codex report them while they work on a subscription."
        rows = PagedModel(context, columns, lambda quota: (quota.backend, quota.name))
        super().__init__(rows, "Limits", EmptyState("No limit was reported", why))
