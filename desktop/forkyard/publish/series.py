"""A goal's commits, one for each task, on top of another commit."""

from collections.abc import Callable

from forkyard.forks.git.commits import apply_change, commit_tree
from forkyard.forks.git.trees import with_files_of
from forkyard.hosts.git import Git
from forkyard.projects.repository import Repository
from forkyard.runs.plan import Series


def replay(git: Git, series: Series, onto: str, tree: str, message: Callable[[], str]) -> str:
    """The result has `tree`. A file that the series does not give as it is there comes last.

    So what the user discarded from the whole is in no commit.
    """
    edited = set(git.changed_paths(apply_change(git, series.base, series.tip, onto).tree, tree))
    if onto == series.base and not edited:
        return series.tip
    top, span = onto, f"{series.base}..{series.tip}"
    for commit in git.text("rev-list", "--reverse", "--topo-order", "--no-merges", span).split():
        if not (parent := git.commit_of(f"{commit}^")):
            continue
        step = apply_change(git, parent, commit, top)
        rest = with_files_of(git, step.tree, top, edited)
        if edited.issuperset(step.conflicts) and rest != git.tree_of(top):
            top = commit_tree(git, rest, [top], Repository(git.folder).message(commit))
    return top if git.tree_of(top) == tree else commit_tree(git, tree, [top], message())
