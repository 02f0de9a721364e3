"""Forks on an SSH host, outside any run."""

import asyncio
import random
import shutil
from pathlib import Path

import pytest

from forkyard.forks.access import current, host_for
from forkyard.forks.create.creation import create_fork
from forkyard.forks.create.setup import require_set_up
from forkyard.forks.freeze.freeze import NestedRepositoryError, freeze
from forkyard.forks.providers.registry import provider_named
from forkyard.forks.remove.removal import preview_removal, remove_fork
from forkyard.forks.remove.restoring import restore_fork
from forkyard.hosts.remote import transfer
from forkyard.projects.opening import open_project
from forkyard.settings.schema import ForkSettings
from forkyard.system.errors import ForkyardError
from forkyard.system.processes import working_in
from tests.support.repos import commit_files, git, write_files

REMOTE = "remote-runner"


@pytest.fixture
def packs(monkeypatch):
    """The size of each pack that travels."""
    sizes, run = [], transfer._git

    def measured(repository, arguments, stdin, stdout):
        run(repository, arguments, stdin, stdout)
        if arguments[0] == "pack-objects":
            sizes.append(stdout.tell())

    monkeypatch.setattr(transfer, "_git", measured)
    return sizes


def test_only_missing_objects_travel(sshd, ledger, project, repo, packs):
    noise = random.Random(1).randbytes
    commit_files(repo, {f"data/{number}": noise(10_000) for number in range(120)})
    fork = create_fork(ledger, project, "one", provider=REMOTE)
    create_fork(ledger, project, "two", provider=REMOTE)
    assert len(packs) == 1 and packs.pop() > 1_200_000
    commit_files(repo, {"data/later": "small"})
    create_fork(ledger, project, "three", provider=REMOTE)
    assert packs.pop() < 2000

    write_files(Path(fork.path), {"data/new": noise(100_000), "data/7": "edited"})
    tree = freeze(ledger, fork)
    assert git(repo, "show", f"{tree}:data/7") == "edited"
    assert 100_000 < sum(packs) < 120_000  # The change once, though the snapshot has it too.
    assert git(repo, "branch", "--format=%(refname:short)") == "main"
    assert len(git(repo, "worktree", "list").splitlines()) == 1
    assert sshd.logins == 1


def test_a_removal_needs_the_remote_path_ends_processes_and_is_undone(sshd, ledger, project, repo):
    commit_files(repo, {".gitignore": ".env\n"})
    write_files(repo, {"app/.env": "KEY=1\n"})
    sshd.register(copy_files=True)
    fork = create_fork(ledger, project, "it's $(mine)", provider=REMOTE)
    folder, outside = Path(fork.path), sshd.home / "outside"
    settings = ForkSettings(copy=["app/.env"], setup="sleep 600 >/dev/null 2>&1 &")
    asyncio.run(require_set_up(ledger, fork, settings))
    assert (folder / "app/.env").read_text() == "KEY=1\n"
    assert provider_named(REMOTE).machine(fork) == "127.0.0.1"
    handed = Path(host_for(fork).put_file(repo / "a.txt"))
    commit = commit_files(folder, {"a.txt": "committed\n"})
    write_files(folder, {'資料/é "x"\n.md': b"\xff\r\n"})
    write_files(outside, {"precious": "stays"})
    (folder / "link").symlink_to(outside)

    preview = preview_removal(ledger, fork)
    assert (preview.uncommitted, preview.unmerged_commits) == (2, 1)
    assert preview.not_kept == ["app/.env"]
    with pytest.raises(ForkyardError, match="not the fork's path"):
        remove_fork(ledger, fork, str(folder.parent))
    assert list(working_in(folder))
    assert remove_fork(ledger, fork, fork.path).status == "removed"
    assert not (folder.exists() or handed.exists() or list(working_in(folder.parent)))
    assert (outside / "precious").exists()

    shutil.rmtree(sshd.home / "forkyard")
    assert restore_fork(ledger, fork).status == "active"
    assert (folder / '資料/é "x"\n.md').read_bytes() == b"\xff\r\n"
    assert (folder / "link").readlink() == outside
    assert git(folder, "rev-parse", "HEAD") == commit
    assert git(folder, "branch", "--show-current") == fork.branch

    folder.rename(sshd.home / "moved")
    folder.symlink_to(sshd.home / "moved")
    with pytest.raises(ForkyardError, match="not the folder that Forkyard created"):
        remove_fork(ledger, fork, fork.path)


def test_a_shallow_clone_is_sent_and_work_beside_a_nested_repository_comes_home(
    sshd, ledger, repo, tmp_path
):
    first = git(repo, "rev-parse", "HEAD")
    commit_files(repo, {"a.txt": "second\n", ".gitattributes": "b.txt filter=lfs\n"})
    clone = tmp_path / "clone"
    git(tmp_path, "clone", "-q", "--depth=1", repo.as_uri(), str(clone))
    project = open_project(ledger, clone)
    fork = create_fork(ledger, project, "shallow", provider=REMOTE)
    assert fork.warnings == ("Git LFS files are only pointers on box.",)
    write_files(Path(fork.path), {"a.txt": "third\n"})
    git(fork.path, "init", "-q", "nested")
    with pytest.raises(NestedRepositoryError):
        freeze(ledger, fork)
    snapshot = f"refs/forkyard/snapshots/{fork.id}/{current(ledger, fork).snapshot_id}"
    assert git(clone, "show", f"{snapshot}:files/a.txt") == "third"

    git(clone, "fetch", "-q", "--unshallow")
    older = create_fork(ledger, project, "older", provider=REMOTE, ref=first)
    assert Path(older.path, "a.txt").read_text() == "a\n"
