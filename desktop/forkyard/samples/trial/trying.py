"""One ordinary run for each backend, in a data folder and a repository that are then deleted."""

import os
import platform
import shlex
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from forkyard import __version__
from forkyard.backends.interface import Readiness
from forkyard.backends.registry import backend_named, probe_all
from forkyard.hosts.files import LocalFiles
from forkyard.hosts.local import LocalHost
from forkyard.ledger.store import Ledger
from forkyard.presence import asks
from forkyard.projects.opening import open_project
from forkyard.projects.registry import Project
from forkyard.runs import actions
from forkyard.runs.records import Run, get_run, runs_with_status
from forkyard.runs.start.creation import start_run
from forkyard.runs.start.request import Request, make_plan
from forkyard.runs.status import ACTIVE, RunStatus
from forkyard.runs.wording import summary
from forkyard.samples.demo import create_repository
from forkyard.samples.trial.redaction import Redactor
from forkyard.samples.trial.steps import Judge, Result, Step, started, steps_from
from forkyard.settings.files import edit_file, read_values, user_settings
from forkyard.settings.schema import Check, Settings
from forkyard.settings.toml_text import user_file
from forkyard.system import folders, locks, supervision
from forkyard.system.environment import command_environment
from forkyard.system.errors import ForkyardError, explain

NOTICE = (
    "This takes a tiny task through your agents, with your own sign-in. It spends a few tokens."
)
COMMAND = "git status --short"
PROMPT = (
    "Create the file hello.txt, with the one line: hello\n"
    f"Then run exactly this command, and no other: {COMMAND}"
)
# The user's settings that decide how an agent starts. The rest are about real projects.
_KEPT = ("backends", "author", "model", "effort", "permissions", "sandbox", "prices")
_TURN_SECONDS = 240
_LEAVING_SECONDS = 20
_UNTRACKED = "not-for-the-sandbox.txt"


def try_backends(backend: str | None, on_step: Callable[[Step], None]) -> list[Step]:
    """With no `backend`, all that are ready. It changes this process's environment meanwhile."""
    settings, host = user_settings(), LocalHost()
    probes = (
        [backend_named(backend, settings).probe(host)] if backend else probe_all(settings, host)
    )
    environments = [command_environment(), *(own.env for own in settings.backends.values())]
    steps: list[Step] = []
    with _own_data_folder() as folder:
        redacted = Redactor(environments, folder)

        def tell(*told: Step) -> None:
            for step in told:
                steps.append(replace(step, detail=redacted(step.detail)))
                on_step(steps[-1])

        system = f"{platform.system()} {platform.release()} {platform.machine()}"
        tell(Step("forkyard", "version", "ok", f"{__version__} on {system}"))
        to_try = [found for found in probes if backend or (found.ready and found.automatic)]
        for found in probes:
            if found in to_try:
                tell(*steps_from(found.backend, _try(found, folder, settings)))
            else:
                tell(Step(found.backend, "start", "skipped", f"It is not ready. {found.advice}"))
        if not to_try:
            tell(Step("forkyard", "backends", "problem", "No agent is installed and signed in."))
    return steps


@contextmanager
def _own_data_folder() -> Iterator[Path]:
    values, before = read_values(user_file()), os.environ.get(folders.HOME_VARIABLE)
    # Not in the system's temporary folder, which sandboxes and agents treat in their own ways.
    folder = Path(tempfile.mkdtemp(prefix="trial-", dir=folders.data())).resolve()
    os.environ[folders.HOME_VARIABLE] = str(folder)
    try:
        limits = {"attempts": 1, "author_timeout": _TURN_SECONDS, "review_timeout": _TURN_SECONDS}
        kept = {key: values[key] for key in _KEPT if key in values} | limits
        edit_file(user_file(), {(key,): value for key, value in kept.items()})
        yield folder
    finally:
        made = (user_file(), *folders.forks(), folder)
        del os.environ[folders.HOME_VARIABLE]
        os.environ.update({folders.HOME_VARIABLE: before} if before else {})
        for path in made:
            with suppress(OSError):  # Windows keeps a lock file that this process holds.
                LocalFiles().delete(str(path))


def _try(found: Readiness, folder: Path, settings: Settings) -> list[Result]:
    if not found.path:
        return [("problem", found.advice)]
    if not found.ready:
        return [started(found), ("problem", found.advice)]
    denied: list[str] = []
    hosts: list[str] = []
    try:
        with closing(Ledger()) as ledger:
            project = _sample(ledger, folder / "samples" / found.backend)
            try:
                run = _start(ledger, project, found.backend)
                deadline = time.monotonic() + 3 * _TURN_SECONDS
                while (run := _now(ledger, run)).status in (RunStatus.QUEUED, RunStatus.RUNNING):
                    if time.monotonic() > deadline:
                        raise ForkyardError(f"The run did not end in time: {summary(run)}.")
                    _answer_requests(ledger, denied, hosts)
                    time.sleep(0.2)
            finally:
                _stop_all(ledger)
            with ledger.read() as db:
                return list(Judge(db, run, settings, denied, hosts).results(found))
    except (ForkyardError, OSError) as error:
        return [("problem", explain(error))]


def _sample(ledger: Ledger, path: Path) -> Project:
    create_repository(path, folders.resource("trial"), "Start the sample")
    (path / _UNTRACKED).touch()
    return open_project(ledger, path)


def _start(ledger: Ledger, project: Project, backend: str) -> Run:
    request = Request(PROMPT, author=backend, reviewer=backend, checks=())
    plan, _ = make_plan(ledger, project, replace(request, reviewer="me"))
    if plan.permissions == "sandbox":
        hidden = shlex.quote(str(project.path / _UNTRACKED))
        command = (
            f"cat README.md && {{ ! cat {hidden} || {{ echo It read the checkout.; false; }}; }}"
        )
        request = replace(request, checks=[Check(name="sandbox", cmd=command, required=False)])
    return start_run(ledger, project, replace(request, reviewer_model=plan.model))


def _now(ledger: Ledger, run: Run) -> Run:
    supervision.check_on()
    with ledger.read() as db:
        return get_run(db, run.id)


def _answer_requests(ledger: Ledger, denied: list[str], hosts: list[str]) -> None:
    """The user has agreed to the task's one command, and to nothing else."""
    with ledger.read() as db:
        waiting = asks.open_asks(db)
    for ask in waiting:
        is_allowed = ask.action == "command" and ask.detail.strip() == COMMAND
        if ask.kind == "permission" and not is_allowed:
            (hosts if ask.tool == asks.NETWORK else denied).append(ask.detail)
        with suppress(ForkyardError):  # It no longer waits.
            asks.answer(ledger, ask.id, asks.Answer("allow" if is_allowed else "deny"))


def _stop_all(ledger: Ledger) -> None:
    """After Ctrl+C, or a rate limit, a run is still active. No process may stay behind."""

    def active() -> list[Run]:
        supervision.check_on()  # This also waits for a supervisor that is starting.
        with ledger.read() as db:
            return runs_with_status(db, ACTIVE)

    actions.cancel_all(ledger, active())
    deadline = time.monotonic() + _LEAVING_SECONDS
    while time.monotonic() < deadline and active():
        time.sleep(0.1)
    while time.monotonic() < deadline and (
        locks.others_are_working() or locks.is_held(supervision.LOCK)
    ):
        supervision.dismiss()
        time.sleep(0.1)
