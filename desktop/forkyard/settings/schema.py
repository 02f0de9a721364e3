"""Every setting, with its type, default and description."""

import re
from datetime import datetime
from pathlib import PurePosixPath, PureWindowsPath
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)
from pydantic_core import PydanticCustomError

_CRON_NAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
}


def _absolute(path: str) -> str:
    if "\0" in path or not re.match(r"/|~(/|$)", path):
        raise ValueError("It should be a path that starts with / or ~/")
    return path


def _inside(path: str) -> str:
    parts = [part for part in re.split(r"[/\\]", path) if part not in ("", ".")]
    if not parts or re.search(r"^([/\\~]|\w:)|\0", path) or {"..", ".git"} & {*parts}:
        raise ValueError("It should be a file in the project, such as build/report.xml")
    return "/".join(parts)


def _host_name(entry: str) -> str:
    if not re.fullmatch(r"((\*\.)?[\w-]+(\.[\w-]+)*\.?|\[[\da-fA-F:.]+\])(:\d{1,5})?", entry, re.A):
        raise ValueError("It should be a host, such as example.com, *.example.com or db:5432")
    return entry


def _site(url: str) -> str:
    if not re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/[\w.~-]+)*/?", url, re.A):
        raise ValueError("It should be a site's address, such as https://git.example.com")
    return url.rstrip("/")


def _variable(name: str) -> str:
    # A token that was pasted here by mistake has small letters, or is too long.
    if not re.fullmatch(r"[A-Z_][A-Z\d_]{0,63}|[A-Za-z_]{1,30}", name):
        raise ValueError("It should be the name of a variable, such as WORK_TOKEN")
    return name


def _full_path(path: str) -> str:
    is_full = PurePosixPath(path).is_absolute() or PureWindowsPath(path).is_absolute()
    if "\0" in path or not (is_full or re.match(r"~([/\\]|$)", path)):
        raise ValueError("It should be a full path, or start with ~/")
    return path


def _cron(expression: str) -> str:
    from cronsim import CronSim, CronSimError

    expression = " ".join(_CRON_NAMES.get(expression.strip().lower(), expression).split())
    if expression.count(" ") != 4 or len(expression) > 500:
        raise ValueError('It should be minute, hour, day, month and weekday, as in "0 3 * * *"')
    try:
        next(CronSim(expression, datetime.now()))
    except CronSimError as error:
        raise ValueError(str(error)) from None
    except StopIteration:
        raise ValueError("That time never comes") from None
    return expression


def _zone(name: str) -> str:
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name.strip()).key
    except (LookupError, ValueError, OSError):
        raise ValueError("It should be a time zone, such as Europe/Paris") from None


def _label(name: str) -> str:
    """Pasting brings spaces that cannot be seen, and then no issue would ever match."""
    return name.replace("\xa0", " ").strip()


def _address(address: str) -> str:
    if not re.fullmatch(r"[\w+-]+://[^\r\n]+", address := address.strip()):
        raise ValueError("It should be one address, such as ntfy://TOPIC")
    return address


Text = Annotated[str, StringConstraints(pattern=r"\S")]
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,39}$")]
DESTINATION = r"^[A-Za-z0-9_][A-Za-z0-9_.@:/+-]{0,119}$"  # As ssh takes it.
Destination = Annotated[str, StringConstraints(pattern=DESTINATION)]
Percent = Annotated[int, Field(ge=1, le=100)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Rate = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Folder = Annotated[str, AfterValidator(_absolute)]
ProjectFile = Annotated[str, AfterValidator(_inside)]
HostName = Annotated[str, AfterValidator(_host_name)]
FullPath = Annotated[str, AfterValidator(_full_path)]
Cron = Annotated[str, AfterValidator(_cron)]
Zone = Annotated[str, AfterValidator(_zone)]
Address = Annotated[str, AfterValidator(_address)]
Permissions = Literal["ask", "auto", "sandbox"]
ForgeKind = Literal["github", "gitlab", "gitea"]

MOST_ADDRESSES, MOST_SCHEDULES = 20, 100
# These are for all projects, so only config.toml can set them.
GLOBAL_ONLY = ("alerts", "schedules")
# A repository's own file cannot set these: they start programs, spend or loosen permissions.
USER_ONLY = (
    "forges",
    *("backends", "hosts", "prices", "usage", "window", "lead", "sandbox", "servers"),
    *("max_parallel", "max_parallel_checks", "daily_budget_usd", "fallback", "fallback_at_percent"),
    *GLOBAL_ONLY,
)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, defer_build=True)


