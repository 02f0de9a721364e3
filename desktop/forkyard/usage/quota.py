"""How much of each subscription is used, as its backend last reported."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from sqlalchemy import Connection, select

from forkyard.system.model_names import model_of_window
from forkyard.system.text import iso_time, plural
from forkyard.usage.events import QuotaReported, Window
from forkyard.usage.tables import quota_windows, reported_usage

_REFUSED = "refused"  # Not a window of the vendor's: a request met the limit.


@dataclass(frozen=True)
class Quota:
    backend: str
    name: str
    minutes: int | None
    used_percent: float | None  # None if it was not reported, or its window has ended since.
    resets_at: float | None
    at: float

    @property
    def is_refusal(self) -> bool:
        return self.name.partition(":")[0] == _REFUSED

    @property
    def model(self) -> str | None:
        """Part of a model's name, if it counts that model alone."""
        return (
            self.name.partition(":")[2] or None if self.is_refusal else model_of_window(self.name)
        )

    @property
    def length(self) -> str:
        """Such as "5 hours", with what it counts if that is not everything."""
        if self.is_refusal:
            return f"limit reached ({self.model})" if self.model else "limit reached"
        if not self.minutes:
            return self.name.replace("_", " ")
        units = ((10_080, "week"), (1440, "day"), (60, "hour"), (1, "minute"))
        size, unit = next(each for each in units if self.minutes % each[0] == 0)
        length = unit if self.minutes == size else plural(self.minutes // size, unit)
        model = self.name.removeprefix("seven_day_") if "seven_day_" in self.name else ""
        return f"{length} ({model.replace('_', ' ')})" if model else length

    def as_json(self) -> dict[str, object]:
        return {
            "backend": self.backend,
            "window": self.name,
            "minutes": self.minutes,
            "used_percent": self.used_percent,
            "resets_at": iso_time(self.resets_at) if self.resets_at else None,
            "reported_at": iso_time(self.at),
        }


def refusal(backend: str, until: float, model: str | None = None) -> QuotaReported:
    name = f"{_REFUSED}:{model}" if model else _REFUSED
    return QuotaReported(backend=backend, windows=[Window(name=name, resets_at=until)])


def quotas(db: Connection, now: float) -> list[Quota]:
    found = []
    c = quota_windows.c
    for row in db.execute(select(quota_windows).order_by(c.backend, c.minutes, c.name)):
        quota = Quota(**row._asdict())
        has_ended = bool(quota.resets_at and quota.resets_at <= now)
        if not quota.is_refusal:
            found.append(replace(quota, used_percent=None, resets_at=None) if has_ended else quota)
        elif not (has_ended or _has_answered_since(db, quota)):
            found.append(quota)
    return found


def without_room(
    db: Connection, at_percent: int, now: float, models: Mapping[str, str] = {}
) -> dict[str, Quota]:
    """The backends that are limited, or that have used this share of a window.

    A limit for one model counts only if `models` gives that backend that model.
    """
    full = (q for q in quotas(db, now) if q.is_refusal or (q.used_percent or 0) >= at_percent)
    return {q.backend: q for q in full if (q.model or "") in models.get(q.backend, "").lower()}


def _has_answered_since(db: Connection, quota: Quota) -> bool:
    c = reported_usage.c
    later = select(c.at).where(c.at > quota.at, c.backend == quota.backend, c.output > 0)
    if quota.model:
        later = later.where(c.model.icontains(quota.model, autoescape=True))
    return db.scalar(later.limit(1)) is not None
