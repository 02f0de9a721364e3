"""A run's attempts, checks and reviews, folded from its events. parts.py has the rest."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import Connection

from forkyard.hosts.kept import Kept
from forkyard.ledger.envelope import USER, Envelope
from forkyard.ledger.events import Event
from forkyard.ledger.queries import Stored, is_within, read_events
from forkyard.runs import events
from forkyard.runs.events.merges import MergeLeft, MergeQueued
from forkyard.runs.events.probes import Probed, risk_in
from forkyard.runs.events.pull_requests import RoundBegan
from forkyard.runs.events.rewinds import Files, RunRewound, TurnBegan
from forkyard.runs.history.parts import Edits, Merges, Reading, Rewinds, SetUps, Updates
from forkyard.runs.history.pull import Pull
from forkyard.runs.plan import PRE_COMMIT, RunJob
from forkyard.runs.records import Run, run_folder
from forkyard.runs.status import RESUMABLE, Reason, RunStatus

SETUP_LOG = "setup.log"
# What a rewind takes back. Time, set-ups, pushes and the user's comments stay as they are.
_DROPPABLE = (
    *(events.RunFrozen, events.ChangeNoted, events.AuthorReported, events.AttemptRefused),
    *(events.CheckStarted, events.CheckFinished, Probed, events.Reviewed, events.RunCommitted),
    *(events.UserEdited, events.UserDiscarded, events.UpdateBegan, events.RunRebased, TurnBegan),
    RoundBegan,
)


@dataclass
class StepTime:
    step: events.Step
    attempt: int
    backend: str | None
    started_at: float
    ended_at: float | None = None


@dataclass(frozen=True)
class Checkpoint:
    """A frozen tree: one per finished turn, and one when checks or the user changed files."""

    seq: int
    at: float
    frozen: events.RunFrozen


@dataclass
class CheckRun:
    started: events.CheckStarted
    log: Path
    set_up: events.SetUp | None = None  # The one that it ran on, if that ran a command.
    finished: events.CheckFinished | None = None  # None while it runs, or if it was cut off.
    sandbox_stops: int = 0  # How many the run had before it.

    @property
    def name(self) -> str:
        return self.started.name

    @property
    def passed(self) -> bool:
        return self.finished is not None and self.finished.exit_code == 0

    @property
    def failed(self) -> bool:
        return self.finished is not None and self.finished.exit_code != 0


@dataclass
class History:
    run_id: str
    steps: list[StepTime] = field(default_factory=list)
    checkpoints: list[Checkpoint] = field(default_factory=list)
    checks_allowed: bool = False  # On the latest frozen tree.
    checks: list[CheckRun] = field(default_factory=list)
    corrected_checks: dict[str, str] | None = None  # Each one's command, after a correction.
    base_checks: dict[str, CheckRun] = field(default_factory=dict)
    merge_checks: list[CheckRun] = field(default_factory=list)
    reviews: list[events.Reviewed] = field(default_factory=list)
    refusals: list[events.AttemptRefused] = field(default_factory=list)
    commits: list[events.RunCommitted] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    noted: dict[str, events.ChangeNoted] = field(default_factory=dict)  # By tree.
    probed: dict[str, Probed] = field(default_factory=dict)  # By tree.
    last_outcome: events.RunEnded | None = None
    unsettled_tree: str | None = None  # Checks ran on it, and what they made is not noted yet.
    report: str = ""
    job: RunJob | None = None
    budget_usd: float | None = None  # Set when the user raised it.
    repairs: int = 0  # Attempts that the gate sent back since the user last acted.
    waits: int = 0  # In a row, and for one reason.
    cut_offs: int = 0  # How often it has ended unfinished, in a row.
    losses: int = 0  # Of its host, since the user last acted.
    kept: tuple[Kept, ...] = ()  # By the sandbox, when that last stopped the run.
    sandbox_stops: int = 0  # After each, the sandbox may allow more.
    left_to_author: set[Kept] = field(default_factory=set)  # The user replied instead of allowing.
    unreadable: int = 0
    set_up: SetUps = field(default_factory=SetUps)
    update: Updates = field(default_factory=Updates)
    edits: Edits = field(default_factory=Edits)
    reading: Reading = field(default_factory=Reading)
    merge: Merges = field(default_factory=Merges)
    pull: Pull = field(default_factory=Pull)
    rewinds: Rewinds = field(default_factory=Rewinds)
    seq: int = 0

    def catch_up(self, db: Connection) -> None:
        news = read_events(db, subjects=[self.run_id], after=self.seq)
        if self.seq and any(each.envelope.kind == RunRewound.kind for each in news):
            vars(self).update(vars(history_of(db, self.run_id)))
            return
        parts = (self.set_up, self.update, self.edits, self.reading, self.merge, self.pull)
        for event, envelope in _standing(news):
            for part in (self, *parts, self.rewinds):
                part.take(event, envelope)
        self.seq = news[-1].envelope.seq if news else self.seq

    def files(self) -> dict[int, Files]:
        """Each state of the fork that a rewind can go back to, by its event and in order."""
        frozen = {
            each.seq: Files(tree=each.frozen.tree, base_commit=each.frozen.base_commit)
            for each in self.checkpoints
        }
        return dict(sorted((frozen | self.rewinds.turns).items()))

    @property
    def setup_log(self) -> Path:
        return run_folder(self.run_id) / SETUP_LOG

    @property
    def came_to_its_end(self) -> bool:
        """Whether its last worker ended normally. Only the user has changed its files since."""
        ended = self.last_outcome
        return ended is not None and ended.status not in (*RESUMABLE, RunStatus.WAITING)

    def notes(self, tree: str | None) -> list[events.Note]:
        """The notes on this tree and on the whole run, risks first."""
        on_tree = self.noted[tree].notes if tree in self.noted else ()
        if (found := self.probed.get(tree or "")) and found.is_required and found.unnoticed:
            on_tree += (events.Note(text=risk_in(found), risk=True, kind="unnoticed"),)
        lasting = (events.Note(text=text) for text in self.warnings)
        return sorted((*on_tree, *lasting), key=lambda note: not note.risk)

    def findings(self, tree: str | None) -> Sequence[events.Finding]:
        return next((each.findings for each in self.reviews[::-1] if each.tree == tree), ())

    def guide(self, tree: str | None) -> tuple[tuple[str, str], ...]:
        return next((r.guide for r in self.reviews[::-1] if r.tree == tree and r.guide), ())

    def evidence_on(self, run: Run) -> Probed | None:
        found = self.probed.get(run.tree or "")
        return found if found and found.base_commit == run.base_commit else None

    def probe_checks(self, tree: str | None) -> list[CheckRun]:
        """The checks that passed, without the user's hook. Empty if a required one did not."""
        results = self.latest_checks(tree)
        if any(check.started.required and not check.passed for check in results):
            return []
        return [check for check in results if check.passed and check.started.cmd != PRE_COMMIT.cmd]

    def risks(self, tree: str | None) -> list[events.Note]:
        return [note for note in self.notes(tree) if note.risk]

    def made_ignored_files(self, tree: str | None) -> bool:
        return tree in self.noted and self.noted[tree].made_ignored_files

    def latest_checks(self, tree: str | None) -> list[CheckRun]:
        """The last result of each check on this tree."""
        latest = {c.name: c for c in self.checks if c.started.tree == tree}.values()
        wanted = self.corrected_checks
        return [c for c in latest if wanted is None or wanted.get(c.name) == c.started.cmd]

    def exit_codes(self, tree: str) -> tuple[tuple[str, int | None], ...]:
        return tuple((c.name, c.finished.exit_code) for c in self.latest_checks(tree) if c.finished)

    def is_flaky(self, check: CheckRun) -> bool:
        """It both passed and failed on the same tree and set-up, and in the same sandbox."""
        same = [
            c
            for c in (self.merge_checks if check.started.on_merge else self.checks)
            if (c.name, c.started.tree) == (check.name, check.started.tree)
            and (c.started.cmd, c.sandbox_stops) == (check.started.cmd, check.sandbox_stops)
            and c.set_up is check.set_up
        ]
        return any(c.passed for c in same) and any(c.failed for c in same)

    def fails_on_base(self, check: CheckRun) -> bool:
        on_base = self.base_checks.get(check.name)
        return check.failed and on_base is not None and on_base.failed

    def take(self, event: Event | None, envelope: Envelope) -> None:
        match event:
            case events.StepStarted():
                self._end_step(envelope.at)
                self.steps.append(StepTime(event.step, event.attempt, event.backend, envelope.at))
                if event.step == "author":
                    self.left_to_author.update(self.kept)
                    self.checks_allowed = False
            case events.RunEnded():
                self._end_step(envelope.at)
                is_again = bool(self.last_outcome and self.last_outcome.reason == event.reason)
                waits = self.waits + 1 if is_again else 1
                self.waits = waits if event.status == RunStatus.WAITING else 0
                self.losses += event.reason == Reason.CONNECTION_LOST
                self.last_outcome = event
                self.cut_offs = self.cut_offs + 1 if event.status == RunStatus.UNFINISHED else 0
            case events.RunQueued():
                self.job = event.job
                if event.plan:
                    self.corrected_checks = {each.name: each.cmd for each in event.plan.checks}
                    self.base_checks = {}
                self.budget_usd = event.budget_usd or self.budget_usd
                ended = self.last_outcome
                is_fresh = envelope.actor == USER or event.for_merge
                if is_fresh and ended and ended.status != RunStatus.UNFINISHED:
                    self.repairs = 0
                if envelope.actor == USER:
                    self.losses = 0
            case events.TakenOver():
                self.job = RunJob(kind="gate")
            case events.TakeOverFailed():
                self.job = event.job
            case events.SandboxKept():
                self.kept = event.kept
                self.sandbox_stops += 1
            case MergeLeft() if event.kept:
                self.sandbox_stops += 1
            case events.AuthorReported() if not self.pull.rounds:
                self.report = event.text
            case events.JobDone():
                self.job = None
            case events.RunRebased() | RunRewound():
                self.base_checks = {}
            case events.ChecksSettled():
                self.unsettled_tree = None
            case events.RunFrozen():
                self.checkpoints.append(Checkpoint(envelope.seq, envelope.at, event))
                if event.after != "checks":
                    self.checks_allowed = False
            case events.ChecksAllowed():
                self.checks_allowed = True
            case events.CheckStarted():
                log = Path(os.path.normpath(run_folder(self.run_id) / event.log))
                set_up = self.set_up.last
                check = CheckRun(event, log, set_up if set_up and set_up.cmd else None)
                check.sandbox_stops = self.sandbox_stops
                if event.on_merge:
                    self.merge_checks.append(check)
                elif event.on_base:
                    self.base_checks[event.name] = check
                else:
                    self.checks.append(check)
                    self.unsettled_tree = event.tree
            case events.CheckFinished():
                for check in [*self.checks, *self.base_checks.values(), *self.merge_checks]:
                    if check.started.log == event.log:
                        check.finished = event
            case events.Reviewed():
                self.reviews.append(event)
            case events.AttemptRefused():
                self.refusals.append(event)
                self.repairs += 1
            case events.RunCommitted():
                self.commits.append(event)
            case events.RunWarned() if event.text not in self.warnings:
                self.warnings.append(event.text)
            case events.ChangeNoted():
                self.noted[event.tree] = event
            case Probed():
                self.probed[event.tree] = event
            case None if envelope.kind.startswith("run."):
                self.unreadable += 1

    def _end_step(self, at: float) -> None:
        if self.steps and self.steps[-1].ended_at is None:
            self.steps[-1].ended_at = at


