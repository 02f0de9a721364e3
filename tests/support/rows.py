"""Runs as plain values, for the rules that need no ledger."""

from dataclasses import fields

from forkyard.runs.records import Run
from forkyard.runs.status import RunStatus


def a_run(run_id, status="queued", **values):
    usual = {"origin": "forkyard", "author": "claude", "title": run_id, "updated_at": 0}
    usual |= {"detail": "", "attempt": 1, "checks": (), "status": RunStatus(status)}
    return Run(**{field.name: None for field in fields(Run)} | usual | {"id": run_id} | values)
