import os
import subprocess
from pathlib import Path

import pytest

from forkyard.forks.create.creation import create_fork
from forkyard.forks.freeze.freeze import freeze
from forkyard.forks.providers.registry import provider_named
from forkyard.forks.remove.restoring import restore_fork
from forkyard.system import folders
from tests.forks.helpers import changed, on_disk, remove
from tests.support.repos import commit_files, git, make_repo, write_files


@pytest.fixture
def clone(ledger, project, repo):
    commit_files(repo, {".gitignore": "node_modules\n.venv\n*.o\n"})
    write_files(repo, {"node_modules/left/index.js": "left", "src/main.o": "object"})
    return lambda **options: create_fork(ledger, project, "C", provider="copy-on-write", **options)


def test_ignored_files_come_along_and_are_the_forks_own(clone, ledger, repo):
    write_files(repo, {".venv/pyvenv.cfg": "", "untracked.txt": ""})
    make_repo(repo / "node_modules/from-git")
    (repo / "node_modules/workspace").symlink_to(repo / "src")
    os.mkfifo(repo / "node_modules/pipe")
    os.utime(repo / "src/main.o", (1000, 1000))
    source, fork = on_disk(repo), clone()
    folder = Path(fork.path)
    for absent in (".venv", "untracked.txt", "node_modules/pipe"):
        assert not (folder / absent).exists()
    assert (folder / "node_modules/from-git/.git").is_dir()
    assert (folder / "src/main.o").stat().st_mtime == 1000
    assert (folder / "node_modules/workspace").resolve() == folder / "src"
    assert "builds that point back at the source: .venv." in fork.warnings[-1]
    assert changed(repo, fork, freeze(ledger, fork)) == []
    with (folder / "node_modules/left/index.js").open("r+") as file:
        file.write("LE")
    restore_fork(ledger, remove(ledger, fork))
    assert (folder / "node_modules/left/index.js").read_text() == "left"
    assert on_disk(repo) == source


def test_it_claims_clones_only_where_the_disk_makes_them(clone, repo):
    """The other half runs with --basetemp on XFS or btrfs."""
    trial = ["cp", "--reflink=always", repo / "a.txt", folders.data("forks") / "trial"]
    has_reflinks = subprocess.run(trial, capture_output=True).returncode == 0
    steps, provider = [], provider_named("copy-on-write")
    warnings = " ".join(clone(progress=steps.append).warnings)
    assert ("copy_on_write" in provider.capabilities(repo)) == has_reflinks
    assert ("full copies" in provider.describe(repo)) != has_reflinks
    assert ("copied: 2 ignored files, 10 B" in warnings) != has_reflinks
    assert f"{'Cloning' if has_reflinks else 'Copying'} ignored files: 0 of 4" in steps


def test_an_older_commit_that_ignores_less_starts_with_no_change(clone, ledger, repo):
    fork = clone(ref="HEAD~")
    assert changed(repo, fork, freeze(ledger, fork)) == []


def test_a_cancelled_copy_leaves_nothing(clone, repo):
    def cancel(step):
        if step.endswith(" of 4"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        clone(progress=cancel)
    assert list(folders.data("forks").iterdir()) == []
    assert git(repo, "branch", "--format=%(refname:short)") == "main"
