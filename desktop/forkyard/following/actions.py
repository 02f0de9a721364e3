"""What the user can ask about a run's pull request."""

import secrets
from collections.abc import Sequence

from forkyard.following import rounds, rules
from forkyard.following.landing import merge_on_forge
from forkyard.forges.finding import remote_forge
from forkyard.forges.interface import Forge
from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger
from forkyard.publish.pull_request import PullRequest, open_pull_request
from forkyard.publish.updating import push_update
from forkyard.runs import actions
from forkyard.runs import rules as run_rules
from forkyard.runs.events.pull_requests import (
    LookAsked,
    PostAsked,
    PullAsked,
    RemarksDismissed,
    Topic,
)
from forkyard.runs.history import history_of
from forkyard.runs.history.pull import Pull
from forkyard.runs.plan import PullOptions, plan_of
from forkyard.runs.records import Run, get_run, run_project
from forkyard.runs.status import MERGEABLE, PullState
from forkyard.system.errors import BadInputError, ForkyardError

POST_LIMIT = 60_000  # GitHub takes 65,536 characters.


def pull_request(
    ledger: Ledger,
    run_id: str,
    branch: str | None = None,
    message: str | None = None,
    remote: str | None = None,
    ignore_edits: bool = False,
    with_unpushed: bool = False,
    *,
    draft: bool | None = None,
    fix: bool | None = None,
    merge: bool | None = None,
) -> PullRequest:
    """Open it, or push the latest change to the one that is open. None leaves an option as is."""
    with ledger.read() as db:
        run = get_run(db, run_id)
        pull = history_of(db, run.id).pull
    if pull.opened and run.pull_state == PullState.MERGED:
        raise ForkyardError(f"Its pull request #{pull.opened.number} is merged. Start a new run.")
    if not (pull.opened and run.pull_state == PullState.OPEN and run.is_open):
        options = _options(ledger, run, pull, draft=draft, fix=fix, merge=merge)
        asked = (branch, message, remote, ignore_edits, with_unpushed)
        return open_pull_request(ledger, run.id, *asked, options)
    opened = pull.opened
    if branch not in (None, opened.branch) or remote not in (None, opened.remote):
        raise BadInputError(
            f"Its pull request #{opened.number} is open, from {opened.branch} on {opened.remote}. "
            "Close that one first."
        )
    set_options(ledger, run.id, draft=draft, fix=fix, merge=merge)
    pushed = False
    if run.status in MERGEABLE or (draft, fix, merge) == (None, None, None):
        pushed = push_update(ledger, run.id, message, ignore_edits, with_unpushed)
        look_now(ledger, run.id)
    where = (opened.branch, opened.remote, opened.url)
    return PullRequest(*where, created=True, number=opened.number, pushed=pushed)


def set_options(
    ledger: Ledger,
    run_id: str,
    *,
    draft: bool | None = None,
    fix: bool | None = None,
    merge: bool | None = None,
) -> None:
    """The author gets its rounds anew."""
    run, pull = _open(ledger, run_id)
    assert pull.opened
    options = _options(ledger, run, pull, draft=draft, fix=fix, merge=merge)
    ledger.append(PullAsked(options=options), run.id, actor=USER, durable=True)
    if draft is not None:
        _forge(ledger, run, pull).update_pull_request(pull.opened.number, draft=draft)
        look_now(ledger, run.id)


def look_now(ledger: Ledger, run_id: str) -> None:
    ledger.append(LookAsked(), run_id, actor=USER)


def send_to_author(ledger: Ledger, run_id: str, keys: Sequence[str] = ()) -> Run:
    """Topics and jobs by their id or name, whoever wrote them. With none, all that waits."""
    run, pull = _open(ledger, run_id)
    items = [item for key in keys for item in _items(pull, key)]
    if not keys:
        remarks = [item for item in rules.waiting(pull) if item.remark]
        items = rules.conflict_items(pull) or [*rules.job_items(pull), *remarks]
    if not items:
        raise ForkyardError("Its pull request has nothing for the author.")
    rounds.begin_round(ledger, run, pull, items, USER)
    return run


