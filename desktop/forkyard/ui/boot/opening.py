"""Opens the database and reads the settings. It imports no Qt, so any thread may load it."""

from dataclasses import dataclass
from pathlib import Path

# The window needs these at once, and they are most of what it imports.
import forkyard.catalog
import forkyard.runs.commands.table  # noqa: F401
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import Project, list_projects
from forkyard.settings.files import usable_settings
from forkyard.settings.schema import Settings
from forkyard.system.errors import ForkyardError


@dataclass(frozen=True)
class Opened:
    ledger: Ledger
    settings: Settings
    last_seq: int
    project: Project | None


def open_data(folder: Path | None, last_project: str) -> Opened:
    ledger = Ledger()
    try:
        last_seq = ledger.last_seq()
        with ledger.read() as db:
            known = list_projects(db)
    except ForkyardError:
        ledger.close()
        raise
    if folder:
        project = next((each for each in known if each.path == folder.resolve()), None)
    else:
        project = next((each for each in known if each.id == last_project), None)
        project = project or next(iter(known), None)
    return Opened(ledger, usable_settings(), last_seq, project)
