"""Imports a workspace, a run at a time. Importing it again changes nothing."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import Connection, select

from forkyard.importers.ostraka.conversation import append_conversation
from forkyard.importers.ostraka.events import RunImported
from forkyard.importers.ostraka.folder import CheckResult, RunFolder, read_folder
from forkyard.importers.ostraka.repositories import Repositories
from forkyard.importers.ostraka.translation import imported_event, review_event, usage_events
from forkyard.ledger.envelope import USER
from forkyard.ledger.queries import read_events
from forkyard.ledger.store import Ledger, Transaction
from forkyard.runs.events import CheckFinished, CheckStarted
from forkyard.runs.records import run_folder
from forkyard.runs.status import RunStatus
from forkyard.runs.tables import runs
from forkyard.system.errors import BadInputError
from forkyard.system.text import plural, storable


@dataclass
class ImportResult:
    imported: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    projects: list[str] = field(default_factory=list)  # Their ids.
    warnings: list[str] = field(default_factory=list)

    def summary(self) -> str:
        parts = [f"Imported {plural(len(self.imported), 'run')}"]
        parts += [f"updated {len(self.updated):,}"] if self.updated else []
        parts += [f"{len(self.unchanged):,} already imported"] if self.unchanged else []
        return "; ".join(parts) + "."


def import_workspace(
    ledger: Ledger, folder: Path, progress: Callable[[str], object] | None = None
) -> ImportResult:
    workspace = _workspace_of(folder)
    listed = (path for path in (workspace / ".ostraka" / "runs").iterdir() if path.is_dir())
    paths = sorted(listed, key=lambda path: (path.name.rpartition("-")[2], path.name))
    repositories, result = Repositories(ledger, workspace), ImportResult()
    homeless = 0
    for number, path in enumerate(paths, start=1):
        if progress:
            progress(f"Run {number:,} of {len(paths):,}")
        if not (run := read_folder(path)):
            result.warnings.append(f"{path} is not a run's folder, so it was left out.")
            continue
        result.warnings += run.problems
        repository = repositories.of_run(run.id, run.record.repository if run.record else None)
        project_id = repository.project.id if repository else None
        committed = repository.commit_of(run.id) if repository else None
        event = imported_event(run, str(workspace), project_id, committed)
        with ledger.write() as tx:
            _store(tx, run, event, result)
        homeless += not project_id
        if project_id and project_id not in result.projects:
            result.projects.append(project_id)
    if homeless:
        result.warnings.append(
            f"No git repository was found for {plural(homeless, 'run')}, so there is no diff. "
            "Put the repository back in the workspace and import again to add that."
        )
    result.warnings = [storable(warning) for warning in result.warnings]
    return result


def _workspace_of(folder: Path) -> Path:
    folder = folder.resolve()
    # People pick .ostraka, or the runs inside it, as well.
    inside = {".ostraka": folder.parent, "runs": folder.parent.parent}.get(folder.name, folder)
    for workspace in (folder, inside):
        if (workspace / ".ostraka" / "runs").is_dir():
            return workspace
    raise BadInputError(f"{folder} is not an ostraka workspace: it has no .ostraka/runs folder.")


def _store(tx: Transaction, run: RunFolder, event: RunImported, result: ImportResult) -> None:
    earlier = _last_import(tx.db, run.id)
    if not earlier and tx.db.scalar(select(runs.c.id).where(runs.c.id == run.id)):
        result.warnings.append(f"Forkyard has a run {run.id} of its own, so that was left out.")
        return
    if earlier and not _tells_more(event, earlier):
        result.unchanged.append(run.id)
        return
    if earlier and earlier.committed and not event.committed:
        event = event.model_copy(update={"committed": earlier.committed})
    (result.updated if earlier else result.imported).append(run.id)
    tx.append(event, run.id, actor=USER)
    then = Transaction(tx.db, run.started_at)
    tree = event.committed.tree if event.committed else None
    if event.project_id:
        append_conversation(then, run, event, earlier)
    is_same_tree = earlier and earlier.committed == event.committed
    if run.record and not (is_same_tree and earlier and earlier.checks):
        for number, check in enumerate(run.record.checks, start=1):
            _append_check(then, run.id, f"check-{number}.log", check, tree)
    if (review := review_event(run, tree)) and not (earlier and earlier.reviewed):
        then.append(review, run.id)
    for used in usage_events(run, event):
        then.append(used, run.id)


def _last_import(db: Connection, run_id: str) -> RunImported | None:
    stored = read_events(db, subjects=[run_id], kinds=[RunImported.kind])
    event = stored[-1].decode() if stored else None
    return event if isinstance(event, RunImported) else None


def _tells_more(now: RunImported, earlier: RunImported) -> bool:
    """A folder that was damaged or pruned since must not take anything away."""
    if earlier.project_id and not now.project_id:
        return False
    if earlier.status == RunStatus.UNFINISHED and now.lines > earlier.lines:
        return True
    if now.status == RunStatus.UNFINISHED and earlier.status != RunStatus.UNFINISHED:
        return False
    was_open = earlier.status in (RunStatus.UNFINISHED, RunStatus.ESCALATED)
    return (
        (was_open and now.status != earlier.status)
        or (now.committed is not None and not earlier.committed)
        or (now.project_id is not None and not earlier.project_id)
    )


def _append_check(
    tx: Transaction, run_id: str, log: str, check: CheckResult, tree: str | None
) -> None:
    (run_folder(run_id) / log).write_bytes((check.stdout + check.stderr).encode())
    started = CheckStarted(
        name=check.name, cmd=check.cmd, required=True, tree=tree, attempt=1, log=log
    )
    seconds = check.duration_ms / 1000
    tx.append(started, run_id)
    tx.append(
        CheckFinished(name=check.name, log=log, exit_code=check.exit_code, seconds=seconds), run_id
    )