def answer(ledger: Ledger, run_id: str, topic_id: str, text: str) -> None:
    """The worker posts it, also if the forge cannot be reached now."""
    if not 0 < len(text := text.strip()) <= POST_LIMIT:
        raise BadInputError(f"An answer has 1 to {POST_LIMIT:,} characters, not {len(text):,}.")
    run, pull = _open(ledger, run_id)
    topic = _topic(pull, topic_id)
    with ledger.write(durable=True) as tx:
        tx.append(RemarksDismissed(items=tuple(r.id for r in topic.remarks)), run.id, actor=USER)
        post = PostAsked(key=secrets.token_hex(8), topic=topic.id, text=text)
        tx.append(post, run.id, actor=USER)


def dismiss(ledger: Ledger, run_id: str, topic_id: str) -> None:
    """It needs no answer. Nothing is posted."""
    run, pull = _open(ledger, run_id)
    remarks = tuple(remark.id for remark in _topic(pull, topic_id).remarks)
    ledger.append(RemarksDismissed(items=remarks), run.id, actor=USER)


def merge_now(ledger: Ledger, run_id: str) -> None:
    """Whatever its jobs and reviews say: the forge has the last word on those."""
    run, pull = _open(ledger, run_id)
    if not rules.is_pushed(run, pull):
        raise ForkyardError("Nothing was merged: the branch's head has not passed the gate.")
    merge_on_forge(_forge(ledger, run, pull), pull)
    look_now(ledger, run.id)


def update_from_target(ledger: Ledger, run_id: str, target: str | None = None) -> Run:
    """The target of a run that is in review is the remote's branch."""
    with ledger.read() as db:
        run = get_run(db, run_id)
        pull = history_of(db, run.id).pull
    if not (run.is_in_review and pull.seen) or target not in (None, run.target):
        return actions.update_from_target(ledger, run.id, target)
    rounds.take_in(ledger, run, pull, rules.conflict_items(pull), with_target=True, actor=USER)
    return run


def job_log(ledger: Ledger, run_id: str, name: str) -> str | None:
    with ledger.read() as db:
        run = get_run(db, run_id)
        pull = history_of(db, run.id).pull
    for job in pull.seen.jobs if pull.seen else ():
        if job.name == name:
            return rounds.job_log(_forge(ledger, run, pull), job)
    raise BadInputError(f'Its pull request has no job "{name}".')


def _items(pull: Pull, key: str) -> list[rules.Item]:
    if jobs := [item for item in rules.job_items(pull) if item.job and item.job.name == key]:
        return jobs
    topic = _topic(pull, key)
    return rules.remark_items(topic, list(topic.remarks))


def _topic(pull: Pull, topic_id: str) -> Topic:
    if topic_id not in pull.topics:
        raise BadInputError(f'Its pull request has no comment or failed job "{topic_id}".')
    return pull.topics[topic_id]


def _options(ledger: Ledger, run: Run, pull: Pull, **given: bool | None) -> PullOptions:
    with ledger.read() as db:
        planned = None if run.is_imported else plan_of(db, run.id).pull_request
    changes = {name: value for name, value in given.items() if value is not None}
    return (pull.options or planned or PullOptions()).model_copy(update=changes)


def _open(ledger: Ledger, run_id: str) -> tuple[Run, Pull]:
    with ledger.read() as db:
        run_rules.require(run_rules.in_review, run := get_run(db, run_id))
        return run, history_of(db, run.id).pull


def _forge(ledger: Ledger, run: Run, pull: Pull) -> Forge:
    assert pull.opened
    with ledger.read() as db:
        return remote_forge(run_project(db, run), pull.opened.home)
