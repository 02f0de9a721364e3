"""Which queued runs may start now, and why the others may not. A pure rule."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from forkyard.runs.records import Run
from forkyard.runs.status import COMMITTED, RunStatus
from forkyard.settings.schema import Settings
from forkyard.usage.amounts import Cost


@dataclass
class Schedule:
    start: dict[str, str | None] = field(default_factory=dict)  # Run to host, in order.
    held: dict[str, str] = field(default_factory=dict)  # Run to reason.


def schedule(
    active: Sequence[Run],
    settings: Settings,
    now: float,
    *,
    needing_user: Collection[str] = (),
    predecessors: Mapping[str, Run] = {},
    spent_today: float = 0,
    paused_goals: Collection[str] = (),
) -> Schedule:
    """`active` is in queue order, and its running runs have live workers."""
    running = [run for run in active if run.status == RunStatus.RUNNING]
    own = [run for run in running if not _is_elsewhere(run.host, settings)]
    free = settings.max_parallel - sum(run.id not in needing_user for run in own)
    load = Counter(run.host for run in running)
    limits = {
        run.limited_backend for run in active if run.limited_backend and _is_resting(run, now)
    }
    has_fallback = not limits.issuperset(settings.fallback)
    result = Schedule()
    for run in active:
        if run.status == RunStatus.RUNNING:
            continue
        before = predecessors.get(run.after_run) if run.after_run else None
        host = _free_host(run, settings, load) if run.remote else None
        is_elsewhere = _is_elsewhere(host or run.host, settings)
        if run.goal_id in paused_goals:
            result.held[run.id] = "its goal is paused"
        elif _is_resting(run, now):
            is_limited = f"{run.limited_backend} is rate limited"
            result.held[run.id] = is_limited if run.limited_backend else run.detail
        elif not has_fallback and (limit := _limit_on(run, limits, settings)):
            result.held[run.id] = f"{limit} is rate limited"
        elif before and not run.fork_id and before.status not in COMMITTED:
            result.held[run.id] = f"waits for “{before.title}” to be approved"
        elif settings.daily_budget_usd and spent_today >= settings.daily_budget_usd:
            budget = Cost(settings.daily_budget_usd).label()
            result.held[run.id] = f"today's budget of {budget} is spent"
        elif free <= 0 and not is_elsewhere:
            result.held[run.id] = f"max_parallel is {settings.max_parallel}"
        elif run.remote and not host:
            result.held[run.id] = f"no slot is free on {run.host or 'any host'}"
        else:
            result.start[run.id] = host
            free -= not is_elsewhere
            load[host] += 1
    return result


def _limit_on(run: Run, limits: Collection[str], settings: Settings) -> str | None:
    """Under a limit for one model, a run whose model is not known tries for itself."""
    usual = settings.backends[run.author].model if run.author in settings.backends else None
    for limit in sorted(limits):
        backend, _, model = limit.partition(":")
        if backend == run.author and model in (run.model or usual or "").lower():
            return limit
    return None


def _is_elsewhere(host: str | None, settings: Settings) -> bool:
    """Such a host has a scheduler of its own, and its runs count only against its slots."""
    return host in settings.hosts and settings.hosts[host].is_on_demand


def _is_resting(run: Run, now: float) -> bool:
    # A time before the wait began means that the clock was set back, so it is tried afresh.
    return run.status == RunStatus.WAITING and run.updated_at <= now < (run.resume_at or 0)


def _free_host(run: Run, settings: Settings, load: Counter[str | None]) -> str | None:
    if run.host and run.host not in settings.hosts:
        return run.host  # It starts, and fails with a message, rather than waiting for ever.
    share = {name: load[name] / host.slots for name, host in settings.hosts.items()}
    free = [name for name in share if share[name] < 1 and run.host in (None, name)]
    return min(free, key=share.__getitem__, default=None)
