"""Inputs of a gigabyte, or with no end. test_limits.py runs each function under a cap."""

import gzip
import itertools
import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing import connection
from pathlib import Path
from types import SimpleNamespace

from forkyard.system.errors import ForkyardError

MB = 2**20
GIGABYTE = [b"x" * MB] * 1024
NESTED = b"[" * 100_000


def refusal(read, *arguments):
    try:
        read(*arguments)
    except ForkyardError as error:
        return str(error)
    raise AssertionError("It was taken.")


def pour(write, pieces):
    with suppress(OSError):  # The reader has had enough.
        for piece in pieces:
            write(piece)


@contextmanager
def forge_that(answer):
    """`answer(path)` gives a status with any headers, and the pieces of a body."""
    from forkyard.forges.adapters.github import GitHub
    from forkyard.forges.addresses import Address
    from forkyard.forges.client import Client
    from forkyard.forges.sign_in import SignIn
    from forkyard.forges.sites import Site

    def serve():
        while True:
            with listener.accept()[0] as link:
                head, body = answer(link.recv(65536).split()[1].decode())
                head = f"HTTP/1.0 {head}\r\n\r\n".encode()
                pour(link.sendall, itertools.chain([head], body))

    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=serve, daemon=True).start()
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    client = Client(Site(url, "github"), lambda: iter([SignIn("gh", "Bearer any")]))
    yield GitHub(client, Address(url, "a/b"))


def forge_answers():
    endless, zipped = itertools.repeat(b" " * MB), itertools.repeat(gzip.compress(b" " * 30 * MB))
    for head, body, words in [
        ("200 OK", endless, "over 32 MB"),
        ("200 OK\r\nContent-Encoding: gzip", zipped, "over 32 MB"),
        ("500 Oops", endless, "over 32 MB"),
        ("302 Found\r\nLocation: /again", endless, "redirects"),
        ("200 OK", [b'{"more": ', NESTED], "did not answer as GitHub does"),
    ]:
        with forge_that(lambda _, answer=(head, body): answer) as forge:
            assert words in refusal(forge.issue, 1)
    for page, words in [([1] * 100, "over 5,000 items"), (["x" * 10 * MB], "over 64 MB")]:
        answer = '200 OK\r\nLink: </?page=2>; rel="next"', [json.dumps(page).encode()]
        with forge_that(lambda _, answer=answer: answer) as forge:
            assert words in refusal(forge.client.pages, "issues", object)


def issue_texts():
    from forkyard.forges.issues import issue_task

    def answer(path):
        if "permission" in path:
            return "200 OK", [b'{"permission": "write"}']
        when, text = "2026-01-02T03:04:05Z", f"{next(numbers)}{'x' * 70_000}"
        fields = {"id": 1, "user": {"login": "ann", "id": 1}, "html_url": "", "body": text}
        fields |= {"created_at": when, "updated_at": when}
        issue = fields | {"number": 1, "title": "Long", "state": "open", "body": text * 200}
        return "200 OK", [json.dumps([fields] * 50 if "comments" in path else issue).encode()]

    numbers = itertools.count()
    with forge_that(answer) as forge:
        for _ in range(50):  # As a schedule reads it again and again.
            issue = forge.issue(1)
        task = issue_task(forge, issue).text
    assert "The rest is too long" in task and "48 older comments" in task and len(task) < 220_000


def job_logs():
    from forkyard.forges import client

    noise = gzip.compress(b"section_start:1:" * MB)
    answer = "200 OK\r\nContent-Encoding: gzip", [*[noise] * 64, gzip.compress(b" the end")]
    with forge_that(lambda _: answer) as forge:
        log = forge.client.log("log")
    assert log.startswith("[Earlier lines") and log.endswith("the end") and len(log) < 260_000
    client._LOG_SECONDS = 0.1
    with forge_that(lambda _: ("200 OK", itertools.repeat(b"x" * MB))) as forge:
        assert "did not arrive" in refusal(forge.client.log, "log")


