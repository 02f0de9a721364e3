import os
import shutil
from pathlib import Path

import pytest

from forkyard.forks.access import current
from forkyard.forks.create.creation import create_fork
from forkyard.forks.freeze.freeze import NestedRepositoryError, freeze, peek, reset_files, settle
from forkyard.forks.freeze.shared_state import shared_changes, shared_state
from forkyard.system.errors import BadInputError, ForkyardError
from tests.forks.helpers import add_submodule, changed, on_disk, run_setup, state_of
from tests.support.repos import commit_files, git, make_repo, write_files


def test_the_change_is_all_that_differs_but_ignored_files(ledger, repo, fork, folder):
    git(repo, "config", "core.quotepath", "true")
    git(repo, "config", "status.showUntrackedFiles", "no")
    commit_files(folder, {".gitignore": "*.log\n", "committed.txt": "1"})
    latin = os.fsdecode(b"caf\xe9")
    write_files(folder, {"資料/é x.md": "2", "a.log": "3", "forced.log": "4", latin: "5"})
    git(folder, "add", "--force", "forced.log")
    (folder / "b.txt").unlink()
    before = state_of(folder)
    tree = freeze(ledger, fork)
    git(repo, "gc", "--quiet", "--prune=now")
    expected = [".gitignore", "b.txt", latin, "committed.txt", "forced.log", "資料/é x.md"]
    assert changed(repo, fork, tree) == expected
    assert state_of(folder) == before
    assert peek(ledger, fork) == tree


def test_an_edit_cannot_hide_behind_its_time_or_an_index_flag(ledger, repo, fork, folder):
    write_files(folder, {"a.txt": "x\n"})  # The same size, in the second of the checkout.
    assert changed(repo, fork, freeze(ledger, fork)) == ["a.txt"]
    git(folder, "update-index", "--assume-unchanged", "a.txt")
    git(folder, "update-index", "--skip-worktree", "b.txt")
    write_files(folder, {"b.txt": "hidden\n"})
    assert changed(repo, fork, freeze(ledger, fork)) == ["a.txt", "b.txt"]


def test_files_folders_and_links_can_replace_each_other(ledger, repo, fork, folder):
    commit_files(folder, {"src/one": "1", "docs/two": "2"})
    shutil.rmtree(folder / "src")
    shutil.rmtree(folder / "docs")
    (folder / "a.txt").unlink()
    (folder / "src").symlink_to("a.txt")
    write_files(folder, {"docs": "now a file", "a.txt/one": "now a folder"})
    tree = freeze(ledger, fork)
    git(folder, "add", "--all")
    assert tree == git(folder, "write-tree")


def test_what_the_setup_made_or_altered_is_left_out(ledger, repo, fork, folder):
    write_files(repo, {".env": "SECRET", "conf/local.ini": "x"})
    write_files(folder, {"mine.txt": "made by hand before"})
    command = "cat .env > made.txt; echo lock >> a.txt; echo lock >> b.txt"
    assert run_setup(ledger, fork, copy=[".env", "con*", "absent"], setup=command).exit_code == 0
    assert (folder / "made.txt").read_text() == "SECRET"
    assert (folder / "conf/local.ini").exists()
    assert current(ledger, fork).is_set_up
    write_files(folder, {"b.txt": "the author's\n"})
    git(folder, "add", "--all")
    assert changed(repo, fork, freeze(ledger, fork)) == ["b.txt", "mine.txt"]


def test_a_fix_made_after_a_failed_setup_is_part_of_the_change(ledger, repo, fork, folder):
    assert run_setup(ledger, fork, setup="touch half; exit 3").exit_code == 3
    assert not current(ledger, fork).is_set_up
    write_files(folder, {"a.txt": "fixed\n"})
    run_setup(ledger, fork, setup="touch whole")
    assert changed(repo, fork, freeze(ledger, fork)) == ["a.txt"]


