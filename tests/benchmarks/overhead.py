"""A whole `forkyard run` with an instant agent and check on 20,000 files, beside bare git."""

import itertools

from forkyard.ledger.store import Ledger
from forkyard.projects.opening import open_project
from tests.benchmarks.figures import cached, medians, private_home, ratio, seconds
from tests.support.commands import forkyard
from tests.support.repos import commit_files, git, make_repo
from tests.support.runs import Yard

FILES = 20_000


def make_large_repo(folder):
    files = {f"src/{n // 100}/{n}.py": f"value = {n}\n" * 100 for n in range(FILES)}
    repo = make_repo(folder / "shop")
    git(repo, "config", "gc.auto", "0")
    commit_files(repo, files)
    git(repo, "gc", "--quiet")


def with_bare_git(repo, fork):
    """Fork, edit, freeze, see that the check and the review changed nothing, and commit."""
    git(repo, "status", "--porcelain")  # A run says how many uncommitted files it left out.
    git(repo, "worktree", "add", "--quiet", "-b", fork.name, fork, "HEAD")
    (fork / "a.txt").write_text("changed\n")
    git(fork, "add", "--all")
    tree = git(fork, "write-tree")
    git(fork, "status", "--porcelain")
    git(fork, "diff-tree", "--patch", "HEAD", tree)
    git(fork, "status", "--porcelain")
    commit = git(fork, "commit-tree", "-p", "HEAD", "-m", "Change a", tree)
    git(fork, "update-ref", f"refs/heads/done/{fork.name}", commit)


def main():
    with private_home() as scratch:
        repo = scratch / "shop"
        git(scratch, "clone", "--quiet", cached("large-repo", make_large_repo) / "shop", repo)
        ledger = Ledger()
        Yard(ledger, open_project(ledger, repo))
        forks = (scratch / f"fork-{number}" for number in itertools.count())

        def with_forkyard():
            forkyard("run", "-C", repo, "--check", "true", "Change a")

        with_forkyard()  # It also refreshes the index of the new clone.
        own, bare = medians(
            lambda: seconds(with_forkyard),
            lambda: seconds(lambda: with_bare_git(repo, next(forks))),
            rounds=3,
        )
        ratio("a run", own, bare, at_most=2, of="bare git")
