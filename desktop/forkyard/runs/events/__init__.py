"""What happens to a run. The subject is its id. Start here; the modules beside have more."""

import json
from typing import Any, ClassVar, Literal

from sqlalchemy import Connection, delete, func, insert, select, update

from forkyard.hosts.kept import Kept
from forkyard.ledger.envelope import Envelope
from forkyard.ledger.events import Event, Record
from forkyard.runs.plan import Plan, RunJob
from forkyard.runs.search import searched_text
from forkyard.runs.status import ME, Reason, RunStatus
from forkyard.runs.tables import merge_queue, refused_merges, run_plans, run_search, runs
from forkyard.system.text import first_line

Step = Literal["fork", "setup", "author", "checks", "probes", "review"]
Decision = Literal["approve", "reject", "escalate"]


def insert_run(
    db: Connection, run_id: str, prompt: str, plan: Plan, position: int, **columns: Any
) -> None:
    """Add a run's rows, at `position` or the first free one after it."""
    while db.scalar(select(runs.c.id).where(runs.c.position == position)):
        position += 1
    row = {
        "title": first_line(prompt, 200) or run_id,
        "author": plan.author,
        "reviewer": plan.reviewer,
        "model": plan.model,
        "check_count": len(plan.checks),
    }
    db.execute(insert(runs), {"id": run_id, "position": position, **row, **columns})
    db.execute(insert(run_plans), {"id": run_id, "prompt": prompt, "plan": plan.model_dump_json()})
    words = searched_text(run_id, plan.author, prompt)
    db.execute(insert(run_search), {"rowid": -position, "words": words})


def _set(db: Connection, envelope: Envelope, **columns: Any) -> None:
    db.execute(update(runs).where(runs.c.id == envelope.subject).values(**columns))


def _results(db: Connection, envelope: Envelope) -> list[tuple[str, int | None]]:
    stored = db.execute(select(runs.c.checks).where(runs.c.id == envelope.subject))
    return [(name, code) for name, code in json.loads(stored.scalar_one())]


def _set_status(db: Connection, envelope: Envelope, status: RunStatus, **columns: Any) -> None:
    cleared = {"reason": None, "detail": "", "limited_backend": None, "resume_at": None}
    _set(db, envelope, status=status, updated_at=envelope.at, **(cleared | columns))


def _leave_merge_queue(db: Connection, envelope: Envelope) -> None:
    db.execute(delete(merge_queue).where(merge_queue.c.run_id == envelope.subject))


class RunEvent(Event):
    """Anything that happens to a run."""


class RunCreated(RunEvent):
    kind: ClassVar[str] = "run.created"
    project_id: str
    prompt: str
    plan: Plan
    title: str | None = None  # Else the prompt's first line.
    after_run: str | None = None
    race: str | None = None
    remote: bool = False
    host: str | None = None
    goal_id: str | None = None

    def asks_for_work(self) -> bool:
        return True

    def project(self, db: Connection, envelope: Envelope) -> None:
        # The newest run stays first even if the clock was set back.
        latest = db.scalar(select(func.max(runs.c.position))) or 0
        insert_run(
            db,
            envelope.subject,
            self.prompt,
            self.plan,
            max(int(envelope.at * 1e6), latest + 1),
            title=first_line(self.title or self.prompt, 200) or envelope.subject,
            status=RunStatus.QUEUED,
            created_at=envelope.at,
            updated_at=envelope.at,
            queue_order=envelope.seq,
            planning=self.plan.plan_first,
            goal_id=self.goal_id,
            **self.model_dump(include={"project_id", "after_run", "race", "remote", "host"}),
        )


