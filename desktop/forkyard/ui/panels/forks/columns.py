"""What the Forks dock says of each fork."""

from PySide6.QtGui import QIcon

from forkyard.api.forks import Line
from forkyard.api.values.forks import distance
from forkyard.system.text import byte_size, plural
from forkyard.ui.panels.forks.gauge import Gauge
from forkyard.ui.theme import Tone, colours, icon
from forkyard.ui.widgets import Column

NAME, STATE = 0, 2  # Positions of columns.
NAME_WIDTH = 130
UNKNOWN = "–"
_TONES: dict[str, Tone] = {
    "in use": "accent",
    "merged": "good",
    "missing": "warn",
    "removed": "muted",
    "no changes": "muted",
}


def columns(gauge: Gauge) -> list[Column[Line]]:
    def state(line: Line) -> str:
        return line.listed.state(gauge.of(line.listed.fork).summary)

    def changes(line: Line) -> str:
        summary = gauge.of(line.listed.fork).summary
        return plural(summary.changed_files, "file") if summary else UNKNOWN

    def about_changes(line: Line) -> str:
        fork = line.listed.fork
        return gauge.of(fork).problem or changes(line) + (
            "" if fork.is_on_disk else ", when last frozen"
        )

    def commits(line: Line) -> str:
        found = gauge.of(line.listed.fork).summary
        return f"↑{found.ahead} ↓{found.behind}" if found and found.ahead is not None else UNKNOWN

    def about_commits(line: Line) -> str:
        summary = gauge.of(line.listed.fork).summary
        return distance(summary, line.listed.fork.target) if summary else ""

    def changes_tone(line: Line) -> Tone:
        summary = gauge.of(line.listed.fork).summary
        return "text" if summary and summary.changed_files else "muted"

    def commits_tone(line: Line) -> Tone:
        summary = gauge.of(line.listed.fork).summary
        return "text" if summary and (summary.ahead or summary.behind) else "muted"

    def size(line: Line) -> str:
        found = gauge.of(line.listed.fork).size
        return UNKNOWN if found is None else byte_size(found)

    return [
        Column("Name", lambda x: x.name, NAME_WIDTH, tone=_tone, tip=_about, icon=_mark),
        Column("Changes", changes, 80, tone=changes_tone, tip=about_changes),
        Column(
            "State",
            lambda x: state(x) + ("" if x.listed.fork.status == "active" else " · Restore"),
            140,
            tone=lambda x: _TONES.get(state(x), "text"),
        ),
        Column("Where", lambda x: x.listed.fork.host or "this machine", 110, tone=_tone),
        Column("Commits", commits, 80, tone=commits_tone, tip=about_commits),
        Column("Size", size, 80, right=True, tone=_tone),
        Column("Provider", lambda x: x.listed.fork.provider, 116, tone=_tone),
        Column("Owner", lambda x: x.owner, 140, tone=_tone),
    ]


def _tone(line: Line) -> Tone:
    return "muted" if line.listed.fork.status == "removed" else "text"


def _mark(line: Line) -> QIcon | None:
    if line.listed.conflict:
        return icon("triangle-alert", colours().warn)
    return icon("play", colours().good) if line.listed.dev_address else None


def _about(line: Line) -> str:
    listed, fork = line.listed, line.listed.fork
    serving = listed.dev_address and f"Its dev command runs, for {listed.dev_address}"
    origin = f"Branch: {fork.branch}\nOwner: {line.owner}"
    return "\n".join(filter(None, (line.name, listed.conflict, serving, fork.path, origin)))
