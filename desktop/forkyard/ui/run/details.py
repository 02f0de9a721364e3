"""The Details tab: a run's whole prompt, its exact token counts and where its work is."""

from dataclasses import dataclass
from datetime import datetime

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFormLayout, QGridLayout, QLayout, QWidget

from forkyard import api
from forkyard.api.runs import Details
from forkyard.api.values.events import RunEvent, UsageRecorded
from forkyard.api.values.runs import checks_summary, size
from forkyard.api.values.usage import cost_notes
from forkyard.system.text import duration, plural
from forkyard.ui.context import Context
from forkyard.ui.run.remarks import warnings_of
from forkyard.ui.theme import ui_font
from forkyard.ui.widgets import clear, column, grid, label, scrolling

TEXT_LIMIT = 20_000
_COUNTS = ("Backend", "Role", "Input", "Output", "Cache read", "Cache write", "Combined")


@dataclass(frozen=True)
class _Words:
    texts: list[tuple[str, str]]
    usage: list[list[str]]
    facts: list[tuple[str, str]]


class DetailsTab(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._run_id: str | None = None
        self._details: _Words | None = None
        self._box = column(spacing=6, margins=(16, 4, 16, 16))
        area = scrolling(self._box)
        area.setAccessibleName("Details")
        self.setLayout(column(area))
        context.watch(self, (RunEvent, UsageRecorded), lambda _: self._load())

    def show_run(self, run_id: str | None) -> None:
        self._run_id, self._details = run_id, None
        self._context.drop(self, "details")
        clear(self._box)
        self._load()

    def _load(self) -> None:
        if (run_id := self._run_id) is not None:
            reading = api.runs.details(run_id).then(_in_words)
            self._context.query(self, "details", reading, self._show)

    def _show(self, details: _Words) -> None:
        if details == self._details:
            return
        self._details = details
        clear(self._box)
        for title, text in details.texts:
            cut = (
                f"\n… and {len(text) - TEXT_LIMIT:,} more characters"
                if len(text) > TEXT_LIMIT
                else ""
            )
            self._add(title, column(_value(text[:TEXT_LIMIT] + cut)))
        nothing = column(label("No backend has reported any yet.", "muted"))
        self._add("Tokens", _counts(details.usage) if details.usage else nothing)
        facts = QFormLayout(horizontalSpacing=20, verticalSpacing=5)
        facts.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        for name, value in details.facts:
            facts.addRow(label(name, "muted"), _value(value))
        self._add("Run", facts)
        self._box.addStretch()

    def _add(self, title: str, content: QLayout) -> None:
        self._box.addSpacing(10)
        self._box.addWidget(label(title, font=ui_font(bold=True)))
        self._box.addLayout(content)


def _value(text: str) -> QWidget:
    return label(text, wrap=True, selectable=True)


def _counts(usage: list[list[str]]) -> QGridLayout:
    table = grid(24, 5)
    for line, cells in enumerate([_COUNTS, *usage]):
        for place, text in enumerate(cells):
            side = Qt.AlignmentFlag.AlignRight if place > 1 else Qt.AlignmentFlag.AlignLeft
            table.addWidget(
                label(text, "text" if line else "muted", selectable=True), line, place, side
            )
    table.setColumnStretch(len(_COUNTS), 1)
    return table


def _in_words(details: Details) -> _Words:
    snapshot = details.snapshot
    run, fork = snapshot.run, snapshot.fork
    texts = {
        "Prompt": details.prompt,
        run.status.capitalize(): run.detail,
        "Notes": "\n".join(warnings_of(snapshot)),
    }
    facts = {
        "Id": run.id,
        "Started": f"{datetime.fromtimestamp(run.created_at):%d %b %Y, %H:%M:%S}",
        "Time worked": duration(run.work_seconds) if run.work_seconds else "",
        "Cost": "\n".join([snapshot.cost.label(), *cost_notes(snapshot.cost)]),
        "Model": run.model,
        "Permissions": details.permissions,
        "Checks": checks_summary(run),
        "Change": f"{plural(run.files, 'file')}, {size(run)}" if run.files else "",
        "Base commit": run.base_commit,
        "Tree": run.tree,
        "Commit": run.commit,
        "Branch": run.branch,
        "Published": "\n".join(
            dict.fromkeys(each.url or each.branch for each in snapshot.history.merge.published)
        ),
        "Fork": fork
        and f"{fork.path} ({', '.join(filter(None, (fork.provider, fork.host, fork.status)))})",
    }
    return _Words(
        [(title, text) for title, text in texts.items() if text],
        [[each.backend, each.role, *each.tokens.labels()] for each in details.usage],
        [(name, value) for name, value in facts.items() if value],
    )
