import asyncio
import shlex
import socket
import sys
from contextlib import suppress
from urllib.request import urlopen

import pytest

from forkyard.forks import dev_server
from forkyard.forks.access import host_for
from forkyard.projects.settings import UntrustedError
from forkyard.settings.files import edit_file
from forkyard.settings.toml_text import user_file
from forkyard.system.errors import ForkyardError
from tests.forks.helpers import remove
from tests.support.commands import wait_for
from tests.support.repos import write_files

SERVE = f"{shlex.quote(sys.executable)} -um http.server -b 127.0.0.1 $FORKYARD_PORT"


def start(ledger, fork, **settings):
    edit_file(user_file(), {("fork", key): value for key, value in settings.items()})
    return asyncio.run(dev_server.start(ledger, fork))


def page(fork, name):
    with suppress(OSError), urlopen(f"{dev_server.address(fork)}/{name}") as answer:
        return answer.read()


def test_it_serves_on_a_free_port_until_the_fork_is_removed(ledger, fork):
    with socket.create_server(("127.0.0.1", fork.port)):
        moved = start(ledger, fork, setup="echo built >built.txt", dev=SERVE)
    assert moved.port != fork.port
    assert wait_for(lambda: page(moved, "built.txt")) == b"built\n"
    wait_for(lambda: "GET /built.txt" in dev_server.log_path(fork).read_text())
    host_for(fork).end_processes()  # As when a run there is cancelled.
    assert page(moved, "a.txt") == b"a\n"
    remove(ledger, fork)
    assert not dev_server.is_running(fork)
    assert page(moved, "a.txt") is None


def test_a_command_that_cannot_run_says_why(ledger, repo, fork):
    with pytest.raises(ForkyardError, match="no dev command"):
        start(ledger, fork)
    write_files(repo, {".forkyard.toml": '[fork]\ndev = "touch ran"\n'})
    with pytest.raises(UntrustedError):
        start(ledger, fork)
    (repo / ".forkyard.toml").unlink()
    with suppress(ForkyardError):  # It is an error only if the command ends within a second.
        start(ledger, fork, dev="no-such-program")
    wait_for(lambda: not dev_server.is_running(fork))
    assert "no-such-program" in dev_server.log_path(fork).read_text()
