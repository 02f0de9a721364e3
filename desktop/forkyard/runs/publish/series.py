"""A goal's commits, one for each task, on top of another commit."""

from forkyard.forks.git.commits import apply_change, commit_tree
from forkyard.hosts.git import Git
from forkyard.projects.repository import Repository
from forkyard.runs.plan import Series


def replay(git: Git, series: Series, onto: str, tree: str, message: str) -> str:
    """The result has `tree`. What the series does not give goes into a last commit.

    That is an edit made to the whole, or a task whose conflict was resolved only there.
    """
    top = series.tip if onto == series.base else onto
    span = f"{series.base}..{series.tip}"
    commits = [] if top == series.tip else git.text("rev-list", "--first-parent", span).split()
    for commit in reversed(commits):
        step = apply_change(git, git.text("rev-parse", f"{commit}^"), commit, top)
        if not step.conflicts and step.tree != git.tree_of(top):
            top = commit_tree(git, step.tree, [top], Repository(git.folder).message(commit))
    return top if git.tree_of(top) == tree else commit_tree(git, tree, [top], message)
