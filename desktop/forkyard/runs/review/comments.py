"""The user's notes while reading a diff: line comments and viewed marks."""

from collections.abc import Sequence
from pathlib import Path

from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger
from forkyard.runs import actions
from forkyard.runs.events import (
    CommentAdded,
    CommentResolved,
    CommentsClosed,
    FileViewed,
    Reviewed,
    TreeSeen,
)
from forkyard.runs.history import history_of
from forkyard.runs.start.request import check_prompt
from forkyard.system.errors import BadInputError


def add_comment(ledger: Ledger, run_id: str, comment: CommentAdded) -> int:
    check_prompt(comment.text, "comment")
    return ledger.append(comment, run_id, actor=USER, durable=True)


def as_comments(review: Reviewed) -> list[CommentAdded]:
    """A comment for each of the reviewer's findings."""
    shared = {"side": "new", "tree": review.tree, "source": review.reviewer}
    return [
        CommentAdded.model_validate({"path": f.path, "line": f.line, "text": f.text, **shared})
        for f in review.findings
    ]


def add_findings(ledger: Ledger, run_id: str, findings: list[CommentAdded]) -> list[CommentAdded]:
    """Put in the reply those that are neither there nor sent. Returns all that waits to be sent."""
    with ledger.write(durable=True) as tx:
        history = history_of(tx.db, run_id)
        waiting = list(history.reading.comments.values())
        for finding in findings:
            if finding not in waiting and finding not in history.reading.sent_comments.values():
                tx.append(finding, run_id, actor=USER)
                waiting.append(finding)
    return waiting


def delete_comment(ledger: Ledger, run_id: str, comment_id: int) -> None:
    ledger.append(CommentsClosed(ids=(comment_id,), sent=False), run_id, actor=USER)


def resolve_comment(ledger: Ledger, run_id: str, comment_id: int, resolved: bool = True) -> None:
    ledger.append(CommentResolved(id=comment_id, resolved=resolved), run_id, actor=USER)


def send_comments(
    ledger: Ledger, run_id: str, note: str = "", attachments: Sequence[Path] = ()
) -> None:
    """Give the author every unsent comment as one reply."""
    kept = actions.attach_to_reply(ledger, run_id, attachments)
    with ledger.write(durable=True) as tx:
        if not (comments := history_of(tx.db, run_id).reading.comments):
            raise BadInputError("There are no comments to send.")
        opening = note.strip() or "Please address these comments on your change."
        text = "\n\n".join([opening, *map(_spelled_out, comments.values())])
        check_prompt(text, "reply")
        actions.send_reply(tx, run_id, text, kept, has_comments=True)
        tx.append(CommentsClosed(ids=tuple(comments), sent=True), run_id, actor=USER)


def mark_viewed(ledger: Ledger, run_id: str, path: str, version: str | None) -> None:
    """`version` names the file's content, so that a later edit takes the mark away."""
    ledger.append(FileViewed(path=path, version=version), run_id, actor=USER)


def mark_seen(ledger: Ledger, run_id: str, tree: str) -> None:
    """Remember the tree that "changes since I last looked" starts from."""
    with ledger.write() as tx:
        if history_of(tx.db, run_id).reading.seen_tree != tree:
            tx.append(TreeSeen(tree=tree), run_id, actor=USER)


def _spelled_out(comment: CommentAdded) -> str:
    lines = f"{comment.first_line}-{comment.line}" if comment.first_line else comment.line
    place = ":".join(str(part) for part in (comment.path, lines) if part)
    if comment.side == "old":
        place += " (before your change)"
    quote = "\n".join(f"> {line}" for line in comment.quote.strip()[:2000].splitlines())
    return "\n".join(part for part in (place, quote, comment.text) if part)
