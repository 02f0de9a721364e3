"""An alert, and its words as a chat service gets them."""

import re
import unicodedata
from dataclasses import dataclass

from forkyard.system.text import first_line

# Each mark that starts a mention, a link or markup somewhere, and one that only looks like it.
_LOOKALIKES = str.maketrans("#<>[]/\\~`|*", "♯‹›()∕∖∼'¦∗") | {ord("@"): "(at)"}
_IN_A_WORD = str.maketrans(".。:&", "․․∶⅋")
_MOST_AT_ONCE = 3


@dataclass(frozen=True)
class Alert:
    project: str
    title: str
    state: str
    cause: str = ""  # Its topic is told once for each.
    run_id: str | None = None
    goal_id: str | None = None
    link: str | None = None  # Of the pull request.

    @property
    def heading(self) -> str:
        return ": ".join(first_line(part, 80) for part in (self.project, self.title) if part)

    @property
    def text(self) -> str:
        return "\n".join(filter(None, (self.state, self.link)))


TEST = Alert("", "Forkyard", "This is a test. Alerts reach you here.")


def inert(text: str) -> str:
    """Text that mentions nobody and links nowhere, whichever service shows it."""
    text = unicodedata.normalize("NFKC", text)
    text = "".join(each for each in text if unicodedata.category(each)[0] != "C")
    joined = re.sub(r"[.。:&](?=[^\s.])", lambda mark: mark[0].translate(_IN_A_WORD), text)
    return joined.translate(_LOOKALIKES)


def summed_up(alerts: list[Alert]) -> list[Alert]:
    """For a desktop, where a burst would fill the screen."""
    if len(alerts) <= _MOST_AT_ONCE:
        return alerts
    more = f"And {len(alerts) - _MOST_AT_ONCE + 1} more. Open Forkyard to see them."
    return [*alerts[: _MOST_AT_ONCE - 1], Alert("", "Forkyard", more)]