def reports():
    from forkyard.runs.checks.reports import REPORT_LIMIT, collect_reports
    from forkyard.settings.schema import Check

    def problems(content, size=None):
        Path("report").write_bytes(content.encode())
        os.truncate("report", size or len(content))
        fork = SimpleNamespace(path=os.getcwd(), fork=SimpleNamespace(is_on_disk=True))
        check = Check(name="test", cmd="true", report="report", coverage="report")
        return collect_reports(check, fork, Path("check.log"), passed=True)[1]

    def filled(start, piece, end=""):
        return start + piece * ((REPORT_LIMIT - len(start + end)) // len(piece)) + end

    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    laughs = f'--><!DOCTYPE a [<!ENTITY e0 "{"ha" * 500}">{laughs}]><a>&e10;</a>'
    for content, size, words in [
        ("<testsuite>", 8 * 2**30, "over the limit of 20"),
        # Expat lets entities grow to a hundred times what it has read.
        (filled("<!--", " ", laughs), None, "entities"),
        (filled("", "<testsuite>"), None, "nested"),
        (filled("<testsuite>", "<a/>", "</testsuite>"), None, "elements"),
    ]:
        assert [words in problem for problem in problems(content, size)] == [True, True], words


def requests():
    from forkyard.api.wire import answer
    from forkyard.servers.channel import Channel
    from forkyard.supervisor.desk import Desk
    from forkyard.system import supervision
    from forkyard.system.supervision import REQUEST_LIMIT, check_size

    assert b"does not understand" in answer(SimpleNamespace(perform=None), NESTED)

    source, sink = os.pipe()
    start, last = b"forkyard-link\t", b'forkyard-link\t{"n": 2}\t\n'
    lines = [start, b'{"n": 1}\t', *GIGABYTE, b"\n", start, NESTED, b"\t\n", last]
    write = os.fdopen(sink, "wb", 0).write
    threading.Thread(target=pour, args=(write, lines), daemon=True).start()
    link = Channel(os.fdopen(source, "rb"), Path(os.devnull).open("wb"), REQUEST_LIMIT)  # noqa: SIM115
    (_, body), (header, _) = itertools.islice(link.messages(60), 2)
    assert "the limit is 16" in refusal(check_size, body) and header == {"n": 2}

    listener, desk = connection.Listener("desk"), Desk("key", {}, lambda: None)
    threading.Thread(target=desk.serve, args=(listener.accept,), daemon=True).start()
    for size, pieces in [(2**30, GIGABYTE), (len(NESTED), [NESTED])]:
        with connection.Client("desk", authkey=b"key") as caller, suppress(EOFError, OSError):
            pour(partial(os.write, caller.fileno()), [size.to_bytes(4), *pieces])
            raise AssertionError(caller.recv_bytes())
    card = {"address": "desk", "key": "key", "pid": 0}
    assert "the limit is 16" in refusal(supervision.send, {"api": "x" * REQUEST_LIMIT}, card)
    assert supervision.send({}, card, 60) == {"problems": []}


def scrollback():
    from forkyard.ui.terminal.emulator import SCROLLBACK_LINES, Emulator

    terminal = Emulator(200, 50, print)
    link = b"\x1b]8;;https://example.com/%d/" + b"x" * 2000 + b"\x1b\\link\x1b]8;;\x1b\\\r\n"
    for output in [
        [b"\n" * 100_000] * 5,  # Each is a row of 200 cells, of 8 bytes each.
        GIGABYTE[:64],  # One line.
        (link % number for number in range(20_000)),
        [b"\x1b]0;", *GIGABYTE[:512], b"\x1b\\"],  # One title.
    ]:
        pour(terminal.feed, output)
        assert terminal.scroll_range()[1] < 1.1 * SCROLLBACK_LINES
    terminal.feed(b"\r\nthe end")
    assert "the end" in terminal.screen_text()


def worktreeinclude():
    from forkyard.forks.create.included import included_files

    subprocess.run(["git", "init", "-q"], check=True)
    (listing := Path(".worktreeinclude")).touch()
    os.truncate(listing, 8 * 2**30)
    assert ".worktreeinclude is over the limit of 1 MB" in refusal(included_files, Path.cwd())


if __name__ == "__main__":
    globals()[sys.argv[1]]()
