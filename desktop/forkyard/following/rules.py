"""What is due for a pull request, and where it stands. Pure rules: no model decides this."""

from dataclasses import dataclass
from enum import Enum, auto

from forkyard.runs.events.pull_requests import CiJob, PullStands, Remark, Topic
from forkyard.runs.history.pull import Pull
from forkyard.runs.records import Run
from forkyard.runs.status import ME, MERGEABLE
from forkyard.system.text import first_line, listing, plural

MOST_ROUNDS = 3  # On one cause.
MOST_ROUNDS_IN_ALL = 12  # A bot may open a new thread on every push.
FIRST_JOB_SECONDS = 30  # Until then, a head with no job may still get one.
MISSING_JOB_SECONDS = 1800
ACTIVE_SECONDS = 600
PENDING_SECONDS = 7200
CONFLICT = "conflict"
READY_TO_MERGE = "ready to merge"


class Step(Enum):
    OPEN = auto()
    MARK_MERGED = auto()
    TAKE_IN = auto()
    PUSH = auto()
    END_ROUNDS = auto()
    FIX = auto()
    MERGE = auto()


@dataclass(frozen=True)
class Item:
    """Something that the author could be given: a conflict, a failed job or a remark."""

    key: str
    cause: str
    job: CiJob | None = None
    topic: Topic | None = None
    remark: Remark | None = None


def next_step(run: Run, pull: Pull, now: float) -> Step | None:
    seen, is_approved = pull.seen, run.status in MERGEABLE
    if not pull.opened:
        return Step.OPEN if is_approved and pull.options else None
    if seen and seen.state == "merged":
        return Step.MARK_MERGED if run.is_open else None
    if not (seen and seen.state == "open" and seen.has_branch and is_approved):
        return None
    if seen.head != pull.known_head:
        return Step.TAKE_IN
    if not is_pushed(run, pull):
        return Step.PUSH
    if pull.rounds:
        return Step.END_ROUNDS
    if to_fix(run, pull):
        return Step.FIX
    is_wanted = pull.options and pull.options.merge and not seen.is_queued
    return Step.MERGE if is_wanted and not why_not_merge(run, pull, now) else None


def is_pushed(run: Run, pull: Pull) -> bool:
    """Whether the branch's head, as last seen, is the change that passed the gate."""
    pushed, seen = pull.pushed, pull.seen
    is_head = pushed and seen and pushed.commit == seen.head and not pull.is_rebased
    return bool(is_head and pushed and pushed.tree == run.tree and run.status in MERGEABLE)


def to_fix(run: Run, pull: Pull) -> list[Item]:
    """What goes to the author by itself. A conflict goes alone, as it outdates the rest."""
    if not (pull.options and pull.options.fix) or run.author == ME or run.fork_owner != run.id:
        return []
    items = [item for item in waiting(pull) if not is_spent(pull, item.cause)]
    return [item for item in items if item.cause == CONFLICT] or items


def is_spent(pull: Pull, cause: str) -> bool:
    counts = pull.counts
    return counts.get(cause, 0) >= MOST_ROUNDS or counts.get("", 0) >= MOST_ROUNDS_IN_ALL


def waiting(pull: Pull) -> list[Item]:
    """What has been neither sent on nor answered. A stranger's words are never among it."""
    found = [*conflict_items(pull), *job_items(pull)]
    for topic in pull.topics.values():
        found += remark_items(topic, _unanswered(pull, topic))
    return [item for item in found if item.key not in pull.handled]


def conflict_items(pull: Pull) -> list[Item]:
    seen = pull.seen
    is_due = seen and (seen.conflicts or seen.is_behind)
    return [Item(f"{CONFLICT} {seen.head}", CONFLICT)] if seen and is_due else []


def job_items(pull: Pull) -> list[Item]:
    head = pull.seen.head if pull.seen else ""
    return [
        Item(f"job {head} {job.name} {job.job}", f"job {job.name}", job=job)
        for job in jobs_that_are(pull, "failed")
    ]


