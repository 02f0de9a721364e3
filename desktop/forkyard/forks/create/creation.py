"""Making a fork. The source's files, index and branches stay as they are."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace

from sqlalchemy import select

from forkyard.forks.create import ports
from forkyard.forks.create.drafts import discard_dead_drafts, drafting
from forkyard.forks.create.setup import note_effects
from forkyard.forks.create.starting_point import Start, starting_point
from forkyard.forks.events import ForkAssigned, ForkCreated
from forkyard.forks.git import worktrees
from forkyard.forks.git.submodules import check_out_submodules
from forkyard.forks.providers.interface import Progress, no_progress
from forkyard.forks.providers.registry import provider_named
from forkyard.forks.records import Fork, get_fork
from forkyard.forks.tables import forks
from forkyard.forks.workspace import Workspace
from forkyard.hosts.git import Git
from forkyard.ledger.envelope import FORKYARD, USER
from forkyard.ledger.store import Ledger, Transaction
from forkyard.projects.registry import Project
from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.system.text import first_line, printable, slug

NAME_LIMIT = 100


def check_provider(provider: str, *, include_dirty: bool) -> None:
    if not provider_named(provider).shares_files and include_dirty:
        raise BadInputError(
            f'The provider "{provider}" cannot include uncommitted files. '
            "Commit them first, or choose another provider."
        )


def checked_name(name: str) -> str:
    name = " ".join(printable(name).split())
    if not name:
        raise BadInputError("A fork needs a name that is not blank.")
    if len(name) > NAME_LIMIT:
        raise BadInputError(f"A fork's name is at most {NAME_LIMIT} characters, not {len(name):,}.")
    return name


def create_fork(
    ledger: Ledger,
    project: Project,
    name: str,
    *,
    provider: str = "git-worktree",
    ref: str | None = None,
    include_dirty: bool = False,
    owner: str | None = None,
    run_id: str | None = None,
    host: str | None = None,
    progress: Progress | None = None,
    scratch: bool = False,
    sandboxed: bool = False,
    key: str | None = None,
    on_draft: Callable[[Fork], None] = lambda draft: None,
) -> Fork:
    """A `scratch` fork is Forkyard's own: it is in no list, and is deleted with no snapshot."""
    name = checked_name(name)
    check_provider(provider, include_dirty=include_dirty)
    discard_dead_drafts(ledger)
    start = starting_point(project.git(), ref, include_dirty)
    draft = _draft(ledger, project, name, provider, host, start, key or run_id)
    draft = replace(draft, owner=owner, run_id=run_id, is_scratch=scratch)
    workspace = Workspace(replace(draft, is_sandboxed=sandboxed and draft.is_on_disk))
    if workspace.files.exists(workspace.path):
        raise ForkyardError(f"{workspace.path} already exists. Try again.")
    on_draft(workspace.fork)
    try:
        with drafting(workspace.fork):
            warnings = _fill(workspace, progress or no_progress)
            ran_hook = _run_checkout_hook(Workspace(workspace.fork), warnings)
            with ledger.write() as tx:
                left_out = [] if scratch else start.warnings
                values = asdict(workspace.fork) | {"warnings": [*left_out, *warnings]}
                tx.append(ForkCreated(**values), draft.id, actor=FORKYARD if run_id else USER)
                fork = get_fork(tx.db, draft.id)
    except BaseException:
        with suppress(ForkyardError, OSError):
            if machine := workspace.provider.own_machine(draft):
                machine.stop(keep_storage=False)
            else:
                worktrees.discard(workspace)
                worktrees.delete_branch(workspace, draft.base_commit)
        raise
    if ran_hook:
        note_effects(ledger, fork, fork.base_commit)
    return fork


def assign_fork(tx: Transaction, fork_id: str, owner: str | None, run_id: str | None) -> None:
    tx.append(ForkAssigned(owner=owner, run_id=run_id), get_fork(tx.db, fork_id).id)


def _draft(
    ledger: Ledger,
    project: Project,
    name: str,
    provider: str,
    host: str | None,
    start: Start,
    key: str | None,
) -> Fork:
    with ledger.read() as db:
        port = ports.free_port(db)
        while True:
            fork_id = f"{slug(name, 20, 'fork')}-{secrets.token_hex(2)}"
            known = db.scalar(select(forks.c.id).where(forks.c.id == fork_id))
            if not known and (branch := _free_branch(project.git(), fork_id)):
                break
    place = provider_named(provider).place(ledger, project, fork_id, host, key or fork_id)
    return Fork(
        id=fork_id,
        name=name,
        project_id=project.id,
        source=project.path,
        provider=provider,
        path=place.path,
        host=place.host,
        session_id=place.session_id,
        base_commit=start.dirty_commit or start.commit,
        dirty_commit=start.dirty_commit,
        branch=branch,
        source_branch=start.branch,
        source_commit=start.commit,
        port=port,
    )


def _free_branch(git: Git, fork_id: str) -> str | None:
    patterns = ("refs/heads/for[k]", f"refs/heads/fork/{fork_id}", f"refs/heads/fork-{fork_id}")
    taken = git.text("for-each-ref", "--format=%(refname:lstrip=2)", *patterns).split()
    # Git cannot have both a branch "fork" and branches under "fork/".
    return f"fork-{fork_id}" if taken == ["fork"] else None if taken else f"fork/{fork_id}"


def _fill(workspace: Workspace, progress: Progress) -> list[str]:
    fork = workspace.fork
    progress("Checking out files")
    worktrees.add_empty(workspace, fork.base_commit, fork.branch)
    workspace.git.raw("reset", "-q", "--hard", "--no-recurse-submodules")
    if not fork.is_scratch:
        workspace.keep(fork.base_commit)
    return [*check_out_submodules(workspace), *workspace.provider.furnish(fork, progress)]


def _run_checkout_hook(workspace: Workspace, warnings: list[str]) -> bool:
    """As `git worktree add` would, but a hook that fails leaves the fork usable."""
    git = Git(workspace.path) if workspace.fork.is_sandboxed else workspace.git
    hook = git.maybe("rev-parse", "--path-format=absolute", "--git-path", "hooks/post-checkout")
    if not (hook and workspace.files.exists(hook)):  # No path with core.hooksPath=/dev/null.
        return False
    if workspace.fork.is_sandboxed:
        warnings.append("The post-checkout hook did not run, as it would be outside the sandbox.")
        return False
    commit = workspace.fork.base_commit
    run = ("hook", "run", "--ignore-missing", "post-checkout")
    done = workspace.git.attempt(*run, "--", "0" * len(commit), commit, "1")
    if done.exit_code:
        said = first_line(done.stderr.decode(errors="replace"), 200)
        warnings.append(f"The post-checkout hook exited with {done.exit_code}. {said}".strip())
    return True