class Check(Section):
    name: Text = Field(description="Shown with its result.")
    cmd: Text = Field(description="A shell command.")
    required: bool = Field(default=True, description="Only a required check refuses an attempt.")
    timeout: Positive = Field(default=1800, description="Seconds that it may take.")
    report: ProjectFile | None = Field(default=None, description="The JUnit XML that it writes.")
    coverage: ProjectFile | None = Field(
        default=None, description="The LCOV or Cobertura file that it writes."
    )


class EvidenceSettings(Section):
    seconds: Rate = Field(
        default=120, description="Time to look for lines that the checks miss; 0 is off."
    )
    required: bool = Field(
        default=False,
        description="Unnoticed lines go back to the author, and then count as a risk.",
    )


class ForkSettings(Section):
    model_config = ConfigDict(serialize_by_alias=True)

    provider: Text = Field(default="git-worktree", description="How forks are made.")
    # BaseModel has a method named copy.
    copied: list[Text] = Field(
        default=[], alias="copy", description="Ignored files to copy into each fork."
    )
    setup: Text | None = Field(
        default=None, description="A command that gets a fork ready for the checks."
    )
    setup_inputs: list[Text] | None = Field(
        default=None, description="Files, folders or globs that the set-up reads. Unset: all."
    )
    setup_timeout: Positive = Field(default=1800, description="Seconds that set-up may take.")
    dev: Text | None = Field(default=None, description="Starts the project, on FORKYARD_PORT.")
    spares: int = Field(default=0, ge=0, le=16, description="Forks to keep set up and ready.")
    host: Name | None = Field(
        default=None, description="The host for remote-runner. Unset: the least loaded."
    )


class MergeSettings(Section):
    method: Literal["one-commit", "merge-commit"] = Field(
        default="one-commit", description="How a run's change joins its target."
    )
    via: Literal["local", "pull-request"] = Field(
        default="local",
        description="Whether the blue button and --merge merge here, or open a pull request.",
    )
    batch: int = Field(
        default=50, ge=1, le=1000, description="Runs that the merge queue checks together."
    )


class HandoffSettings(Section):
    at_percent: Percent = Field(default=85, description="Context fill that starts a handoff.")
    backends: dict[Name, Percent] = Field(
        default={}, description="at_percent by backend, such as codex = 70."
    )

    def threshold(self, backend: str) -> int:
        return self.backends.get(backend, self.at_percent)


class LeadSettings(Section):
    backend: Name | None = Field(
        default=None, description="The lead's backend. Unset: the author's."
    )
    may_start_runs: bool = Field(default=False, description="Start runs without asking you.")


class SandboxSettings(Section):
    read: list[Folder] = Field(default=[], description="More paths to read, absolute or under ~.")
    write: list[Folder] = Field(default=[], description="More paths to write, absolute or under ~.")
    env: list[Text] = Field(
        default=[],
        description="Secret variables to pass on; * matches anything. "
        "A forge's token needs this outside the sandbox too.",
    )
    hosts: list[HostName] = Field(default=[], description="Hosts to reach without asking.")
    local_ports: list[Annotated[int, Field(ge=0, le=65535)]] = Field(
        default=[], description="Services of this machine to reach. On macOS, 0 opens every port."
    )


class BackendSettings(Section):
    kind: Literal["claude", "codex", "acp", "command", "scripted"] | None = Field(
        default=None, description="Its protocol. Leave out for a built-in backend."
    )
    command: list[Text] = Field(default=[], description="The program and its first arguments.")
    env: dict[str, str] = Field(default={}, description="Variables to add to its environment.")
    model: Text | None = Field(default=None, description="Its default model.")


