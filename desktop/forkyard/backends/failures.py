"""Turns a backend's error into a Failure that says what to do."""

import re
from datetime import datetime

from forkyard.backends.common.clipping import clipped
from forkyard.backends.events import Failure, FailureKind
from forkyard.backends.program import Program
from forkyard.system.text import printable

# A server that is overloaded is waited for like a rate limit.
_STATUSES = {
    401: FailureKind.NOT_SIGNED_IN,
    402: FailureKind.BILLING,
    **dict.fromkeys((429, 503, 529), FailureKind.RATE_LIMITED),
}
_BILLING = re.compile(
    r"insufficient.(quota|credits|balance|funds)|usage.not.included|plan and billing"
    r"|upgrade to plus|(usage credits|extra usage) (are|is) required|credit balance is too low"
    r"|billing.(error|hard)|out of credits|spend(ing)? cap",
    re.I,
)
# Google uses the words "plan and billing" for a limit that passes.
_PASSING = re.compile(r"ai\.google\.dev|exceeded for metric", re.I)
_WORDS = {
    FailureKind.UNKNOWN_SESSION: (
        r"no conversation found|no rollout found|(session|thread) not found"
        r"|invalid (session|thread) id|no previous sessions"
    ),
    FailureKind.OVERFLOW: (
        r"prompt is too long|context.(length|window).exceeded|exceeds the context window"
        r"|maximum context length|input token count.{0,40}exceeds|too large to compact"
    ),
    FailureKind.NOT_SIGNED_IN: (
        r"not (logged|signed) in|authentication.(required|failed|error)|unauthori[sz]ed"
        r"|unauthenticated|(invalid|incorrect|missing).api.key|api key (is missing|not valid)"
        r"|missing environment variable.{0,40}key|(http|status):? 401\b"
        r"|token refresh failed|token could not be refreshed|login expired"
    ),
    FailureKind.RATE_LIMITED: (
        r"rate.limit|usage limit|too many requests|resource.exhausted|quota exceeded"
        r"|exhausted your|overloaded|at capacity|(http|status):? [45]29\b"
    ),
}
_WAIT = re.compile(r"(?:try again|retry|resets?) (?:in|after) ((?:\d[\d.]* ?[a-z]+ ?){1,3})", re.I)
_RESET = re.compile(
    r"try again at (?:([a-z]{3}) (\d\d?)[a-z]{2}, (\d{4}) )?(\d\d?):(\d\d) ([ap])m", re.I
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_UNITS = (("ms", 0.001), ("milli", 0.001), ("s", 1), ("m", 60), ("h", 3600), ("d", 86400))


class TurnFailedError(Exception):
    """Ends a turn. The kind is read from the status or the words, unless it is given."""

    def __init__(
        self,
        message: str,
        *,
        kind: FailureKind | None = None,
        status: int | None = None,
        resets_at: float | None = None,
        limited_model: str | None = None,
    ) -> None:
        super().__init__(printable(clipped(message, 4000)).strip() or "It gave no reason.")
        self.kind = kind or _STATUSES.get(status or 0) or _kind_in(str(self))
        self.resets_at, self.limited_model = resets_at or _reset_time(message), limited_model
        if self.kind in (FailureKind.RATE_LIMITED, FailureKind.OTHER) and kind != FailureKind.OTHER:
            is_passing = self.resets_at or _wait(message) or _PASSING.search(message)
            self.kind = (
                FailureKind.BILLING if _BILLING.search(message) and not is_passing else self.kind
            )

    def failure(self, program: Program, now: float) -> Failure:
        advice = {
            FailureKind.NOT_INSTALLED: program.install_advice,
            FailureKind.NOT_SIGNED_IN: program.sign_in_advice,
            FailureKind.BILLING: (
                f"This is a billing problem of {program.id}'s account, which no wait will cure. "
                "Add credit or change the plan, then resume."
            ),
        }.get(self.kind)
        resets_at = self.resets_at
        if self.kind is FailureKind.RATE_LIMITED and not resets_at and (wait := _wait(str(self))):
            resets_at = now + wait
        message = f"{self}\n{advice}" if advice else str(self)
        return Failure(self.kind, message, resets_at, self.limited_model)


def _kind_in(message: str) -> FailureKind:
    kinds = (kind for kind, words in _WORDS.items() if re.search(words, message, re.I))
    return next(kinds, FailureKind.OTHER)


def _reset_time(message: str) -> float | None:
    """The end of the local minute in "try again at Jan 2nd, 2027 3:04 PM", or "at 3:04 PM"."""
    if not (found := _RESET.search(message)):
        return None
    month, day, year, hour, minute, half = (part.lower() for part in found.groups(""))
    try:  # Not with strptime, which follows the locale.
        date = datetime(int(year), _MONTHS.index(month) + 1, int(day)) if year else datetime.now()
        hours = int(hour) % 12 + (12 if half == "p" else 0)
        return date.replace(hour=hours, minute=int(minute), second=59).timestamp() + 1
    except (ValueError, OverflowError, OSError):
        return None


def _wait(message: str) -> float:
    """The seconds in a phrase such as "try again in 1m30s", or 0."""
    phrase = _WAIT.search(message)
    parts = re.findall(r"(\d{1,9}(?:\.\d+)?) ?([a-z]+)", phrase[1].lower() if phrase else "")
    return sum(
        float(amount) * next((length for name, length in _UNITS if unit.startswith(name)), 0)
        for amount, unit in parts
    )
