"""Pushes a run's commit, then opens a pull request. With no sign-in, it gives the compare page."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from forkyard.forges.addresses import Address, address_of, compare_page
from forkyard.forges.errors import (
    ForgeError,
    NoForgeError,
    OfflineError,
    RateLimitError,
    SignInError,
)
from forkyard.forges.finding import remote_forge
from forkyard.forges.markup import without_mentions
from forkyard.forks.git.commits import commit_tree
from forkyard.goals.branch import follow_branches
from forkyard.hosts.git import Git, GitError
from forkyard.ledger.envelope import FORKYARD, USER
from forkyard.ledger.events import Event
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import Project
from forkyard.projects.repository import Repository
from forkyard.publish.branches import with_message
from forkyard.publish.description import filled, gate_report, template_in
from forkyard.publish.series import replay
from forkyard.publish.transplanting import ask_remote, branch_tip, place, remote_tip
from forkyard.publish.verifying import (
    last_commit,
    require_unedited,
    require_whole_branch,
    verified_commit,
)
from forkyard.runs.commit import message_of, split_message
from forkyard.runs.events import RunPublished, RunWarned
from forkyard.runs.events.pull_requests import PullAsked, PullDropped, PullOpened
from forkyard.runs.history import history_of
from forkyard.runs.plan import PullOptions, plan_of
from forkyard.runs.queue.merge_entries import withdraw_in
from forkyard.runs.records import Run
from forkyard.runs.review.decisions import deciding
from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.system.text import first_line

_LATER = "The branch is pushed, and Forkyard opens the pull request as soon as it can."


@dataclass(frozen=True)
class PullRequest:
    branch: str
    remote: str
    url: str | None  # The pull request if `created`, else the page that starts one.
    created: bool
    gh_problem: str | None = None
    also_pushed: tuple[str, ...] = ()  # The subjects of unpushed commits below the run's.
    number: int | None = None  # If it is followed.
    note: str | None = None  # Why it is not, or not yet.
    pushed: bool = True  # False if the branch was left as it was.

    @property
    def push_text(self) -> str:
        if self.pushed:
            return f"Pushed {self.branch} to {self.remote}."
        return f"Nothing new was pushed to {self.branch}."


@dataclass(frozen=True)
class _Route:
    branch: str
    remote: str  # Where the branch goes.
    home: str  # The remote that has the target.
    target: str | None  # As `home` names it.
    base: Address | None
    head: Address | None

    @property
    def page(self) -> str | None:
        base, head = self.base, self.head
        return compare_page(base, head, self.target, self.branch) if base and head else None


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
    options: PullOptions | None = None,
) -> PullRequest:
    follow_branches(ledger, run_id)
    options = options or PullOptions()
    with deciding(ledger, run_id) as (run, project):
        git = project.git()
        verified_commit(ledger, git, run)
        route = _route(project, run, branch, remote)
        require_unedited(ledger, git, run, ignore=ignore_edits)
        commit, pushed = _push(ledger, project, run, route, message, with_unpushed)
        record = partial(record_push, ledger, git, run, commit, route.remote, route.branch)
        asked = PullAsked(options=options)
        try:
            remote_forge(project, route.home).me()
        except ForgeError as error:
            is_missing = isinstance(error, NoForgeError | SignInError)
            is_wanted = options.fix or options.merge
            if isinstance(error, NoForgeError) or (is_missing and not is_wanted):
                note = f"It is not followed. {error}" if route.base or is_wanted else None
                return _without_forge(ledger, git, run, route, options, pushed, record, note)
            record(route.page, USER, asked)
            return replace(pushed, note=f"{error} {_LATER}")
        record(None, USER, asked)  # From here on, the supervisor finishes what a kill cuts off.
        try:
            opened = _open(ledger, project, run, route, commit, options)
        except (OfflineError, RateLimitError) as error:
            return replace(pushed, note=f"{error} {_LATER}")
        except ForgeError as error:
            ledger.append(PullDropped(), run.id, actor=USER, durable=True)
            return replace(pushed, note=f"The pull request was not opened. {error}")
        return replace(pushed, url=opened.url, created=True, number=opened.number)


def open_unasked(ledger: Ledger, run_id: str) -> None:
    """For the supervisor. It can be entered again, and the user's later edits stay out."""
    with deciding(ledger, run_id) as (run, project):
        with ledger.read() as db:
            pull = history_of(db, run.id).pull
        if pull.opened or not pull.options:
            return
        git, last = project.git(), pull.pushed
        verified_commit(ledger, git, run)
        route = _route(project, run, last.branch if last else None, last.remote if last else None)
        commit, _ = _push(ledger, project, run, route, None, with_unpushed=False)
        record_push(ledger, git, run, commit, route.remote, route.branch, route.page, FORKYARD)
        try:
            _open(ledger, project, run, route, commit, pull.options)
        except NoForgeError as error:
            where = f"Open its pull request at {route.page}" if route.page else ""
            text = f"Pushed {route.branch} to {route.remote}. {error} {where}".strip()
            with ledger.write(durable=True) as tx:
                tx.append(PullDropped(), run.id)
                tx.append(RunWarned(text=text), run.id)