def _standing(stored: Sequence[Stored]) -> list[tuple[Event | None, Envelope]]:
    """The events, without those that the last rewind among them dropped."""
    decoded = [(each.decode(), each.envelope) for each in stored]
    dropped = next((e.dropped for e, _ in reversed(decoded) if isinstance(e, RunRewound)), ())
    return [
        (event, envelope)
        for event, envelope in decoded
        if not (dropped and isinstance(event, _DROPPABLE) and is_within(envelope.seq, dropped))
    ]


def history_of(db: Connection, run_id: str) -> History:
    history = History(run_id)
    history.catch_up(db)
    return history


def remarks_of(db: Connection, run_id: str) -> History:
    """A history with only notes and reviews. For lists, a whole one would cost too much."""
    history = History(run_id)
    shapes = (events.RunWarned, events.BackendReplaced, events.ChangeNoted, events.Reviewed, Probed)
    kinds = [RunRewound.kind, *(shape.kind for shape in shapes)]
    for event, envelope in _standing(read_events(db, subjects=[run_id], kinds=kinds)):
        history.take(event, envelope)
    return history


def notes_of(db: Connection, run: Run) -> list[events.Note]:
    return remarks_of(db, run.id).notes(run.tree)


def why_it_left(db: Connection, run_id: str) -> MergeLeft | None:
    """`History.merge.left`, from one event."""
    kinds = (MergeLeft.kind, MergeQueued.kind, events.RunQueued.kind)
    last = read_events(db, subjects=[run_id], kinds=kinds, newest_first=True, limit=1)
    return event if last and isinstance(event := last[0].decode(), MergeLeft) else None
