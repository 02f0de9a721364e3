"""Reviewing a run's change: comments, marks, and the user's own edits."""

from pathlib import Path

from forkyard.api.requests import request
from forkyard.hosts.git import PLAIN_DIFF, Git
from forkyard.ledger.store import Ledger
from forkyard.runs.changes import Change, change_of, count_lines, unchecked_tree
from forkyard.runs.events import CommentAdded
from forkyard.runs.review import comments, editing

unchecked = request(unchecked_tree)
mark_seen = request(comments.mark_seen)
mark_viewed = request(comments.mark_viewed)
add_findings = request(comments.add_findings)
delete_comment = request(comments.delete_comment)
resolve_comment = request(comments.resolve_comment)
send_comments = request(comments.send_comments)
discard = request(editing.discard_files)
write_file = request(editing.write_file)
undo = request(editing.undo)
change_of_run = request(change_of)


@request
def save_comment(ledger: Ledger, run_id: str, comment: CommentAdded, replaces: int | None) -> None:
    comments.add_comment(ledger, run_id, comment)
    if replaces is not None:
        comments.delete_comment(ledger, run_id, replaces)


@request
def changed_files(ledger: Ledger, run_ids: list[str]) -> list[tuple[Change | None, list[str]]]:
    changes = (change_of(ledger, run_id) for run_id in run_ids)
    return [
        (c, [each.path for each in count_lines(Git(c.repository), c.old, c.new)] if c else [])
        for c in changes
    ]


@request
def as_json(change: Change | None) -> dict[str, object]:
    if not change:
        return {"approved": False, "files": [], "diff": None}
    git = Git(change.repository)
    counts = count_lines(git, change.old, change.new)
    patch = git.raw("diff-tree", "-p", *PLAIN_DIFF, change.old, change.new)
    return {
        "approved": change.label is None,
        "files": [{"path": c.path, "added": c.added, "removed": c.removed} for c in counts],
        "diff": patch.decode(errors="replace"),
    }


@request
def write_patch(change: Change, file: Path, *, binary: bool) -> None:
    options = (*PLAIN_DIFF, f"--output={file}", *(["--binary"] if binary else []))
    Git(change.repository).raw("diff-tree", "-p", *options, change.old, change.new)
