"""Judges each step of a trial by what was recorded, never by the words of an answer."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection

from forkyard.backends.events import FailureKind
from forkyard.backends.interface import Readiness
from forkyard.hosts.logged_command import log_tail
from forkyard.hosts.sandbox.probe import sandbox_problem
from forkyard.runs.history import history_of
from forkyard.runs.plan import plan_of
from forkyard.runs.records import Run
from forkyard.runs.run_seats import author_seat
from forkyard.runs.status import Reason
from forkyard.runs.wording import summary
from forkyard.seats.events import CallFinished, CallStarted, Occupied, TurnFinished
from forkyard.seats.history import past
from forkyard.settings.schema import Settings
from forkyard.system.text import listing, plural
from forkyard.usage.amounts import sum_tokens
from forkyard.usage.totals import models_of, run_cost, run_usage

State = Literal["ok", "warning", "problem", "skipped"]
Result = tuple[State, str]
NAMES = ("start", "sign-in", "edit", "command", "sandbox", "review", "usage")
_NOT_REACHED: Result = "skipped", "An earlier step failed."
# The program ran, and its model's server answered.
_REFUSALS = (FailureKind.NOT_SIGNED_IN, FailureKind.BILLING, FailureKind.RATE_LIMITED)


@dataclass(frozen=True)
class Step:
    backend: str
    name: str
    state: State
    detail: str


def steps_from(backend: str, results: list[Result]) -> list[Step]:
    results = results + [_NOT_REACHED] * (len(NAMES) - len(results))
    return [Step(backend, name, *result) for name, result in zip(NAMES, results, strict=True)]


def started(found: Readiness) -> Result:
    version = f"Version {found.version}." if found.version else "It starts."
    advice = found.advice if found.ready else ""
    return "warning" if advice else "ok", f"{version} {advice}"


class Judge:
    """`denied` has the requests that the trial refused, and `hosts` those for the network."""

    def __init__(
        self, db: Connection, run: Run, settings: Settings, denied: list[str], hosts: list[str]
    ) -> None:
        self._db, self._run, self._settings = db, run, settings
        self._denied, self._hosts = denied, hosts
        self._history, self._seat = history_of(db, run.id), author_seat(db, run)
        self._why = f"{summary(run)}. {run.detail}"

    def results(self, found: Readiness) -> Iterator[Result]:
        """In the order of NAMES, for as far as the run came."""
        turns = [turn for _, turn in past(self._db, self._seat, TurnFinished)]
        was_answered = any(past(self._db, self._seat, Occupied))
        is_refused = any(turn.failure in _REFUSALS for turn in turns)
        if not (was_answered or is_refused):
            hosts = f" It asked for {listing(self._hosts)}." if self._hosts else ""
            yield "problem", f"{started(found)[1]} {self._why}{hosts}"
            return
        yield started(found)
        if is_refused:
            yield "problem", self._why
            return
        models = models_of(self._db, self._run.id)
        yield "ok", f"Answered by {listing(models)}." if models else "It answered."
        is_finished = any(turn.complete for turn in turns)
        if self._run.files and is_finished:
            yield "ok", f"It changed {plural(self._run.files, 'file')}."
        else:
            yield "problem", "It changed no file." if is_finished else self._why
        yield self._command()
        yield self._sandbox()
        yield self._review() if self._run.files and is_finished else _NOT_REACHED
        yield self._usage()

    def _command(self) -> Result:
        calls = past(self._db, self._seat, CallStarted)
        commands = {call.call for _, call in calls if call.tool_kind == "command"}
        ends = [end for _, end in past(self._db, self._seat, CallFinished) if end.call in commands]
        if any(not end.failed for end in ends):
            return "ok", "It ran a command."
        if failed := [end for end in ends if not end.denied]:
            return "problem", f"Its command failed. {failed[0].output}"
        if self._denied:
            return "warning", f"It asked for what the task does not need: {listing(self._denied)}"
        return "warning", "Its own rules denied its command." if ends else "It reported no command."

    def _sandbox(self) -> Result:
        permissions = plan_of(self._db, self._run.id).permissions
        if permissions != "sandbox":
            return "skipped", f'The permissions are "{permissions}". {sandbox_problem() or ""}'
        checks = self._history.checks
        if checks and not checks[-1].passed:
            return "problem", f"Its check failed. {log_tail(checks[-1].log, 400)}"
        if self._hosts:
            return "warning", f"It asked for {listing(self._hosts)}, which was denied."
        if not checks:
            return _NOT_REACHED
        return "ok", "The agent worked in it. A check read the fork, and not the checkout."

    def _review(self) -> Result:
        reviews = self._history.reviews
        if reviews and reviews[-1].decision and self._run.reason != Reason.TREE_CHANGED:
            is_sound = self._run.reason in (None, Reason.REVIEW_REJECTED)
            verdict = f"Its verdict: {reviews[-1].decision}."
            return ("ok", verdict) if is_sound else ("problem", f"{verdict} {self._why}")
        return "problem", self._why

    def _usage(self) -> Result:
        tokens = sum_tokens(row.tokens for row in run_usage(self._db, self._run.id))
        cost = run_cost(self._db, self._run.id, self._settings)
        if not any(tokens.counts()) and cost.usd is None:
            return "warning", "It reports none, so no budget can cover it."
        fresh, output, cached, *_ = tokens.labels()
        counts = f"{fresh} tokens in, {output} out, {cached} from the cache"
        if cost.incomplete:
            return "warning", f"{counts}. Its model has no price, which a budget needs."
        return "ok", f"{counts}: {cost.label()}."
