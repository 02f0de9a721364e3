"""How much of each subscription is used: on the strip, its fullest window."""

from datetime import datetime

from PySide6.QtWidgets import QProgressBar, QWidget

from forkyard import api
from forkyard.api.values.events import QuotaReported
from forkyard.api.values.projects import Quota
from forkyard.system.text import duration
from forkyard.ui.context import Context
from forkyard.ui.theme import Tone, ui_font
from forkyard.ui.widgets import clear, label, named, row, set_tooltip, surface

NEARLY_USED = 85
MOST_SHOWN = 3
REFRESH_TICKS = 60


def used(quota: Quota) -> str:
    return "–" if quota.used_percent is None else f"{quota.used_percent:.0f}%"


def tone_of(quota: Quota) -> Tone:
    return "warn" if quota.is_refusal or (quota.used_percent or 0) >= NEARLY_USED else "muted"


def resets(quota: Quota, now: float) -> str:
    if not quota.resets_at:
        return "–"
    is_soon = quota.resets_at - now < 20 * 3600
    return datetime.fromtimestamp(quota.resets_at).strftime("%H:%M" if is_soon else "%a %H:%M")


def age(quota: Quota, now: float) -> str:
    return f"{duration(max(now - quota.at, 0))} ago"


class Meters(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, self._ticks = context, 0
        self._line = row(spacing=6)
        self.setLayout(self._line)
        context.watch(self, (QuotaReported,), lambda _: self.refresh())
        context.ticked.connect(self._tick)

    def refresh(self) -> None:
        reading = api.overview.quotas(self._context.core.now())
        self._context.query(self, "quotas", reading, self._show)

    def _tick(self) -> None:
        self._ticks += 1
        if self._ticks % REFRESH_TICKS == 0 and self._line.count():
            self.refresh()

    def _show(self, found: list[Quota]) -> None:
        now = self._context.core.now()
        by_use = sorted(found, key=lambda quota: (quota.is_refusal, quota.used_percent or 0))
        clear(self._line)
        for backend, quota in sorted({each.backend: each for each in by_use}.items())[:MOST_SHOWN]:
            bar = named(QProgressBar(maximum=100), f"Limit of {backend}")
            bar.setValue(100 if quota.is_refusal else min(round(quota.used_percent or 0), 100))
            bar.setProperty("tone", tone_of(quota))
            bar.setFixedWidth(44)
            words = [f"{backend}, {quota.length}", used(quota)]
            words += [age(quota, now)] if now - quota.at > 600 else []
            name, *rest = (label(text, "muted", font=ui_font(12)) for text in words)
            meter = surface(None, row(name, bar, *rest, spacing=6, margins=(10, 0, 0, 0)))
            windows = (
                f"{q.length}: {used(q)}, resets {resets(q, now)}, reported {age(q, now)}"
                for q in found
                if q.backend == backend
            )
            set_tooltip(meter, "\n".join(windows))
            self._line.addWidget(meter)
