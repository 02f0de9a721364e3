"""The part of a run's history that is about its pull request."""

from dataclasses import dataclass, field

from forkyard.ledger.envelope import USER, Envelope
from forkyard.ledger.events import Event
from forkyard.runs import events
from forkyard.runs.events import pull_requests as pulls
from forkyard.runs.plan import PullOptions


@dataclass
class Round:
    began: pulls.RoundBegan
    seq: int
    answer: str = ""  # The author's.


@dataclass
class Pull:
    options: PullOptions | None = None
    opened: pulls.PullOpened | None = None
    seen: pulls.PullSeen | None = None
    topics: dict[str, pulls.Topic] = field(default_factory=dict)
    stands: pulls.PullStands | None = None
    pushed: events.RunPublished | None = None
    known_head: str | None = None  # The last commit of the branch that the run's files include.
    is_rebased: bool = False  # It took in commits since its last push.
    took_seq: int = 0  # When it last took in commits that others pushed to its branch.
    head_at: float = 0  # When the branch got its head.
    changed_at: float = 0
    put_out: str | None = None  # The head that left the forge's merge queue unmerged.
    had_jobs: bool = False
    handled: set[str] = field(default_factory=set)  # Items that were sent on, or dismissed.
    rounds: list[Round] = field(default_factory=list)  # Those that have not ended.
    requests: list[str] = field(default_factory=list)  # The summaries of all rounds.
    counts: dict[str, int] = field(default_factory=dict)  # By cause, since the user last acted.
    posts: dict[str, pulls.PostAsked] = field(default_factory=dict)  # Not sent yet.
    resolved: set[str] = field(default_factory=set)  # The threads that Forkyard resolved.
    asked_seq: int = 0  # Of the user's last request.
    theirs: pulls.TheirsFetched | None = None
    sent_review: str | None = None

    def take(self, event: Event | None, envelope: Envelope) -> None:
        match event:
            case pulls.PullAsked():
                self.options, self.counts, self.put_out = event.options, {}, None
                if self.seen and self.seen.state == "closed":
                    self.opened = self.seen = self.stands = None
            case pulls.PullOpened():
                self.opened, self.seen, self.topics = event, None, {}
                self.known_head = event.known_head or self.known_head
            case pulls.PullDropped():
                self.opened = self.seen = self.stands = None
            case pulls.PullSeen():
                if not self.seen or self.seen.head != event.head:
                    self.head_at = envelope.at
                elif self.seen.is_queued and not event.is_queued:
                    self.put_out = event.head
                self.seen, self.had_jobs = event, self.had_jobs or bool(event.jobs)
            case pulls.TopicsSeen():
                self.topics |= {topic.id: topic for topic in event.changed}
                for each in event.gone:
                    self.topics.pop(each, None)
            case events.RunPublished(remote=str()):
                self.pushed, self.is_rebased = event, False
                self._move(event.commit, envelope)
            case events.RunRebased(took=str(head)):
                self.is_rebased = True
                self.took_seq = envelope.seq if head != self.known_head else self.took_seq
                self._move(head, envelope)
            case pulls.RoundBegan():
                self._begin(event, envelope)
            case pulls.RoundEnded():
                self.rounds = []
            case pulls.RemarksDismissed():
                self.handled.update(event.items)
            case pulls.PostAsked():
                self.posts[event.key] = event
            case pulls.PostEnded():
                self.posts.pop(event.key, None)
                self.resolved.update([event.resolved] if event.resolved else [])
            case pulls.LookAsked():
                pass
            case _:
                self._take_other(event)
                return
        self.changed_at = envelope.at
        self.asked_seq = envelope.seq if envelope.actor == USER else self.asked_seq

    def _move(self, head: str, envelope: Envelope) -> None:
        """What was seen of an earlier head no longer holds."""
        self.known_head = head
        if self.seen and self.seen.head != head and self.seen.state == "open":
            unknown = {"jobs": (), "missing": ("*",), "conflicts": (), "is_behind": False}
            self.seen = self.seen.model_copy(update={"head": head, **unknown})
            self.head_at = envelope.at

    def _begin(self, event: pulls.RoundBegan, envelope: Envelope) -> None:
        self.rounds.append(Round(event, envelope.seq))
        self.handled.update(event.items)
        self.requests += [event.summary] if event.summary else []
        if envelope.actor == USER:
            self.counts = {}
        for cause in (*event.causes, "") if event.causes else ():  # "" counts all rounds.
            self.counts[cause] = self.counts.get(cause, 0) + 1

    def _take_other(self, event: Event | None) -> None:
        """What is no sign of life on the forge."""
        match event:
            case pulls.PullStands():
                self.stands = event
            case events.AuthorReported() if self.rounds:
                self.rounds[-1].answer = self.rounds[-1].answer or event.text
            case pulls.TheirsFetched():
                self.theirs = event
            case pulls.ReviewSent():
                self.sent_review = event.verdict
