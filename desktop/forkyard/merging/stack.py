"""Builds the commits that a batch of runs would add to their target."""

from dataclasses import dataclass, field
from functools import cached_property

from sqlalchemy import Connection

from forkyard.forks.create.validity import recipe
from forkyard.forks.git.commits import apply_change, commit_tree
from forkyard.forks.merge.fast_forward import FastForward, MergeRefusedError
from forkyard.hosts.git import Git
from forkyard.projects.repository import Repository
from forkyard.publish.series import replay
from forkyard.runs.changes import starts_from_users_files
from forkyard.runs.checks.hooks import MessageJudge
from forkyard.runs.commit import is_one_commit, message_of
from forkyard.runs.history import history_of
from forkyard.runs.plan import plan_of
from forkyard.runs.queue.merge_entries import QueueEntry
from forkyard.runs.records import get_run, run_fork
from forkyard.system.text import listing


class Candidate:
    """An entry of the queue, with all that is known of its run."""

    def __init__(self, db: Connection, git: Git, entry: QueueEntry) -> None:
        self._git, self.entry, self.request = git, entry, entry.request
        self.run = run = get_run(db, entry.run_id)
        self.plan, self.history = plan_of(db, run.id), history_of(db, run.id)
        self.fork = run_fork(db, run)
        self.checks = self.plan.merge_checks
        self.has_users_files = starts_from_users_files(run, self.history, self.fork)

    @property
    def batch_key(self) -> tuple[object, ...]:
        """Runs that differ in any of these cannot be checked together."""
        place = self.fork.provider, self.fork.host, self.plan.permissions
        return self.request.target, self.checks, self.plan.fork, place

    @cached_property
    def paths(self) -> set[str]:
        base = self.request.base_commit + ("^" if self.has_users_files else "")
        return set(self._git.changed_paths(base, self.request.tree))


@dataclass(frozen=True)
class Layer:
    candidate: Candidate
    top: str  # The target, once this run and those below it are merged.
    tree: str
    own_commit: str


@dataclass
class Stack:
    git: Git
    target: str
    tip: str
    merge_commits: bool
    layers: list[Layer] = field(default_factory=list)

    def top(self, height: int) -> str:
        return self.layers[height - 1].top if height else self.tip

    def fast_forward(self, height: int) -> FastForward:
        copies = (layer.candidate.fork.dirty_commit for layer in self.layers[:height])
        return FastForward(
            self.git, self.target, self.tip, self.top(height), [*filter(None, copies)]
        )

    def add(self, candidate: Candidate) -> None:
        """Raises MergeRefusedError on a conflict."""
        git, request, onto = self.git, candidate.request, self.top(len(self.layers))
        base, reviewed = request.base_commit, candidate.history.commits[-1].commit
        judge, series = MessageJudge(git, candidate.run, candidate.plan), candidate.plan.series
        message = message_of(git, reviewed, request.message)
        subject = message.splitlines()[0]
        # A goal's own message is asked about only if a commit needs it. Its tasks' ones have been.
        message = message if series else judge.accepted(message)
        if candidate.has_users_files:
            about = Repository(git.folder).message(base)
            about = judge.accepted(about, "chore: add uncommitted files", subject)
            onto = self._commit(f"{base}^", base, onto, about)
        is_reusable = not series and is_one_commit(git, reviewed, base)
        is_reusable = is_reusable and message == message_of(git, reviewed)
        if git.is_ancestor(reviewed, onto):
            top, own = onto, reviewed
        else:
            is_in_place = is_reusable and onto == base
            top = own = reviewed if is_in_place else self._commit(base, request.tree, onto, message)
            if series and top != onto:
                tree = git.text("rev-parse", f"{top}^{{tree}}")
                top = own = replay(git, series, onto, tree, lambda: judge.accepted(message))
            is_task = candidate.run.goal_id and not series
            if self.merge_commits and top != onto and not is_task:
                # On a base that the target lacks, it would bring that base's history along.
                own = reviewed if is_reusable and git.is_ancestor(base, onto) else own
                # Hooks usually let git's own wording through.
                usual = f"Merge branch '{candidate.run.branch}' into {self.target}"
                about = judge.accepted(f'Merge "{subject}"', usual, subject)
                top = commit_tree(git, f"{top}^{{tree}}", [onto, own], about)
        self.layers.append(Layer(candidate, top, git.text("rev-parse", f"{top}^{{tree}}"), own))

    def needs_checks(self) -> bool:
        """False if the top has the very tree that its run's gate saw, on a set-up that holds."""
        top, candidate = self.layers[-1], self.layers[-1].candidate
        if top.top == self.tip or not (candidate.checks or candidate.plan.fork.setup):
            return False
        if top.tree != candidate.request.tree:
            return True
        history = candidate.history
        passed = {check.name for check in history.latest_checks(top.tree) if check.passed}
        if any(check.name not in passed for check in candidate.checks):
            # Only the user's acceptance stands in for them. An approved run may fail a rerun.
            return len(self.layers) > 1 or not candidate.request.accepted
        set_up_for = f"{top.tree} {recipe(candidate.fork.source, candidate.plan.fork)}"
        return (
            history.set_up.holds_for != set_up_for
            or history.made_ignored_files(top.tree)
            or any(each.failed and each.started.tree == top.tree for each in history.merge_checks)
        )

    def _commit(self, base: str, tree: str, onto: str, message: str) -> str:
        """`onto` itself, if it has the change already."""
        merged = apply_change(self.git, base, tree, onto)
        if merged.conflicts:
            raise MergeRefusedError(
                f"The change conflicts with {self.target} in {listing(merged.conflicts)}. "
                "Nothing was merged.",
                merged.conflicts,
                reason="conflict",
            )
        if merged.tree == self.git.tree_of(onto):
            return onto
        return commit_tree(self.git, merged.tree, [onto], message)
