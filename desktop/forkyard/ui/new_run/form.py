"""Asks for a task and starts it. What was typed is kept as a draft until then."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, QTimer
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QCheckBox, QWidget
from shiboken6 import isValid

from forkyard import api
from forkyard.api.new_run import (
    Choices,
)
from forkyard.api.prompts import Options
from forkyard.api.values.forges import IssueRef
from forkyard.api.values.goals import Goal
from forkyard.api.values.projects import Project, UntrustedError
from forkyard.api.values.runs import Request, Run
from forkyard.settings.schema import Settings
from forkyard.system.text import listing, plural, printable
from forkyard.ui.context import Context
from forkyard.ui.conversation.composer import Composer
from forkyard.ui.new_run.agents import AgentFields
from forkyard.ui.new_run.behind import BehindNote
from forkyard.ui.new_run.draft import Draft, keep_draft, read_draft
from forkyard.ui.new_run.options import OptionFields
from forkyard.ui.new_run.saved import SavedPrompts
from forkyard.ui.projects.detected import DetectedDialog
from forkyard.ui.projects.trust import TrustDialog
from forkyard.ui.widgets import ElidedLabel, button, label, row, set_style, set_tooltip
from forkyard.ui.widgets.dialog import InlineForm

DRAFT_AFTER_MS = 400


class NewRunForm(InlineForm):
    def __init__(
        self,
        parent: QWidget,
        context: Context,
        project: Project,
        fork_id: str | None = None,
        after: str | None = None,
    ) -> None:
        """The run works in the fork `fork_id`, or starts once the run `after` is approved."""
        super().__init__(parent, f"New run in {project.name}", "Start run")
        self._context, self._project, self._saved = context, project, context.saved
        self._fork_id, self._after = fork_id, after
        self._choices: Choices | None = None
        draft = read_draft(self._saved, project.id)
        self.composer = Composer(context)
        self.composer.set_placeholder("What should the agent do?")
        self.composer.set_attachments([Path(str(each)) for each in draft.attachments])
        self.composer.set_text(draft.prompt)
        with suppress(ValueError):
            self.composer.issues.set_issue(IssueRef.model_validate(draft.issue))
        self._behind = BehindNote(context, project)
        self._cannot_attach = label("", "warn", wrap=True)
        self._agents = AgentFields(draft.agents)
        self._plan_first = QCheckBox("Plan first")
        self._plan_first.setChecked(draft.plan_first)
        self._race = QCheckBox("Race several authors")
        self._dirty = QCheckBox("Include uncommitted files")
        self._more = button("More options", self._toggle_options, link=True)
        self._options = OptionFields(has_fork=fork_id is not None)
        self._prompts = SavedPrompts(context, self.composer, self._options_to_save)
        self._prompts.setEnabled(False)
        self._prompts.chosen.connect(self._use_options)
        self.composer.controls.addWidget(self._prompts)
        self._checks = ElidedLabel("", "muted")
        self._add_checks = button("Add checks…", self._ask_for_checks, link=True)
        self._split = button("Split into tasks", self._split_into_tasks)
        self._saving = QTimer(self, singleShot=True, interval=DRAFT_AFTER_MS)
        self._last_try: Callable[[], None] = self.submit
        self._arrange()
        self._connect()
        self._load()

    def submit(self) -> None:
        if self._choices is None:
            self._load()
            return
        if self.composer.holds_back():
            return
        context, project, request = self._context, self._project, self._request()
        racers = self._agents.entrants() if self._race.isChecked() else None

        if racers is None:
            start = api.new_run.start(project, request)
        else:
            start = api.new_run.race(project, request, racers).then(lambda runs: runs[0])

        def started(run: Run) -> None:
            self._forget_draft(request)
            context.open_run(run.id, "race" if run.race else "started")

        self.keep_draft()
        self._last_try = self.submit
        self.follow(context.act("Starting the run", start, **self.working(started)))

    def reject(self) -> None:
        """Escape does not close it: there is nothing behind it."""

    def hideEvent(self, event: QHideEvent) -> None:
        if self._saving.isActive():
            self.keep_draft()

    def _split_into_tasks(self) -> None:
        context, request = self._context, self._request()
        if not self.submit_button.isEnabled() or self.composer.is_waiting:
            return
        if request.attachments or request.include_dirty or request.plan_first or request.after:
            self.show_error("A goal takes no attachment, uncommitted file, plan or earlier run.")
            return

        def created(goal: Goal) -> None:
            self._forget_draft(request)
            context.open_goal(goal.id)

        self.keep_draft()
        self._last_try = self._split_into_tasks
        splitting = api.new_run.split(self._project, request)
        self.follow(context.act("Asking the lead", splitting, **self.working(created)))

    def _request(self) -> Request:
        return Request(
            self.composer.text(),
            attachments=self.composer.attachments(),
            include_dirty=self._dirty.isChecked(),
            plan_first=self._plan_first.isChecked(),
            fork_id=self._fork_id,
            issue=self.composer.issues.closed_issue,
            **self._agents.values(),
            **self._options.values(),
        )

    def _options_to_save(self) -> Options:
        plan_first = self._plan_first.isChecked()
        return Options(plan_first=plan_first, **self._agents.values(), **self._options.unusual())

    def _use_options(self, options: Options) -> None:
        self._plan_first.setChecked(options.plan_first)
        self._race.setChecked(False)
        self.error.hide()
        if unknown := self._agents.use(options) + self._options.use(options):
            self.show_error(f"Not known here, so the default is used: {listing(unknown)}.")
        if self._options.unusual() and self._options.isHidden():
            self._toggle_options()

    def _forget_draft(self, started: Request) -> None:
        # The user may have begun the next task meanwhile.
        if isValid(self) and self.composer.text() == started.prompt:
            self._saving.stop()
            with QSignalBlocker(self.composer), QSignalBlocker(self._plan_first):
                self.composer.set_text("")
                self.composer.set_attachments([])
                self._plan_first.setChecked(False)
        if (draft := read_draft(self._saved, self._project.id)).prompt == started.prompt:
            keep_draft(self._saved, self._project.id, Draft(agents=draft.agents))

    def show_error(self, error: Exception | str) -> None:
        if isinstance(error, UntrustedError) and isValid(self):
            self.submit_button.setEnabled(True)
            TrustDialog(self, self._context, self._project, error, self._last_try).open()
        else:
            super().show_error(error)

    def _arrange(self) -> None:
        tips = {
            self._plan_first: "The author proposes a plan, and edits only after you agree.",
            self._race: "Give the task to several backends at once, and merge the best.",
            self._dirty: "Start from your checkout as it is now. The checkout is not touched.",
        }
        for box, tip in tips.items():
            set_tooltip(box, tip)
        set_tooltip(self._split, "Make it a goal: the lead proposes tasks, and you get one branch.")
        self.composer.setMinimumHeight(130)
        self.cancel_button.hide()
        self.footer.insertWidget(2, self._split)
        self.body.addWidget(self.composer, 1)
        self.body.addWidget(self._cannot_attach)
        self.body.addWidget(self._behind)
        self.body.addWidget(self._agents)
        self.body.addLayout(row(*tips, None, self._more, spacing=18))
        self.body.addWidget(self._options)
        self.footer.insertLayout(0, row(self._checks, self._add_checks, spacing=4))
        for each in (self._cannot_attach, self._behind, self._options, self._add_checks):
            each.hide()
        if self._after:
            self._toggle_options()
        self._split.setVisible(self._fork_id is None)
        self._race.setEnabled(self._fork_id is None)
        self._dirty.setEnabled(False)
        self.composer.setFocus()

    def _connect(self) -> None:
        for signal in (self.composer.changed, self._agents.changed, self._plan_first.toggled):
            signal.connect(self._follow_edit)
        self._saving.timeout.connect(self.keep_draft)
        self.composer.submitted.connect(lambda: self.submit_button.click())
        self._agents.author_changed.connect(self._read_defaults)
        self._race.toggled.connect(self._set_racing)
        self._options.start_changed.connect(self._follow_start)
        self._behind.tip_chosen.connect(self._start_from)
        self._context.settings_saved.connect(self._read_settings)

    def _load(self) -> None:
        def failed(error: Exception) -> None:
            self.submit_button.setText("Try again")
            self.show_error(error)

        reading = api.new_run.choices(self._project, self._fork_id, self._after)
        self.error.hide()
        self.submit_button.setEnabled(False)
        self._context.query(self, "choices", reading, self._offer, failed)

    def _offer(self, choices: Choices) -> None:
        self._choices = choices
        self._prompts.setEnabled(True)
        self._agents.offer(choices)
        self._options.offer(choices, self._after)
        self._follow_start()
        self._show_checks(choices.settings)
        self._set_racing(self._race.isChecked())
        self.submit_button.setEnabled(True)
        query = partial(self._context.query, self)
        query("ready", api.settings.readiness(choices.settings), self._agents.show_readiness)
        if not self._fork_id:
            query("dirty", api.projects.uncommitted(self._project), self._show_uncommitted)

    def _follow_start(self) -> None:
        values = self._options.values()
        self._behind.follow(values["ref"], applies=not (self._fork_id or values.get("after")))

    def _start_from(self, ref: str) -> None:
        self._dirty.setChecked(False)  # They belong to the checkout's own commit.
        self._options.start_from(ref)
        if self._options.isHidden():
            self._toggle_options()

    def _read_defaults(self) -> None:
        if self._choices:
            reading = api.new_run.defaults(self._choices.settings, self._agents.values()["author"])
            self._context.query(self, "defaults", reading, self._agents.show_defaults)

    def _show_checks(self, settings: Settings) -> None:
        names = [check.name for check in settings.checks]
        checks = f"Checks: {listing(names, 5)}" if names else "No checks"
        permissions = settings.permissions or (self._choices and self._choices.default_permissions)
        checks += " · Sandboxed" if permissions == "sandbox" else ""
        fork = self._choices and self._choices.fork_name
        self._checks.setText(printable(f"In the fork {fork} · {checks}" if fork else checks))
        set_style(self._checks, tone="muted" if names else "warn")
        self._add_checks.setVisible(not names)

    def _ask_for_checks(self) -> None:
        DetectedDialog(self, self._context, self._project).open()

    def _read_settings(self) -> None:
        def show(settings: Settings) -> None:
            self._show_checks(settings)
            self._options.show_settings(settings)

        self._context.query(
            self, "checks", api.settings.of_project(self._project), show, self.show_error
        )

    def _show_uncommitted(self, count: int) -> None:
        self._dirty.setEnabled(count > 0)
        if count:
            self._dirty.setText(f"Include {plural(count, 'uncommitted file')}")

    def _follow_edit(self) -> None:
        self._saving.start()
        self.composer.completion.backends = self._agents.authors()
        files = self.composer.attachments()
        if files and self._choices:
            asking = api.new_run.attachment_problem(
                self._choices.settings, self._agents.authors(), files
            )
            self._context.query(self, "attachments", asking, self._warn_of_attachments)
        else:
            self._context.drop(self, "attachments")
            self._warn_of_attachments("")

    def _warn_of_attachments(self, problem: str) -> None:
        self._cannot_attach.setText(printable(problem))
        self._cannot_attach.setVisible(bool(problem))

    def _set_racing(self, racing: bool) -> None:
        self._agents.set_racing(racing)
        self._split.setEnabled(not racing)
        self.submit_button.setText("Start race" if racing else "Start run")

    def _toggle_options(self) -> None:
        self._options.setVisible(self._options.isHidden())
        self._more.setText("More options" if self._options.isHidden() else "Fewer options")

    def keep_draft(self) -> None:
        self._saving.stop()
        files = list(map(str, self.composer.attachments()))
        plan_first, agents = self._plan_first.isChecked(), self._agents.values()
        issue = self.composer.issues.closed_issue
        draft = Draft(self.composer.text(), files, plan_first, agents, dict(issue or {}))
        keep_draft(self._saved, self._project.id, draft)
