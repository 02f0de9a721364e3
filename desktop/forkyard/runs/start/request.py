"""Turns what the user asked for, and the settings, into a run's plan."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from forkyard.backends.registry import backend_named, backend_names, require_model
from forkyard.forges.references import IssueRef
from forkyard.forges.remote import standing_of
from forkyard.forks.create.creation import check_provider
from forkyard.forks.git.commits import require_identity
from forkyard.forks.git.signing import locked_signing_key
from forkyard.forks.providers.registry import provider_names
from forkyard.forks.providers.remote_check import host_settings, visiting
from forkyard.forks.records import get_fork
from forkyard.hosts.interface import Host
from forkyard.hosts.local import LocalHost
from forkyard.hosts.sandbox.probe import require_sandbox
from forkyard.ledger.store import Ledger
from forkyard.projects.permissions import default_permissions
from forkyard.projects.registry import Project
from forkyard.projects.settings import (
    settings_files,
    trusted_settings,
    unread_settings_files,
    untrusted_loosenings,
)
from forkyard.runs.checks.hooks import hook_checks
from forkyard.runs.plan import PRE_COMMIT, Plan, PullOptions
from forkyard.runs.status import ME
from forkyard.settings.files import require_one_of
from forkyard.settings.schema import Check, ForkSettings, Permissions, Settings
from forkyard.system.errors import BadInputError
from forkyard.system.text import first_line, listing
from forkyard.usage.quota import without_room

PROMPT_LIMIT = 1024 * 1024
REMOTE = "remote-runner"


@dataclass(frozen=True)
class Request:
    """None leaves a choice to the settings."""

    prompt: str
    author: str | None = None
    reviewer: str | None = None
    model: str | None = None
    effort: str | None = None
    reviewer_model: str | None = None
    checks: Sequence[Check] | None = None
    attempts: int | None = None
    permissions: Permissions | None = None
    provider: str | None = None
    host: str | None = None
    ref: str | None = None
    include_dirty: bool = False
    plan_first: bool = False
    after: str | None = None
    fork_id: str | None = None
    attachments: Sequence[Path] = ()
    budget_usd: float | None = None
    merge: bool = False
    issue: IssueRef | None = None  # The prompt has its text: see forges/issues.py.
    pull_request: PullOptions | None = None  # Open one once it is approved.
    is_theirs: bool = False  # The change is someone else's pull request.
    folder: Path | None = None  # Where in the project it was asked for.


def check_prompt(text: str, what: str = "prompt") -> None:
    if len(text) > PROMPT_LIMIT or len(text.encode(errors="replace")) > PROMPT_LIMIT:
        raise BadInputError(
            f"The {what} is over the limit of 1 MB. Attach the long part as a file."
        )
    if not text.strip():
        raise BadInputError(f"The {what} is empty. Say what the agent should do.")


def checks_from(commands: Sequence[str]) -> list[Check]:
    if not all(command.strip() for command in commands):
        raise BadInputError("A check's command is empty.")
    return [Check(name=first_line(command, 60) or "check", cmd=command) for command in commands]


def make_plan(ledger: Ledger, project: Project, request: Request) -> tuple[Plan, Settings]:
    settings = trusted_settings(ledger, project)
    _check_names(project, request, settings)
    git = project.git()
    require_identity(git)
    if request.ref and not git.commit_of(request.ref):
        raise BadInputError(f'"{request.ref}" is not a branch, tag or commit of {project.name}.')
    if request.pull_request and not git.maybe("remote"):
        raise BadInputError("A pull request needs a remote. Add one with `git remote add`.")
    if request.include_dirty and (request.ref or request.after):
        raise BadInputError(
            "Uncommitted files can be included only in a run that starts from HEAD."
        )
    fork = _fork_settings(request, settings)
    with ledger.read() as db:
        full = without_room(db, settings.fallback_at_percent, ledger.clock())
    with ExitStack() as stack:
        host = cache(lambda: stack.enter_context(_agents_host(fork, settings)))
        author = request.author or settings.author or _default_author(settings, host(), full)
        reviewer = request.reviewer or settings.reviewer
        reviewer = reviewer or _first_ready(settings, host(), full, author) or author
        model = request.model or usual_model(settings, author)
        folder = "/" if fork.provider == REMOTE else str(project.path)
        for name, chosen, at in ((author, model, folder), (reviewer, request.reviewer_model, "/")):
            if name != ME and backend_named(name, settings).capabilities.needs_model and not chosen:
                require_model(name, settings, host(), at)
    if author == ME and not (request.fork_id or request.is_theirs):
        raise BadInputError('The author must be a backend; only the reviewer can be "me".')
    # Pinned now, so that switching branches while the run is queued does not move it.
    current = None if request.include_dirty else git.current_branch() or git.commit_of("HEAD")
    checks = settings.checks if request.checks is None else request.checks
    hosts = _possible_hosts(ledger, request.fork_id, fork, settings)
    chosen_permissions = request.permissions or settings.permissions
    permissions = chosen_permissions or _default_on(hosts, settings)
    plan = Plan(
        author=author,
        reviewer=reviewer,
        model=model,
        effort=request.effort or (settings.effort if _is_usual(settings, author) else None),
        reviewer_model=request.reviewer_model,
        attempts=request.attempts or settings.attempts,
        permissions=permissions,
        asks_to_check=permissions == "ask" and not chosen_permissions,
        checks=_named_apart([*hook_checks(git, obeys_hooks=settings.hooks), *checks]),
        checks_are_projects=request.checks is None,
        hooks=settings.hooks,
        evidence=settings.evidence,
        allowed_paths=tuple(settings.allowed_paths),
        author_timeout=settings.author_timeout,
        review_timeout=settings.review_timeout,
        budget_usd=request.budget_usd or settings.budget_usd,
        fork=fork,
        ref=request.ref or current,
        include_dirty=request.include_dirty,
        plan_first=request.plan_first,
        fork_id=request.fork_id,
        issue=request.issue,
        merge=request.merge and not request.pull_request,
        pull_request=request.pull_request,
    )
    if plan.permissions == "sandbox":
        _require_confinement(hosts, settings, is_theirs=request.is_theirs)
    return plan, settings


def corrected(plan: Plan, settings: Settings) -> Plan:
    """The plan with the set-up and the checks that these settings have."""
    keys = ("copied", "setup", "setup_inputs", "setup_timeout")
    fork = plan.fork.model_copy(update={key: getattr(settings.fork, key) for key in keys})
    hook = [PRE_COMMIT] if PRE_COMMIT in plan.checks else []
    # No checks is no correction: the checkout may be on a branch that lacks the settings file.
    takes_new = plan.checks_are_projects and settings.checks
    checks = _named_apart([*hook, *settings.checks]) if takes_new else plan.checks
    return plan.model_copy(update={"fork": fork, "checks": checks})


def automatic_author(ledger: Ledger, settings: Settings) -> str | None:
    """Who would write a run that names no author, if it started now on this machine."""
    if settings.author or settings.fork.provider == REMOTE:
        return settings.author
    with ledger.read() as db:
        full = without_room(db, settings.fallback_at_percent, ledger.clock())
    return _first_ready(settings, LocalHost(), full)


def usual_model(settings: Settings, author: str) -> str | None:
    return settings.model if _is_usual(settings, author) else None


def _is_usual(settings: Settings, author: str) -> bool:
    """The settings' model and effort belong to the settings' author."""
    return settings.author in (None, author)


def notes_on(ledger: Ledger, project: Project, request: Request, plan: Plan) -> list[str]:
    """What the user should know of how the request was taken."""
    notes = []
    if plan.reviewer == plan.author != ME:
        notes.append(f"{plan.author} is both author and reviewer; it reviews in a fresh session.")
    if request.after and request.ref:
        notes.append(f"--from {request.ref} is not used: the run starts on top of the one before.")
    is_fresh = not (request.after or request.fork_id)
    if is_fresh and (standing := standing_of(project.git(), plan.ref)) and standing.behind:
        notes.append(standing.words)
    if keys := untrusted_loosenings(ledger, project):
        notes.append(
            f".forkyard.toml loosens your {listing(keys)}. Your own value applies until you "
            "trust that file."
        )
    if unread := unread_settings_files(project, request.folder):
        notes.append(f"Not read: {listing(unread)}. Only the repository's top folder has settings.")
    if locked := locked_signing_key(project.git()):
        notes.append(locked)
    return notes


def _possible_hosts(
    ledger: Ledger, fork_id: str | None, fork: ForkSettings, settings: Settings
) -> list[str]:
    """The list is empty for this machine."""
    if fork_id:
        with ledger.read() as db:
            return [*filter(None, [get_fork(db, fork_id).host])]
    hosts = [fork.host] if fork.host else list(settings.hosts)
    return hosts if fork.provider == REMOTE else []


def _default_on(hosts: Sequence[str], settings: Settings) -> Permissions:
    if not hosts:
        return default_permissions()
    return "sandbox" if all(host_settings(name, settings).is_on_demand for name in hosts) else "ask"


def _require_confinement(hosts: Sequence[str], settings: Settings, *, is_theirs: bool) -> None:
    if not hosts:
        require_sandbox()
    for name in (name for name in hosts if not host_settings(name, settings).is_on_demand):
        looser = "" if is_theirs else "the permissions ask or auto for this run, or "
        raise BadInputError(
            f"There is no sandbox on the SSH host {name}. Choose {looser}a container host."
        )


def _check_names(project: Project, request: Request, settings: Settings) -> None:
    backends = backend_names(settings)
    for key, overridden, choices in (
        ("author", request.author, backends),
        ("reviewer", request.reviewer, [*backends, ME]),
        ("fork.provider", request.provider or request.host, provider_names()),
    ):
        if not overridden:
            require_one_of(settings_files(project), key, choices)
    for name in settings.fallback:
        if name not in backends:
            raise BadInputError(f'fallback names "{name}". Known backends: {", ".join(backends)}.')


def _fork_settings(request: Request, settings: Settings) -> ForkSettings:
    provider = request.provider or (REMOTE if request.host else settings.fork.provider)
    check_provider(provider, include_dirty=request.include_dirty)
    if request.host and provider != REMOTE:
        raise BadInputError(f'Only the provider "{REMOTE}" takes a host.')
    host = (request.host or settings.fork.host) if provider == REMOTE else None
    if provider == REMOTE and not settings.hosts:
        raise BadInputError("No host is set up. Add a [hosts.NAME] table to your config.toml.")
    if host and host not in settings.hosts:
        raise BadInputError(f'There is no host "{host}". Known: {", ".join(settings.hosts)}.')
    return settings.fork.model_copy(update={"provider": provider, "host": host})


def _named_apart(checks: Sequence[Check]) -> tuple[Check, ...]:
    named: dict[str, Check] = {}
    for check in checks:
        name, number = check.name, 1
        while name in named:
            number += 1
            name = f"{check.name} ({number})"
        named[name] = check.model_copy(update={"name": name})
    return tuple(named.values())


def _agents_host(fork: ForkSettings, settings: Settings) -> AbstractContextManager[Host]:
    """Where to look for ready agents. Until the queue chooses a host, the first stands for all."""
    if fork.provider != REMOTE:
        return nullcontext(LocalHost())
    name = fork.host or next(iter(settings.hosts))
    return visiting(name, settings.hosts[name])


def _first_ready(
    settings: Settings, host: Host, full: Collection[str], but: str | None = None
) -> str | None:
    # One at a time, since each probe starts a program and the first usually answers.
    names = sorted(backend_names(settings), key=lambda n: (n in full, n not in ("claude", "codex")))
    others = (name for name in names if name != but)
    probes = (backend_named(name, settings).probe(host) for name in others)
    return next((found.backend for found in probes if found.ready and found.automatic), None)


def _default_author(settings: Settings, host: Host, full: Collection[str]) -> str:
    if not (author := _first_ready(settings, host, full)):
        if not host.shares_files:
            raise BadInputError("No agent is installed and signed in on the remote host.")
        raise BadInputError(
            "No agent is installed and signed in. `forkyard doctor` says how to set one up; "
            "`forkyard demo` works without one."
        )
    return author
