"""Bringing in runs from another tool."""

from pathlib import Path

from forkyard.api.requests import Progress, request
from forkyard.importers.ostraka.importer import ImportResult as ImportResult
from forkyard.importers.ostraka.importer import import_workspace
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import Project, get_project


@request
def ostraka(
    ledger: Ledger, folder: Path, progress: Progress | None = None
) -> tuple[ImportResult, list[Project]]:
    result = import_workspace(ledger, folder, progress)
    with ledger.read() as db:
        return result, [get_project(db, each) for each in result.projects]
