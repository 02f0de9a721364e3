"""Reads what the Diff tab shows of a run: its two trees, and the cards between their lines."""

import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from forkyard.api.lines import Tone
from forkyard.api.pull_requests import topic_views
from forkyard.api.requests import request
from forkyard.commands import table
from forkyard.diffs.following import follow_line
from forkyard.diffs.model import Comparison, Side, Spot
from forkyard.evidence.wording import grouped, request_for_test
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import get_project
from forkyard.runs.changes import Change, change_of, unchecked_tree
from forkyard.runs.events import CommentAdded
from forkyard.runs.history import History, history_of
from forkyard.runs.records import Run, get_run
from forkyard.runs.review.comments import as_comments
from forkyard.runs.status import ME, RunStatus
from forkyard.system.errors import ForkyardError
from forkyard.system.text import printable

SEND, ADD, EDIT, REMOVE = "Send to author", "Add to reply", "Edit", "Remove"
RESOLVE, REOPEN, ASK = "Resolve", "Reopen", "Ask for a test"
THREAD = "thread "  # How the key of a pull request's thread starts.
_SERIOUS = ("blocker", "major")


@dataclass(frozen=True)
class Note:
    key: str
    spot: Spot
    author: str
    detail: str
    text: str
    actions: tuple[str, ...] = ()
    tone: Tone = "muted"
    place: str = ""  # Named on the card when the diff does not have its line.


class Range(NamedTuple):
    """Two checkpoints' trees. None is the base for `old`, and the latest change for `new`."""

    old: str | None = None
    new: str | None = None


ALL = Range()


@dataclass
class State:
    run: Run
    history: History
    range: Range
    whole: Change | None = None
    change: Change | None = None  # The part of `whole` that `range` picks.
    files: Change | None = None  # `whole`, or with no change the base on both sides.
    tree: str | None = None  # The tree of `change.new`, which can be a commit.
    is_live: bool = False
    unchecked: str | None = None  # The fork's tree, if it was edited after the gate.
    trouble: str = ""
    seconds: float = 0
    notes: list[Note] = field(default_factory=list)
    # By a note's key: the comment that it is or would become, and its id if it waits to be sent.
    comments: dict[str, tuple[CommentAdded, int | None]] = field(default_factory=dict)

    @property
    def checked_tree(self) -> str | None:
        """The tree that findings are about. The user may have edited it since."""
        return self.run.tree if self.unchecked and not self.range.new else self.tree

    @property
    def can_reply(self) -> bool:
        return takes_replies(self.run)

    @property
    def can_edit(self) -> bool:
        return self.range == ALL and not table.DISCARD.why_not(self.run)


def takes_replies(run: Run) -> bool:
    return run.is_open and run.author != ME


def is_authoring(run: Run) -> bool:
    is_working = run.status == RunStatus.RUNNING and run.step == "author" and not run.planning
    return is_working or run.is_with_user


def severity_tone(severity: str) -> Tone:
    return "bad" if severity in _SERIOUS else "muted"


@request
def read(ledger: Ledger, run_id: str, picked: Range) -> State:
    started = time.monotonic()
    with ledger.read() as db:
        state = State(run := get_run(db, run_id), history_of(db, run_id), picked)
        if run.project_id and run.base_commit:
            repository = get_project(db, run.project_id).path
            state.files = Change(repository, run.base_commit, run.base_commit, None)
    try:
        state.is_live = is_authoring(state.run)
        state.whole = change_of(ledger, run_id, live=state.is_live)
    except ForkyardError as error:
        state.is_live, state.trouble = False, f"The author's files cannot be read. {error}"
        state.whole = change_of(ledger, run_id)
    with suppress(ForkyardError, OSError):  # What was checked can still be read.
        state.unchecked = unchecked_tree(ledger, run, is_due=state.history.edits.are_due)
    if state.files and state.unchecked:
        state.whole = replace(state.files, new=state.unchecked, label="Not checked yet")
    if whole := state.whole:
        state.files = whole
        bases = {c.frozen.tree: c.frozen.base_commit for c in state.history.checkpoints}
        old = picked.old or bases.get(picked.new or "", whole.old)
        state.change = Change(whole.repository, old, picked.new or whole.new, whole.label)
        state.tree = picked.new or (
            whole.new if state.is_live or state.unchecked else state.run.tree
        )
        _add_findings(state)
        _add_unnoticed(state, state.change)
        _add_comments(state, state.change)
        _add_threads(state, state.change)
    elif state.files:
        _add_comments(state, state.files)
    state.seconds = time.monotonic() - started
    return state


