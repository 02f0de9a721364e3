"""The commit that a new fork starts from, with or without the source's uncommitted files."""

from dataclasses import dataclass

from forkyard.forks.git.checkout import Checkout, StatusLine, stage_files
from forkyard.forks.git.commits import apply_change, commit_tree
from forkyard.hosts.files import LocalFiles
from forkyard.hosts.git import Git
from forkyard.projects.repository import Repository
from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.system.text import listing, plural


@dataclass(frozen=True)
class Start:
    commit: str
    branch: str | None  # Where its work is merged by default.
    dirty_commit: str | None
    warnings: list[str]


def starting_point(git: Git, ref: str | None, include_dirty: bool) -> Start:
    if "\0" in (ref or "") or not (commit := git.commit_of(ref or "HEAD")):
        raise BadInputError(f'There is no branch, tag or commit "{ref or "HEAD"}" in {git.folder}.')
    branch = _target_for(git, ref)
    source = Checkout(git, LocalFiles())
    entries = source.status()
    if not entries:
        return Start(commit, branch, None, [])
    if not include_dirty:
        count = len({entry.path for entry in entries})
        return Start(commit, branch, None, [f"Left out {plural(count, 'uncommitted file')}."])
    nested = [e.path for e in entries if e.path.endswith("/") or e.submodule[0] == "S"]
    warnings = [f"Left out the files of nested repositories: {listing(nested)}."] if nested else []
    if dirty_commit := _commit_uncommitted(source, entries, commit):
        names = listing(git.changed_paths(commit, dirty_commit), 100)
        warnings.append(f"These uncommitted files will merge too, as a commit of yours: {names}.")
    return Start(commit, branch, dirty_commit, warnings)


def _target_for(git: Git, ref: str | None) -> str | None:
    """A local branch itself, the one that tracks a remote branch, or else the current one."""
    local = f"refs/heads/{ref.removeprefix('refs/heads/')}" if ref else None
    if local and git.maybe("show-ref", "--verify", local):
        return local.removeprefix("refs/heads/")
    named = ("rev-parse", "--verify", "--symbolic-full-name", "--end-of-options")
    full = git.maybe(*named, ref) if ref else None
    if full and full.startswith("refs/remotes/"):
        tracking = Repository(git.folder).branches_tracking(full)
        namesakes = [branch for branch in tracking if full.endswith(f"/{branch}")]
        return next(iter(namesakes), tracking[0] if len(tracking) == 1 else None)
    return git.current_branch()


def _commit_uncommitted(source: Checkout, entries: list[StatusLine], onto: str) -> str | None:
    git = source.git
    with source.index_copy() as index:
        stage_files(index, entries)
        tree = index.tree()
    head = git.commit_of("HEAD") or onto
    if head != onto:
        merged = apply_change(git, head, tree, onto)
        if merged.conflicts:
            raise ForkyardError(
                f"Your uncommitted edits do not apply to that commit: {listing(merged.conflicts)}. "
                "Start from HEAD, or leave them out."
            )
        tree = merged.tree
    if tree == git.tree_of(onto):
        return None
    return commit_tree(git, tree, [onto], "Add uncommitted files from the checkout")