class RunQueued(RunEvent):
    """Queued again: resumed, replied to, or given a job."""

    kind: ClassVar[str] = "run.queued"
    job: RunJob | None = None
    budget_usd: float | None = None
    author: str | None = None  # Set when the user switched the backend.
    for_merge: bool = False  # The merge queue sent it back to its author.
    plan: Plan | None = None  # Set when the user may have corrected its set-up or checks.
    then_merge: bool = False  # If this gate approves it.
    message: str | None = None  # For that merge's commit.

    def asks_for_work(self) -> bool:
        return True

    def project(self, db: Connection, envelope: Envelope) -> None:
        if self.plan:
            its_plan = update(run_plans).where(run_plans.c.id == envelope.subject)
            db.execute(its_plan.values(plan=self.plan.model_dump_json()))
            names = {check.name for check in self.plan.checks}
            kept = [each for each in _results(db, envelope) if each[0] in names]
            _set(db, envelope, check_count=len(names), checks=json.dumps(kept))
        columns = {"queue_order": envelope.seq, "author": self.author or runs.c.author}
        _set_status(db, envelope, RunStatus.QUEUED, archived=False, **columns)
        db.execute(delete(refused_merges).where(refused_merges.c.run_id == envelope.subject))


class RunReordered(RunEvent):
    kind: ClassVar[str] = "run.reordered"
    queue_order: float

    def project(self, db: Connection, envelope: Envelope) -> None:
        _set(db, envelope, queue_order=self.queue_order)


class WorkerStarted(RunEvent):
    """Only in older ledgers: a process was about to claim the run."""

    kind: ClassVar[str] = "run.worker_started"
    pid: int
    started: float


class RunClaimed(RunEvent):
    kind: ClassVar[str] = "run.claimed"
    worker: str
    host: str | None = None

    def project(self, db: Connection, envelope: Envelope) -> None:
        claim = {"worker": self.worker, "host": self.host, "claimed_at": envelope.at}
        _set_status(db, envelope, RunStatus.RUNNING, ended_at=None, **claim)


class StepStarted(RunEvent):
    kind: ClassVar[str] = "run.step"
    step: Step
    attempt: int = 0
    backend: str | None = None  # The reviewer, or the author's, which a handoff can change.
    rerun: bool = False  # Of one check: the others' results stand.
    set_up_for: str | None = None  # For checks whose set-up holds: the tree and the recipe.

    def project(self, db: Connection, envelope: Envelope) -> None:
        columns: dict[str, Any] = {"step": self.step, "attempt": self.attempt}
        if self.step in ("author", "checks") and not self.rerun:
            columns["checks"] = "[]"
        if self.backend:
            columns["reviewer" if self.step == "review" else "author"] = self.backend
        _set(db, envelope, updated_at=envelope.at, **columns)


class RunForked(RunEvent):
    kind: ClassVar[str] = "run.forked"
    fork_id: str
    base_commit: str
    target: str | None

    def project(self, db: Connection, envelope: Envelope) -> None:
        _set(db, envelope, **self.model_dump())


class UpdateBegan(RunEvent):
    """Recorded before an update writes files, so that a resume does not merge a second time."""

    kind: ClassVar[str] = "run.update_began"
    target: str
    before: str  # The fork's tree before the update.
    after: str  # Its tree once the update is written.
    base_commit: str
    conflicts: tuple[str, ...] = ()
    on_users_files: bool = False
    took: str | None = None


class RunRebased(RunEvent):
    """The target was brought into the fork, and is the base from now on."""

    kind: ClassVar[str] = "run.rebased"
    base_commit: str
    conflicts: tuple[str, ...] = ()
    on_users_files: bool = False  # The base is the commit of the user's uncommitted files.
    took: str | None = None  # The head of its pull request, which its files now include.

    def project(self, db: Connection, envelope: Envelope) -> None:
        _set(db, envelope, base_commit=self.base_commit, tree=None, files=None)


class SetUp(RunEvent):
    """The fork is ready for the author, unless the set-up command failed."""

    kind: ClassVar[str] = "run.set_up"
    ok: bool
    cmd: str | None = None
    exit_code: int | None = None
    seconds: float = 0