class HostSettings(Section):
    kind: Literal["ssh", "container", "kubernetes"] = Field(
        default="ssh", description="An SSH host, or a container or a Pod for each fork."
    )
    address: Text | None = Field(default=None, description="For ssh: an alias, or user@host.")
    image: Text | None = Field(
        default=None, description="For a container or Pod. It needs sh, git and the agents."
    )
    slots: int = Field(default=2, ge=1, description="Runs at once on this host.")
    workspace: Text = Field(default="forkyard", description="For ssh: the folder that holds forks.")
    ssh_options: list[Text] = Field(default=[], description="More arguments for ssh.")
    copy_files: bool = Field(default=False, description="Send fork.copy files, such as .env.")
    context: Text | None = Field(
        default=None, description="The context of kubectl, docker or podman. Unset: the current."
    )
    namespace: Text | None = Field(
        default=None, description="The Kubernetes namespace. Unset: the context's."
    )
    cpu: Text | Positive | None = Field(
        default=None, description="Cores to request and limit it to, such as 2 or 500m."
    )
    memory: Text | None = Field(
        default=None, description="Memory to request and limit it to, such as 4Gi."
    )
    storage: Text | None = Field(default=None, description="A volume for each fork, such as 10Gi.")
    storage_class: Text | None = Field(
        default=None, description="The storage class of that volume."
    )
    secrets: list[Text] = Field(
        default=[], description="Names of variables to pass on, or of Kubernetes Secrets."
    )
    idle_hours: Positive = Field(
        default=12, description="A container or Pod ends after this long without Forkyard."
    )
    pod_template: dict[str, Any] = Field(default={}, description="Merged into each Pod.")

    @model_validator(mode="after")
    def _has_its_key(self) -> Self:
        key = "image" if self.is_on_demand else "address"
        if not getattr(self, key):
            raise PydanticCustomError("missing_key", "{key}", {"key": key})
        return self

    @property
    def is_on_demand(self) -> bool:
        return self.kind != "ssh"


class ForgeSettings(Section):
    url: Annotated[str, AfterValidator(_site)] = Field(
        description="The site's address, as in the browser."
    )
    kind: ForgeKind = Field(description="For Forgejo, choose gitea.")
    token_env: Annotated[str, AfterValidator(_variable)] | None = Field(
        default=None, description="The variable that has a token. Unset: ask gh, glab or git."
    )
    ssh_host: Text | None = Field(
        default=None, description="The host in its SSH addresses. Unset: that of url."
    )


class ServerSettings(Section):
    program: Text = Field(default="forkyard", description="The forkyard command there.")
    ssh_options: list[Text] = Field(default=[], description="More arguments for ssh.")
    windows: bool = Field(default=False, description="Whether that machine runs Windows.")


class ScheduleSettings(Section):
    """From `author` on, the options of `forkyard run`."""

    model_config = ConfigDict(serialize_by_alias=True)

    project: FullPath = Field(description="The repository's folder.")
    cron: Cron | None = Field(default=None, description="When it fires, such as 0 3 * * *.")
    timezone: Zone | None = Field(
        default=None, description="The time zone of cron. Unset: the system's."
    )
    label: Annotated[Text, AfterValidator(_label)] | None = Field(
        default=None, description="Instead of cron: fire for issues with this label."
    )
    prompt: Text | None = Field(
        default=None, description="The task. With a label, it follows the issue's text."
    )
    author: Name | None = Field(default=None, description="Who does the work.")
    reviewer: Name | None = Field(default=None, description='A backend, or "me".')
    model: Text | None = Field(default=None, description="The author's model.")
    effort: Text | None = Field(default=None, description="The author's reasoning effort.")
    reviewer_model: Text | None = Field(default=None, description="The reviewer's model.")
    checks: list[Text] = Field(default=[], description="Commands that replace the project's.")
    attempts: int | None = Field(default=None, ge=1, le=100, description="Tries for each run.")
    permissions: Permissions | None = Field(default=None, description="Unset: the project's.")
    budget_usd: Positive | None = Field(default=None, description="The most that a run may cost.")
    fork: Text | None = Field(default=None, description="How its forks are made.")
    host: Name | None = Field(default=None, description="The host for its forks.")
    ref: Text | None = Field(default=None, alias="from", description="The branch to start from.")
    after: Text | None = Field(default=None, description="A run to start on top of.")
    in_fork: Text | None = Field(default=None, description="A fork to work in.")
    attach: list[FullPath] = Field(default=[], description="Files to go with the prompt.")
    include_dirty: bool = Field(default=False, description="Start from uncommitted files too.")
    plan_first: bool = Field(default=False, description="Edit only once you agree to a plan.")
    merge: bool = Field(default=False, description="Merge a run that is approved with no risk.")
    pull_request: bool = Field(
        default=False, description="Open a pull request. With a label, that is always done."
    )
    draft: bool = Field(default=False, description="Open it as a draft.")
    fix: bool = Field(default=False, description="Its failed jobs and comments go to the author.")

    @model_validator(mode="after")
    def _says_when_and_what(self) -> Self:
        if bool(self.cron) == bool(self.label):
            raise PydanticCustomError("one_of", "needs either cron or label")
        if self.cron and not self.prompt:
            raise PydanticCustomError("missing_key", "prompt")
        return self


