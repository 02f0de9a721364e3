"""Requests over a link that drops."""

import io
import os
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from forkyard import api
from forkyard.api.encoding import loads
from forkyard.forks.records import list_forks
from forkyard.servers import client
from forkyard.servers.channel import Channel
from forkyard.servers.client import ServerClient
from forkyard.servers.receipts import UNKNOWN_FATE, Receipts
from forkyard.servers.server import LinkError, server_named
from forkyard.servers.transfers import download, upload
from forkyard.settings.files import edit_file
from forkyard.settings.toml_text import user_file
from forkyard.system import folders
from forkyard.system.errors import BadInputError
from forkyard.system.supervision import REQUEST_LIMIT
from tests.support.commands import sleepers, wait_for


@pytest.fixture
def core(box):
    with closing(ServerClient(server_named("box"))) as core:
        core.connect()
        yield core


@pytest.fixture
def pool(core):
    with ThreadPoolExecutor() as pool:
        yield pool
        core.stop_waiting()


def forks(ledger):
    with ledger.read() as db:
        return list_forks(db)


@pytest.mark.slow
def test_a_request_whose_answer_was_lost_is_carried_out_once(
    ledger, project, box, core, pool, monkeypatch
):
    box.network.loses_answers = True
    making = api.forks.create(project, "mine", "git-worktree", None, False, None)
    asked = pool.submit(core.call, making)
    wait_for(lambda: forks(ledger))
    box.network.cut()
    wait_for(lambda: "cannot be reached" in core.problem)
    monkeypatch.setattr(client, "PATIENCE_SECONDS", 5)
    box.network.mend()
    core.retry_now()
    assert [asked.result(90).id] == [fork.id for fork in forks(ledger)]
    [window] = folders.data("links").iterdir()
    wait_for(lambda: not list(window.glob("*.answer")))

    box.network.loses_answers = True  # As after sleep: nothing says that the link is dead.
    wait_for(lambda: core.problem)
    waiting = pool.submit(core.call, api.projects.known())
    core.stop_waiting()
    with pytest.raises(LinkError, match="is closed"):
        waiting.result(90)


def test_a_request_is_cancelled_there(ledger, project, core):
    edit_file(user_file(), {("fork", "setup"): "sleep 600", ("permissions",): "ask"})
    fork = core.call(api.forks.create(project, "mine", "git-worktree", None, False, None))

    def progress(_step):
        if sleepers(Path(fork.path)):
            raise InterruptedError

    with pytest.raises(InterruptedError):
        core.call(api.forks.set_up(fork), progress)
    assert not sleepers(Path(fork.path))


def test_files_and_a_port_cross_the_link_and_too_much_does_not(core, tmp_path):
    (sent := tmp_path / "it's é.bin").write_bytes(os.urandom(1_200_000))
    there = upload(core, sent, lambda _: None)
    assert (there.name, there.read_bytes()) == (sent.name, sent.read_bytes())
    download(core, there, back := tmp_path / "back", lambda _: None)
    assert back.read_bytes() == sent.read_bytes() and not there.exists()
    with pytest.raises(BadInputError, match="is not a file that is being transferred"):
        core.call(api.transfers.discard(sent))
    with pytest.raises(BadInputError, match="the limit is 16"):
        core.call(api.runs.get("x" * REQUEST_LIMIT))

    pages = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), pages) as web:
        threading.Thread(target=web.serve_forever, daemon=True).start()
        address = core.reachable(f"http://localhost:{web.server_port}/back")
        assert str(web.server_port) not in address  # That port is taken here.
        assert urllib.request.urlopen(address, timeout=60).read() == sent.read_bytes()
        web.shutdown()
    assert (
        core.reachable(f"http://localhost:{web.server_port}/back") == address and not core.problem
    )
    core.close()
    wait_for(lambda: not list(folders.data("links").iterdir()))


def test_a_request_that_is_under_way_is_waited_for_and_an_old_link_starts_none():
    first, begun, may_end = Receipts("ab", 1), threading.Event(), threading.Event()
    with ThreadPoolExecutor() as pool:
        pool.submit(first.once, 1, lambda: begun.set() or (may_end.wait(60) and b"done"))
        assert begun.wait(60)
        second = Receipts("ab", 2)
        again = pool.submit(second.once, 1, lambda: b"twice")
        may_end.set()
        assert again.result() == b"done"
    second.forget(1)
    assert first.once(1, lambda: b"twice") is None
    assert first.is_new and not second.is_new


def test_a_request_that_was_interrupted_is_not_begun_again():
    with pytest.raises(ZeroDivisionError):
        Receipts("ab", 1).once(1, lambda: 1 / 0)
    assert loads(Receipts("ab", 2).once(1, lambda: b"twice"))["error"]["message"] == UNKNOWN_FATE


def test_noise_is_passed_over_and_an_endless_message_is_not_kept():
    lines = [b"Welcome\n\xff", b'forkyard-link\t{"a": 1}\t', b"x" * 5_000_000, b"\n"]
    lines += [b"forkyard-link\t[1]\t\n", b'forkyard-link\t{"b": 2}\tbody\r\n']
    channel = Channel(io.BytesIO(b"".join(lines)), io.BytesIO(), longest=100_000)
    (first, cut), second = channel.messages(60)
    channel.close()
    assert (first, second) == ({"a": 1}, ({"b": 2}, b"body")) and 100_000 < len(cut) < 300_000
