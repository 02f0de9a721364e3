"""The middle of the window: the selected run or goal, a race, the lead, or a page to begin on."""

from collections.abc import Callable

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame, QStackedWidget, QWidget

from forkyard import api
from forkyard.api.values.events import RunEvent
from forkyard.api.values.projects import Project
from forkyard.api.values.runs import Run
from forkyard.ui.context import Context
from forkyard.ui.frame import loaders
from forkyard.ui.frame.banner import Banner
from forkyard.ui.lazy import Lazy
from forkyard.ui.overview import Overview
from forkyard.ui.projects.switcher import Projects
from forkyard.ui.welcome import Welcome
from forkyard.ui.widgets import column


class Centre(QFrame):
    command_requested = Signal(object, object)

    def __init__(
        self, context: Context, overview: Overview, projects: Projects, banner: Banner
    ) -> None:
        super().__init__()
        self.run: Run | None = None
        self.goal_id: str | None = None
        # A run as the list has it, where asking for it first would cost a round trip.
        self.listed: Callable[[str], Run | None] = lambda _: None
        self._context = context
        self._run_view = Lazy(lambda: loaders.run_view(context, overview))
        self._race = Lazy(lambda: loaders.race_view(context, overview))
        self._goal = Lazy(lambda: loaders.goal_view(context, overview))
        self._home = Lazy(lambda: loaders.home(context))
        self._lead = Lazy(lambda: loaders.lead_view(context))
        self._schedules = Lazy(lambda: loaders.schedules_page(context))
        self._welcome = Lazy(lambda: Welcome(context, projects))
        self._stack = QStackedWidget()
        for page in (
            QWidget(),
            self._run_view,
            self._race,
            self._goal,
            self._lead,
            self._schedules,
            self._home,
            self._welcome,
        ):
            self._stack.addWidget(page)
        self._stack.setMinimumWidth(480)
        for page in (self._race, self._goal, self._lead, self._home, self._welcome):
            page.setMinimumHeight(200)  # Or one that is behind would hold the docks back.
        self._run_view.made.connect(
            lambda view: view.command_requested.connect(self.command_requested)
        )
        self._goal.made.connect(lambda view: view.command_requested.connect(self.command_requested))
        self.setProperty("surface", "canvas")
        self.setLayout(column(banner, self._stack, spacing=0))
        context.run_requested.connect(self._open)
        context.goal_requested.connect(self._open_goal)
        context.lead_requested.connect(self.show_lead)
        context.project_changed.connect(self.show_project)
        context.watch(self, (RunEvent,), lambda events: self._keep_up({e.subject for e in events}))

    @property
    def is_blank(self) -> bool:
        return self._stack.currentIndex() == 0

    def show_project(self, preferred: str = "") -> None:
        """Show the project's `preferred` run, else its newest, else the New run box."""
        project = self._context.project
        if self.run and project and self.run.project_id == project.id:
            return
        self.goal_id = None

        def show(recent: list[Run]) -> None:
            if recent:
                self._show(next((run for run in recent if run.id == preferred), recent[0]))
            else:
                self.show_home()

        reading = api.runs.search(
            project.id if project else None, archived=False, limit=50 if project else 0
        )
        self._context.query(self, "run", reading, show)

    def show_home(self, fork_id: str | None = None, after: str | None = None) -> None:
        if project := self._context.project:
            self._leave_run(self._home)
            self._home.use().ask_for_a_task(project, fork_id, after)
        else:
            self.show_welcome()

    def show_welcome(self) -> None:
        self._leave_run(self._welcome)

    def show_schedules(self) -> None:
        self._leave_run(self._schedules)

    def show_lead(self) -> None:
        self._leave_run(self._lead)

    def _open(self, run_id: str, tab: str) -> None:
        def show(found: tuple[Run, Project | None]) -> None:
            self.run, project = found
            self._context.set_project(project or self._context.project)
            self._show(self.run, tab)

        run, project = self.listed(run_id), self._context.project
        if run and project and run.project_id == project.id:
            self._context.drop(self, "run")
            self._show(run, tab)
            self._keep_up({run_id})
        else:
            self._context.query(self, "run", api.runs.with_project(run_id), show)

    def _open_goal(self, goal_id: str) -> None:
        def show(project: Project) -> None:
            self._context.set_project(project)
            self._leave_run(self._goal, goal_id)
            self._goal.use().show_goal(goal_id)

        self._context.query(self, "run", api.goals.project_of(goal_id), show)

    def _show(self, run: Run, tab: str = "") -> None:
        self.run, self.goal_id = run, None
        self._context.is_goal_selected = False
        self._context.run_selected.emit(run.id)
        if tab == "race" and run.race:
            self._stack.setCurrentWidget(self._race)
            self._race.use().show_race(run.race)
        else:
            self._stack.setCurrentWidget(self._run_view)
            self._run_view.use().show_run(run, tab)

    def _leave_run(self, page: Lazy[QWidget], goal_id: str | None = None) -> None:
        self._context.drop(self, "run")
        self.run, self.goal_id = None, goal_id
        self._context.is_goal_selected = bool(goal_id)
        self._context.run_selected.emit(goal_id or "")
        if self._run_view.widget is not None:
            self._run_view.widget.show_run(None)
        self._stack.setCurrentWidget(page)
        if not goal_id:  # Or the arrow keys could not go on through the list.
            page.use().setFocus()

    def _keep_up(self, changed: set[str]) -> None:
        if self.run and self.run.id in changed:
            self._context.query(self, "fresh", api.runs.get(self.run.id), self._replace)

    def _replace(self, run: Run) -> None:
        if self.run and self.run.id == run.id:
            self.run = run
