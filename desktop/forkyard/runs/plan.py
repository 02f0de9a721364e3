"""What a run was asked to do, fixed when it is queued: the fork cannot change its own gate."""

from typing import Literal

from pydantic import ValidationError
from sqlalchemy import Connection, select

from forkyard.forges.references import IssueRef
from forkyard.ledger.events import Record
from forkyard.runs.records import UNREADABLE
from forkyard.runs.tables import run_plans
from forkyard.settings.schema import Check, EvidenceSettings, ForkSettings, Permissions
from forkyard.system.errors import ForkyardError

# Among a plan's checks, this stands for the user's hook.
PRE_COMMIT = Check(name="pre-commit hook", cmd="git hook run pre-commit")


class Series(Record):
    """Commits that are reviewed as one change, and merged one by one: a goal's."""

    base: str
    tip: str


class Adoption(Record):
    """A session that the user began in a terminal."""

    session: str  # The id of its copy.
    dirty_commit: str | None = None  # Has the checkout's uncommitted files.


class PullOptions(Record):
    """How a pull request is opened and followed."""

    draft: bool = False
    fix: bool = False  # A failed job, a conflict or a reviewer's comment goes to the author.
    merge: bool = False  # On the forge, once that allows it.


class Plan(Record):
    author: str
    reviewer: str | None = None  # None only in an imported run.
    model: str | None = None
    effort: str | None = None
    reviewer_model: str | None = None
    attempts: int = 2
    permissions: Permissions = "ask"
    asks_to_check: bool = False  # There is no sandbox, and the user has not chosen that.
    checks: tuple[Check, ...] = ()
    checks_are_projects: bool = False  # Else they were given for this run alone.
    hooks: bool = True
    evidence: EvidenceSettings = EvidenceSettings()
    allowed_paths: tuple[str, ...] = ()
    author_timeout: float = 7200
    review_timeout: float = 1800
    budget_usd: float | None = None
    fork: ForkSettings = ForkSettings()
    ref: str | None = None
    include_dirty: bool = False
    plan_first: bool = False
    fork_id: str | None = None  # An existing fork to work in.
    start_tree: str | None = None  # The files of a forked conversation.
    merge: bool = False  # Queue it for a merge once it is approved with no risk note.
    target: str | None = None  # The branch to merge into, if not the fork's source branch.
    pull_request: PullOptions | None = None  # Open one once it is approved with no risk note.
    series: Series | None = None
    adoption: Adoption | None = None
    issue: IssueRef | None = None  # Its pull request closes this.

    @property
    def merge_checks(self) -> list[Check]:
        """The checks to pass again on another base. As in a rebase, the hook is not one."""
        return [check for check in self.checks if check.required and check.cmd != PRE_COMMIT.cmd]


class Incoming(Record):
    """Commits on a remote that a run with a pull request is to take in."""

    known: str  # The last commit of its branch that the run's files include.
    head: str  # Where that branch is now.
    tip: str  # Where the target is.
    with_target: bool = False  # Else only the branch's new commits.
    may_repair: bool = False


class RunJob(Record):
    """What a worker does first when the user asks for more than another turn."""

    kind: Literal["gate", "update", "revert", "rerun", "return"]
    argument: str = ""  # The target branch, the tree, or the check's name.
    incoming: Incoming | None = None  # For an update from a remote, which `argument` names.


def plan_of(db: Connection, run_id: str) -> Plan:
    stored = db.scalar(select(run_plans.c.plan).where(run_plans.c.id == run_id))
    try:
        return Plan.model_validate_json(stored or "")
    except ValidationError:
        raise ForkyardError(UNREADABLE) from None