class JobDone(RunEvent):
    kind: ClassVar[str] = "run.job_done"


class PlanAgreed(RunEvent):
    kind: ClassVar[str] = "run.plan_agreed"

    def project(self, db: Connection, envelope: Envelope) -> None:
        _set(db, envelope, planning=False)


class ModelChanged(RunEvent):
    kind: ClassVar[str] = "run.model_changed"
    model: str | None

    def project(self, db: Connection, envelope: Envelope) -> None:
        _set(db, envelope, model=self.model)


class AuthorReported(RunEvent):
    """What the author said of its work, for the commit's message and for later tasks."""

    kind: ClassVar[str] = "run.author_reported"
    text: str


class UserEdited(RunEvent):
    """The user changed files in the fork, so the commit names them as an author too."""

    kind: ClassVar[str] = "run.user_edited"


class RunFrozen(RunEvent):
    kind: ClassVar[str] = "run.frozen"
    tree: str
    base_commit: str
    attempt: int
    after: Literal["turn", "checks", "edits", "stop"]
    files: int
    added: int
    removed: int
    checks: tuple[tuple[str, int | None], ...] = ()  # What is known already of this very tree.

    def project(self, db: Connection, envelope: Envelope) -> None:
        size = self.model_dump(include={"files", "added", "removed"})
        _set(db, envelope, tree=self.tree, checks=json.dumps(self.checks), **size)


class ChecksAllowed(RunEvent):
    """The user lets the set-up and the checks run on the frozen files, with no sandbox."""

    kind: ClassVar[str] = "run.checks_allowed"


class CheckStarted(RunEvent):
    kind: ClassVar[str] = "run.check_started"
    name: str
    cmd: str
    required: bool
    tree: str | None
    attempt: int
    log: str  # A file in the run's folder.
    coverage: str | None = None  # Where in the fork it writes that.
    on_base: bool = False
    on_merge: bool = False


class CheckFinished(RunEvent):
    kind: ClassVar[str] = "run.check_finished"
    name: str
    log: str
    exit_code: int | None  # None when it ran out of time.
    seconds: float
    failed_tests: tuple[str, ...] = ()  # From its report.
    on_base: bool = False
    on_merge: bool = False

    def project(self, db: Connection, envelope: Envelope) -> None:
        if not (self.on_base or self.on_merge):
            results = dict(_results(db, envelope)) | {self.name: self.exit_code}
            _set(db, envelope, checks=json.dumps(list(results.items())))


class BaseChecked(Event):
    """A check's result on a base, kept for later runs. The subject is the project."""

    kind: ClassVar[str] = "project.base_checked"
    key: str  # A digest of the tree, the check and the set-up.
    run_id: str  # Its folder has the log.
    result: CheckFinished


class ChecksSettled(RunEvent):
    """What the checks made is noted, and stays out of the change."""

    kind: ClassVar[str] = "run.checks_settled"


class Finding(Record):
    path: str | None
    line: int | None
    severity: str
    text: str

    @property
    def place(self) -> str:
        return ":".join(str(part) for part in (self.path, self.line) if part)


class Reviewed(RunEvent):
    kind: ClassVar[str] = "run.reviewed"
    tree: str | None
    attempt: int
    reviewer: str
    decision: Decision | None  # None when the answer had no verdict.
    reason: str = ""
    answer: str = ""
    findings: tuple[Finding, ...] = ()
    message: str = ""  # The commit message that the reviewer proposes.
    guide: tuple[tuple[str, str], ...] = ()  # Paths in reading order, each with a sentence.

    def project(self, db: Connection, envelope: Envelope) -> None:
        if self.reviewer == ME:  # An agent that escalated is not the one who decided.
            _set(db, envelope, reviewer=ME)


class AttemptRefused(RunEvent):
    """The gate refused, and the author was asked to fix the change."""

    kind: ClassVar[str] = "run.attempt_refused"
    attempt: int
    reason: Reason | None
    detail: str


