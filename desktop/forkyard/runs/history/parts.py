"""The parts of a run's history that belong to one feature. Each folds its own events."""

from dataclasses import dataclass, field

from forkyard.ledger.envelope import USER, Envelope
from forkyard.ledger.events import Event
from forkyard.ledger.queries import Spans
from forkyard.runs import events
from forkyard.runs.events.merges import MergeLeft, MergeQueued
from forkyard.runs.events.rewinds import Files, FilesLeft, FilesRewound, RunRewound, TurnBegan


@dataclass
class SetUps:
    last: events.SetUp | None = None
    has_worked: bool = False  # Once, even if a later one failed.
    is_before_update: bool = False
    holds_for: str | None = None  # The `set_up_for` of the latest checks.

    def take(self, event: Event | None, envelope: Envelope) -> None:
        match event:
            case events.SetUp():
                self.last, self.has_worked = event, self.has_worked or event.ok
                self.is_before_update = False
            case events.RunRebased():
                self.is_before_update = True
            case events.StepStarted(step="checks"):
                holds = not event.rerun or event.set_up_for == self.holds_for
                self.holds_for = event.set_up_for if holds else None


@dataclass
class Updates:
    unfinished: events.UpdateBegan | None = None
    conflicts: tuple[str, ...] = ()
    is_uncommitted: bool = False  # One came after the run's last commit.
    on_users_files: bool | None = None  # None until an update: then the fork knows.

    def take(self, event: Event | None, envelope: Envelope) -> None:
        match event:
            case events.UpdateBegan():
                self.unfinished = event
            case events.JobDone() | events.StepStarted(step="author"):
                self.unfinished = None
            case events.RunRebased():
                self.unfinished, self.conflicts = None, event.conflicts
                self.is_uncommitted, self.on_users_files = True, event.on_users_files
            case events.RunCommitted():
                self.is_uncommitted = False


# After any of these, what differs in the fork is the worker's doing.
_FILES_TAKEN = events.RunFrozen | events.StepStarted | events.UpdateBegan | events.EditsSetAside


@dataclass
class Edits:
    """What the user did to the fork's files."""

    are_in_change: bool = False
    are_due: bool = False  # The run was queued, and has not looked at the files yet.
    since_turn: bool = False  # The author cannot know of them.
    discards: dict[str, events.UserDiscarded] = field(default_factory=dict)  # Those that stand.
    untold: list[str] = field(default_factory=list)  # Discards that the author has not heard of.
    ignored: set[str] = field(default_factory=set)
    aside: tuple[str, str] | None = None

    def take(self, event: Event | None, envelope: Envelope) -> None:
        match event:
            case events.UserEdited():
                self.are_in_change = True
            case events.RunFrozen() if event.after != "checks":
                self.since_turn = event.after == "edits"
            case events.UserDiscarded(what=None):
                self.untold = []
            case events.UserDiscarded(what=str(what)):
                others = [each for each in self.untold if each != what]
                self.untold = others if event.undone else [*others, what]
                self.discards.pop(what, None)
                self.discards |= {what: event} if event.path else {}
            case events.EditsIgnored():
                self.ignored.update(event.paths)
            case events.RunQueued() if event.job and event.job.kind == "gate":
                self.ignored = set()
            case events.EditsSetAside():
                self.aside = event.trees
        if isinstance(event, events.RunQueued | _FILES_TAKEN):
            self.are_due = isinstance(event, events.RunQueued)


@dataclass
class Reading:
    """The user's comments on the diff, and how far they have read it."""

    comments: dict[int, events.CommentAdded] = field(default_factory=dict)  # Not sent yet.
    sent_comments: dict[int, events.CommentAdded] = field(default_factory=dict)
    resolved: set[int] = field(default_factory=set)
    viewed: dict[str, str] = field(default_factory=dict)
    seen_tree: str | None = None

    def take(self, event: Event | None, envelope: Envelope) -> None:
        match event:
            case events.CommentAdded():
                self.comments[envelope.seq] = event
            case events.CommentsClosed():
                closed = {n: self.comments.pop(n) for n in event.ids if n in self.comments}
                self.sent_comments |= closed if event.sent else {}
            case events.CommentResolved():
                (self.resolved.add if event.resolved else self.resolved.discard)(event.id)
            case events.FileViewed(version=str(version)):
                self.viewed[event.path] = version
            case events.FileViewed():
                self.viewed.pop(event.path, None)
            case events.TreeSeen():
                self.seen_tree = event.tree


@dataclass
class Merges:
    done: events.RunMerged | None = None
    left: MergeLeft | None = None  # Why it left the queue, unless it has changed since.
    asked: events.RunQueued | None = None  # The request to merge it once the gate approves.
    published: list[events.RunPublished] = field(default_factory=list)
    is_fixing: bool = False  # The queue sent it back, and the user has not stepped in.
    is_withdrawn: bool = False
    was_undone: bool = False

    def take(self, event: Event | None, envelope: Envelope) -> None:
        match event:
            case events.RunQueued():
                self.left = None
                if envelope.actor == USER:
                    self.asked, self.is_fixing = event if event.then_merge else None, False
                    self.is_withdrawn = self.is_withdrawn and not event.then_merge
                self.is_fixing = self.is_fixing or event.for_merge
            case MergeQueued():
                self.left, self.asked, self.is_withdrawn = None, None, False
            case MergeLeft():
                self.left, self.is_withdrawn = event, self.is_withdrawn or event.is_final
            case events.RunMerged():
                self.done = event
            case events.RunUnmerged():
                self.done, self.was_undone = None, True
            case events.RunPublished():
                self.published.append(event)


@dataclass
class Rewind:
    seq: int
    at: float
    event: RunRewound
    files: Files | None = None  # Of the version that it dropped.
    is_done: bool = False


@dataclass
class Rewinds:
    all: list[Rewind] = field(default_factory=list)
    turns: dict[int, Files] = field(default_factory=dict)  # By the event that noted them.
    first_base: str | None = None

    @property
    def dropped(self) -> Spans:
        return self.all[-1].event.dropped if self.all else ()

    @property
    def due(self) -> Rewind | None:
        """The one whose files have not gone back yet."""
        return self.all[-1] if self.all and not self.all[-1].is_done else None

    def take(self, event: Event | None, envelope: Envelope) -> None:
        match event:
            case events.RunForked():
                self.first_base = event.base_commit
            case TurnBegan():
                self.turns[envelope.seq] = event.files
            case RunRewound():
                self.all.append(Rewind(envelope.seq, envelope.at, event))
            case FilesLeft() if self.all:
                self.all[-1].files = event.files
            case FilesRewound() if self.all:
                self.all[-1].is_done = True
