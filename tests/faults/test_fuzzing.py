"""Damaged input gives a result or a named error, in good time. FUZZ_ROUNDS tries more."""

import os
import random
import re
import shutil
import signal
from contextlib import contextmanager, suppress
from functools import partial

import httpx2
import pytest

from forkyard.forges.interface import LineComment
from forkyard.importers.ostraka.importer import import_workspace
from forkyard.system.errors import ForkyardError
from tests.faults import parsers
from tests.faults.parsers import PARSERS
from tests.forges.conftest import github, gitlab, nothing_remembered  # noqa: F401
from tests.importers.workspace import Workspace
from tests.support.gitea import WORKFLOW
from tests.support.repos import make_repo

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 20))  # For each sample.
SECONDS = float(os.environ.get("FUZZ_SECONDS", 5))  # Of CPU time, for each input.
LONG = 30_000
ODD = [
    *(bytes([each]) for each in b"\0\t\n\r\x1b \"#$%&'()*,-./:;<=>?@[\\]^`{|}~\xff"),
    *(each.encode() for each in ("\ufeff", "\u2028", "\xa0", "²", "٣", "İ", "界", "😀")),
]
VALUES = [
    *(b"null", b"true", b"-1", b"0", b"1e999", b"nan", b"9" * 30, b"9" * 5000, b"2026-01-02"),
    *(b'""', b'" "', b'"\\u0000"', b'"\\ud800"', b'"//["', b'"0001-01-01T00:00:00"'),
    *(b"[]", b"{}", b"[[1]]", b"[" * 150 + b"]" * 150, b"[" * 5000 + b"]" * 5000),
]
VALUE = re.compile(rb'"[^"\n]{0,200}"(?!:)|\d+|true|false|null|\[[^][]{0,200}\]|\{[^{}]{0,200}\}')
RARE = {
    "an open quote": (parsers.tests_of_a_change, "def test_a():\n  a  # It's " + "\\n" * 60),
    "an escaped quote": (parsers.tests_of_a_change, 'def test_a():\n  "' + '\\"' * 100_000),
    "one long word": (parsers.tests_of_a_change, "def test_a():\n  " + "a" * 200_000),
    "one long line": (parsers.failed_output, "error " + "a" * 100_000 + " connect" * 2000),
    "blank lines": (partial(parsers.manifest, "requirements.txt"), "\n" * 200_000),
    "many targets": (partial(parsers.manifest, "Makefile"), "test " * 40_000 + ":\n\ta"),
    "nested code": (partial(parsers.manifest, "conftest.py"), "a = " + "-" * 100_000 + "1"),
    "nested lists": (partial(parsers.registry_settings, ".cargo/config"), "a = " + "[" * 5000),
    "a value for a table": (parsers.settings_edit, "fork = 1"),
    "a name past ASCII": (parsers.proxy_request, b"LOOK-UP \xff"),
}


def damaged(sample, chance):
    for _ in range(chance.choice([1, 1, 2, 4])):
        start = chance.randint(0, len(sample))
        end = start + chance.choice([0, 1, 2, chance.randint(3, 30)])
        piece, odd = sample[start:end], chance.choice(ODD)
        if chance.random() < 0.3 and (values := [*VALUE.finditer(sample)]):
            (start, end), new = chance.choice(values).span(), chance.choice(VALUES)
        elif chance.random() < 0.15 and len(sample) < LONG:  # What makes a pattern backtrack.
            unit = chance.choice([piece or odd, odd + piece])
            new = unit * (chance.choice([50, 2000, LONG]) // len(unit))
        else:
            new = chance.choice([b"", odd, odd + piece, piece * 2, sample[: end - start]])
        sample = sample[:start] + new + (sample[end:] if chance.random() < 0.95 else b"")
    return sample


@contextmanager
def named_error_at_most(given):
    def stop(*_):
        pytest.fail(f"It took over {SECONDS} s.")

    before = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS)
    try:
        with suppress(ForkyardError):
            yield
    except BaseException as error:
        error.add_note(re.sub(r"(.{1,40}?)\1{20,}", r"(\1)…", repr(given))[:3000])
        raise
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


