"""The commit that a new fork starts from, with or without the source's uncommitted files."""

from dataclasses import dataclass

from forkyard.forks.git.checkout import Checkout, StatusLine, stage_files
from forkyard.forks.git.commits import commit_tree, merge_trees, stand_in
from forkyard.hosts.files import LocalFiles
from forkyard.hosts.git import Git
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
    branch = _branch_named(git, ref) if ref else None
    branch = branch or git.current_branch()
    source = Checkout(git, LocalFiles())
    entries = source.status()
    if not entries:
        return Start(commit, branch, None, [])
    if not include_dirty:
        count = len({entry.path for entry in entries})
        return Start(commit, branch, None, [f"Left out {plural(count, 'uncommitted file')}."])
    nested = [e.path for e in entries if e.path.endswith("/") or e.submodule[0] == "S"]
    warnings = [f"Left out the files of nested repositories: {listing(nested)}."] if nested else []
    return Start(commit, branch, _commit_uncommitted(source, entries, commit), warnings)


def _branch_named(git: Git, ref: str) -> str | None:
    name = ref.removeprefix("refs/heads/")
    return name if git.maybe("show-ref", "--verify", f"refs/heads/{name}") else None


def _commit_uncommitted(source: Checkout, entries: list[StatusLine], onto: str) -> str | None:
    git = source.git
    with source.index_copy() as index:
        stage_files(index, entries)
        tree = index.tree()
    head = git.commit_of("HEAD") or onto
    if head != onto:
        # With HEAD as the only ancestor, the merge carries over the edits and nothing else.
        other = stand_in(git, f"{onto}^{{tree}}", head)
        merged = merge_trees(git, other, stand_in(git, tree, head))
        if merged.conflicts:
            raise ForkyardError(
                f"Your uncommitted edits do not apply to that commit: {listing(merged.conflicts)}. "
                "Start from HEAD, or leave them out."
            )
        tree = merged.tree
    if tree == git.tree_of(onto):
        return None
    return commit_tree(git, tree, [onto], "Add uncommitted files from the checkout")
