import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from sqlalchemy import update

from forkyard.forks.access import ForkInUseError, current, refresh_status
from forkyard.forks.create.creation import create_fork
from forkyard.forks.freeze.freeze import freeze
from forkyard.forks.records import get_fork
from forkyard.forks.remove import removal
from forkyard.forks.remove.cleanup import delete_leftovers
from forkyard.forks.remove.removal import FolderNotDeletedError, preview_removal, remove_fork
from forkyard.forks.remove.restoring import restore_fork
from forkyard.forks.tables import forks
from forkyard.hosts.files import LocalFiles
from forkyard.runs import actions
from forkyard.system.errors import ForkyardError
from forkyard.system.processes import is_running
from tests.forks.helpers import add_submodule, collect_garbage, on_disk, remove, run_setup, state_of
from tests.support.commands import wait_for
from tests.support.repos import commit_files, git, make_repo, write_files
from tests.support.runs import EDIT
from tests.support.scripted import rule


def assert_refused(ledger, fork, match):
    before = on_disk(fork.path)
    with pytest.raises(ForkyardError, match=match):
        remove(ledger, fork)
    assert on_disk(fork.path) == before
    assert current(ledger, fork).status == "active"


def test_only_the_exact_path_confirms(ledger, fork, folder):
    for typed in ("", fork.id, f"{folder}/", f" {folder}", str(folder.parent), fork.path.upper()):
        with pytest.raises(ForkyardError, match="not the fork's path"):
            remove_fork(ledger, fork, typed)
    assert (folder / "a.txt").exists()


@pytest.mark.parametrize("where", ["source", "parent"])
@pytest.mark.parametrize("through", ["its recorded path", "a link"])
def test_the_source_and_its_parent_are_never_removed(ledger, repo, fork, folder, where, through):
    target, before = repo if where == "source" else repo.parent, state_of(repo)
    if through == "a link":
        shutil.rmtree(folder)
        folder.symlink_to(target)
    else:
        with ledger.write() as tx:
            tx.db.execute(update(forks).values(path=str(target)))
    with pytest.raises(ForkyardError, match="the project itself"):
        remove(ledger, current(ledger, fork))
    assert state_of(repo) == before


def test_a_folder_that_forkyard_did_not_make_is_left_alone(ledger, repo, fork, folder):
    git(repo, "worktree", "remove", fork.path)
    git(repo, "worktree", "add", "--detach", fork.path)
    assert_refused(ledger, fork, "not the folder that Forkyard created")


def test_unmerged_commits_are_counted_and_stay_reachable(ledger, repo, fork, folder):
    on_branch = commit_files(folder, {"a.txt": "one\n", ".gitignore": ".env\nout/\n"})
    git(folder, "checkout", "--quiet", "--detach")
    amended = commit_files(folder, {"a.txt": "two\n"})
    git(folder, "commit", "--quiet", "--amend", "--message", "Again")
    write_files(folder, {"b.txt": "edit", "new/c.txt": "c", ".env": "key", "out/x": "x"})
    preview = preview_removal(ledger, fork)
    assert (preview.unmerged_commits, preview.uncommitted) == (2, 2)
    assert preview.not_kept == [".env", "out/"]
    remove(ledger, fork)
    git(repo, "branch", "-D", fork.branch)
    collect_garbage(repo)
    assert {on_branch, amended} <= set(git(repo, "rev-list", "--all").split())


def test_links_are_never_followed(ledger, fork, folder, tmp_path):
    write_files(tmp_path, {"outside/keep.txt": "keep"})
    write_files(folder, {".gitignore": "out\n", "out/x": ""})
    for link in ("link", "out/link"):
        (folder / link).symlink_to(tmp_path / "outside")
    remove(ledger, fork)
    assert not folder.exists()
    assert (tmp_path / "outside/keep.txt").read_text() == "keep"


def test_what_the_setup_left_running_is_ended_but_not_the_users_shell(ledger, fork, folder):
    run_setup(ledger, fork, setup="(trap '' TERM; exec sleep 300) >/dev/null 2>&1 & echo $! >pid")
    left = psutil.Process(int((folder / "pid").read_text()))
    with subprocess.Popen([sys.executable, "-c", "input()"], cwd=folder, stdin=-1) as shell:
        [stranger] = preview_removal(ledger, fork).strangers
        assert f"process {shell.pid}" in stranger
        remove(ledger, fork)
        assert (is_running(left), shell.poll()) == (False, None)
        shell.communicate(b"\n")


def test_a_submodule_is_really_removed_unless_it_holds_work(ledger, project, repo):
    add_submodule(repo)
    fork = create_fork(ledger, project, "With a library")
    folder = Path(fork.path)
    git(folder, "submodule", "update", "--quiet", "--init")
    pinned = git(folder / "lib", "rev-parse", "HEAD")
    write_files(folder, {"lib/lib.txt": "edited\n"})
    assert_refused(ledger, fork, "edits or unpushed commits in lib")
    commit_files(folder / "lib", {})
    assert_refused(ledger, fork, "edits or unpushed commits in lib")
    git(folder / "lib", "checkout", "--quiet", pinned)
    remove(ledger, fork)
    assert not folder.exists()
    assert fork.path not in git(repo, "worktree", "list")
    assert (repo / "lib/lib.txt").read_text() == "lib\n"
    restore_fork(ledger, fork)
    assert git(folder, "status", "--porcelain") == ""


