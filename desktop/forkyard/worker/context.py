"""What the steps of one run share."""

import threading
from dataclasses import replace
from functools import cached_property

from forkyard.backends.events import FailureKind
from forkyard.forks.access import host_for
from forkyard.forks.records import Fork
from forkyard.goals.records import get_goal, goal_budget_stop
from forkyard.hosts.access import Referee
from forkyard.hosts.git import Git
from forkyard.hosts.interface import Host
from forkyard.ledger.events import Event
from forkyard.ledger.store import Ledger
from forkyard.projects.settings import project_settings
from forkyard.runs.events import RunWarned, StepStarted
from forkyard.runs.history import History
from forkyard.runs.plan import plan_of
from forkyard.runs.records import Run, get_run, prompt_of, run_fork, run_project
from forkyard.runs.run_seats import referee_for
from forkyard.runs.status import EndedError, Outcome, Reason, RunStatus, failed
from forkyard.seats.records import seats_of_run
from forkyard.seats.turns.turn import TurnResult
from forkyard.settings.schema import Settings
from forkyard.system import sockets
from forkyard.usage.budgets import BudgetStop, budget_stop, is_free
from forkyard.usage.quota import Quota, refusal, without_room
from forkyard.usage.tables import reported_usage
from forkyard.usage.totals import costs_by

_FIRST_WAIT_SECONDS = 60
_LONGEST_WAIT_SECONDS = 1800
REPLACED = Outcome(RunStatus.UNFINISHED, Reason.WORKER_DIED, "Forkyard was upgraded meanwhile.")


class RunContext:
    """`run` and `history` are as of the last event that this worker recorded."""

    run: Run
    draft: Fork | None = None  # Its fork, from before that is recorded.

    def __init__(self, ledger: Ledger, run_id: str) -> None:
        self.ledger, self.id = ledger, run_id
        self.history, self._reloading = History(run_id), threading.Lock()
        self.tried: set[str] = set()  # The fallbacks that this worker has handed off to.
        self._limited_models: dict[str, str] = {}  # By backend: what it refused this worker.
        self.reload()
        with ledger.read() as db:
            self.project = run_project(db, self.run)
            self.plan = plan_of(db, run_id)
            self.prompt = prompt_of(db, run_id)

    @cached_property
    def settings(self) -> Settings:
        """The current settings, for backends and handoffs. The gate's rules are in the plan."""
        return project_settings(self.project)

    @cached_property
    def source(self) -> Git:
        return self.project.git()

    @cached_property
    def fork(self) -> Fork:
        with self.ledger.read() as db:
            return run_fork(db, self.run)

    @cached_property
    def host(self) -> Host:
        return host_for(self.fork)

    @cached_property
    def referee(self) -> Referee:
        return referee_for(self.ledger, self.run)

    @property
    def base(self) -> str:
        assert self.run.base_commit
        return self.run.base_commit

    def reload(self) -> None:
        with self._reloading, self.ledger.read() as db:
            self.run = get_run(db, self.id)
            self.history.catch_up(db)

    def record(self, *events: Event, durable: bool = False) -> None:
        with self.ledger.write(durable=durable) as tx:
            for event in events:
                tx.append(event, self.id)
        self.reload()

    def start_step(self, started: StepStarted) -> None:
        """After an upgrade, the next step is for a worker of the new program."""
        if sockets.is_replaced():
            raise EndedError(REPLACED)
        self.record(started)

    def budget_stop(self, next_model: str | None = None) -> BudgetStop | None:
        own = self.history.budget_usd or self.plan.budget_usd
        with self.ledger.read() as db:
            stop = None
            if own or self.settings.daily_budget_usd:
                usage = reported_usage.c.run == self.id
                stop = budget_stop(db, self.settings, usage, own, next_model=next_model)
            if not stop and self.run.goal_id:
                goal = get_goal(db, self.run.goal_id)
                stop = goal_budget_stop(db, goal, self.settings, next_model)
            return stop

    def _uncounted_note(self, backend: str) -> str | None:
        """A budget lets a program that names no model and reports no usage go on."""
        with self.ledger.read() as db:
            goal = get_goal(db, self.run.goal_id) if self.run.goal_id else None
            own = self.history.budget_usd or self.plan.budget_usd
            if not (own or self.settings.daily_budget_usd or (goal and goal.budget_usd)):
                return None
            c = reported_usage.c
            by_backend = (c.run == self.id) & (c.backend == backend)
            cost = costs_by(db, self.settings, [c.model], by_backend).get((None,))
        if cost and cost.usd is None and not is_free(backend, self.settings):
            return f"The budget does not cover {backend}, which reports no usage."
        return None

    def require_finished(self, turn: TurnResult, role: str, backend: str) -> None:
        """End the attempt unless the turn of the "author" or "reviewer" came to its end."""
        if turn.notes:
            self.record(*(RunWarned(text=note) for note in turn.notes))
        if stop := turn.budget_stop:
            if stop.unpriced:
                raise failed(Reason.NO_PRICE, stop.text)
            raise failed(Reason.OVER_BUDGET, f"{stop.text} Its work is kept.")
        if note := self._uncounted_note(backend):
            self.record(RunWarned(text=note))
        if turn.timed_out:
            key = "author_timeout" if role == "author" else "review_timeout"
            seconds = getattr(self.plan, key)
            raise failed(
                Reason.TIMED_OUT, f"The {role} passed its limit of {seconds:g} seconds ({key})."
            )
        if turn.failure and turn.failure.kind == FailureKind.RATE_LIMITED:
            now = self.ledger.clock()
            wait = min(_FIRST_WAIT_SECONDS * 2 ** min(self.history.waits, 9), _LONGEST_WAIT_SECONDS)
            resets_at = turn.failure.resets_at
            # A reset time that has passed would retry in a tight loop.
            is_believable = resets_at and (resets_at > now or not self.history.waits)
            until = resets_at if resets_at and is_believable else now + wait
            if model := turn.failure.limited_model:
                self._limited_models[backend] = model
            self.ledger.append(refusal(backend, until, model), self.id)
            waits = Outcome(RunStatus.WAITING, Reason.RATE_LIMITED, turn.failure.message)
            resume_at = self._first_with_room(until)
            limited = f"{backend}:{model}" if model else backend
            raise EndedError(replace(waits, limited_backend=limited, resume_at=resume_at))
        if turn.failure:
            reason = Reason.AUTHOR_FAILED if role == "author" else Reason.REVIEWER_FAILED
            raise failed(reason, turn.failure.message)

    def backends_without_room(self) -> dict[str, Quota]:
        """The backends that are at their limit for the models that this run would use."""
        settings = self.settings
        models = {name: own.model for name, own in settings.backends.items() if own.model}
        with self.ledger.read() as db:
            models |= {seat.backend: seat.model for seat in seats_of_run(db, self.id) if seat.model}
            models |= self._limited_models
            return without_room(db, settings.fallback_at_percent, self.ledger.clock(), models)

    def _first_with_room(self, until: float) -> float:
        """A fallback's limit may end before the backend's own."""
        full = self.backends_without_room()
        resets = (full[name].resets_at for name in self.settings.fallback if name in full)
        return min([until, *filter(None, resets)])
