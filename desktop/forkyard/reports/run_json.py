"""A run as JSON. Scripts rely on these keys."""

from typing import Any

from sqlalchemy import Connection

from forkyard.evidence.wording import as_json
from forkyard.following.rules import checks_word, unresolved
from forkyard.forks.records import get_fork
from forkyard.runs.history import history_of, remarks_of, why_it_left
from forkyard.runs.records import Run, prompt_of
from forkyard.system.text import iso_time
from forkyard.usage.totals import models_of, run_usage


def run_json(db: Connection, run: Run) -> dict[str, Any]:
    fork = get_fork(db, run.fork_id) if run.fork_id else None
    remarks = remarks_of(db, run.id)
    return {
        "id": run.id,
        "prompt": prompt_of(db, run.id),
        "status": run.status.value,
        "reason": run.reason,
        "detail": run.detail,
        "project": run.project_id,
        "author": run.author,
        "reviewer": run.reviewer,
        "model": next(iter(models_of(db, run.id)), run.model),
        "attempt": run.attempt,
        "base_commit": run.base_commit,
        "target": run.target,
        "tree": run.tree,
        "commit": run.commit if run.is_committed else None,
        "branch": run.branch if run.is_committed else None,
        "fork": {"id": fork.id, "path": fork.path} if fork else None,
        "checks": [{"name": name, "exit_code": code} for name, code in run.checks],
        "notes": [{"text": note.text, "risk": note.risk} for note in remarks.notes(run.tree)],
        "evidence": as_json(remarks.evidence_on(run)),
        "merge": _merge_json(db, run),
        "pull_request": _pull_json(db, run) if run.pull_state else None,
        "usage": [row.as_json() for row in run_usage(db, run.id)],
        "created_at": iso_time(run.created_at),
        "resume_at": iso_time(run.resume_at) if run.resume_at else None,
        "archived": run.archived,
    }


def _merge_json(db: Connection, run: Run) -> dict[str, Any] | None:
    if run.merge_state:
        return {"state": run.merge_state, "reason": None, "detail": ""}
    left = why_it_left(db, run.id)
    return {"state": "returned", "reason": left.why, "detail": left.detail} if left else None


def _pull_json(db: Connection, run: Run) -> dict[str, Any]:
    pull = history_of(db, run.id).pull
    known = pull.opened or pull.theirs
    return {
        "number": known.number if known else None,
        "url": known.url if known else None,
        "state": run.pull_state,
        "checks": checks_word(pull),
        "unresolved": unresolved(pull),
        "needs_you": run.pull_needs_you and run.is_open,
        "detail": pull.stands.detail if pull.stands else "",
    }