def record_push(
    ledger: Ledger,
    git: Git,
    run: Run,
    commit: str,
    remote: str,
    branch: str,
    url: str | None,
    actor: str,
    *also: Event,
) -> None:
    git.raw("update-ref", f"refs/forkyard/commits/{run.id}/{commit}", commit)
    with ledger.write(durable=True) as tx:
        history = history_of(tx.db, run.id)
        risks = tuple(note.text for note in history.risks(run.tree))
        pushed = RunPublished(
            commit=commit, branch=branch, remote=remote, url=url, tree=run.tree, risks=risks
        )
        is_news = pushed != history.pull.pushed or history.pull.is_rebased
        for event in (pushed, *also) if is_news else also:
            tx.append(event, run.id, actor=actor)


def push_over(git: Git, remote: str, branch: str, commit: str, allowed: Sequence[str]) -> None:
    """The branch must be at one of the `allowed` commits there. "" stands for no branch."""
    ref = f"refs/heads/{branch}"
    for expected in allowed:
        options = ("--porcelain", "--no-follow-tags", f"--force-with-lease={ref}:{expected}")
        done = ask_remote(git, "push", *options, "--", remote, f"{commit}:{ref}", seconds=1800)
        if not done.exit_code:
            return
        if b"(stale info)" not in done.stdout:
            # The push of a killed worker goes on, and may have just beaten this one.
            if b"[remote rejected]" in done.stdout and branch_tip(git, remote, branch) == commit:
                return
            raise GitError("push", done)
    raise ForkyardError(
        f'{remote} has a branch "{branch}" with other commits. Nothing was pushed. '
        "Choose another name."
    )


def _route(project: Project, run: Run, branch: str | None, remote: str | None) -> _Route:
    git, branch = project.git(), branch or default_branch_name(run)
    is_odd = branch.startswith(("-", "refs/")) or branch == "HEAD" or "\0" in branch
    if is_odd or git.attempt("check-ref-format", f"refs/heads/{branch}").exit_code:
        raise BadInputError(f'"{branch}" is not a valid branch name.')
    if branch == run.target:
        raise BadInputError(f'"{branch}" is the target. Push under a name of its own.')
    repository = Repository(project.path)
    remote = _remote(repository, run, remote)
    tracked = repository.config(f"branch.{run.target}.remote")
    home = tracked if tracked and tracked in repository.remotes() else remote
    target = _name_on_remote(repository, run.target)
    return _Route(branch, remote, home, target, *_forges(repository, run, remote))


