"""How the project's branch stands to its remote: the counts, Pull and Push, and the fetching."""

import time
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QMenu

from forkyard import api
from forkyard.api.requests import Call
from forkyard.api.values.events import Envelope, RunMerged
from forkyard.api.values.forges import Standing
from forkyard.api.values.projects import Project
from forkyard.api.values.runs import Run
from forkyard.system.errors import explain
from forkyard.system.text import first_line, plural
from forkyard.ui.background.activity import StoppedError
from forkyard.ui.context import Context
from forkyard.ui.theme import icon
from forkyard.ui.widgets import action

LOOK_EVERY_MS = 30_000


class Remote(QObject):
    changed = Signal()

    def __init__(self, parent: QObject, context: Context) -> None:
        super().__init__(parent)
        self._context = context
        self.standing: Standing | None = None
        self._tried: dict[tuple[str, str], float] = {}  # By project and branch.
        self._problems: dict[tuple[str, str], str] = {}
        self._clock = QTimer(self, interval=LOOK_EVERY_MS)
        self._clock.timeout.connect(self.refresh)
        context.project_changed.connect(lambda: self._show(None))
        context.remote_changed.connect(self._read)
        context.watch(self, (RunMerged,), self._follow_merges)

    @property
    def counts(self) -> str:
        found = self.standing
        pairs = (("↑", found.ahead), ("↓", found.behind)) if found else ()
        return " ".join(f"{arrow}{count:,}" for arrow, count in pairs if count)

    @property
    def words(self) -> str:
        problem = self._problem and f" The last fetch failed: {self._problem}"
        return f"{self.standing.words}{problem}" if self.standing else ""

    def refresh(self) -> None:
        """Count again, and fetch if it is time."""
        self._read(then=self._peek)

    def fill_menu(self, menu: QMenu) -> None:
        if not (found := self.standing):
            return
        pull = f"Pull {plural(found.behind, 'commit')}" if found.behind else "Pull"
        action(menu, f"{pull} from {found.upstream}", self.pull).setIcon(icon("arrow-down"))
        if found.is_push_target:
            push = f"Push {plural(found.ahead, 'commit')}" if found.ahead else "Push"
            entry = action(menu, f"{push} to {found.upstream}", self.push, enabled=found.ahead > 0)
            entry.setIcon(icon("arrow-up"))
        if self._problem:
            show = partial(self._context.show_error, self._problem)
            action(menu, "The last fetch failed…", show).setIcon(icon("triangle-alert"))
        menu.addSeparator()

    def pull(self) -> None:
        if place := self._place():
            self._act("Pull", api.forges.pull(*place), lambda before: before.behind)

    def push(self) -> None:
        if place := self._place():
            self._act("Push", api.forges.push(*place), lambda before: before.ahead)

    @property
    def _key(self) -> tuple[str, str]:
        project = self._context.project
        return project.id if project else "", self.standing.branch if self.standing else ""

    @property
    def _problem(self) -> str:
        return self._problems.get(self._key, "")

    def _place(self) -> tuple[Project, str] | None:
        if not (self._context.project and self.standing):
            self._context.notify("This branch follows no branch of a remote.")
            return None
        return self._context.project, self.standing.branch

    def _act(self, verb: str, call: Call[Standing], moved: Callable[[Standing], int]) -> None:
        context, key = self._context, self._key

        def done(before: Standing) -> None:
            self._problems.pop(key, None)
            count = moved(before)
            context.notify(f"{verb}ed {plural(count, 'commit')}." if count else before.words)
            context.remote_changed.emit()

        def failed(error: Exception) -> None:
            context.show_error(explain(error))
            context.remote_changed.emit()

        context.act(f"{verb}ing", call, done, failed)

    def _follow_merges(self, events: list[Envelope]) -> None:
        """A pull request is merged on the remote, and the next run must not lack it unnoticed."""

        def fetch_if_remote(run: Run) -> None:
            if run.pull_state:
                self._tried.pop((run.project_id or "", run.target or ""), None)
                self.refresh()

        self._read()
        for run_id in {event.subject for event in events}:
            self._context.query(self, run_id, api.runs.get(run_id), fetch_if_remote, lambda _: None)

    def _read(self, then: Callable[[], None] = lambda: None) -> None:
        def show(found: Standing | None) -> None:
            self._show(found)
            then()

        if project := self._context.project:
            # The project's health names what is wrong with its folder.
            reading = api.forges.standing(project)
            self._context.query(self, "standing", reading, show, lambda _: self._show(None))

    def _show(self, found: Standing | None) -> None:
        self._context.drop(self, "standing")
        self.standing = found
        self._clock.start() if found else self._clock.stop()
        self.changed.emit()

    def _peek(self) -> None:
        context, key, now = self._context, self._key, time.monotonic()
        seconds = context.settings.window.fetch_minutes * 60
        if not (context.project and self.standing and seconds):
            return
        if key in self._tried and now < self._tried[key] + seconds:
            return
        self._tried[key] = now
        peeking = api.forges.peek(context.project, self.standing.branch)

        def unless_closing(_: str) -> None:
            if context.closing.is_set():
                raise StoppedError

        def ended(error: Exception | None) -> None:
            self._problems[key] = first_line(explain(error), 300) if error else ""
            context.remote_changed.emit()

        work = partial(context.core.call, peeking, unless_closing)
        context.load(self, f"peek {key}", work, ended, ended)
