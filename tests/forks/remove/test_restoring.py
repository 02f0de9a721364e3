import os
import subprocess
from pathlib import Path

import pytest

from forkyard.forks.access import current
from forkyard.forks.create.creation import create_fork
from forkyard.forks.remove import cleanup
from forkyard.forks.remove.restoring import restore_fork
from forkyard.system.errors import ForkyardError
from tests.forks.helpers import collect_garbage, merge, on_disk, remove, state_of
from tests.support.repos import commit_files, git, write_files


@pytest.fixture
def round_trip(ledger, repo, fork, folder):
    def go():
        before, source = state_of(folder), state_of(repo)
        status = git(folder, "status", "--porcelain")
        remove(ledger, fork)
        assert not folder.exists()
        collect_garbage(repo)
        assert restore_fork(ledger, fork).status == "active"
        assert (state_of(folder), git(folder, "status", "--porcelain")) == (before, status)
        assert state_of(repo) == source
        git(repo, "fsck", "--no-dangling")

    return go


def test_every_byte_mode_and_staged_version_comes_back(round_trip, repo, folder):
    git(repo, "config", "filter.shout.clean", "tr a-z A-Z")
    git(repo, "config", "--global", "safe.bareRepository", "explicit")
    git(repo, "config", "--global", "core.symlinks", "false")
    attributes = "*.txt text=auto eol=lf\n*.loud filter=shout\n*.id ident\n"
    commit_files(folder, {".gitattributes": attributes, "gone.txt": "gone\n"})
    write_files(folder, {"a.txt": "staged\n", "later.txt": "intended\n"})
    git(folder, "add", "a.txt")
    git(folder, "add", "--intent-to-add", "later.txt")
    odd_names = ("資料/é x.md", os.fsdecode(b"caf\xe9"), "-rf", "line\nbreak", "*", ":(top)x")
    write_files(folder, dict.fromkeys(odd_names, "odd"))
    write_files(folder, {"a.txt": "one\r\ntwo\n", "x.loud": "quiet", "x.id": "$Id: 1 $"})
    write_files(folder, {"data.bin": bytes(range(256)), "run.sh": "", "locked/key": "secret"})
    (folder / "gone.txt").unlink()
    (folder / "empty/inner").mkdir(parents=True)
    (folder / "dangling").symlink_to("nowhere")
    for name, mode in {"run.sh": 0o755, "locked/key": 0o400, "locked": 0o500}.items():
        (folder / name).chmod(mode)
    round_trip()
    round_trip()
    assert git(folder, "show", ":a.txt") == "staged"


def test_a_tracked_file_in_an_ignored_folder_is_kept(ledger, fork, folder):
    commit_files(folder, {"build/kept": "old"})
    write_files(folder, {".gitignore": "build/\n", "build/kept": "edited", "build/junk": "junk"})
    write_files(folder, {"build/deep/forced": "forced"})
    git(folder, "add", "--force", "build/deep/forced")
    write_files(folder, {"build/deep/forced": "forced, then edited"})
    before = on_disk(folder)
    restore_fork(ledger, remove(ledger, fork))
    assert on_disk(folder) == {path: was for path, was in before.items() if path != "build/junk"}


@pytest.mark.parametrize("operation", ["merge", "rebase"])
def test_a_conflict_that_is_half_resolved_can_be_finished(round_trip, repo, folder, operation):
    commit_files(repo, {"a.txt": "main\n"})
    commit_files(folder, {"a.txt": "fork\n"})
    commit_files(folder, {"b.txt": "later\n"})
    assert subprocess.run(["git", operation, "main"], cwd=folder, capture_output=True).returncode
    write_files(folder, {"a.txt": "both\n"})
    round_trip()
    git(folder, "add", "a.txt")
    git(folder, "-c", "core.editor=true", operation, "--continue")
    assert [git(folder, "show", f"HEAD:{name}.txt") for name in "ab"] == ["both", "later"]


def test_a_sparse_checkout_stays_sparse(round_trip, folder):
    commit_files(folder, {"in/x": "x", "out/y": "y"})
    git(folder, "sparse-checkout", "set", "in")
    round_trip()
    assert git(folder, "sparse-checkout", "list") == "in"


def test_a_branch_that_was_put_to_other_use_is_not_moved(ledger, repo, fork, folder):
    commit = commit_files(folder, {"a.txt": "fork\n"})
    remove(ledger, fork)
    git(repo, "branch", "--force", fork.branch, "main")
    assert "HEAD is detached" in restore_fork(ledger, fork).warnings[-1]
    assert git(folder, "rev-parse", "HEAD") == commit
    assert git(repo, "rev-parse", fork.branch) == fork.base_commit


def test_restoring_overwrites_nothing(ledger, fork, folder):
    with pytest.raises(ForkyardError, match="was not removed"):
        restore_fork(ledger, fork)
    remove(ledger, fork)
    write_files(folder, {"a.txt": "someone else's"})
    with pytest.raises(ForkyardError, match="other files at"):
        restore_fork(ledger, fork)
    assert (folder / "a.txt").read_text() == "someone else's"


def test_clean_up_takes_only_what_is_merged_and_holds_nothing_else(ledger, project, repo):
    names = ("merged", "squashed", "edited", "late", "unmerged", "undone")
    made = {name: create_fork(ledger, project, name) for name in (*names, "fresh")}
    for name in names:
        write_files(Path(made[name].path), {name: name})
    for name in ("merged", "edited", "late", "undone"):
        merge(ledger, project, made[name])
    git(repo, "reset", "--quiet", "--hard", "HEAD~")
    commit_files(repo, {"squashed": "squashed"})
    write_files(Path(made["edited"].path), {"more": "more"})
    found = cleanup.find_candidates(ledger, project.id)
    assert {each.fork.name for each in found} == {"merged", "squashed", "late"}
    assert all(each.size > 0 for each in found)
    write_files(Path(made["late"].path), {"more": "more"})
    assert cleanup.clean_up(ledger, found) == {
        made["late"].path: "It was changed after it was listed."
    }
    gone = {name for name, fork in made.items() if not os.path.exists(fork.path)}
    assert gone == {"merged", "squashed"}
    assert made["merged"].branch not in git(repo, "branch")


def test_only_old_snapshots_are_deleted(ledger, project, repo, fork, folder):
    commit_files(folder, {"a.txt": "committed\n"})
    write_files(folder, {"b.txt": "only in the snapshot\n"})
    remove(ledger, fork)
    with ledger.read() as db:
        assert cleanup.old_snapshots(db, project.id, ledger.clock() - cleanup.DAY) == []
        old = cleanup.old_snapshots(db, project.id, ledger.clock())
    cleanup.delete_snapshots(ledger, old)
    assert git(repo, "for-each-ref", "refs/forkyard/snapshots") == ""
    assert current(ledger, fork).snapshot_id is None
    assert "Rebuilt from its last commit" in restore_fork(ledger, fork).warnings[-1]
    assert [(folder / name).read_text() for name in ("a.txt", "b.txt")] == ["committed\n", "b\n"]
