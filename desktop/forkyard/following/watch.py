"""One pull request, as its project's worker follows it: a look, then the steps that are due."""

import logging
import math
import re
from collections.abc import Callable
from contextlib import suppress

from forkyard.following import pacing, rounds, rules
from forkyard.following.landing import mark_merged, merge_on_forge
from forkyard.following.reading import conflicts_of, difference, read_state, read_topics
from forkyard.following.rules import Step
from forkyard.following.wording import marked
from forkyard.forges import errors
from forkyard.forges.finding import remote_forge
from forkyard.forges.interface import Forge, Protection, PullRequest, Thread
from forkyard.ledger.database import StorageError
from forkyard.ledger.events import Event
from forkyard.ledger.store import Ledger
from forkyard.merging.holds import why_not_unasked
from forkyard.projects.registry import Project
from forkyard.publish.pull_request import open_unasked
from forkyard.publish.updating import push_update, unrecorded_push
from forkyard.runs.actions import decision_lock
from forkyard.runs.events import RunWarned
from forkyard.runs.events.pull_requests import PostAsked, PostEnded, PullStands, Topic
from forkyard.runs.history import History
from forkyard.runs.history.pull import Pull
from forkyard.runs.records import get_run
from forkyard.system import locks
from forkyard.system.errors import ForkyardError, explain

log = logging.getLogger(__name__)

_IS_BEHIND = re.compile(r"behind|up.to.date|out.of.date|need.rebase", re.IGNORECASE)
_BLIP_SECONDS = 120  # Trouble that passes sooner is not worth an alert.
_FAULT_SECONDS = 1800  # A forge's outage often takes longer.
_FAILED = {
    Step.OPEN: "not opened",
    Step.PUSH: "not pushed",
    Step.FIX: "not fixed",
    Step.MERGE: "not merged",
}
Tips = Callable[[str, str], str | None]  # From a remote and its branch, to that one's commit.