class Price(Section):
    input: Rate = Field(description="US dollars per million tokens.")
    output: Rate = Field(description="US dollars per million tokens.")
    cache_read: Rate | None = Field(default=None, description="Unset: the price of input.")
    cache_write: Rate | None = Field(default=None, description="Unset: the price of input.")


class UsageSettings(Section):
    read_transcripts: bool | None = Field(
        default=None, description="Let the window read the agents' transcripts. Unset: ask once."
    )
    timezone: Text | None = Field(
        default=None, description="Where days begin, such as Europe/Paris. Unset: the system's."
    )


class WindowSettings(Section):
    theme: Literal["system", "light", "dark"] = Field(
        default="system", description="The window's colours."
    )
    notifications: bool = Field(default=True, description="Show alerts on the desktop.")
    fetch_minutes: int = Field(
        default=5, ge=0, description="How often to look for the remote's new commits; 0 is never."
    )
    editor: list[Text] = Field(
        default=[],
        description="A program and its arguments; the fork's path is added. Unset: detected.",
    )
    terminal: list[Text] = Field(
        default=[],
        description="A terminal and its arguments, started in the fork. Unset: detected.",
    )


class Settings(Section):
    author: Name | None = Field(
        default=None, description="Who does the work. Unset: the first backend that is ready."
    )
    reviewer: Name | None = Field(
        default=None, description='A backend, or "me". Unset: another that is ready.'
    )
    model: Text | None = Field(
        default=None, description="For the author in the settings. Unset: its own model."
    )
    effort: Text | None = Field(default=None, description="That author's reasoning effort.")
    attempts: int = Field(default=2, ge=1, le=100, description="Tries before a run is rejected.")
    permissions: Permissions | None = Field(
        default=None,
        description="ask asks before commands, auto never asks, and sandbox confines them instead. "
        "Unset: sandbox where it works, else ask.",
    )
    allowed_paths: list[Text] = Field(
        default=[], description="Files, folders or globs. A change elsewhere is refused."
    )
    author_timeout: Positive = Field(default=7200, description="Seconds for an author's turn.")
    review_timeout: Positive = Field(default=1800, description="Seconds for a review.")
    budget_usd: Positive | None = Field(default=None, description="The most that a run may cost.")
    daily_budget_usd: Positive | None = Field(
        default=None, description="Once a day has cost this much, runs stay queued."
    )
    fallback: list[Name] = Field(default=[], description="Backends that take over at a rate limit.")
    fallback_at_percent: Percent = Field(
        default=95, description="Share of a limit at which the fallback takes over."
    )
    max_parallel: int = Field(default=4, ge=1, le=256, description="Runs at once.")
    max_parallel_checks: int = Field(
        default=2, ge=1, le=256, description="Checks at once, over all runs."
    )
    checks: list[Check] = Field(default=[], description="Commands that a change must pass.")
    hooks: bool = Field(default=True, description="Obey the pre-commit and commit-msg hooks.")
    alerts: list[Address] = Field(
        default=[],
        max_length=MOST_ADDRESSES,
        repr=False,
        description="Addresses of services that get alerts. Keep them secret.",
    )
    evidence: EvidenceSettings = Field(default_factory=EvidenceSettings)
    fork: ForkSettings = Field(default_factory=ForkSettings)
    merge: MergeSettings = Field(default_factory=MergeSettings)
    handoff: HandoffSettings = Field(default_factory=HandoffSettings)
    lead: LeadSettings = Field(default_factory=LeadSettings)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    usage: UsageSettings = Field(default_factory=UsageSettings)
    window: WindowSettings = Field(default_factory=WindowSettings)
    backends: dict[Name, BackendSettings] = Field(
        default={},
        description="Your own agents. To change a built-in one, add it here under its name.",
    )
    hosts: dict[Name, HostSettings] = Field(default={}, description="Hosts for remote forks.")
    forges: dict[Name, ForgeSettings] = Field(
        default={}, description="Sites that have your repositories. The public ones need no entry."
    )
    servers: dict[Destination, ServerSettings] = Field(
        default={}, description="Other machines that run Forkyard, by their names for ssh."
    )
    schedules: dict[Name, ScheduleSettings] = Field(
        default={}, max_length=MOST_SCHEDULES, description="Runs that start by themselves."
    )
    prices: dict[str, Price] = Field(
        default={}, description="Prices by model. They replace the list prices."
    )
