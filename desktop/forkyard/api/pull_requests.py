"""A run's pull request while it is in review, and reviewing someone else's."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection

from forkyard.api.requests import request
from forkyard.commands import table
from forkyard.diffs.following import follow_line
from forkyard.diffs.model import Comparison
from forkyard.following import actions, rules, theirs
from forkyard.following.rules import READY_TO_MERGE as READY_TO_MERGE
from forkyard.following.theirs import Draft as Draft
from forkyard.forges.errors import ForgeError
from forkyard.forges.finding import project_forge
from forkyard.forges.interface import ReviewState as ReviewState
from forkyard.ledger.store import Ledger
from forkyard.projects.settings import private_file, settings_files
from forkyard.runs.events.pull_requests import Topic
from forkyard.runs.history import history_of
from forkyard.runs.history.pull import Pull
from forkyard.runs.records import Run, get_run, run_project
from forkyard.settings.files import edit_file, read_values
from forkyard.system.text import listing

SEND, ANSWER, DISMISS = "Send to author", "Answer…", "Dismiss"


@dataclass(frozen=True)
class TopicView:
    topic: Topic
    state: str  # In a few words. Empty if there is nothing to say.
    waits: bool  # For the user, or for its turn with the author.
    texts: tuple[str, ...]  # All but the first name their writer.
    actions: tuple[str, ...]
    line: int | None  # In the tree that is shown. None if that line has changed.


@dataclass(frozen=True)
class View:
    run: Run
    pull: Pull
    topics: list[TopicView]
    missing: tuple[str, ...]
    is_pushed: bool
    can_send: bool
    draft: Draft | None


def topic_views(run: Run, pull: Pull, repository: Path, tree: str | None) -> list[TopicView]:
    waiting = {item.topic.id for item in rules.waiting(pull) if item.topic}
    views = []
    for topic in sorted(pull.topics.values(), key=lambda topic: topic.remarks[0].at):
        first, *rest = topic.remarks
        unsent = [post.text for post in pull.posts.values() if post.topic == topic.id]
        texts = [first.text, *(f"{remark.author}: {remark.text}" for remark in rest)]
        texts += [f"Not posted yet: {text}" for text in unsent]
        offered = {
            DISMISS: topic.id in waiting,
            ANSWER: not table.why_not_in_review(run),
            SEND: _can_send(run) and any(r.text.strip() and not r.post for r in topic.remarks),
        }
        is_over = topic.is_resolved and topic.id not in waiting
        actions = tuple(name for name, is_on in offered.items() if is_on and not is_over)
        line = topic.line
        if line and topic.commit and tree and not topic.is_old_side:
            line = follow_line(Comparison(str(repository), topic.commit, tree), topic.path, line)
        shown = tuple(filter(None, map(str.strip, texts)))
        state = _state_of(run, pull, topic)
        views.append(TopicView(topic, state, topic.id in waiting, shown, actions, line))
    return views


def _state_of(run: Run, pull: Pull, topic: Topic) -> str:
    if topic.is_resolved:
        return "resolved"
    if run.is_active and any(topic.id in each.began.topics for each in pull.rounds):
        return "with the author"
    if strangers := {r.author for r in topic.remarks if not (r.is_trusted or r.id in pull.handled)}:
        names = "" if len(topic.remarks) == 1 else f": {listing(sorted(strangers), 2)}"
        return f"no write access{names}"
    return ""


def _can_send(run: Run) -> bool:
    return not (table.why_not_in_review(run) or table.REPLY.why_not(run) or run.is_active)


@request
def view(ledger: Ledger, run_id: str) -> View:
    with ledger.read() as db:
        run = get_run(db, run_id)
        pull = history_of(db, run.id).pull
        topics = topic_views(run, pull, run_project(db, run).path, run.tree) if pull.topics else []
    is_judged = pull.theirs and run.tree and not run.is_active
    draft = theirs.draft_of(ledger, run.id) if is_judged else None
    missing, is_pushed = rules.missing_jobs(pull), rules.is_pushed(run, pull)
    return View(run, pull, topics, missing, is_pushed, _can_send(run), draft)


@request
def protected_target(ledger: Ledger, run_id: str) -> str | None:
    """The run's target, if its forge protects it and no settings file has chosen a merge.via."""
    with ledger.read() as db:
        run = get_run(db, run_id)
        project = run_project(db, run)
    is_chosen = any("via" in read_values(f).get("merge", {}) for f in settings_files(project))
    with suppress(ForgeError):
        if (branch := run.target) and not is_chosen:
            return (
                branch if project_forge(project, branch).protection(branch).is_protected else None
            )
    return None


@request
def choose_via(db: Connection, run_id: str, via: str) -> None:
    """In the user's own settings for the run's project."""
    edit_file(private_file(run_project(db, get_run(db, run_id))), {("merge", "via"): via})


set_options = request(actions.set_options)
look_now = request(actions.look_now)
send_to_author = request(actions.send_to_author)
answer = request(actions.answer)
dismiss = request(actions.dismiss)
merge_now = request(actions.merge_now)
job_log = request(actions.job_log)
start_review = request(theirs.start_review)
review_of = request(theirs.review_of)
draft = request(theirs.draft_of)
send_review = request(theirs.send_review)
