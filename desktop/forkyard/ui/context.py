"""What every widget is given: the core, the settings, background work and signals."""

import logging
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QAction, QGuiApplication
from shiboken6 import isValid

from forkyard import api
from forkyard.api.client import Client
from forkyard.api.requests import Call, Progress
from forkyard.api.values.events import Envelope, Event
from forkyard.api.values.projects import Project
from forkyard.settings.schema import Settings
from forkyard.system.errors import ForkyardError, Remedy, explain, remedies_of
from forkyard.ui.background.activity import Activity, StoppedError
from forkyard.ui.background.jobs import BackgroundJob, Jobs
from forkyard.ui.background.loop import EmbeddedLoop
from forkyard.ui.background.watchers import Watcher, Watchers
from forkyard.ui.saved_state import SavedState
from forkyard.ui.theme import apply_theme, set_zoom, zoom_steps

log = logging.getLogger(__name__)
T = TypeVar("T")
Buttons = Mapping[str, Callable[[], object]]
OnError = Callable[[Exception], object]


class Context(QObject):
    project_changed = Signal()
    settings_changed = Signal()
    settings_saved = Signal()  # A project's too.
    remote_changed = Signal()  # After a fetch, a pull or a push.
    theme_changed = Signal()
    ticked = Signal()
    run_selected = Signal(str)
    agent_selected = Signal(str)
    edits_seen = Signal(str, bool)  # Whether this run's fork has edits that are not checked.
    # What widgets ask of the window.
    run_requested = Signal(str, str)
    goal_requested = Signal(str)
    lead_requested = Signal()
    new_run_requested = Signal(object)
    request_wanted = Signal(str)  # The keyboard is to go to this agent's request.
    dock_requested = Signal(str)
    terminal_requested = Signal(object, object)  # A Kind, and the Call that finds its Place.
    terminals_emptied = Signal()
    notified = Signal(str)
    alerted = Signal(object)  # An Alert, for the desktop.
    error_shown = Signal(str, object)  # With its Buttons.
    banner_changed = Signal(bool)
    activities_changed = Signal()

    def __init__(self, core: Client, settings: Settings, after_seq: int, saved: SavedState) -> None:
        """Watchers are told of the events past `after_seq`."""
        super().__init__()
        self.core, self.settings, self.saved = core, settings, saved
        self.server = core.server_name  # If set, paths and programs are that machine's.
        set_zoom(saved.get("zoom", 0))
        self.project: Project | None = None
        self.selected_run = ""  # For panels that are made after the selection.
        self.is_goal_selected = False  # Then `selected_run` is the goal's id.
        self.run_selected.connect(lambda run_id: setattr(self, "selected_run", run_id))
        self.commands: list[QAction] = []
        self.activities: list[Activity] = []
        self.loop = EmbeddedLoop()
        self._jobs = Jobs(self)
        self.closing = self._jobs.closing
        self._watchers = Watchers(self, self._jobs)
        self._loads: dict[tuple[int, str], BackgroundJob] = {}
        self._load_pool = ThreadPoolExecutor(12, "forkyard-load")
        self._action_pool = ThreadPoolExecutor(32, "forkyard-action")
        self._clock = QTimer(self, interval=1000)
        self._clock.timeout.connect(self.ticked)
        self._clock.start()
        self._apply_theme()
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._apply_theme)
        self.loop.submit(core.follow(after_seq, self._watchers.arrived.emit, self.report))

    def watch(
        self,
        owner: QObject,
        kinds: tuple[type[Event], ...],
        callback: Callable[[list[Envelope]], object],
    ) -> None:
        """Call back with batches of new events of these classes."""
        self._watchers.add(Watcher(owner, kinds, callback))

    def load(
        self,
        owner: QObject,
        key: str,
        function: Callable[[], T],
        on_result: Callable[[T], object],
        on_error: OnError | None = None,
    ) -> None:
        """Run `function` off the UI thread. A later load of this owner and key supersedes it."""

        def ending(callback: Callable[[Any], object]) -> Callable[[Any], None]:
            def end(value: object) -> None:
                del self._loads[id(owner), key]
                if isValid(owner):
                    callback(value)

            return end

        self.drop(owner, key)
        job = BackgroundJob(function, ending(on_result), ending(self._logged(on_error)))
        self._loads[id(owner), key] = job
        self._jobs.start(self._load_pool, job)

    def query(
        self,
        owner: QObject,
        key: str,
        call: Call[T],
        on_result: Callable[[T], object],
        on_error: OnError | None = None,
    ) -> None:
        """A load that asks the core."""
        self.load(owner, key, partial(self.core.call, call), on_result, on_error)

    def drop(self, owner: QObject, key: str) -> None:
        """Forget a load that is under way."""
        if job := self._loads.pop((id(owner), key), None):
            job.wanted = False

    def act(
        self,
        label: str,
        work: Call[T] | Callable[[], T],
        on_done: Callable[[T], object] | None = None,
        on_error: OnError | None = None,
    ) -> Activity:
        """Do what the user asked: a request, or a function for what stays on this machine."""
        if not isinstance(work, Call):
            return self.act_in_steps(label, lambda _: work(), on_done, on_error, cancellable=False)
        asking, cancellable = partial(self.core.call, work), work.request.can_be_stopped
        return self.act_in_steps(label, asking, on_done, on_error, cancellable=cancellable)

    def act_in_steps(
        self,
        label: str,
        work: Callable[[Progress], T],
        on_done: Callable[[T], object] | None = None,
        on_error: OnError | None = None,
        *,
        cancellable: bool = True,
    ) -> Activity:
        """For work that tells its progress, and stops when that raises."""

        def ending(callback: Callable[[Any], object] | None) -> Callable[[Any], None]:
            def end(value: object) -> None:
                self.activities.remove(activity)
                self.activities_changed.emit()
                if callback:
                    callback(value)

            return end

        activity = Activity(label, cancellable=cancellable)
        self.activities.append(activity)
        self.activities_changed.emit()
        reporting = partial(work, activity.report)
        job = BackgroundJob(reporting, ending(on_done), ending(self._logged(on_error)))
        self._jobs.start(self._action_pool, job)
        return activity

    def is_idle(self) -> bool:
        return not self._jobs.open

    def set_project(self, project: Project | None) -> None:
        if project != self.project:
            self.project = project
            self.project_changed.emit()

    def set_settings(self, settings: Settings) -> None:
        if settings != self.settings:
            self.settings = settings
            self._apply_theme()
            self.settings_changed.emit()

    def reload_settings(self, on_error: OnError | None = None) -> None:
        self.query(self, "settings", api.settings.user(), self.set_settings, on_error)

    def save_setting(self, key: tuple[str, ...], value: object) -> None:
        """In the user's own file."""
        saving = api.settings.edit(None, {api.settings.USER: {key: value}})
        self.act("Saving the setting", saving, lambda _: self.reload_settings())

    def open_run(self, run_id: str, tab: str = "") -> None:
        """`tab`: a tab, or race, reply, started, request, merge, open pull request or rename."""
        self.run_requested.emit(run_id, tab)

    def open_goal(self, goal_id: str) -> None:
        self.goal_requested.emit(goal_id)

    def zoom(self, steps: int) -> None:
        set_zoom(steps)
        self.saved.set("zoom", zoom_steps())
        self.theme_changed.emit()

    def new_run(self, fork_id: str | None = None) -> None:
        self.new_run_requested.emit(fork_id)

    def show_dock(self, name: str) -> None:
        self.dock_requested.emit(name)

    def notify(self, text: str) -> None:
        self.notified.emit(text)

    def show_error(self, text: str, buttons: Buttons | None = None) -> None:
        self.error_shown.emit(text, buttons or {})

    def offering(self, remedies: Mapping[Remedy, Callable[[], object]]) -> OnError:
        """An `on_error` that gives each of these remedies a button, if the error has it."""

        def show(error: Exception) -> None:
            buttons = {r.button: remedies[r] for r in remedies_of(error) if r in remedies}
            self.show_error(explain(error, buttons=list(Remedy)), buttons)

        return show

    def report(self, error: Exception) -> None:
        """Show any error, and log an unexpected one. Safe on any thread."""
        if not self.closing.is_set():
            self._logged(None)(error)

    def add_command(self, action: QAction) -> None:
        """Offer an action in the command palette, for as long as it lives."""
        self.commands = [*filter(isValid, self.commands), action]

    def close(self) -> None:
        """Let the user's actions end, then stop all background work."""
        if self.closing.is_set():
            return
        self.closing.set()
        self._clock.stop()
        QGuiApplication.styleHints().colorSchemeChanged.disconnect(self._apply_theme)
        for activity in self.activities:
            activity.cancel()
        self.core.stop_waiting()
        self._action_pool.shutdown()
        self._load_pool.shutdown(cancel_futures=True)
        self.loop.stop()

    def _logged(self, on_error: OnError | None) -> OnError:
        def handle(error: Exception) -> None:
            if not isinstance(error, ForkyardError | OSError):
                log.error("Work for the window failed.", exc_info=error)
            if on_error:
                on_error(error)
            elif isinstance(error, StoppedError):
                self.notify(str(error))
            else:
                self.offering({})(error)

        return handle

    def _apply_theme(self) -> None:
        if apply_theme(self.settings.window.theme):
            self.theme_changed.emit()
