"""What a new run can be, and starting it: alone, as a race or as a goal."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from forkyard.api.requests import request
from forkyard.backends.interface import Capabilities
from forkyard.backends.registry import backend_named, backend_names
from forkyard.commands import table
from forkyard.forks.providers.registry import provider_names
from forkyard.forks.records import get_fork
from forkyard.lead.planning import split_into_tasks
from forkyard.ledger.store import Ledger
from forkyard.projects.permissions import default_permissions
from forkyard.projects.registry import Project
from forkyard.projects.repository import Repository
from forkyard.projects.settings import project_settings
from forkyard.runs import actions
from forkyard.runs.records import Run, get_run, list_runs, titles_of
from forkyard.runs.start.attachments import check_attachments
from forkyard.runs.start.request import automatic_author, usual_model
from forkyard.runs.terminal import adoption
from forkyard.runs.terminal.adoption import GO_ON as GO_ON
from forkyard.samples import demo
from forkyard.seats.default_model import last_default_model
from forkyard.settings.schema import Permissions, Settings
from forkyard.system.errors import BadInputError


@dataclass(frozen=True)
class Choices:
    settings: Settings
    backends: dict[str, Capabilities]
    providers: list[str]
    refs: list[str]
    earlier_runs: list[Run]
    fork_name: str | None
    default_permissions: Permissions


start = request(actions.start_run)
race = request(actions.start_race)
split = request(split_into_tasks)
start_demo = request(demo.start)
is_demo = request(demo.is_demo)
adopt = request(adoption.adopt)
prepare_demo = request(demo.prepare)


@request
def choices(ledger: Ledger, project: Project, fork_id: str | None, after: str | None) -> Choices:
    settings = project_settings(project)
    with ledger.read() as db:
        recent = list_runs(db, project.id, archived=False, limit=200)
        earlier = [run for run in recent if table.FOLLOW.is_offered(run) and run.id != after]
        earlier = [get_run(db, after), *earlier] if after else earlier
        fork = get_fork(db, fork_id) if fork_id else None
        fork_name = titles_of(db, [fork.run_id]).get(fork.run_id, fork.name) if fork else None
    return Choices(
        settings,
        {name: _capabilities(name, settings) for name in backend_names(settings)},
        provider_names(),
        [
            ref
            for ref in Repository(project.path).refs("heads", "tags", "remotes")
            if not ref.startswith("forkyard/")
        ],
        earlier,
        fork_name,
        default_permissions(),
    )


@request
def defaults(ledger: Ledger, settings: Settings, author: str | None) -> tuple[str, str]:
    """The author and, in words, the model of a run that names none. Empty where not known."""
    if not (author := author or automatic_author(ledger, settings)):
        return "", ""
    backend = settings.backends.get(author)
    if model := usual_model(settings, author) or (backend and backend.model):
        return author, model
    with ledger.read() as db:
        last = last_default_model(db, author)
    return author, f"{last}, as last time" if last else f"{author}’s default"


@request
def attachment_problem(settings: Settings, authors: Sequence[str], files: Sequence[Path]) -> str:
    """Why these authors cannot be given these files; empty if they can."""
    try:
        for author in authors:
            check_attachments(backend_named(author, settings), files)
    except BadInputError as error:
        return str(error)
    return ""


def _capabilities(name: str, settings: Settings) -> Capabilities:
    try:
        return backend_named(name, settings).capabilities
    except BadInputError:  # Starting a run with it gives the message.
        return Capabilities()