@pytest.mark.parametrize("pattern", ["../home/.gitconfig", "/etc/hostname", ".git/config", "."])
def test_only_files_of_the_project_can_be_copied(ledger, fork, pattern):
    with pytest.raises(BadInputError, match="inside the project"):
        run_setup(ledger, fork, copy=[pattern])


def test_files_that_checks_make_stay_out_of_every_later_change(ledger, repo, fork, folder):
    write_files(folder, {"new.txt": "1"})
    frozen = freeze(ledger, fork)
    write_files(folder, {"coverage.xml": "1", "out/staged": "1"})
    git(folder, "add", "out")
    assert settle(ledger, fork, frozen) == frozen
    write_files(folder, {"coverage.xml": "2", "new.txt": "formatted"})
    altered = settle(ledger, fork, frozen)
    assert altered != frozen
    write_files(folder, {"out/by-author": "1"})
    assert changed(repo, fork, freeze(ledger, fork)) == ["new.txt", "out/by-author"]


def test_a_nested_repository_is_refused_by_name(ledger, fork, folder):
    make_repo(folder / "vendor" / "thing")
    assert peek(ledger, fork) == git(folder, "rev-parse", "HEAD^{tree}")
    for _ in ("untracked", "staged"):
        with pytest.raises(NestedRepositoryError, match="vendor/thing"):
            freeze(ledger, fork)
        git(folder, "add", "--all")


def test_a_changed_submodule_is_refused_by_name(ledger, project, repo):
    add_submodule(repo)
    fork = create_fork(ledger, project, "x")
    lib = Path(fork.path, "lib")

    def refused():
        with pytest.raises(NestedRepositoryError) as caught:
            freeze(ledger, fork)
        return caught.value.paths

    write_files(lib, {"unseen.txt": "in a submodule that is not initialised"})
    assert refused() == ["lib"]
    (lib / "unseen.txt").unlink()
    run_setup(ledger, fork, setup="git submodule update --init && touch lib/built")
    assert changed(repo, fork, freeze(ledger, fork)) == []
    write_files(lib, {"lib.txt": "edited"})
    assert refused() == ["lib"]
    commit_files(lib, {})
    commit_files(lib.parent, {})
    assert refused() == ["lib"]


def test_a_fork_without_its_link_never_uses_a_repository_above_it(ledger, fork, folder, tmp_path):
    git(tmp_path, "init", "--quiet")
    (folder / ".git").unlink()
    with pytest.raises(ForkyardError, match="lost its link"):
        freeze(ledger, fork)


def test_resetting_files_keeps_all_that_it_replaces(ledger, repo, fork, folder):
    write_files(folder, {".gitignore": "*.log\n", "kept.log": "forced", "a.txt": "one\n"})
    git(folder, "add", "--force", "kept.log")
    first, files = freeze(ledger, fork), on_disk(folder)
    git(folder, "rm", "--quiet", "--cached", "kept.log")
    write_files(folder, {"a.txt": "two\n", "later/new.txt": "later", "kept.log": "ignored now"})
    replaced = [git(folder, "hash-object", n) for n in ("a.txt", "later/new.txt", "kept.log")]
    reset_files(ledger, fork, first)
    assert on_disk(folder) == files
    assert freeze(ledger, fork) == first
    reachable = git(repo, "rev-list", "--objects", "--all")
    assert all(blob in reachable for blob in replaced)


def test_changes_to_shared_state_are_named_but_not_the_users_own(ledger, project, repo, fork):
    before = shared_state(fork)
    commit_files(Path(fork.path), {"a.txt": "on the fork's own branch"})
    commit_files(repo, {"b.txt": "by the user"})
    create_fork(ledger, project, "another")
    assert shared_changes(before, shared_state(fork)) == []
    write_files(Path(fork.path), {"a.txt": "stashed"})
    git(fork.path, "stash")
    git(fork.path, "branch", "mine")
    git(fork.path, "config", "--file", str(repo / ".git/config"), "user.name", "Agent")
    assert shared_changes(before, shared_state(fork)) == [
        'the branch "mine" was added',
        'the git setting "user.name" was changed',
        "the stash was changed",
    ]
