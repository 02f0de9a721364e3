"""The run that a schedule asks for."""

from dataclasses import replace
from pathlib import Path

from forkyard.ledger.store import Ledger
from forkyard.projects.opening import open_project
from forkyard.projects.registry import Project
from forkyard.runs.plan import PullOptions
from forkyard.runs.start.request import Request, checks_from
from forkyard.settings.schema import ScheduleSettings

_SAME_NAMES = {
    *("author", "reviewer", "model", "effort", "reviewer_model", "attempts", "permissions"),
    *("host", "include_dirty", "plan_first", "after", "budget_usd", "merge"),
}


def project_of(ledger: Ledger, settings: ScheduleSettings) -> Project:
    return open_project(ledger, Path(settings.project).expanduser())


def request_of(settings: ScheduleSettings) -> Request:
    fix = settings.fix or bool(settings.label)
    pull = PullOptions(draft=settings.draft, fix=fix, merge=settings.merge)
    return Request(
        settings.prompt or "",
        checks=checks_from(settings.checks) if settings.checks else None,
        provider=settings.fork,
        ref=settings.ref,
        fork_id=settings.in_fork,
        attachments=[Path(each).expanduser() for each in settings.attach],
        pull_request=pull if settings.pull_request or settings.draft or fix else None,
        **settings.model_dump(include=_SAME_NAMES),
    )


def from_upstream(project: Project, request: Request) -> tuple[Request, str]:
    """A run for a pull request starts from the remote, as nobody pulls in a checkout left alone.

    Also returns a note for the run, if the remote is out of reach.
    """
    if not request.pull_request or request.include_dirty or request.after or request.fork_id:
        return request, ""
    git, wanted = project.git(), "%(upstream:remotename) %(upstream:remoteref) %(upstream)"
    branch = f"refs/heads/{request.ref or git.current_branch()}"
    match git.text("for-each-ref", f"--format={wanted}", branch).split():
        case [remote, theirs, tracking] if remote != ".":
            fetch = ("fetch", "-q", "--no-tags", "--no-write-fetch-head", "--", remote)
            has_failed = git.attempt(*fetch, f"+{theirs}:{tracking}").exit_code
            note = f"{remote} could not be fetched, so this started from what was known of it."
            return replace(request, ref=tracking), note if has_failed else ""
    return request, ""
