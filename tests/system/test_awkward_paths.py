"""Names that only Windows minds. Elsewhere they are files like any other."""

import os
from pathlib import Path

from forkyard.forks.create.creation import create_fork
from forkyard.forks.freeze.freeze import freeze
from forkyard.hosts.files import LocalFiles
from forkyard.hosts.git import Git
from forkyard.system.windows.paths import extended
from tests.system.children import WINDOWS

DEEP = "/".join(["a-folder-in-node_modules"] * 12) + "/index.js"


def write(folder, name):
    path = extended(f"{folder}/{name}")
    os.makedirs(os.path.dirname(path), exist_ok=True)
    Path(path).write_bytes(b"content")


def test_long_paths_and_device_names_are_listed_and_deleted(tmp_path):
    names = {DEEP, "nul", "src/aux.c", "ends in a dot."}
    for name in names:
        write(tmp_path / "fork", name)
    files, fork = LocalFiles(), str(tmp_path / "fork")
    assert names <= set(files.walk(fork))
    assert files.size(fork) >= 4 * len(b"content")
    files.delete(fork)
    assert not files.exists(fork)


def test_output_that_was_sent_to_nul_does_not_stop_a_freeze(ledger, project):
    fork = create_fork(ledger, project, "task")
    for name in ("new.txt", "nul"):
        write(fork.path, name)
    changed = Git(project.path).changed_paths(fork.base_commit, freeze(ledger, fork))
    assert changed == (["new.txt"] if WINDOWS else ["new.txt", "nul"])
