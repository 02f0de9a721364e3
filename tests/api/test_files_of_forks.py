"""A run's files are read and written the same way wherever its fork is."""

import sys

import pytest

from forkyard import api
from forkyard.api.client import Client
from forkyard.api.run_diff import ALL
from forkyard.forks.records import get_fork
from forkyard.forks.remove.removal import remove_fork
from forkyard.hosts.git import Git, GitError
from forkyard.system.errors import BadInputError
from tests.hosts.remote.conftest import sshd  # noqa: F401
from tests.support.repos import commit_files
from tests.support.scripted import register

AUTHOR = """echo needle >new.txt; mkdir build; echo private >build/out.log; mkfifo build/pipe
ln -s {0} out; ln -s {0} build/out; ln -s {0}/secret build/link; echo Done"""


@pytest.mark.skipif(sys.platform != "linux", reason="The sandbox needs Linux.")
@pytest.mark.parametrize("where", ["sandbox", "remote"])
def test_files_are_read_but_never_through_a_link(yard, tmp_path, request, where):
    (outside := tmp_path / "outside").mkdir()
    (outside / "secret").write_text("needle")
    commit_files(yard.repo, {".gitignore": "build\n"})
    author = register("shell", kind="command", command=["sh", "-c", AUTHOR.format(outside)])
    if where == "remote":
        request.getfixturevalue("sshd")
    asked = {"host": "box"} if where == "remote" else {"permissions": "sandbox"}
    run, core = yard.run(author=author, reviewer="me", **asked), Client(yard.ledger)

    def files():
        found = core.call(api.run_diff.read(run.id, ALL)).files
        return str(found.repository), found.new

    def read(path):
        return core.call(api.files.read(run.id, *files(), path))

    assert [hit.path for hit in core.call(api.files.search(*files(), "needle"))] == ["new.txt"]
    assert core.call(api.files.ignored(run.id)) == ["build/"]
    log = read("build/out.log")
    assert log.content == b"private\n" and not Git(yard.repo).maybe("show", log.version.blob)
    assert read("build/link").content == f"{outside}/secret".encode()
    for path in ("out/secret", "build/out/secret", "build", ".git", "build/none"):
        with pytest.raises(BadInputError, match="has no file"):
            read(path)
    with pytest.raises(GitError, match="unsupported file type"):
        read("build/pipe")
    core.call(api.review.write_file(run.id, "b.txt", read("b.txt").version.blob, b"mine\n"))
    assert read("b.txt").content == b"mine\n"

    with yard.ledger.read() as db:
        fork = get_fork(db, run.fork_id)
    remove_fork(yard.ledger, fork, fork.path)
    assert read("new.txt").content == b"needle\n" and core.call(api.files.ignored(run.id)) == []
