"""A run's attempts, checks, reviews and comments, folded from its events."""

from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import Connection

from forkyard.ledger.envelope import USER, Envelope
from forkyard.ledger.events import Event
from forkyard.ledger.queries import read_events
from forkyard.runs import events
from forkyard.runs.plan import RunJob
from forkyard.runs.records import run_folder
from forkyard.runs.status import RunStatus

SETUP_LOG = "setup.log"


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
    finished: events.CheckFinished | None = None  # None while it runs, or if it was cut off.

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
    set_up: events.SetUp | None = None
    checkpoints: list[Checkpoint] = field(default_factory=list)
    checks: list[CheckRun] = field(default_factory=list)
    base_checks: dict[str, CheckRun] = field(default_factory=dict)
    reviews: list[events.Reviewed] = field(default_factory=list)
    refusals: list[events.AttemptRefused] = field(default_factory=list)
    commits: list[events.RunCommitted] = field(default_factory=list)
    published: list[events.RunPublished] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    comments: dict[int, events.CommentAdded] = field(default_factory=dict)  # Not sent yet.
    sent_comments: dict[int, events.CommentAdded] = field(default_factory=dict)
    viewed: dict[str, str] = field(default_factory=dict)
    seen_tree: str | None = None
    last_outcome: events.RunEnded | None = None
    conflicts: tuple[str, ...] = ()
    rebased_since_commit: bool = False
    edited_since_turn: bool = False  # By the user, which the author cannot know.
    unsettled_tree: str | None = None  # Checks ran on it, and what they made is not noted yet.
    job: RunJob | None = None
    budget_usd: float | None = None  # Set when the user raised it.
    repairs: int = 0  # Attempts that the gate sent back since the user last acted.
    rate_limits: int = 0  # In a row.
    unreadable: int = 0

    @property
    def setup_log(self) -> Path:
        return run_folder(self.run_id) / SETUP_LOG

    def latest_checks(self, tree: str | None) -> list[CheckRun]:
        """The last result of each check on this tree."""
        return list({c.name: c for c in self.checks if c.started.tree == tree}.values())

    def exit_codes(self, tree: str) -> tuple[tuple[str, int | None], ...]:
        return tuple((c.name, c.finished.exit_code) for c in self.latest_checks(tree) if c.finished)

    def is_flaky(self, check: CheckRun) -> bool:
        """It both passed and failed on the same tree."""
        same = [
            c for c in self.checks if (c.name, c.started.tree) == (check.name, check.started.tree)
        ]
        return any(c.passed for c in same) and any(c.failed for c in same)

    def fails_on_base(self, check: CheckRun) -> bool:
        """Known only after a rerun."""
        on_base = self.base_checks.get(check.name)
        return check.failed and on_base is not None and on_base.failed

    def _take(self, event: Event | None, envelope: Envelope) -> None:
        match event:
            case events.StepStarted():
                self._end_step(envelope.at)
                self.steps.append(StepTime(event.step, event.attempt, event.backend, envelope.at))
            case events.RunEnded():
                self._end_step(envelope.at)
                self.last_outcome = event
                self.rate_limits = self.rate_limits + 1 if event.status == RunStatus.WAITING else 0
            case events.RunQueued():
                self.job = event.job
                self.budget_usd = event.budget_usd or self.budget_usd
                ended = self.last_outcome
                if envelope.actor == USER and ended and ended.status != RunStatus.UNFINISHED:
                    self.repairs = 0
            case events.JobDone():
                self.job = None
            case events.SetUp():
                self.set_up = event
            case events.RunRebased():
                self.conflicts, self.base_checks = event.conflicts, {}
                self.rebased_since_commit = True
            case events.ChecksSettled():
                self.unsettled_tree = None
            case events.RunFrozen():
                self.checkpoints.append(Checkpoint(envelope.seq, envelope.at, event))
                if event.after != "checks":
                    self.edited_since_turn = event.after == "edits"
            case events.CheckStarted():
                check = CheckRun(event, run_folder(self.run_id) / event.log)
                if event.on_base:
                    self.base_checks[event.name] = check
                else:
                    self.checks.append(check)
                    self.unsettled_tree = event.tree
            case events.CheckFinished():
                for check in [*self.checks, *self.base_checks.values()]:
                    if check.started.log == event.log:
                        check.finished = event
            case events.Reviewed():
                self.reviews.append(event)
            case events.AttemptRefused():
                self.refusals.append(event)
                self.repairs += 1
            case events.RunCommitted():
                self.commits.append(event)
                self.rebased_since_commit = False
            case events.RunPublished():
                self.published.append(event)
            case events.RunWarned() if event.text not in self.warnings:
                self.warnings.append(event.text)
            case events.CommentAdded():
                self.comments[envelope.seq] = event
            case events.CommentsClosed():
                closed = {n: self.comments.pop(n) for n in event.ids if n in self.comments}
                self.sent_comments |= closed if event.sent else {}
            case events.FileViewed(version=str(version)):
                self.viewed[event.path] = version
            case events.FileViewed():
                self.viewed.pop(event.path, None)
            case events.TreeSeen():
                self.seen_tree = event.tree
            case None if envelope.kind.startswith("run."):
                self.unreadable += 1

    def _end_step(self, at: float) -> None:
        if self.steps and self.steps[-1].ended_at is None:
            self.steps[-1].ended_at = at


def history_of(db: Connection, run_id: str) -> History:
    history = History(run_id)
    for stored in read_events(db, subjects=[run_id]):
        history._take(stored.decode(), stored.envelope)
    return history
