import sys
from types import SimpleNamespace

import pytest

from forkyard.forks import programs
from tests.forks.helpers import add_program


@pytest.mark.skipif(sys.platform != "linux", reason="Ptyxis is a Linux program.")
def test_ptyxis_opens_a_new_window_in_the_fork(home, repo, monkeypatch):
    add_program(home, "ptyxis", f'echo "$@" > {home}/asked')
    monkeypatch.setattr(programs, "_TERMINALS", programs._TERMINALS[1:])  # Without Debian's.
    fork = SimpleNamespace(is_on_disk=True, path=str(repo), source=repo, port=1)
    programs.open_terminal(fork, [])
    assert (home / "asked").read_text() == f"--new-window --working-directory={repo}\n"
