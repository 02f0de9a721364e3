"""Reads a pull request from its forge and from git, as the ledger stores it."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cache, lru_cache

from forkyard.following.wording import key_in
from forkyard.forges.interface import Comment, Forge, Protection, PullRequest, Thread
from forkyard.forks.git.commits import merge_trees
from forkyard.hosts.git import Git
from forkyard.publish.transplanting import branch_tip
from forkyard.runs.events.pull_requests import CiJob, PullSeen, Remark, Topic, TopicsSeen
from forkyard.runs.history.pull import Pull

TEXT_LIMIT = 20_000


def read_state(
    forge: Forge, git: Git, pull: Pull, found: PullRequest, protection: Protection, tip: str | None
) -> PullSeen:
    """`tip` is the target's."""
    assert pull.opened
    seen = PullSeen(
        state=found.state,
        head=found.head,
        base_branch=found.base_branch,
        title=found.title,
        updated_at=found.updated_at,
        is_draft=found.is_draft,
        is_queued=found.is_queued,
        merge_commit=found.merge_commit,
        merged_by=found.merged_by,
    )
    before = pull.seen if pull.seen and pull.seen.head == found.head else None
    if found.state != "open":
        return seen.model_copy(update={"jobs": before.jobs if before else ()})
    # For a moment after a push, a forge names the head before.
    is_as_before = before and before.has_branch and before.updated_at == found.updated_at
    head = found.head if is_as_before else branch_tip(git, pull.opened.remote, pull.opened.branch)
    checks = forge.checks(found) if head == found.head else []
    details = {
        "head": head or pull.known_head or found.head,
        "has_branch": head is not None,
        "jobs": tuple(CiJob(**asdict(check)) for check in sorted(checks, key=lambda c: c.name)),
        "missing": tuple(protection.missing(checks)),
        "conflicts": conflicts_of(git.folder, head, tip) if head and tip else (),
        "is_behind": bool(before and before.is_behind and head == found.head),
    }
    return seen.model_copy(update=details)


@lru_cache(256)
def conflicts_of(folder: str, head: str, tip: str) -> tuple[str, ...]:
    return tuple(merge_trees(Git(folder), head, tip).conflicts)


def read_topics(forge: Forge, number: int, threads: Sequence[Thread], me: str) -> list[Topic]:
    may_write = cache(forge.may_write)

    def remark(comment: Comment) -> Remark:
        is_long = len(comment.text) > TEXT_LIMIT
        return Remark(
            id=comment.id,
            author=comment.author.login or "ghost",
            text=comment.text[:TEXT_LIMIT] + ("\n[The rest is left out.]" if is_long else ""),
            at=comment.at,
            url=comment.url,
            is_trusted=comment.author.login == me or may_write(comment.author),
            is_mine=comment.author.login == me,
            post=key_in(comment.source),
        )

    topics = [
        Topic(
            id=thread.id,
            kind="thread",
            remarks=tuple(map(remark, thread.comments)),
            path=thread.path,
            line=thread.line,
            is_old_side=thread.is_old_side,
            commit=thread.commit,
            hunk=thread.hunk[-4000:],
            is_resolved=thread.is_resolved,
        )
        for thread in threads
    ]
    topics += [
        Topic(id=r.comment.id, kind="review", remarks=(remark(r.comment),), verdict=r.state)
        for r in forge.reviews(number)
        if r.comment.text.strip() or r.state != "commented"
    ]
    topics += [Topic(id=c.id, kind="comment", remarks=(remark(c),)) for c in forge.comments(number)]
    return topics


def difference(pull: Pull, topics: Sequence[Topic]) -> TopicsSeen | None:
    changed = tuple(topic for topic in topics if pull.topics.get(topic.id) != topic)
    gone = tuple(sorted(pull.topics.keys() - {topic.id for topic in topics}))
    return TopicsSeen(changed=changed, gone=gone) if changed or gone else None
