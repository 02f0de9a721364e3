"""Allows what the sandbox kept from a run's set-up or check, and goes on."""

from collections.abc import Sequence

from sqlalchemy import Connection

from forkyard.hosts.kept import Kept
from forkyard.ledger.queries import read_events
from forkyard.ledger.store import Ledger
from forkyard.merging.holds import unmergeable
from forkyard.merging.requests import enqueue_all
from forkyard.projects.registry import Project
from forkyard.projects.settings import private_file, sandbox_settings
from forkyard.runs import actions, rules
from forkyard.runs.events.merges import MergeQueued
from forkyard.runs.history import history_of
from forkyard.runs.queue.merge_entries import MergeOptions
from forkyard.runs.records import Run, get_run, run_project, runs_with_status
from forkyard.runs.status import MERGEABLE, Reason
from forkyard.settings.files import edit_file
from forkyard.system.errors import ForkyardError


def kept_from(db: Connection, run: Run) -> tuple[Kept, ...]:
    """What the run now waits to be allowed, after its gate or the merge queue."""
    if run.reason == Reason.SANDBOX_KEPT:
        return history_of(db, run.id).kept
    left = history_of(db, run.id).merge.left if run.status in MERGEABLE else None
    return left.kept if left else ()


def allow(ledger: Ledger, run_id: str) -> Run:
    """For the whole project, in the user's own settings."""
    with ledger.read() as db:
        run = get_run(db, run_id)
        project, kept = run_project(db, run), kept_from(db, run)
        returned = sorted(runs_with_status(db, MERGEABLE), key=lambda each: each.position)
        own = (each for each in returned if each.project_id == project.id)
        batch = [each for each in own if kept and kept_from(db, each) == kept]
        batch = [each for each in batch if each.id == run.id or not each.archived]
        requests = {each.id: _last_request(db, each) for each in batch}
    rules.require(rules.allow, run, rules.Situation(unmergeable=unmergeable(ledger, [run])))
    _add_to_settings(project, kept)
    if run.reason == Reason.SANDBOX_KEPT:
        return actions.resume(ledger, run.id)
    # The merge queue gave back all that it had stacked with this one.
    refused: dict[str, ForkyardError] = {}
    for each_id, options in requests.items():
        refused |= enqueue_all(ledger, [each_id], options)[1]
    if run.id in refused:
        raise refused[run.id]
    return run


def _add_to_settings(project: Project, kept: Sequence[Kept]) -> None:
    lists = sandbox_settings(project.id).model_dump(mode="json")
    for each in kept:
        lists[each.setting].append(int(each.value) if each.setting == "local_ports" else each.value)
    names = {each.setting for each in kept}
    edit_file(private_file(project), {("sandbox", n): [*dict.fromkeys(lists[n])] for n in names})


def _last_request(db: Connection, run: Run) -> MergeOptions:
    stored = read_events(
        db, subjects=[run.id], kinds=[MergeQueued.kind], newest_first=True, limit=1
    )
    for asked in (each.decode() for each in stored):
        if isinstance(asked, MergeQueued):
            return MergeOptions(
                asked.target, asked.message, fix=asked.fix, automatic=asked.automatic
            )
    return MergeOptions()