def _add_findings(state: State) -> None:
    reviewed = state.checked_tree
    reviews = [r for r in state.history.reviews if r.tree == reviewed and r.findings]
    if not reviews:
        return
    comments = as_comments(reviews[-1])
    for at, (finding, comment) in enumerate(zip(reviews[-1].findings, comments, strict=True)):
        waiting = next((n for n, c in state.history.reading.comments.items() if c == comment), None)
        details, actions = [finding.severity], [ADD, SEND]
        if waiting is not None:
            details, actions = [*details, "in your reply"], [REMOVE]
        elif comment in state.history.reading.sent_comments.values():
            continue  # It is a comment now, which can be resolved.
        line = finding.line
        if finding.path and line and reviewed and state.change and reviewed != state.tree:
            moved = Comparison(str(state.change.repository), reviewed, state.change.new)
            line = follow_line(moved, finding.path, line)
        spot = Spot(finding.path or "", Side.NEW, line or 0)
        note = Note(
            f"finding {at}",
            spot,
            comment.source,
            " · ".join(details),
            finding.text,
            tuple(actions if state.can_reply else ()),
            severity_tone(finding.severity),
            place_of(comment),
        )
        state.notes.append(note)
        state.comments[note.key] = comment, waiting


def _add_unnoticed(state: State, change: Change) -> None:
    history = state.history
    if not (found := history.probed.get(state.checked_tree or "")):
        return
    asked = (history.reading.comments | history.reading.sent_comments).values()
    for group in grouped(found.unnoticed):
        first, last = group[0], group[-1]
        comment = CommentAdded(
            path=first.path,
            line=last.line,
            side="new",
            text=request_for_test(first),
            tree=found.tree,
            quote="\n".join(each.quote for each in group),
            first_line=first.line if len(group) > 1 else None,
        )
        line: int | None = last.line
        if found.tree != state.tree:
            moved = Comparison(str(change.repository), found.tree, change.new)
            line = follow_line(moved, last.path, last.line)
        if line and comment not in asked:  # Else it is a comment now.
            note = Note(
                f"unnoticed {last.path}:{last.line}",
                Spot(last.path, Side.NEW, line),
                "Unnoticed",
                f"these {len(group)} lines" if len(group) > 1 else "by the checks",
                first.probe,
                (ASK,) if state.can_reply else (),
                "warn",
                place_of(comment),
            )
            state.notes.append(note)
            state.comments[note.key] = comment, None


def _add_comments(state: State, change: Change) -> None:
    as_findings = [comment for comment, _ in state.comments.values()]
    sent = state.history.reading.sent_comments
    for number, comment in (sent | state.history.reading.comments).items():
        if comment in as_findings:
            continue
        side = Side.NEW if comment.side == "new" else Side.OLD
        line = comment.line
        if comment.path and comment.line and comment.tree:
            target = (state.tree or change.new) if side else change.old
            moved = Comparison(str(change.repository), comment.tree, target)
            line = follow_line(moved, comment.path, comment.line)
        is_resolved = number in state.history.reading.resolved
        details = ["resolved" if is_resolved else "sent" if number in sent else "in your reply"]
        details += (
            [f"{comment.line - comment.first_line + 1} lines"]
            if comment.line and comment.first_line
            else []
        )
        details += ["its line has changed"] if comment.line and not line else []
        actions = (EDIT, REMOVE) if comment.source == ME else (REMOVE,)
        note = Note(
            f"comment {number}",
            Spot(comment.path or "", side, line or 0),
            "You" if comment.source == ME else comment.source,
            " · ".join(details),
            "" if is_resolved else comment.text,
            (REOPEN if is_resolved else RESOLVE,) if number in sent else actions,
            place=place_of(comment),
        )
        state.notes.append(note)
        state.comments[note.key] = comment, number


def _add_threads(state: State, change: Change) -> None:
    views = topic_views(state.run, state.history.pull, change.repository, state.tree)
    for view in (each for each in views if each.topic.path):
        topic, moved = view.topic, "its line has changed" if not view.line else ""
        note = Note(
            f"{THREAD}{topic.id}",
            Spot(topic.path, Side.OLD if topic.is_old_side else Side.NEW, view.line or 0),
            topic.remarks[0].author,
            " · ".join(filter(None, ("on the pull request", view.state, moved))),
            "" if topic.is_resolved else "\n\n".join(view.texts),
            view.actions,
            "warn" if view.waits else "muted",
            printable(topic.place),
        )
        state.notes.append(note)


def place_of(comment: CommentAdded) -> str:
    return printable(":".join(str(part) for part in (comment.path, comment.line) if part))