class RunCommitted(RunEvent):
    kind: ClassVar[str] = "run.committed"
    commit: str
    tree: str
    branch: str
    approved: bool  # Else the user accepted it.

    def project(self, db: Connection, envelope: Envelope) -> None:
        _set(db, envelope, commit=self.commit, tree=self.tree, branch=self.branch)
        if self.approved:
            first = func.coalesce(runs.c.approved_attempt, runs.c.attempt)
            _set(db, envelope, approved_attempt=first)


class SandboxKept(RunEvent):
    """What the set-up or a check failed for want of. The run ends next."""

    kind: ClassVar[str] = "run.sandbox_kept"
    kept: tuple[Kept, ...]


class RunEnded(RunEvent):
    """The run has no worker from here on. A `waiting` one is claimed again at `resume_at`."""

    kind: ClassVar[str] = "run.ended"
    status: RunStatus
    reason: Reason | None = None
    detail: str = ""
    limited_backend: str | None = None
    resume_at: float | None = None

    def project(self, db: Connection, envelope: Envelope) -> None:
        # A dead worker is noticed late: its last sign of life is the better end.
        end = runs.c.updated_at if self.status == RunStatus.UNFINISHED else envelope.at
        worked = func.coalesce(func.max(end - runs.c.claimed_at, 0), 0)
        _set_status(
            db,
            envelope,
            self.status,
            worker=None,
            claimed_at=None,
            ended_at=envelope.at,
            work_seconds=func.coalesce(runs.c.work_seconds, 0) + worked,
            **self.model_dump(exclude={"status"}),
        )


class RunMerged(RunEvent):
    kind: ClassVar[str] = "run.merged"
    commit: str  # Where the target was afterwards.
    target: str
    own_commit: str | None = None  # The one in the target that holds this run's change.

    def project(self, db: Connection, envelope: Envelope) -> None:
        commit = self.own_commit or runs.c.commit
        _set_status(db, envelope, RunStatus.MERGED, target=self.target, commit=commit)
        _leave_merge_queue(db, envelope)


class RunUnmerged(RunEvent):
    """Its target no longer has its change, as after a reset."""

    kind: ClassVar[str] = "run.unmerged"
    commit: str  # The reviewed one.
    approved: bool

    def project(self, db: Connection, envelope: Envelope) -> None:
        status = RunStatus.APPROVED if self.approved else RunStatus.ACCEPTED
        _set_status(db, envelope, status, commit=self.commit)


class BranchDeleted(RunEvent):
    kind: ClassVar[str] = "run.branch_deleted"

    def project(self, db: Connection, envelope: Envelope) -> None:
        _set(db, envelope, branch=None)


class RunPublished(RunEvent):
    """Promoted to a branch, or pushed to a remote."""

    kind: ClassVar[str] = "run.published"
    commit: str
    branch: str
    remote: str | None = None
    url: str | None = None
    tree: str | None = None  # The reviewed one. The commit's differs if it is on another base.
    risks: tuple[str, ...] = ()  # Those that it had, for telling whether a fix added one.


class RunWarned(RunEvent):
    """A plain note, which lasts for the run."""

    kind: ClassVar[str] = "run.warned"
    text: str


class BackendReplaced(RunWarned):
    """A fallback took over from a backend that had no room."""

    kind: ClassVar[str] = "run.backend_replaced"


class Note(Record):
    text: str
    risk: bool = False  # Only a risk keeps a run out of an automatic merge.
    kind: str = ""

    @property
    def shown(self) -> str:
        return f"Risk: {self.text}" if self.risk else self.text


class ChangeNoted(RunEvent):
    """The notes on one frozen tree. They replace any earlier ones on that tree."""

    kind: ClassVar[str] = "run.change_noted"
    tree: str
    base_commit: str
    notes: tuple[Note, ...] = ()
    made_ignored_files: bool = False  # The checks may have passed only thanks to those.