def remark_items(topic: Topic, remarks: list[Remark]) -> list[Item]:
    is_thread = topic.kind == "thread"
    return [
        Item(r.id, f"thread {topic.id}" if is_thread else f"person {r.author}", None, topic, r)
        for r in remarks
        if r.text.strip() and not r.post
    ]


def _unanswered(pull: Pull, topic: Topic) -> list[Remark]:
    remarks, first = list(topic.remarks), topic.remarks[0]
    # An objection to Forkyard's answer leaves the thread resolved, and must still be heard.
    if (topic.is_resolved and topic.id not in pull.resolved) or topic.verdict == "approved":
        return []
    if topic.kind != "thread":
        later = verdicts(pull).get(first.author)
        is_outdone = later and later.verdict == "approved" and later.remarks[0].at >= first.at
        remarks = [] if first.is_mine or is_outdone else remarks
    elif not first.is_mine:  # What the user writes in another's thread is an answer.
        answers = (n for n, each in enumerate(remarks, 1) if each.is_mine and not each.post)
        remarks = remarks[max(answers, default=0) :]
    return [remark for remark in remarks if remark.is_trusted]


def verdicts(pull: Pull) -> dict[str, Topic]:
    """The last approval or request for changes of each person who may write."""
    given = (t for t in pull.topics.values() if t.verdict in ("approved", "changes-requested"))
    in_order = sorted(given, key=lambda topic: topic.remarks[0].at)
    return {t.remarks[0].author: t for t in in_order if t.remarks[0].is_trusted}


def who(pull: Pull, verdict: str) -> list[str]:
    return [name for name, topic in verdicts(pull).items() if topic.verdict == verdict]


def jobs_that_are(pull: Pull, *states: str) -> list[CiJob]:
    return [job for job in pull.seen.jobs if job.state in states] if pull.seen else []


def missing_jobs(pull: Pull) -> tuple[str, ...]:
    """No jobs is not green, if the pull request had some before."""
    if not (seen := pull.seen):
        return ()
    return seen.missing or (("*",) if pull.had_jobs and not seen.jobs else ())


def unresolved(pull: Pull) -> int:
    return sum(topic.kind == "thread" and not topic.is_resolved for topic in pull.topics.values())


def why_not_merge(run: Run, pull: Pull, now: float) -> str | None:
    """Before the forge is asked, which has rules of its own."""
    if not (pull.seen and is_pushed(run, pull)):
        return "Its head has not passed the gate."
    if pull.seen.is_draft or pull.seen.head == pull.put_out:
        return "It is a draft, or its merge was called off."
    if pull.seen.conflicts or jobs_that_are(pull, "failed"):
        return "It has a conflict or a failed job."
    is_early = not pull.seen.jobs and now - pull.head_at < FIRST_JOB_SECONDS
    if is_early or missing_jobs(pull) or jobs_that_are(pull, "pending", "unknown"):
        return "Its jobs have not all ended."
    if asking := who(pull, "changes-requested"):
        return f"{listing(asking)} asked for changes."
    if pull.posts or any(item.remark for item in waiting(pull)):
        return "A comment has no answer yet."
    return None


def is_active(pull: Pull, now: float) -> bool:
    """Whether it is read by itself, and not only in the list of all that are open."""
    if not pull.seen or pull.posts:
        return True
    is_awaited = jobs_that_are(pull, "pending") or pull.seen.is_queued
    seconds = PENDING_SECONDS if is_awaited else ACTIVE_SECONDS
    return pull.seen.state == "open" and now - pull.changed_at < seconds


def is_held(pull: Pull) -> bool:
    """Whether it waits for news that the list does not show: of a job, a thread or a merge rule."""
    if not (pull.seen and pull.seen.state == "open"):
        return False
    wants_merge = pull.options and pull.options.merge
    has_threads = any(item.topic and item.topic.kind == "thread" for item in waiting(pull))
    return bool(wants_merge or has_threads or checks_word(pull) in ("failed", "pending"))


