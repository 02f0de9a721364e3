import subprocess
from pathlib import Path

import pytest

from forkyard.forks.access import current
from forkyard.forks.create.creation import create_fork
from forkyard.forks.freeze.freeze import freeze
from forkyard.forks.git.commits import commit_tree
from forkyard.forks.merge.fast_forward import MergeRefusedError
from forkyard.forks.merge.updating import plan_update, write_update
from forkyard.system.errors import BadInputError
from tests.forks.helpers import add_hook, changed, commit_of, merge, state_of
from tests.support.repos import commit_files, git, write_files


@pytest.fixture
def refused(ledger, project, repo):
    def attempt(fork, **options):
        before = state_of(repo)
        with pytest.raises(MergeRefusedError) as caught:
            merge(ledger, project, fork, **options)
        assert state_of(repo) == before
        return caught.value

    return attempt


def test_edits_in_other_files_stay(ledger, project, repo, fork, folder):
    write_files(repo, {"a.txt": "mine\n"})
    write_files(folder, {"b.txt": "theirs\n"})
    assert merge(ledger, project, fork) == git(repo, "rev-parse", "main")
    assert [(repo / name).read_text() for name in ("a.txt", "b.txt")] == ["mine\n", "theirs\n"]
    assert current(ledger, fork).merged_into == "main"


def test_an_edit_or_an_ignored_file_in_the_way_refuses_by_name(refused, repo, fork, folder):
    git(repo, "config", "merge.autostash", "true")
    write_files(folder, {"a.txt": "theirs\n", ".env": "theirs", "out/x": "theirs"})
    commit_files(folder, {})
    write_files(repo, {".git/info/exclude": ".env\nout\n", "a.txt": "1", ".env": "2", "out": "3"})
    assert refused(fork).files == [".env", "a.txt", "out"]


def test_a_branch_that_is_not_checked_out_moves_alone(refused, ledger, project, repo, fork, folder):
    git(repo, "branch", "release")
    write_files(folder, {"b.txt": "theirs\n"})
    before = state_of(repo)
    merge(ledger, project, fork, "release")
    assert git(repo, "show", "release:b.txt") == "theirs"
    assert state_of(repo) == before
    assert "no branch" in str(refused(fork, target="main~0"))


def test_a_branch_in_the_middle_of_a_rebase_is_refused(refused, repo, fork, folder):
    commit_files(repo, {"a.txt": "mine\n"})
    subprocess.run(["git", "rebase", "--exec", "false", "HEAD~"], cwd=repo, capture_output=True)
    write_files(folder, {"b.txt": "theirs\n"})
    assert "being rebased" in str(refused(fork))


@pytest.mark.parametrize("command", ["merge", "cherry-pick", "revert", "stash pop"])
def test_any_unfinished_git_work_refuses(refused, repo, fork, folder, command):
    git(repo, "branch", "side", commit_files(repo, {"a.txt": "side\n"}))
    write_files(repo, {"a.txt": "stashed\n"})
    git(repo, "stash")
    git(repo, "reset", "--hard", "HEAD~")
    commit_files(repo, {"a.txt": "mine\n"})
    subject = [] if command == "stash pop" else ["side"]
    assert subprocess.run(["git", *command.split(), *subject], cwd=repo).returncode
    write_files(folder, {"b.txt": "theirs\n"})
    assert "that first" in str(refused(fork))


@pytest.mark.parametrize("cause", ["filter", "lock"])
def test_a_merge_that_git_gives_up_on_changes_nothing(refused, ledger, project, repo, cause):
    commit_files(repo, {"m/t.bin": "t\n", "z": "file\n", ".gitattributes": "*.bin filter=big\n"})
    fork = create_fork(ledger, project, "x")
    (Path(fork.path) / "z").unlink()
    write_files(Path(fork.path), {"a.txt": "2", "d/e/new": "2", "m/t.bin": "2", "z/in": "2"})
    if cause == "lock":
        (repo / ".git/refs/heads/main.lock").touch()
    else:
        for key, value in (("clean", "cat"), ("smudge", "false"), ("required", "true")):
            git(repo, "config", f"filter.big.{key}", value)
    assert "Nothing was merged" in str(refused(fork))
    assert git(repo, "status", "--porcelain") == ""


def dirty_fork(ledger, project, repo):
    write_files(repo, {"a.txt": "dirty\n", "new.txt": "dirty\n"})
    (repo / "b.txt").unlink()
    fork = create_fork(ledger, project, "x", include_dirty=True)
    write_files(Path(fork.path), {"a.txt": "dirty, and more\n"})
    return fork


@pytest.mark.parametrize("since", [(), ("add", "--all"), ("commit", "--all", "-m", "Part"), None])
def test_included_files_that_are_unchanged_count_as_clean(ledger, project, repo, since):
    fork = dirty_fork(ledger, project, repo)
    if since and "commit" in since:
        git(repo, "add", "--all")
    if since is None:
        git(repo, "commit", "--allow-empty", "-m", "Moved")
    elif since:
        git(repo, *since)
    merge(ledger, project, fork)
    assert (repo / "a.txt").read_text() == "dirty, and more\n"
    assert git(repo, "ls-files").split() == ["a.txt", "new.txt"]
    assert git(repo, "status", "--porcelain") == ""


def test_included_files_are_put_back_when_git_refuses(refused, ledger, project, repo):
    fork = dirty_fork(ledger, project, repo)
    git(repo, "config", "merge.verifySignatures", "true")
    assert "signature" in str(refused(fork))
    write_files(repo, {"new.txt": "edited since\n"})
    assert refused(fork).files == ["new.txt"]


def test_bringing_in_the_target_leaves_markers_to_resolve(ledger, project, repo, fork, folder):
    tip = commit_files(repo, {"a.txt": "mine\n", "c.txt": "new\n"})
    own = commit_files(folder, {"b.txt": "committed\n"})
    write_files(folder, {"a.txt": "theirs\n"})
    brought = plan_update(ledger, fork, fork.base_commit, "main")
    assert (folder / "a.txt").read_text() == "theirs\n"
    write_update(ledger, fork, fork.base_commit, "main", tip, brought.after)
    assert (brought.base_commit, brought.conflicts) == (tip, ["a.txt"])
    assert (folder / "a.txt").read_text().endswith("theirs\n=======\nmine\n>>>>>>> main\n")
    assert own in git(folder, "rev-list", "HEAD")
    write_files(folder, {"a.txt": "both\n"})
    fork = current(ledger, fork)
    assert changed(repo, fork, freeze(ledger, fork)) == ["a.txt", "b.txt"]
    merge(ledger, project, fork)
    assert (repo / "a.txt").read_text() == "both\n"


def test_a_commit_is_the_users_signed_and_runs_no_hook(ledger, project, repo, fork, tmp_path):
    add_hook(repo, "pre-commit", "exit 1")
    key = tmp_path / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    for name, value in (("commit.gpgsign", "yes"), ("gpg.format", "ssh"), ("user.signingkey", key)):
        git(repo, "config", name, str(value))
    commit = git(repo, "cat-file", "commit", commit_of(ledger, project, fork))
    assert "author Dev <dev@example.com>" in commit
    assert "SSH SIGNATURE" in commit


def test_a_commit_without_an_identity_says_what_to_set(project, home):
    (home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    with pytest.raises(BadInputError, match=r"user\.email"):
        commit_tree(project.git(), "HEAD^{tree}", [], "x")