@pytest.mark.parametrize("name", PARSERS)
def test_a_parser(name, home):
    if name == "worktreeinclude":
        make_repo(home / "shop")
    for number, (read, sample) in enumerate(PARSERS[name]):
        is_text, chance = isinstance(sample, str), random.Random(f"{name} {number}")
        if name != "remote":  # Its sites are not confirmed.
            read(sample)
        for _ in range(ROUNDS):
            given = damaged(sample.encode() if is_text else sample, chance)
            with named_error_at_most(given):
                read(given.decode(errors="replace") if is_text else given)


@pytest.mark.parametrize("name", RARE)
def test_an_input_that_few_rounds_would_miss(name):
    read, given = RARE[name]
    with named_error_at_most(given):
        read(given)


def test_an_ostraka_workspace(ledger, tmp_path):
    workspace, chance = Workspace(tmp_path / "workspace"), random.Random("ostraka")
    remark = {"at": "a.txt:1", "severity": "note", "said": "Hm"}
    files = {
        "provenance.json": {"author": {"profile": "codex", "model": "gpt-5"}},
        "findings.json": [remark],
        "escalation.json": remark,
        "decision.json": {"by": "cy", "approved": True, "reason": "Yes"},
    }
    for number in range(ROUNDS):
        folder = workspace.add_run(f"t{number}-20260910T101500Z", files)
        given = {path: damaged(path.read_bytes(), chance) for path in sorted(folder.iterdir())}
        for path, content in given.items():
            path.write_bytes(content)
        with named_error_at_most(given):
            assert len(import_workspace(ledger, workspace.folder).imported) == 1
        shutil.rmtree(folder)


@pytest.mark.parametrize(
    "kind", ["github", "gitlab", pytest.param("gitea", marks=pytest.mark.forge)]
)
def test_a_forges_answers(kind, request):
    """Each is recorded once from the mock or from Gitea, and then played back with damage."""
    site, chance, recorded = request.getfixturevalue(kind), random.Random(kind), {}
    site.push("fix", {"a": "1\n", **WORKFLOW})
    site.protect("main", ["lint"])
    forge, issue = site.forge(), site.open_issue("Slow", "Very")
    pull = forge.open_pull_request("fix", "main", "Fix", "Why")
    site.play_job("2026-01-02T03:04:05.1Z section_start:1:a\r\x1b[31mFAILED\n", passes=False)
    site.set_status(pull.head, "lint", "success")
    site.forge("reviewer").post_review(pull, "commented", "No", [LineComment("a", 1, "Why?")])
    site.comment(pull.number, "Hello"), site.comment(issue, "Too"), site.label(issue, "bot")
    calls = [
        *(forge.repository, forge.open_pull_requests, forge.open_issues),
        lambda: [forge.job_log(check) for check in forge.checks(forge.pull_request(pull.number))],
        lambda: (forge.reviews(pull.number), forge.comments(pull.number)),
        lambda: forge.threads(pull.number),
        lambda: forge.protection("main"),
        lambda: (forge.issue(issue), forge.issue_comments(issue), forge.labelling(issue, "bot")),
    ]

    def answer(asked):
        key = asked.url, asked.content
        if given is None:
            recorded[key] = real.send(asked, follow_redirects=True)
        if not (known := recorded.get(key)):
            return httpx2.Response(404)
        if given is None or chance.random() < 0.5:
            return httpx2.Response(known.status_code, content=known.content)
        given.append(damaged(known.content, chance))
        return httpx2.Response(chance.choice([200] * 9 + [422]), content=given[-1])

    forge.client._answers.clear()
    with httpx2.Client() as real:
        forge.client._http = httpx2.Client(transport=httpx2.MockTransport(answer))
        for call in calls:
            given = None
            call()
            for _ in range(ROUNDS):
                with named_error_at_most(given := []):
                    call()
