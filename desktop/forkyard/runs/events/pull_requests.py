"""What happens to a run's pull request. The subject is the run."""

from typing import ClassVar, Literal

from sqlalchemy import Connection, delete, update

from forkyard.ledger.envelope import Envelope
from forkyard.ledger.events import Record
from forkyard.runs.events import RunEvent
from forkyard.runs.plan import PullOptions
from forkyard.runs.status import PullState
from forkyard.runs.tables import refused_merges, runs


def _set(db: Connection, envelope: Envelope, **columns: object) -> None:
    db.execute(update(runs).where(runs.c.id == envelope.subject).values(**columns))


class PullAsked(RunEvent):
    """It is to be opened, unless it is open, and followed with these options from now on."""

    kind: ClassVar[str] = "run.pull_asked"
    options: PullOptions

    def asks_for_work(self) -> bool:
        return True

    def project(self, db: Connection, envelope: Envelope) -> None:
        is_over = runs.c.pull_state.is_(None) | (runs.c.pull_state == PullState.CLOSED)
        opening = {"pull_state": PullState.OPENING, "pull_words": "", "pull_needs_you": False}
        db.execute(update(runs).where(runs.c.id == envelope.subject, is_over).values(**opening))
        db.execute(delete(refused_merges).where(refused_merges.c.run_id == envelope.subject))


class PullOpened(RunEvent):
    kind: ClassVar[str] = "run.pull_opened"
    number: int
    url: str
    home: str  # The remote that has the target.
    remote: str  # The one that has the branch.
    branch: str
    target: str  # As `home` names it.
    # Set when a goal's next review takes it over: a commit whose change the run has already.
    known_head: str | None = None
    admitted_head: str | None = None  # The one that the goal's earlier review pushed or took in.

    def project(self, db: Connection, envelope: Envelope) -> None:
        _set(db, envelope, pull_state=PullState.OPEN, pull_words=f"#{self.number}")


class PullDropped(RunEvent):
    """The run has no pull request to follow after all."""

    kind: ClassVar[str] = "run.pull_dropped"

    def project(self, db: Connection, envelope: Envelope) -> None:
        _set(db, envelope, pull_state=None, pull_words="", pull_needs_you=False)


class CiJob(Record):
    name: str
    state: Literal["pending", "passed", "failed", "skipped", "unknown"]
    url: str | None = None
    summary: str = ""
    job: str | None = None  # The forge's id, if it has the log.


class PullSeen(RunEvent):
    """How the forge and git had it, stored when that changes."""

    kind: ClassVar[str] = "run.pull_seen"
    state: Literal["open", "merged", "closed"]
    head: str
    base_branch: str
    title: str = ""
    updated_at: float = 0
    is_draft: bool = False
    is_queued: bool = False
    has_branch: bool = True
    jobs: tuple[CiJob, ...] = ()  # Of `head`.
    missing: tuple[str, ...] = ()  # Jobs that are required, and have not reported.
    conflicts: tuple[str, ...] = ()
    is_behind: bool = False  # The forge refused a merge for that.
    merge_commit: str | None = None
    merged_by: str | None = None

    def project(self, db: Connection, envelope: Envelope) -> None:
        _set(db, envelope, pull_state=self.state)


class Remark(Record):
    id: str
    author: str
    text: str
    at: float
    url: str = ""
    is_trusted: bool = False  # Its author may write to the repository.
    is_mine: bool = False
    post: str | None = None  # Its key, if it is an answer that someone's Forkyard posted.


class Topic(Record):
    """A thread, a review's own text, or a plain comment."""

    id: str
    kind: Literal["thread", "review", "comment"]
    remarks: tuple[Remark, ...]
    verdict: Literal["approved", "changes-requested", "commented"] | None = None
    path: str = ""
    line: int | None = None
    is_old_side: bool = False
    commit: str | None = None  # The one that `line` is in.
    hunk: str = ""
    is_resolved: bool = False

    @property
    def place(self) -> str:
        return ":".join(str(part) for part in (self.path, self.line) if part)


class TopicsSeen(RunEvent):
    kind: ClassVar[str] = "run.pull_topics_seen"
    changed: tuple[Topic, ...] = ()
    gone: tuple[str, ...] = ()


class PullStands(RunEvent):
    """What the rules make of it, for lists and notifications."""

    kind: ClassVar[str] = "run.pull_stands"
    words: str
    detail: str = ""
    needs_you: bool = False

    def project(self, db: Connection, envelope: Envelope) -> None:
        _set(db, envelope, pull_words=self.words, pull_needs_you=self.needs_you)


class RoundBegan(RunEvent):
    """Something from the pull request went to the author."""

    kind: ClassVar[str] = "run.pull_round_began"
    head: str
    causes: tuple[str, ...]  # Each has its own count of rounds.
    items: tuple[str, ...]  # The remarks, results and conflicts, which go only once.
    topics: tuple[str, ...] = ()  # Those to answer, as the prompt numbers them.
    subject: str = ""  # For the commit.
    summary: str = ""  # For the reviewer.


class RoundEnded(RunEvent):
    """Its result is on the branch, and its answers wait to be posted."""

    kind: ClassVar[str] = "run.pull_round_ended"


class RemarksDismissed(RunEvent):
    kind: ClassVar[str] = "run.pull_remarks_dismissed"
    items: tuple[str, ...]


class PostAsked(RunEvent):
    """Stored before it is sent. The posted text carries `key`, so that it can be looked for."""

    kind: ClassVar[str] = "run.pull_post_asked"
    key: str
    topic: str
    text: str
    resolves: bool = False  # Its thread, where the forge has a call for that.

    def asks_for_work(self) -> bool:
        return True


class PostEnded(RunEvent):
    kind: ClassVar[str] = "run.pull_post_ended"
    key: str
    resolved: str | None = None  # The thread that was resolved with it.


class LookAsked(RunEvent):
    """The user wants it read from the forge now."""

    kind: ClassVar[str] = "run.pull_look_asked"

    def asks_for_work(self) -> bool:
        return True


class TheirsFetched(RunEvent):
    """The run reviews someone else's pull request."""

    kind: ClassVar[str] = "run.pull_theirs_fetched"
    number: int
    url: str
    author: str
    head: str
    home: str
    is_trusted: bool = False  # Its author may write to the repository.

    def project(self, db: Connection, envelope: Envelope) -> None:
        words = f"#{self.number} by {self.author}"
        _set(db, envelope, pull_state=PullState.THEIRS, pull_words=words, pull_needs_you=True)


class ReviewSent(RunEvent):
    kind: ClassVar[str] = "run.pull_review_sent"
    verdict: str

    def project(self, db: Connection, envelope: Envelope) -> None:
        _set(db, envelope, pull_needs_you=False)
