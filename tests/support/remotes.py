"""A bare repository as a checkout's upstream, and a teammate who pushes to it."""

from tests.support.repos import commit_files, git


class Origin:
    def __init__(self, repo):
        self.bare, self.clone = repo.parent / "origin.git", repo.parent / "teammate"
        git(repo, "init", "--quiet", "--bare", "--initial-branch=main", self.bare)
        git(repo, "remote", "add", "origin", self.bare)
        git(repo, "push", "--quiet", "--set-upstream", "origin", "main")
        git(repo, "clone", "--quiet", self.bare, self.clone)

    def gains(self, files):
        git(self.clone, "pull", "--quiet", "--ff-only")
        commit = commit_files(self.clone, files)
        git(self.clone, "push", "--quiet")
        return commit