class RunRenamed(RunEvent):
    kind: ClassVar[str] = "run.renamed"
    title: str

    def project(self, db: Connection, envelope: Envelope) -> None:
        _set(db, envelope, title=self.title)
        position = select(runs.c.position).where(runs.c.id == envelope.subject).scalar_subquery()
        words = run_search.c.words + searched_text("", "", f" {self.title}")
        db.execute(update(run_search).where(run_search.c.rowid == -position).values(words=words))


class RunSeen(RunEvent):
    """The user has looked at its outcome."""

    kind: ClassVar[str] = "run.seen"

    def project(self, db: Connection, envelope: Envelope) -> None:
        _set(db, envelope, seen_at=envelope.at)


class UserDiscarded(RunEvent):
    """`what` is for the author. With no `what`, the author has been told of all so far."""

    kind: ClassVar[str] = "run.user_discarded"
    what: str | None
    undone: bool = False
    path: str | None = None
    is_part: bool = False  # Of the file's change.
    trees: tuple[str, str] | None = None  # The fork's, before and after.


class EditsIgnored(RunEvent):
    """The user's edits to these files stay out of the change, until the user includes them."""

    kind: ClassVar[str] = "run.edits_ignored"
    paths: tuple[str, ...]


class EditsSetAside(RunEvent):
    """The user's edits leave the fork while a worker has it. With no `trees`, they are back."""

    kind: ClassVar[str] = "run.edits_set_aside"
    trees: tuple[str, str] | None = None  # Without the edits, and with them.


class TakenOver(RunEvent):
    """The user has the author's session in its own terminal program."""

    kind: ClassVar[str] = "run.taken_over"

    def asks_for_work(self) -> bool:
        return True  # A supervisor must be there to notice if its process dies.

    def project(self, db: Connection, envelope: Envelope) -> None:
        _set(db, envelope, step="terminal", updated_at=envelope.at)


class TakeOverFailed(RunEvent):
    """The program failed before anything was said. The other fields are the run's from before."""

    kind: ClassVar[str] = "run.take_over_failed"
    error: str
    status: RunStatus
    reason: Reason | None = None
    detail: str = ""
    step: str | None = None
    ended_at: float | None = None
    job: RunJob | None = None

    def asks_for_work(self) -> bool:
        return True  # Another run may wait for its place.

    def project(self, db: Connection, envelope: Envelope) -> None:
        before = self.model_dump(include={"reason", "detail", "step", "ended_at"})
        _set_status(db, envelope, self.status, worker=None, claimed_at=None, **before)


class RunArchived(RunEvent):
    kind: ClassVar[str] = "run.archived"
    archived: bool

    def project(self, db: Connection, envelope: Envelope) -> None:
        _set(db, envelope, archived=self.archived)


class CancelAsked(RunEvent):
    kind: ClassVar[str] = "run.cancel_asked"


class CommentAdded(RunEvent):
    """Its id is this event's sequence number."""

    kind: ClassVar[str] = "run.comment_added"
    path: str | None
    line: int | None
    side: Literal["old", "new"]
    text: str
    tree: str | None
    quote: str = ""  # The line that it is about.
    source: str = "me"  # Or the reviewer whose finding it was.
    first_line: int | None = None  # Of a range, which ends at `line`.


class CommentsClosed(RunEvent):
    kind: ClassVar[str] = "run.comments_closed"
    ids: tuple[int, ...]
    sent: bool  # Else deleted.


class CommentResolved(RunEvent):
    kind: ClassVar[str] = "run.comment_resolved"
    id: int
    resolved: bool = True


class FileViewed(RunEvent):
    kind: ClassVar[str] = "run.file_viewed"
    path: str
    version: str | None  # The blob that was viewed; None takes the mark away.


class TreeSeen(RunEvent):
    kind: ClassVar[str] = "run.tree_seen"
    tree: str
