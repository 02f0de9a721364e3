"""Who goes on when a backend has no room left, and who then reviews."""

from collections.abc import Iterable

from forkyard.backends.registry import backend_named, backend_names
from forkyard.hosts.local import LocalHost
from forkyard.runs.events import BackendReplaced, RunWarned
from forkyard.runs.run_seats import author_seat, reviewer_seat
from forkyard.runs.status import ME
from forkyard.seats.events import BackendChanged
from forkyard.seats.handoffs.request import request_handoff
from forkyard.seats.records import get_seat
from forkyard.usage.quota import Quota
from forkyard.worker.context import RunContext


def replace_limited_author(context: RunContext) -> bool:
    """Ask for a handoff to the next fallback, if the author has no room and that one has."""
    if not context.settings.fallback:
        return False
    with context.ledger.read() as db:
        seat = get_seat(db, author_seat(db, context.run))
    full = context.backends_without_room()
    if seat.handoff_backend or seat.backend not in full:
        return False
    others = (name for name in context.settings.fallback if name not in full)
    # Or one whose handoff fails would be tried without end.
    if not (successor := _first_ready(context, (n for n in others if n not in context.tried))):
        return False
    context.tried.add(successor)
    request_handoff(context.ledger, seat.id, to_backend=successor)
    text = f"{_why(full[seat.backend])}, so {successor} took over."
    context.record(BackendReplaced(text=text))
    return True


def choose_reviewer(context: RunContext) -> str:
    """Seat the plan's reviewer, or another if that one has no room or became the author."""
    planned, author = context.plan.reviewer or ME, context.run.author
    if planned == ME:
        return ME
    settings, full = context.settings, context.backends_without_room()
    is_full = bool(settings.fallback) and planned in full
    is_own = planned == author != context.plan.author
    chosen = planned
    if is_full or is_own:
        others = [*settings.fallback, context.plan.author]
        if is_own:
            others += backend_names(settings)
        free = [name for name in dict.fromkeys(others) if name not in (*full, ME)]
        apart_first = sorted(free, key=lambda name: name == author)
        chosen = _first_ready(context, apart_first) or planned
    with context.ledger.read() as db:
        seat = get_seat(db, reviewer_seat(db, context.run))
    if chosen != seat.backend:
        context.ledger.append(BackendChanged(backend=chosen), seat.id)
    if chosen != planned:
        why = _why(full[planned]) if is_full else f"{planned} is now the author"
        context.record(BackendReplaced(text=f"{why}, so {chosen} reviews."))
    if chosen == author and (is_full or is_own):
        text = f"{author} is both author and reviewer, as no other backend has room."
        context.record(RunWarned(text=text))
    return chosen


def _first_ready(context: RunContext, names: Iterable[str]) -> str | None:
    settings = context.settings
    host = LocalHost() if context.host.shares_files else context.host
    for name in (name for name in names if name in backend_names(settings)):
        found = backend_named(name, settings).probe(host)
        if found.ready and (found.automatic or name in settings.fallback):
            return name
    return None


def _why(quota: Quota) -> str:
    if quota.used_percent is None:
        return f"{quota.backend} reached its limit" + (f" for {quota.model}" if quota.model else "")
    return f"{quota.backend} reached {quota.used_percent:.0f}% of its limit ({quota.length})"
