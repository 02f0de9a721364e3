from pathlib import Path

import pytest

from forkyard.forks.create.creation import create_fork
from forkyard.forks.create.included import included_files
from forkyard.system.errors import BadInputError
from tests.forks.helpers import run_setup
from tests.support.repos import commit_files, write_files

PATTERNS = "# Comment\r\n*.local.json\r\n/données/ \r\n!big.local.json\r\nnotes.txt"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_fork_gets_the_ignored_files_that_are_listed(ledger, project, repo, encoding):
    (repo / ".worktreeinclude").write_bytes(PATTERNS.encode(encoding))
    commit_files(repo, {".gitignore": "*.local.*\ndonnées/\nbuild/\n"})
    wanted = [":a.local.json", "api/db.local.json", "données/prices.csv"]
    others = ["big.local.json", "build/out.bin", "notes.txt"]
    write_files(repo, dict.fromkeys(wanted + others, ""))
    run_setup(ledger, fork := create_fork(ledger, project, "x"))
    assert [name for name in wanted + others if Path(fork.path, name).exists()] == wanted


def test_a_list_in_another_encoding_is_named(repo):
    (repo / ".worktreeinclude").write_bytes(PATTERNS.encode("latin-1"))
    with pytest.raises(BadInputError, match="worktreeinclude is not UTF-8"):
        included_files(repo)
