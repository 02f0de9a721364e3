"""Pushes a run's commit, then opens a pull request with `gh` or gives the compare page."""

import re
from dataclasses import dataclass

from forkyard.forges.addresses import Address, address_of, compare_page
from forkyard.forks.git.commits import commit_tree
from forkyard.goals.branch import follow_branches
from forkyard.hosts.git import Git, GitError
from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger
from forkyard.projects.repository import Repository
from forkyard.publish.branches import with_message
from forkyard.publish.series import replay
from forkyard.publish.transplanting import place, remote_tip
from forkyard.publish.verifying import require_unedited, require_whole_branch, verified_commit
from forkyard.runs.commit import message_of, split_message
from forkyard.runs.events import RunPublished
from forkyard.runs.history import history_of
from forkyard.runs.plan import plan_of
from forkyard.runs.queue.merge_entries import withdraw_in
from forkyard.runs.records import Run
from forkyard.runs.review.decisions import deciding
from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.system.text import first_line


@dataclass(frozen=True)
class PullRequest:
    branch: str
    remote: str
    url: str | None  # The pull request if `created`, else the page that starts one.
    created: bool
    gh_problem: str | None = None
    also_pushed: tuple[str, ...] = ()  # The subjects of unpushed commits below the run's.


def default_branch_name(run: Run) -> str:
    return f"forkyard/{run.name}"


def open_pull_request(
    ledger: Ledger,
    run_id: str,
    branch: str | None = None,
    message: str | None = None,
    remote: str | None = None,
    ignore_edits: bool = False,
    with_unpushed: bool = False,
) -> PullRequest:
    follow_branches(ledger, run_id)
    with deciding(ledger, run_id) as (run, project):
        git, branch = project.git(), branch or default_branch_name(run)
        verified_commit(ledger, git, run)
        is_odd = branch.startswith(("-", "refs/")) or branch == "HEAD" or "\0" in branch
        if is_odd or git.attempt("check-ref-format", f"refs/heads/{branch}").exit_code:
            raise BadInputError(f'"{branch}" is not a valid branch name.')
        if branch == run.target:
            raise BadInputError(f'"{branch}" is the target. Push under a name of its own.')
        repository = Repository(project.path)
        remote = _remote(repository, run, remote)
        require_unedited(ledger, git, run, ignore=ignore_edits)
        require_whole_branch(ledger, git, run)
        target = _name_on_remote(repository, run.target)
        tracked = repository.config(f"branch.{run.target}.remote")
        home = tracked if tracked and tracked in repository.remotes() else remote
        tip = remote_tip(git, home, target)
        placed = place(ledger, project, run, tip, home, with_unpushed=with_unpushed)
        commit = described = with_message(ledger, git, run, message)
        with ledger.write(durable=True) as tx:
            withdraw_in(tx, run.id, "It went out as a pull request.", final=True)
            series = plan_of(tx.db, run.id).series
        if series:
            commit = replay(
                git, series, placed.onto, placed.tree, lambda: message_of(git, described)
            )
        elif placed.onto != run.base_commit:
            commit = commit_tree(git, placed.tree, [placed.onto], message_of(git, described))
        _push(ledger, git, run, commit, remote, branch)
        url = None
        try:
            base, head = _forges(repository, run, remote)
            created, problem = _create_with_gh(git, described, branch, target, base, head)
            url = created or (compare_page(base, head, target, branch) if base and head else None)
        finally:  # It is out, also if the user gives up on gh.
            pushed = RunPublished(commit=commit, branch=branch, remote=remote, url=url)
            ledger.append(pushed, run.id, actor=USER, durable=True)
        return PullRequest(branch, remote, url, created is not None, problem, placed.also_pushed)


def _remote(repository: Repository, run: Run, wanted: str | None) -> str:
    remotes = repository.remotes()
    if not remotes:
        raise ForkyardError("The project has no remote. Add one with `git remote add`.")
    if wanted and wanted not in remotes:
        raise BadInputError(f'There is no remote "{wanted}". Known: {", ".join(remotes)}.')
    keys = f"branch.{run.target}.pushRemote", "remote.pushDefault", f"branch.{run.target}.remote"
    in_gits_order = (wanted, *map(repository.config, keys), "origin", remotes[0])
    return next(name for name in in_gits_order if name and name in remotes)


def _forges(repository: Repository, run: Run, remote: str) -> tuple[Address | None, Address | None]:
    """Where the target lives, and where the branch went."""
    head = address_of(repository.remote_address(remote))
    tracked = repository.config(f"branch.{run.target}.remote")
    base = address_of(repository.remote_address(tracked)) if tracked not in (None, remote) else None
    return base if base and head and base.host == head.host else head, head


def _name_on_remote(repository: Repository, target: str | None) -> str | None:
    upstream = repository.config(f"branch.{target}.merge") if target else None
    return upstream.removeprefix("refs/heads/") if upstream else target


def _push(ledger: Ledger, git: Git, run: Run, commit: str, remote: str, branch: str) -> None:
    """The branch must be new there, or still be where this run last pushed it."""
    with ledger.read() as db:
        published = history_of(db, run.id).merge.published
    ours = [each.commit for each in published if (each.remote, each.branch) == (remote, branch)]
    ref = f"refs/heads/{branch}"
    # A branch that was deleted since, as after a closed pull request, is new again.
    for expected in (*ours[-1:], ""):
        options = ("--porcelain", "--no-follow-tags", f"--force-with-lease={ref}:{expected}")
        done = git.attempt("push", *options, "--", remote, f"{commit}:{ref}")
        if not done.exit_code:
            return
        if b"(stale info)" not in done.stdout:
            raise GitError("push", done)
    raise ForkyardError(
        f'{remote} has a branch "{branch}" with other commits. Nothing was pushed. '
        "Choose another name."
    )


def _create_with_gh(
    git: Git,
    commit: str,
    branch: str,
    target: str | None,
    base: Address | None,
    head: Address | None,
) -> tuple[str | None, str | None]:
    """The pull request's address, or why gh gave none. Neither, if there is no gh."""
    if not git.host.which("gh"):
        return None, None
    title, _, body = split_message(git, commit)[0].partition("\n")
    argv = ["gh", "pr", "create", f"--head={branch}", f"--title={title}", "--body-file=-"]
    if base and head:  # Left to itself, gh prefers a remote named upstream.
        source = branch if base == head else f"{head.owner}:{branch}"
        argv[3:4] = [f"--repo={base.host}/{base.path}", f"--head={source}"]
    argv += [f"--base={target}"] if target else []
    try:
        done = git.host.run(argv, cwd=git.folder, stdin=body.strip().encode(), timeout=60)
    except TimeoutError as error:
        return None, str(error)
    # When the branch has a pull request already, gh fails and gives that one's address.
    said = (done.stderr if done.exit_code else done.stdout).decode(errors="replace")
    if urls := re.findall(r"https?://\S+/pull/\d+", said):
        return urls[-1], None
    return None, first_line(said, 200) or f"It exited with {done.exit_code}."
