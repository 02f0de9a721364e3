"""Whatever runs in a fork, the user's hooks and git config stay as they were."""

import shutil
from pathlib import Path

import pytest

from forkyard.forks.access import ensure_present, host_for
from forkyard.forks.create.creation import create_fork
from forkyard.forks.git import own_config
from forkyard.forks.remove.restoring import restore_fork
from forkyard.forks.workspace import Workspace
from forkyard.hosts.files import LocalFiles
from forkyard.projects.opening import open_project
from tests.forks.helpers import add_hook, collect_garbage, remove
from tests.support.repos import commit_files, git, write_files

INSTALLS = """set -e
echo "$PWD/tool" >"$(git rev-parse --git-path hooks)/pre-commit"
echo "$PWD/tool" >"$(git rev-parse --git-common-dir)/hooks/pre-push"
echo '*.py' >>"$(git rev-parse --git-path info/exclude)"
git config core.hooksPath "$PWD/.githooks"
git config --global tool.path "$PWD"
git remote add upstream "$PWD"
test "$(git config core.hooksPath) $(git config tool.path)" = "$PWD/.githooks $PWD"
"""


def in_fork(fork, script):
    done = host_for(fork).run(["sh", "-c", script], cwd=fork.path)
    assert done.exit_code == 0, done.stderr
    return done.stdout.decode().strip()


def users_git(repo, home):
    folders = (repo / ".git/hooks", repo / ".git/info", home / "hooks")
    files = [repo / ".git/config", home / ".gitconfig", *(p for f in folders for p in f.glob("*"))]
    return {file: file.read_bytes() for file in files}


@pytest.mark.parametrize("hooks_path", [None, "~/hooks"])
def test_what_a_fork_installs_stays_there(ledger, project, repo, home, hooks_path):
    write_files(home, {"hooks/pre-commit": "mine\n"})
    (repo / ".git/hooks/pre-commit").symlink_to(home / "hooks/pre-commit")
    if hooks_path:
        git(repo, "config", "--global", "core.hooksPath", hooks_path)
    before = users_git(repo, home)

    fork = create_fork(ledger, project, "Installs")
    in_fork(fork, INSTALLS)
    in_fork(restore_fork(ledger, remove(ledger, fork)), INSTALLS)

    assert users_git(repo, home) == before


def test_a_fork_follows_the_users_later_settings(fork, repo):
    git(repo, "config", "shop.local", "1")
    git(repo, "config", "--global", "shop.global", "2")

    asked = "git config shop.local; git config shop.global; git config --global user.name"
    assert in_fork(fork, asked).split() == ["1", "2", "Dev"]


def test_a_test_suite_with_a_home_of_its_own_reads_that_ones_config(fork, repo, tmp_path):
    git(repo, "config", "--global", "shop.whose", "user")
    write_files(tmp_path, {"other/.gitconfig": "[shop]\nwhose = suite\n"})

    assert in_fork(fork, f"HOME={tmp_path}/other git config --get-all shop.whose") == "suite"


def test_an_agents_commit_runs_the_users_hook(ledger, project, repo):
    add_hook(repo, "pre-commit", "touch hook-ran")
    fork = create_fork(ledger, project, "Commits")

    in_fork(fork, "git commit -q --allow-empty -m Work")

    assert Path(fork.path, "hook-ran").exists()


def test_refs_and_objects_are_still_shared_when_either_side_packs_them(fork, repo):
    write_files(repo, {"staged.txt": "only in the index\n"})
    git(repo, "add", "staged.txt")
    tip = in_fork(
        fork, "git commit -q --allow-empty -m Work; git gc -q --prune=now; git rev-parse HEAD"
    )
    assert git(repo, "rev-parse", fork.branch) == tip
    assert git(repo, "show", ":staged.txt") == "only in the index"

    main = commit_files(repo, {"b.txt": "b\n"})
    collect_garbage(repo)
    assert in_fork(fork, "git rev-parse HEAD main").split() == [tip, main]


@pytest.mark.usefixtures("new_git")
def test_a_repository_of_another_format(ledger, tmp_path):
    git(tmp_path, "init", "-q", "--ref-format=reftable", "--object-format=sha256", "new")
    commit_files(repo := tmp_path / "new", {"a.txt": "a\n"})
    fork = create_fork(ledger, open_project(ledger, repo), "Reftable")

    tip = in_fork(fork, "git commit -q --allow-empty -m Work; git rev-parse HEAD")

    assert git(repo, "rev-parse", fork.branch) == tip


def test_a_fork_of_an_earlier_release_gets_its_own_when_it_is_next_used(ledger, fork, repo, home):
    entry = Path(Workspace(fork).git_folder)
    (entry / "commondir").write_text("../..\n")
    shutil.rmtree(entry / "forkyard-common")
    (entry / "forkyard-separate").unlink()
    before = users_git(repo, home)

    in_fork(ensure_present(ledger, fork), INSTALLS)

    assert users_git(repo, home) == before


def test_without_links_the_global_config_is_still_safe(ledger, project, home, monkeypatch):
    monkeypatch.setattr(own_config, "_can_link", lambda folder: False)
    fork = create_fork(ledger, project, "No links")

    assert in_fork(fork, "git config --global shop.x 1; git config user.name") == "Dev"
    assert "shop" not in (home / ".gitconfig").read_text()


def test_the_users_git_works_while_a_fork_writes_each_file(ledger, project, repo, monkeypatch):
    def write_slowly(files, path, content):
        write(files, path, b"")
        listed.append(git(repo, "worktree", "list"))
        write(files, path, content)

    write, listed = LocalFiles.write, []
    monkeypatch.setattr(LocalFiles, "write", write_slowly)
    fork = create_fork(ledger, project, "one")
    assert fork.path in listed[-1]