class Watch:
    def __init__(self, ledger: Ledger, project: Project, run_id: str, tips: Tips) -> None:
        self._ledger, self._project, self._tips = ledger, project, tips
        self._history = History(run_id)
        self.reload()
        self.trouble: PullStands | None = None  # Why it cannot be read.
        self.failure: PullStands | None = None  # Why the step that is due did not work.
        self.read_all_at = self._looked_at = self._retry_at = self._trouble_at = -math.inf
        self._failures, self._failed_step = 0, Step.OPEN
        self._refusal = ""  # The forge's, of a merge.
        self._known: tuple[object, ...] = self._signature()
        self._is_wanted = bool(rules.next_step(self.run, self.pull, ledger.clock()))
        self._stamps: list[float] = []
        self._threads: dict[str, Thread] = {}
        self._protection, self._me = Protection(), ""

    @property
    def pull(self) -> Pull:
        return self._history.pull  # A rewind replaces it.

    @property
    def forge(self) -> Forge:
        assert self.pull.opened
        return remote_forge(self._project, self.pull.opened.home)

    def reload(self) -> None:
        with self._ledger.read() as db:
            self.run = get_run(db, self._history.run_id)
            self._history.catch_up(db)

    def is_quiet(self, now: float) -> bool:
        return not (self._is_wanted or rules.is_active(self.pull, now))

    def want_all(self) -> None:
        self._is_wanted, self.read_all_at = True, -math.inf

    def attend(self, now: float, gap: float) -> None:
        """`gap` is the time between two looks, if nothing calls for one."""
        if self._signature() != self._known:  # The user asked, or the run came to an end.
            self._retry_at, self._failures, self._looked_at = -math.inf, 0, -math.inf
            self.want_all()
        is_due = self._is_wanted or rules.is_active(self.pull, now)
        is_due = is_due or (self.failure is not None and now >= self._retry_at)
        if is_due and now - self._looked_at >= (pacing.LOOK_SECONDS if self._is_wanted else gap):
            self._looked_at, self._known = now, self._signature()
            try:
                self._is_wanted = False
                self._look(now)
                self._take_steps(now)
                self.trouble = None
            except Exception as error:
                self._is_wanted = True
                self.note_trouble(error)
            self.settle(now)

    def compare(self, listed: PullRequest | None, now: float) -> None:
        """With its entry in the list of all that are open."""
        assert self.pull.opened and self.pull.seen
        seen = self.pull.seen
        stamp = (seen.updated_at, seen.head) if seen.state == "open" else None
        has_changed = (listed and (listed.updated_at, listed.head)) != stamp
        if (
            stamp
            and not has_changed
            and (tip := self._tips(self.pull.opened.home, seen.base_branch))
        ):
            has_changed = conflicts_of(str(self._project.path), seen.head, tip) != seen.conflicts
        if has_changed:
            self.want_all()
        self.trouble = None
        self.settle(now)

    def note_trouble(self, error: Exception) -> None:
        if isinstance(error, StorageError):
            raise error
        if not (isinstance(error, ForkyardError | OSError) or self.trouble):
            log.error("Following %s failed.", self.run.id, exc_info=error)
        words, patience = _trouble_of(error)
        if not (self.trouble and self.trouble.words == words):
            self._trouble_at = self._ledger.clock()
        needs_you = self._ledger.clock() - self._trouble_at >= patience
        detail = f"{explain(error)} Forkyard keeps trying."
        before = self.trouble and (self.trouble.words, self.trouble.needs_you)
        if before != (words, needs_you):  # Its text may hold a time.
            self.trouble = PullStands(words=words, detail=detail, needs_you=needs_you)

    def settle(self, now: float) -> None:
        """Store where it stands, if that has changed."""
        stands = self.trouble or self.failure or rules.standing(self.run, self.pull, now)
        if self._refusal and not stands.detail:
            stands = stands.model_copy(update={"detail": self._refusal})
        if opened := self.pull.opened:
            stands = stands.model_copy(update={"words": f"#{opened.number} · {stands.words}"})
        is_starting = not (opened or self.trouble or self.failure or self.pull.stands)
        if stands != self.pull.stands and self.run.pull_state and not is_starting:
            self._record(stands)

    def _signature(self) -> tuple[object, ...]:
        return self.pull.asked_seq, None if self.run.is_active else self.run.ended_at

    def _look(self, now: float) -> None:
        if not (opened := self.pull.opened):
            return
        posts = list(self.pull.posts.values())
        forge, known = self.forge, self.pull.known_head
        found = forge.pull_request(opened.number)
        is_open = found.state == "open"
        # A time stamp has whole seconds, so a comment may follow a look and leave it as it was.
        reads_all = self._stamps != [found.updated_at] * 2 or bool(posts)
        reads_all = reads_all or now - self.read_all_at >= pacing.TOPICS_SECONDS
        if reads_all and is_open:
            self._protection = forge.protection(found.base_branch)
        tip = self._tips(opened.home, found.base_branch) if is_open else None
        seen = read_state(forge, self._project.git(), self.pull, found, self._protection, tip)
        news: list[Event | None] = [seen if seen != self.pull.seen else None]
        topics: list[Topic] = []
        if reads_all:
            threads, self._me = forge.threads(opened.number), self._me or forge.me().login
            self._threads = {thread.id: thread for thread in threads}
            topics = read_topics(forge, opened.number, threads, self._me)
            news.append(difference(self.pull, topics))
            self._stamps, self.read_all_at = [*self._stamps[-1:], found.updated_at], now
        if any(news):
            with self._ledger.write() as tx:
                self._history.catch_up(tx.db)
                # After a push of the user's, the head that was read would pass for a new one.
                if (self.pull.known_head, self.pull.opened) == (known, opened):
                    for event in filter(None, news):
                        tx.append(event, self.run.id)
        self.reload()
        # Only right after a look, which shows what was posted before a kill or a lost answer.
        there = {r.post for topic in topics for r in topic.remarks if r.is_mine}
        for post in posts:
            if post.key in there:
                self._end(post)
            else:
                self._post(post)

    def _post(self, post: PostAsked) -> None:
        assert self.pull.opened
        number, text = self.pull.opened.number, marked(post.text, post.key)
        try:
            if thread := self._threads.get(post.topic):
                self.forge.reply(number, thread, text)
            elif topic := self.pull.topics.get(post.topic):
                self.forge.comment(number, f"On [this comment]({topic.remarks[0].url}): {text}")
            else:
                raise errors.NotFoundError("The comment that it answers is gone.")
        except (errors.RefusedError, errors.NotFoundError) as error:
            note = RunWarned(text=f"This answer was not posted. {error}\n{post.text}")
            self._record(PostEnded(key=post.key), note)
        else:
            self._end(post)
        self._look_again()

    def _end(self, post: PostAsked) -> None:
        """It is on the forge."""
        assert self.pull.opened
        thread, resolved = self._threads.get(post.topic), None
        if post.resolves and thread and not thread.is_resolved:
            with suppress(errors.RefusedError, errors.NotFoundError):
                resolved = (
                    thread.id if self.forge.resolve(self.pull.opened.number, thread) else None
                )
        self._record(PostEnded(key=post.key, resolved=resolved))

    def _take_steps(self, now: float) -> None:
        taken: set[Step] = set()
        self._refusal = ""
        while (step := rules.next_step(self.run, self.pull, now)) and step not in taken:
            if self.failure and step == self._failed_step and now < self._retry_at:
                return
            if locks.is_held(decision_lock(self.run.id)):  # The user is pushing it.
                self._look_again()
                return
            taken.add(step)
            try:
                self._take(step, now)
            except (rounds.OutdatedError, errors.HeadMovedError):
                self._look_again()
                break
            except (errors.OfflineError, errors.RateLimitError, errors.SignInError, StorageError):
                raise
            except ForkyardError as error:
                self._failures, self._failed_step = self._failures + 1, step
                self._retry_at = now + pacing.retry_gap(self._failures)
                words = _FAILED.get(step, "held up")
                self.failure = PullStands(words=words, detail=explain(error), needs_you=True)
                return
            finally:
                self.reload()
        self.failure, self._failures = None, 0

    def _take(self, step: Step, now: float) -> None:
        ledger, run, pull = self._ledger, self.run, self.pull
        match step:
            case Step.OPEN:
                if not (pull.pushed and pull.pushed.tree == run.tree):
                    _hold(why_not_unasked(ledger, run))
                open_unasked(ledger, run.id)
                self._look_again()
            case Step.MARK_MERGED:
                mark_merged(ledger, self._project.git(), run, pull)
            case Step.TAKE_IN:
                assert pull.seen
                if pull.seen.head == unrecorded_push(self._project.git(), run, pull):
                    push_update(ledger, run.id, is_unasked=True)  # It only records it.
                else:
                    rounds.take_in(ledger, run, pull)
            case Step.PUSH:
                had = pull.pushed.risks if pull.pushed else ()
                new = [n.text for n in self._history.risks(run.tree) if n.text not in had]
                _hold(" ".join(["It gained a risk note.", *new]) if new else None)
                push_update(ledger, run.id, is_unasked=True)
            case Step.END_ROUNDS:
                rounds.end_rounds(ledger, run, pull)
                self._look_again()
            case Step.FIX:
                rounds.require_budget(ledger, self._project, run, self._history)
                rounds.begin_round(ledger, run, pull, rules.to_fix(run, pull))
            case Step.MERGE:
                self._merge()

    def _merge(self) -> None:
        assert self.pull.seen
        try:
            merge_on_forge(self.forge, self.pull)
        except errors.RefusedError as refused:
            self._refusal = f"It is merged once the forge allows that. {refused}"
            if _IS_BEHIND.search(str(refused)) and not self.pull.seen.is_behind:
                self._record(self.pull.seen.model_copy(update={"is_behind": True}))
        else:
            self._look_again()

    def _look_again(self) -> None:
        self._looked_at = self._ledger.clock() - pacing.LOOK_SECONDS + 1
        self.want_all()

    def _record(self, *events: Event) -> None:
        with self._ledger.write(durable=True) as tx:
            for event in events:
                tx.append(event, self.run.id)
        self.reload()


def _trouble_of(error: Exception) -> tuple[str, float]:
    """Its words, and the seconds until it needs the user."""
    match error:
        case errors.ServerFaultError():
            return "the forge fails", _FAULT_SECONDS
        case errors.OfflineError():
            return "offline", math.inf
        case errors.RateLimitError():
            return "rate limit", math.inf
        case errors.SignInError():
            return "sign in", 0
    return "cannot be read", _BLIP_SECONDS


def _hold(why: str | None) -> None:
    if why:
        raise ForkyardError(f"{why} Read the change, then push it yourself.")