def _push(
    ledger: Ledger,
    project: Project,
    run: Run,
    route: _Route,
    message: str | None,
    with_unpushed: bool,
) -> tuple[str, PullRequest]:
    """Returns the branch's commit, and what was pushed."""
    git = project.git()
    require_whole_branch(ledger, git, run)
    with ledger.read() as db:
        history, series = history_of(db, run.id), plan_of(db, run.id).series
    here = (route.remote, route.branch)
    ours = [each for each in history.merge.published if (each.remote, each.branch) == here][-1:]
    there, result = None, PullRequest(route.branch, route.remote, route.page, created=False)
    with suppress(GitError):  # The push says what is wrong.
        there = branch_tip(git, *here)
    if message is None and [(each.commit, each.tree) for each in ours] == [(there, run.tree)]:
        return ours[0].commit, replace(result, pushed=False)
    tip = remote_tip(git, route.home, route.target)
    placed = place(ledger, project, run, tip, route.home, with_unpushed=with_unpushed)
    commit = described = with_message(ledger, git, run, message)
    with ledger.write(durable=True) as tx:
        withdraw_in(tx, run.id, "It went out as a pull request.", final=True)
    if series:
        commit = replay(git, series, placed.onto, placed.tree, lambda: message_of(git, described))
    elif placed.onto != run.base_commit:
        commit = commit_tree(git, placed.tree, [placed.onto], message_of(git, described))
    # A branch that was deleted since, as after a closed pull request, is new again.
    allowed = [*(each.commit for each in ours), ""]
    known = history.pull.known_head
    if there and known and history.pull.took_seq and git.is_ancestor(known, there):
        # Its last pull request was closed, and the branch has others' commits, which stay.
        parents = [known] if git.is_ancestor(placed.onto, known) else [known, placed.onto]
        commit = commit_tree(git, placed.tree, parents, message_of(git, described))
        allowed = [known]
    if there and _is_same(git, there, commit):  # A push of ours, whose record a kill cut off.
        allowed.insert(0, there)
    push_over(git, *here, commit, allowed)
    return commit, replace(result, also_pushed=placed.also_pushed)


def _is_same(git: Git, one: str, other: str) -> bool:
    shown = ("log", "-1", "--no-show-signature", "--format=%T %B")
    return git.text(*shown, one, "--") == git.text(*shown, other, "--")


def _open(
    ledger: Ledger, project: Project, run: Run, route: _Route, commit: str, options: PullOptions
) -> PullOpened:
    git, forge = project.git(), remote_forge(project, route.home)
    target = route.target or forge.repository().default_branch
    with ledger.read() as db:
        history, issue = history_of(db, run.id), plan_of(db, run.id).issue
    title, _, body = split_message(git, history.commits[-1].commit)[0].partition("\n")
    template = template_in(git, remote_tip(git, route.home, target) or commit)
    change, gate = without_mentions(body.strip()), gate_report(run, history, commit)
    text = filled(template, change, gate, issue.mention(forge.address.path) if issue else None)
    fork = remote_forge(project, route.remote).address if route.base != route.head else None
    made = forge.open_pull_request(
        route.branch, target, title, text, draft=options.draft, fork=fork
    )
    where = {"home": route.home, "remote": route.remote, "branch": route.branch, "target": target}
    opened = PullOpened(number=made.number, url=made.url, **where)
    ledger.append(opened, run.id, durable=True)
    return opened


def _without_forge(
    ledger: Ledger,
    git: Git,
    run: Run,
    route: _Route,
    options: PullOptions,
    pushed: PullRequest,
    record: Callable[[str | None, str], None],
    note: str | None,
) -> PullRequest:
    url = None
    try:
        created, problem = _create_with_gh(git, last_commit(ledger, run).commit, route, options)
        url = created or route.page
    finally:  # It is out, also if the user gives up on gh.
        record(url, USER)
    return replace(pushed, url=url, created=created is not None, gh_problem=problem, note=note)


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


def _create_with_gh(
    git: Git, commit: str, route: _Route, options: PullOptions
) -> tuple[str | None, str | None]:
    """The pull request's address, or why gh gave none. Neither, if there is no gh."""
    if not git.host.which("gh"):
        return None, None
    branch, target, base, head = route.branch, route.target, route.base, route.head
    title, _, body = split_message(git, commit)[0].partition("\n")
    argv = ["gh", "pr", "create", f"--head={branch}", f"--title={title}", "--body-file=-"]
    if base and head:  # Left to itself, gh prefers a remote named upstream.
        source = branch if base == head else f"{head.owner}:{branch}"
        argv[3:4] = [f"--repo={base.host}/{base.path}", f"--head={source}"]
    argv += [f"--base={target}"] if target else []
    argv += ["--draft"] if options.draft else []
    try:
        done = git.host.run(argv, cwd=git.folder, stdin=body.strip().encode(), timeout=60)
    except TimeoutError as error:
        return None, str(error)
    # When the branch has a pull request already, gh fails and gives that one's address.
    said = (done.stderr if done.exit_code else done.stdout).decode(errors="replace")
    if urls := re.findall(r"https?://\S+/pull/\d+", said):
        return urls[-1], None
    return None, first_line(said, 200) or f"It exited with {done.exit_code}."
