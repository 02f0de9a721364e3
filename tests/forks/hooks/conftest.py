import sys
from pathlib import Path

import pytest

from forkyard.forks.create.creation import create_fork
from forkyard.forks.freeze.freeze import freeze
from forkyard.forks.hooks.pre_commit import staged_for_hook
from forkyard.forks.workspace import Workspace
from tests.support.repos import write_files

collect_ignore_glob = ["test_*.py"] if sys.platform == "win32" else []


class Change:
    """A fork in which the test plays the author."""

    def __init__(self, ledger, project, **where):
        self._ledger, self.fork = ledger, create_fork(ledger, project, "Change", **where)
        self.folder, self.workspace = Path(self.fork.path), Workspace(self.fork)

    def shell(self, script):
        done = self.workspace.host.run(["sh", "-ec", script], cwd=self.fork.path)
        assert done.exit_code == 0, done.stderr
        return done.stdout.decode().strip()

    def staged(self):
        return staged_for_hook(self.workspace, self.fork.base_commit, self.tree())

    def tree(self):
        return freeze(self._ledger, self.fork)

    def hook(self, files=None):
        """Whether the hook passes, and what it printed."""
        write_files(self.folder, files or {})
        with self.staged() as (host, command):
            done = host.run(host.shell(command), cwd=self.fork.path)
        return done.exit_code == 0, (done.stdout + done.stderr).decode().strip()


@pytest.fixture(params=["plain", "sandbox"] if sys.platform == "linux" else ["plain"])
def new_change(request, ledger, project):
    return lambda: Change(ledger, project, sandboxed=request.param == "sandbox")
