"""A run's attempts, checks, reviews and comments, folded from its events."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import Connection

from forkyard.hosts.kept import Kept
from forkyard.ledger.envelope import USER, Envelope
from forkyard.ledger.events import Event
from forkyard.ledger.queries import read_events
from forkyard.runs import events
from forkyard.runs.evidence.events import Probed
from forkyard.runs.evidence.wording import risk_in
from forkyard.runs.merging.events import MergeLeft, MergeQueued
from forkyard.runs.plan import PRE_COMMIT, RunJob
from forkyard.runs.records import Run, run_folder
from forkyard.runs.status import RESUMABLE, Reason, RunStatus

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
    set_up: events.SetUp | None = None  # The one that it ran on.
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
    was_set_up: bool = False  # Once, even if a later set-up failed.
    rebased_since_set_up: bool = False
    set_up_for: str | None = None  # Of the latest checks.
    checkpoints: list[Checkpoint] = field(default_factory=list)
    checks_allowed: bool = False  # On the latest frozen tree.
    checks: list[CheckRun] = field(default_factory=list)
    base_checks: dict[str, CheckRun] = field(default_factory=dict)
    merge_checks: list[CheckRun] = field(default_factory=list)
    left_merge_queue: MergeLeft | None = None  # Why it did, unless it has changed since.
    merged: events.RunMerged | None = None
    reviews: list[events.Reviewed] = field(default_factory=list)
    refusals: list[events.AttemptRefused] = field(default_factory=list)
    commits: list[events.RunCommitted] = field(default_factory=list)
    published: list[events.RunPublished] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    noted: dict[str, events.ChangeNoted] = field(default_factory=dict)  # By tree.
    probed: dict[str, Probed] = field(default_factory=dict)  # By tree.
    comments: dict[int, events.CommentAdded] = field(default_factory=dict)  # Not sent yet.
    sent_comments: dict[int, events.CommentAdded] = field(default_factory=dict)
    viewed: dict[str, str] = field(default_factory=dict)
    seen_tree: str | None = None
    last_outcome: events.RunEnded | None = None
    conflicts: tuple[str, ...] = ()
    rebased_since_commit: bool = False
    open_update: events.UpdateBegan | None = None
    edited_since_turn: bool = False  # By the user, which the author cannot know.
    unsettled_tree: str | None = None  # Checks ran on it, and what they made is not noted yet.
    has_users_edits: bool = False
    on_users_files: bool | None = None  # None until an update: then the fork knows.
    report: str = ""
    job: RunJob | None = None
    budget_usd: float | None = None  # Set when the user raised it.
    repairs: int = 0  # Attempts that the gate sent back since the user last acted.
    waits: int = 0  # In a row, and for one reason.
    cut_offs: int = 0  # How often it has ended unfinished, in a row.
    losses: int = 0  # Of its host, since the user last acted.
    kept: tuple[Kept, ...] = ()  # By the sandbox, when that last stopped the run.
    left_to_author: set[Kept] = field(default_factory=set)  # The user replied instead of allowing.
    unreadable: int = 0
    discarded: list[str] = field(default_factory=list)  # What the author has not been told of.
    discards: dict[str, events.UserDiscarded] = field(default_factory=dict)  # Those that stand.
    ignored_edits: set[str] = field(default_factory=set)
    edits_aside: tuple[str, str] | None = None
    is_fixing: bool = False  # The merge queue sent it back, and the user has not stepped in.
    is_withdrawn: bool = False
    was_unmerged: bool = False
    resolved: set[int] = field(default_factory=set)
    then_merge: events.RunQueued | None = None
    seq: int = 0

    def catch_up(self, db: Connection) -> None:
        for stored in read_events(db, subjects=[self.run_id], after=self.seq):
            self._take(stored.decode(), stored.envelope)
            self.seq = stored.envelope.seq

    @property
    def setup_log(self) -> Path:
        return run_folder(self.run_id) / SETUP_LOG

    @property
    def came_to_its_end(self) -> bool:
        """Whether its last worker did. Then only the user has changed its files since."""
        ended = self.last_outcome
        return ended is not None and ended.status not in (*RESUMABLE, RunStatus.WAITING)

    def notes(self, tree: str | None) -> list[events.Note]:
        """Those on this tree and those on the whole run, risks first."""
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
        """Those that passed, bar the user's hook. None at all unless the required ones passed."""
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
        return list({c.name: c for c in self.checks if c.started.tree == tree}.values())

    def exit_codes(self, tree: str) -> tuple[tuple[str, int | None], ...]:
        return tuple((c.name, c.finished.exit_code) for c in self.latest_checks(tree) if c.finished)

    def is_flaky(self, check: CheckRun) -> bool:
        """It both passed and failed on the same tree and set-up."""
        same = [
            c
            for c in (self.merge_checks if check.started.on_merge else self.checks)
            if (c.name, c.started.tree) == (check.name, check.started.tree)
            and c.set_up is check.set_up
        ]
        return any(c.passed for c in same) and any(c.failed for c in same)

    def fails_on_base(self, check: CheckRun) -> bool:
        on_base = self.base_checks.get(check.name)
        return check.failed and on_base is not None and on_base.failed

    def _take(self, event: Event | None, envelope: Envelope) -> None:
        match event:
            case events.StepStarted():
                self._end_step(envelope.at)
                self.steps.append(StepTime(event.step, event.attempt, event.backend, envelope.at))
                if event.step == "author":
                    self.open_update = None
                    self.left_to_author.update(self.kept)
                if event.step == "checks":
                    holds = not event.rerun or event.set_up_for == self.set_up_for
                    self.set_up_for = event.set_up_for if holds else None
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
                self.budget_usd = event.budget_usd or self.budget_usd
                ended = self.last_outcome
                is_fresh = envelope.actor == USER or event.for_merge
                if is_fresh and ended and ended.status != RunStatus.UNFINISHED:
                    self.repairs = 0
                self.left_merge_queue = None
                if envelope.actor == USER:
                    self.losses, self.then_merge = 0, event if event.then_merge else None
                    self.is_withdrawn = self.is_withdrawn and not event.then_merge
                if event.job and event.job.kind == "gate":
                    self.ignored_edits = set()
                self.is_fixing = event.for_merge or (self.is_fixing and envelope.actor != USER)
            case MergeQueued():
                self.left_merge_queue = self.then_merge = None
                self.is_withdrawn = False
            case events.EditsIgnored():
                self.ignored_edits.update(event.paths)
            case events.EditsSetAside():
                self.edits_aside = event.trees
            case events.UserDiscarded(what=None):
                self.discarded = []
            case events.UserDiscarded(what=str(what)):
                others = [each for each in self.discarded if each != what]
                self.discarded = others if event.undone else [*others, what]
                self.discards.pop(what, None)
                self.discards |= {what: event} if event.path else {}
            case events.CommentResolved():
                (self.resolved.add if event.resolved else self.resolved.discard)(event.id)
            case events.SandboxKept():
                self.kept = event.kept
            case events.RunMerged():
                self.merged = event
            case events.RunUnmerged():
                self.merged, self.was_unmerged = None, True
            case MergeLeft():
                self.left_merge_queue = event
                self.is_withdrawn = self.is_withdrawn or event.is_final
            case events.AuthorReported():
                self.report = event.text
            case events.UserEdited():
                self.has_users_edits = True
            case events.JobDone():
                self.job = self.open_update = None
            case events.SetUp():
                self.set_up, self.was_set_up = event, self.was_set_up or event.ok
                self.rebased_since_set_up = False
            case events.UpdateBegan():
                self.open_update = event
            case events.RunRebased():
                self.open_update = None
                self.conflicts, self.base_checks = event.conflicts, {}
                self.rebased_since_set_up = True
                self.rebased_since_commit, self.on_users_files = True, event.on_users_files
            case events.ChecksSettled():
                self.unsettled_tree = None
            case events.RunFrozen():
                self.checkpoints.append(Checkpoint(envelope.seq, envelope.at, event))
                if event.after != "checks":
                    self.edited_since_turn = event.after == "edits"
                    self.checks_allowed = False
            case events.ChecksAllowed():
                self.checks_allowed = True
            case events.CheckStarted():
                log = Path(os.path.normpath(run_folder(self.run_id) / event.log))
                check = CheckRun(event, log, self.set_up)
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
                self.rebased_since_commit = False
            case events.RunPublished():
                self.published.append(event)
            case events.RunWarned() if event.text not in self.warnings:
                self.warnings.append(event.text)
            case events.ChangeNoted():
                self.noted[event.tree] = event
            case Probed():
                self.probed[event.tree] = event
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
    history.catch_up(db)
    return history


def remarks_of(db: Connection, run_id: str) -> History:
    """Only its notes and reviews: for lists, a whole history of each run would cost too much."""
    history = History(run_id)
    shapes = (events.RunWarned, events.BackendReplaced, events.ChangeNoted, events.Reviewed, Probed)
    for stored in read_events(db, subjects=[run_id], kinds=[shape.kind for shape in shapes]):
        history._take(stored.decode(), stored.envelope)
    return history


def notes_of(db: Connection, run: Run) -> list[events.Note]:
    return remarks_of(db, run.id).notes(run.tree)


def why_it_left(db: Connection, run_id: str) -> MergeLeft | None:
    """`History.left_merge_queue`, from one event."""
    kinds = (MergeLeft.kind, MergeQueued.kind, events.RunQueued.kind)
    last = read_events(db, subjects=[run_id], kinds=kinds, newest_first=True, limit=1)
    return event if last and isinstance(event := last[0].decode(), MergeLeft) else None
