"""The table of a project's handoffs."""

from functools import partial
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon

from forkyard.api.values.seats import (
    CALLS_MEASURED,
    COLUMNS,
    LEAD,
    PROMPTS_MEASURED,
    Handoff,
    handoff_summary,
    mark_of,
)
from forkyard.ui.context import Context
from forkyard.ui.conversation.documents import clock_time
from forkyard.ui.panels.handoffs.plot import MARK_TONES
from forkyard.ui.theme import colours, icon
from forkyard.ui.widgets import Column, PagedModel, tooltip

_ICONS = {"fine": "check", "premature": "triangle-alert", "late": "clock", None: "circle"}
_MARKS = {
    "fine": "The successor did not have to read much again.",
    "premature": "The successor read many of its predecessor’s files again.",
    "late": "The backend compacted or overflowed before the handoff.",
    None: f"Measured after the successor’s {PROMPTS_MEASURED}th prompt, or when its work ends.",
}
# Each with its width and its meaning.
_FIGURES = {
    "Fill": (62, "How full the outgoing session was."),
    "Re-read": (
        76,
        f"Its files that the successor read again in its first {CALLS_MEASURED} calls.",
    ),
    "Requests": (80, "The outgoing session’s requests to the model."),
    "Turns": (60, "The outgoing session’s turns."),
    "Tokens": (74, "All that the outgoing session sent to the model, cached tokens included."),
    "Turns after": (92, "The successor’s turns."),
    "Questions": (86, "The questions that the successor asked you."),
    "Corrections": (100, "Your prompts that corrected the successor."),
}


def agent_name(agent: str, run_id: str | None) -> str:
    return agent if run_id else LEAD


class HandoffRows(PagedModel[Handoff]):
    def __init__(self, context: Context) -> None:
        mark = Column[Handoff](
            "Mark",
            lambda row: (mark_of(row) or "not yet").capitalize(),
            112,
            tone=lambda row: MARK_TONES[mark_of(row)],
            tip=lambda row: _MARKS[mark_of(row)],
            icon=_mark_icon,
        )
        words = partial(Column[Handoff], tip=lambda row: handoff_summary(row.event))
        fill, reread, *rest = (
            Column(title, COLUMNS[title], width, right=True)
            for title, (width, _) in _FIGURES.items()
        )
        columns = [
            mark,
            Column[Handoff]("Agent", lambda row: agent_name(row.agent, row.run_id), 140),
            *(fill, reread),
            words("Reason", COLUMNS["Reason"], 104),
            words("Backend", COLUMNS["Backend"], 134),
            Column[Handoff]("When", lambda row: clock_time(row.at), 116, tone=lambda _: "muted"),
            *rest,
        ]
        super().__init__(context, columns, lambda row: row.seq)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if role == Qt.ItemDataRole.ToolTipRole and orientation == Qt.Orientation.Horizontal:
            return tooltip(_FIGURES.get(self.columns[section].title, (0, ""))[1])
        return super().headerData(section, orientation, role)


def _mark_icon(row: Handoff) -> QIcon:
    mark = mark_of(row)
    return icon(_ICONS[mark], colours().of(MARK_TONES[mark]))