def test_commits_of_a_submodule_that_was_put_away_refuse_it(ledger, project, repo):
    add_submodule(repo)
    fork = create_fork(ledger, project, "With a library")
    git(fork.path, "submodule", "update", "--quiet", "--init")
    commit_files(Path(fork.path, "lib"), {"lib.txt": "work\n"})
    git(fork.path, "rm", "--quiet", "--force", "lib")
    assert_refused(ledger, fork, "unpushed commits in .*modules/lib")


def test_an_agents_own_worktree_refuses_it_while_it_has_edits(ledger, fork, folder):
    write_files(folder, {".gitignore": ".claude\n"})
    git(folder, "worktree", "add", "--quiet", ".claude/worktrees/sub")
    write_files(folder, {".claude/worktrees/sub/a.txt": "work\n"})
    assert_refused(ledger, fork, ".claude/worktrees/sub")
    commit_files(folder / ".claude/worktrees/sub", {})
    assert remove(ledger, fork).status == "removed"


def test_a_repository_made_in_the_fork_refuses_it(ledger, fork, folder):
    make_repo(folder / "notes")
    assert_refused(ledger, fork, "unpushed commits in notes")


def test_removal_during_a_turn_is_refused(ledger, yard):
    yard.author(rule("", EDIT, {"sleep": 300}))
    run = yard.until(yard.start(), lambda run: run.step == "author")
    wait_for(lambda: (yard.folder(run) / "a.txt").read_text() == "changed\n")
    with ledger.read() as db:
        fork = get_fork(db, run.fork_id)
    with pytest.raises(ForkInUseError, match="mid-turn"):
        preview_removal(ledger, fork)
    assert_refused(ledger, fork, "mid-turn")
    actions.cancel(ledger, run.id)
    yard.ended(run)
    assert remove(ledger, fork).status == "removed"


def test_nothing_is_removed_if_the_snapshot_fails(ledger, repo, fork, folder):
    write_files(folder, {"a.txt": "work\n"})
    git(repo, "update-ref", "refs/forkyard/snapshots", "HEAD")  # No ref can be made below it.
    assert_refused(ledger, fork, "the snapshot failed")


def test_a_file_saved_after_the_snapshot_stops_the_removal(ledger, fork, folder):
    def progress(step):
        if step == "Deleting the folder":
            write_files(folder, {"a.txt": "late\n"})

    with pytest.raises(ForkyardError, match="files changed while"):
        remove_fork(ledger, fork, fork.path, progress)
    assert (folder / "a.txt").read_text() == "late\n"


def test_a_removal_that_was_killed_leaves_the_fork_whole(ledger, fork, folder):
    write_files(folder, {"a.txt": "work\n"})
    before = state_of(folder)
    script = (
        "import os, sys; from forkyard.cli.main import main;"
        "from forkyard.forks.remove import removal;"
        "removal.ForkRemoved = lambda: os._exit(9); main()"
    )
    command = [sys.executable, "-c", script, "forks", "remove", fork.id, "--confirm", fork.path]
    assert subprocess.run(command, capture_output=True).returncode == 9
    assert not folder.exists()
    assert refresh_status(ledger, fork).status == "active"
    assert state_of(folder) == before


def test_a_folder_that_stays_is_reported_and_deleted_later(ledger, fork, folder, monkeypatch):
    aside, delete = folder.parent / f".{removal.ASIDE}" / fork.id, LocalFiles.delete

    def busy(files, path):
        if path == str(aside):
            raise OSError(errno.EBUSY, os.strerror(errno.EBUSY), path)
        delete(files, path)

    with monkeypatch.context() as patch, pytest.raises(FolderNotDeletedError, match=str(aside)):
        patch.setattr(LocalFiles, "delete", busy)
        remove(ledger, fork)
    assert aside.exists()
    delete_leftovers(ledger)
    assert not aside.exists()


def test_a_missing_fork_can_be_removed_and_its_work_rebuilt(ledger, repo, fork, folder):
    commit = commit_files(folder, {"a.txt": "committed\n"})
    write_files(folder, {"b.txt": "frozen\n"})
    freeze(ledger, fork)
    shutil.rmtree(folder)
    assert preview_removal(ledger, fork).is_missing
    remove(ledger, fork)
    collect_garbage(repo)
    assert "any later edits were not saved" in restore_fork(ledger, fork).warnings[-1]
    assert git(folder, "rev-parse", "HEAD") == commit
    assert (folder / "b.txt").read_text() == "frozen\n"