def standing(run: Run, pull: Pull, now: float) -> PullStands:
    """For when no step is due."""
    seen = pull.seen
    if not seen:
        return PullStands(words="opened" if pull.opened else "Opening a pull request")
    if seen.state == "merged":
        return PullStands(words="merged")
    if seen.state == "closed":
        return _need("closed", "It was closed without a merge. Open another, or archive the run.")
    if not seen.has_branch:
        return _need("branch deleted", "Its branch was deleted. Push again to bring it back.")
    if run.status not in MERGEABLE:
        return PullStands(words="a newer change is not pushed" if run.is_open else "still open")
    return _problem(pull, now) or _wait(pull)


def _problem(pull: Pull, now: float) -> PullStands | None:
    assert pull.seen
    seen, target = pull.seen, pull.seen.base_branch
    if seen.conflicts:
        detail = f"It conflicts with {target} in {listing(seen.conflicts)}."
        return _need("conflict", detail + _why_left(pull, conflict_items(pull)))
    if seen.is_behind:
        detail = f"The forge merges it only once it is up to date with {target}."
        return _need(f"behind {target}", detail + _why_left(pull, conflict_items(pull)))
    if failed := [f"“{first_line(job.name, 60)}”" for job in jobs_that_are(pull, "failed")]:
        words = f"{failed[0]} failed" if len(failed) == 1 else f"{len(failed)} jobs failed"
        return _need(words, f"{listing(failed)} failed.{_why_left(pull, job_items(pull))}")
    if items := [item for item in waiting(pull) if item.remark]:
        names = listing([*dict.fromkeys(item.remark.author for item in items if item.remark)])
        detail = f"{names} left {plural(len(items), 'comment')}.{_why_left(pull, items)}"
        return _need(plural(len(items), "comment"), detail)
    if seen.head == pull.put_out and not seen.is_queued:
        return _need("left the merge queue", "The forge called off its merge. Its page says why.")
    if (missing := missing_jobs(pull)) and now - pull.head_at >= MISSING_JOB_SECONDS:
        names = "No job" if missing == ("*",) else f"No job named {listing(missing)}"
        why = "A filter may leave it out, or someone may have to allow it on the forge."
        return _need("a job never started", f"{names} has started on its head. {why}")
    return None


def _why_left(pull: Pull, items: list[Item]) -> str:
    if any(is_spent(pull, item.cause) for item in items):
        return " Its author has had all its rounds on that."
    return " Its author changed nothing." if {i.key for i in items} <= pull.handled else ""


def _wait(pull: Pull) -> PullStands:
    assert pull.seen
    if pull.seen.is_queued:
        return PullStands(words="queued to merge")
    if pending := jobs_that_are(pull, "pending", "unknown"):
        return PullStands(words=f"{plural(len(pending), 'job')} running")
    if missing_jobs(pull):
        return PullStands(words="waits for its jobs")
    if pull.seen.is_draft:
        return PullStands(words="draft")
    if asking := who(pull, "changes-requested"):
        return PullStands(words=f"waits for {listing(asking, 2)}")
    if approving := who(pull, "approved"):
        if pull.options and pull.options.merge:
            return PullStands(words="approved")
        return _need(READY_TO_MERGE, f"{listing(approving)} approved it.")
    return PullStands(words="waits for review")


def _need(words: str, detail: str) -> PullStands:
    return PullStands(words=words, detail=detail, needs_you=True)


def checks_word(pull: Pull) -> str | None:
    """None if no job has reported or is required."""
    if jobs_that_are(pull, "failed"):
        return "failed"
    if missing_jobs(pull) or jobs_that_are(pull, "pending", "unknown"):
        return "pending"
    return "passed" if jobs_that_are(pull, "passed") else None
