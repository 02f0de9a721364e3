"""The user's repository is read whatever its hash and its store of refs."""

import os

import pytest

from forkyard.projects.opening import open_project
from forkyard.projects.repository import Repository
from forkyard.system.errors import ForkyardError
from tests.support.merging import merge
from tests.support.repos import commit_files, git
from tests.support.runs import Yard


@pytest.fixture(params=["--object-format=sha1", "--object-format=sha256", "--ref-format=reftable"])
def folder(request, tmp_path):
    if "reftable" in request.param:
        request.getfixturevalue("new_git")
    git(tmp_path, "init", "-q", "-b", "main", request.param, "shop")
    commit_files(tmp_path / "shop", {"a.txt": "a\n\n"}, "First\n\nWhy")
    return tmp_path / "shop"


def test_every_kind_of_repository_is_read(folder):
    git(folder, "remote", "add", "origin", "git@example.com:acme/shop.git")
    git(folder, "update-ref", "refs/remotes/origin/main", "HEAD")
    git(folder, "branch", "--set-upstream-to=origin/main")
    (folder / "new.txt").touch()
    repository = Repository(folder)
    assert repository.current_branch() == "main"
    assert repository.refs("heads", "remotes") == ["main", "origin/main"]
    assert repository.branches_tracking("refs/remotes/origin/main") == ["main"]
    assert repository.remotes() == ["origin"]
    assert repository.remote_address() == "git@example.com:acme/shop.git"
    assert (repository.config("user.name"), repository.config("no.such")) == ("Dev", None)
    assert repository.recent_subjects("HEAD", 5) == ["First"]
    assert repository.message("HEAD") == "First\n\nWhy"
    assert repository.blob("HEAD:a.txt") == b"a\n\n"
    assert repository.count_uncommitted() == 1


def test_every_kind_of_repository_takes_a_run_to_its_merge(ledger, folder):
    run = Yard(ledger, open_project(ledger, folder)).run()
    merge(ledger, run.id)
    assert (folder / "a.txt").read_text() == "changed\n"


def test_a_hooks_variables_do_not_point_it_elsewhere(repo, tmp_path):
    os.environ["GIT_DIR"] = str(tmp_path / "elsewhere")
    assert Repository(repo).current_branch() == "main"


def test_a_folder_that_is_gone_is_named(tmp_path):
    with pytest.raises(ForkyardError, match="no longer exists"):
        Repository(tmp_path / "gone").remotes()
