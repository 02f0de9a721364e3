"""The strip above the chart: asks before transcripts are read, then tells how that went."""

import threading
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QProgressBar, QWidget

from forkyard import api
from forkyard.api.values.reports import Imported
from forkyard.system.errors import explain
from forkyard.system.text import byte_size, plural
from forkyard.ui.background.activity import StoppedError
from forkyard.ui.context import Context
from forkyard.ui.widgets import Dialog, ElidedLabel, button, column, label, row, surface

QUESTION = (
    "Chart all your agent use? Forkyard can read the transcripts of Claude Code, Codex, "
    "Gemini CLI and opencode. It keeps counts, never text."
)


class ReadingWork:
    """One reading, shared by the thread that does it and the widget that shows it."""

    def __init__(self, closing: threading.Event) -> None:
        self.done = self.total = self.seconds = 0
        self.cancelled = False
        self._closing = closing

    def progress(self, done: int, total: int) -> None:
        self.done, self.total = done, total
        if self.cancelled or self._closing.is_set():
            raise StoppedError


class TranscriptStrip(QWidget):
    counted = Signal()

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._work: ReadingWork | None = None
        self._is_held = False  # The user cancelled, so only they start it again.
        self._details: list[str] = []
        self._dismissed: list[str] = []
        self._is_demo: bool | None = None
        question = label(QUESTION, wrap=True)
        yes = button("Read transcripts", lambda: self.allow(True))
        choices = row(question, yes, button("No thanks", lambda: self.allow(False)))
        choices.setContentsMargins(10, 5, 6, 5)
        choices.setStretch(0, 1)
        self._question = surface("info", choices)
        self._status, self._bar = ElidedLabel("", "muted"), QProgressBar(maximum=1000)
        self._bar.setAccessibleName("Reading transcripts")
        self._cancel = button("Cancel", self._cancel_reading, link=True)
        self._go_on = button("Read the rest", self.read_now, link=True)
        self._more = button("Details", self._show_details, link=True)
        self._line = surface(None, row(self._status, self._bar, *self._links(), None))
        self.setLayout(column(self._question, self._line, spacing=4, margins=(14, 6, 10, 0)))
        self._say("")
        context.ticked.connect(self._show_progress)
        context.settings_changed.connect(self.keep_up)
        context.query(self, "demo", api.new_run.is_demo(), self._begin)

    @property
    def is_offered(self) -> bool:
        return self._is_demo is False

    @property
    def is_allowed(self) -> bool:
        return self.is_offered and bool(self._context.settings.usage.read_transcripts)

    def allow(self, allowed: bool) -> None:
        if not allowed:
            self._cancel_reading()
        self._is_held = False
        self._context.save_setting(("usage", "read_transcripts"), allowed)

    def keep_up(self) -> None:
        """Read what is new, if the user lets it."""
        if not self.is_allowed:
            self._say("")
        elif not self._is_held:
            self.read_now()

    def read_now(self) -> None:
        if self.is_allowed and not self._work:
            self._is_held = False
            self._read(newest_only=True)
            self._say(self._status.text() if self._details else "", self._more)

    def _read(self, *, newest_only: bool) -> None:
        self._work = ReadingWork(self._context.closing)
        counting = api.usage.count(newest_only=newest_only)
        reading = partial(self._context.core.call, counting, self._work.progress)
        self._context.load(self, "read", reading, self._finish, self._fail)

    def _begin(self, demo: bool) -> None:
        self._is_demo = demo
        self.keep_up()

    def _links(self) -> list[QWidget]:
        return [self._cancel, self._go_on, self._more]

    def _cancel_reading(self) -> None:
        if self._work:
            self._work.cancelled = self._is_held = True

    def _show_progress(self) -> None:
        if not (work := self._work):
            return
        work.seconds += 1
        if work.seconds > 1 or work.total > 50_000_000:
            self._bar.setValue(1000 * work.done // max(work.total, 1))
            read = f"{byte_size(work.done)} of {byte_size(work.total)}"
            self._say(
                f"Totals are incomplete. Reading transcripts: {read if work.total else 'looking'}",
                self._cancel,
            )

    def _finish(self, imported: Imported) -> None:
        self._work = None
        if imported.has_more:
            self._read_older()
            return
        skipped = [f"{path}: {plural(n, 'line')}" for path, n in imported.skipped.items()]
        details = [*imported.problems, *skipped]
        self._details = [] if details == self._dismissed else details
        lines, places = sum(imported.skipped.values()), len(imported.problems)
        parts = [f"Skipped {plural(lines, 'unreadable transcript line')}."] if lines else []
        parts += [f"Could not read {plural(places, 'transcript source')}."] if places else []
        self._say(" ".join(parts) if self._details else "", self._more)
        if imported.changed:
            self.counted.emit()

    def _read_older(self) -> None:
        if self._is_held:
            self._fail(StoppedError())
        else:
            self._read(newest_only=False)
            self._say("Reading older transcripts: totals are incomplete", self._cancel)
            self.counted.emit()

    def _fail(self, error: Exception) -> None:
        self._work = None
        words = f"These totals are incomplete. {explain(error)}"
        if isinstance(error, StoppedError):
            words = "Reading was cancelled, so these totals are incomplete."
        self._say(words if self.is_allowed else "", self._go_on)
        self.counted.emit()

    def _show_details(self) -> None:
        dialog = Dialog(self, "What was left out", "Hide the warning", width=620)
        dialog.cancel_button.setText("Close")
        shown = self._details[:12]
        rest = len(self._details) - len(shown)
        text = "\n".join(shown) + (f"\nand {rest:,} more" if rest else "")
        dialog.body.addWidget(label("Everything else in these files was counted.", "muted"))
        dialog.body.addWidget(label(text, wrap=True, selectable=True))
        dialog.accepted.connect(self._dismiss)
        dialog.open()

    def _dismiss(self) -> None:
        self._dismissed, self._details = self._details, []
        self._say("")

    def _say(self, text: str, link: QWidget | None = None) -> None:
        asks = self.is_offered and self._context.settings.usage.read_transcripts is None
        self._status.setText(text)
        for each in self._links():
            each.setVisible(each is link)
        self._bar.setVisible(link is self._cancel)
        self._question.setVisible(asks)
        self._line.setVisible(bool(text))
        self.setVisible(asks or bool(text))
