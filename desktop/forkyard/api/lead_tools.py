"""What the lead's MCP tools do. They reach only its own project's runs."""

from sqlalchemy import Connection

from forkyard.api.requests import request
from forkyard.commands import table
from forkyard.goals import actions as goals
from forkyard.goals.task_lists import task_from
from forkyard.hosts.git import PLAIN_DIFF, Git
from forkyard.lead.seat import lead_seat
from forkyard.ledger.store import Ledger
from forkyard.presence import asks, rules
from forkyard.presence.events import actor_of
from forkyard.projects.registry import Project
from forkyard.projects.settings import project_settings
from forkyard.reports.run_json import run_json
from forkyard.runs import changes, records, wording
from forkyard.runs.start.request import check_prompt
from forkyard.seats.events import ProposalSettled, RunProposed
from forkyard.seats.history import last_answer, past
from forkyard.seats.output import shortened
from forkyard.seats.records import get_seat, seats_of_run
from forkyard.system import locks
from forkyard.system.errors import BadInputError, ForkyardError

RUNS_LISTED = 30
TEXT_LIMIT = 8_000
DIFF_PAGE = 40_000


@request
def propose_tasks(ledger: Ledger, goal_id: str, tasks: list[dict[str, object]]) -> None:
    goals.propose(ledger, goal_id, [task_from(task, str(task["name"])) for task in tasks])


@request
def ask_to_start(
    ledger: Ledger, project: Project, agent: str, prompt: str, author: str | None
) -> str | None:
    """Returns the id of the request for the user, unless they have allowed it already."""
    check_prompt(prompt)
    detail = f"{prompt}\n\n(Author: {author})" if author else prompt
    asked = asks.Ask("permission", "start_run", detail)
    with ledger.read() as db:
        by_rule = rules.is_allowed(db, project.id, asked.tool, detail)
    if by_rule or project_settings(project).lead.may_start_runs:
        return None
    return asks.ask(ledger, agent, asked, project_id=project.id)


@request
def propose_run(
    ledger: Ledger, project: Project, agent: str, prompt: str, author: str | None
) -> int:
    """The lead's worker starts it. Returns the proposal's number."""
    proposed = RunProposed(prompt=prompt, author=author)
    return ledger.append(proposed, lead_seat(project), actor=actor_of(agent))


@request
def started_run(db: Connection, project: Project, proposal: int) -> str | None:
    """The id of the proposed run, or None until the lead's worker has started it."""
    for _, settled in past(db, lead_seat(project), ProposalSettled, after=proposal):
        if settled.proposal == proposal:
            if not settled.run_id:
                raise ForkyardError(settled.error)
            return settled.run_id
    if not locks.is_alive(get_seat(db, lead_seat(project)).holder):
        raise ForkyardError("The lead's worker has stopped. list_runs shows if the run started.")
    return None


@request
def list_runs(db: Connection, project: Project, search: str) -> str:
    found = records.list_runs(db, project.id, search=search, limit=RUNS_LISTED)
    lines = [f"{run.id} | {wording.summary(run)} | {run.title}" for run in found]
    return "\n".join(lines) or "There are no such runs."


@request
def read_run(db: Connection, project: Project, run_id: str) -> dict[str, object]:
    run = _own_run(db, project, run_id)
    report = run_json(db, run)
    texts = {key: report[key] for key in ("prompt", "detail")}
    texts |= {f"{s.role}_said": last_answer(db, s.id) for s in seats_of_run(db, run.id)}
    report["user_can"] = table.next_in_terminal(run)
    return report | {key: shortened(text, TEXT_LIMIT) for key, text in texts.items()}


@request
def read_diff(ledger: Ledger, project: Project, run_id: str, offset: int) -> str:
    with ledger.read() as db:
        run = _own_run(db, project, run_id)
    if not (change := changes.change_of(ledger, run.id)):
        return "The run has no diff."
    patch = Git(change.repository).raw("diff", *PLAIN_DIFF, change.old, change.new)
    text, end = patch.decode(errors="replace"), offset + DIFF_PAGE
    more = f"\n[There is more: ask again with offset {end}.]" if end < len(text) else ""
    return f"[{change.label or 'Approved'}]\n{text[offset:end]}{more}"


def _own_run(db: Connection, project: Project, run_id: str) -> records.Run:
    run = records.get_run(db, run_id)
    if run.project_id != project.id:
        raise BadInputError(f"The run {run.id} belongs to another project.")
    return run
