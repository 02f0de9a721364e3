"""Which request a line typed in the terminal answers."""

import os
import pty
import select
import sys

import pytest

from forkyard.api.client import Client
from forkyard.cli import asking
from tests.support.commands import wait_for
from tests.support.presence import answer_given, ask_to_run


@pytest.fixture
def type_line(monkeypatch):
    keyboard, terminal = pty.openpty()
    with open(terminal) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        monkeypatch.setattr(asking, "is_interactive", lambda: True)
        yield lambda text: os.write(keyboard, f"{text}\n".encode())
        os.close(keyboard)


def decision(ledger, ask_id):
    return wait_for(lambda: answer_given(ledger, ask_id), 20).decision


def test_an_answer_counts_from_the_moment_its_prompt_shows(ledger, type_line, monkeypatch):
    waiting = [ask_to_run(ledger, "ada", command, run_id="run") for command in ("make", "ls")]
    decisions = []

    def answer_at_once(text, err):
        if "Allow?" in text:
            type_line("n" if decisions else "y")
            decisions.append(decision(ledger, waiting.pop(0)))

    monkeypatch.setattr(asking, "say", answer_at_once)
    asker = asking.Asker(Client(ledger), ["run"])
    asker.announce()
    asker.announce()
    assert decisions == ["allow", "deny"]


def test_what_was_typed_before_a_request_showed_does_not_answer_it(ledger, type_line):
    type_line("y")
    assert select.select([sys.stdin], [], [], 20)[0]
    ask_id = ask_to_run(ledger, "ada", "make", run_id="run")
    asking.Asker(Client(ledger), ["run"]).announce()
    type_line("n")
    assert decision(ledger, ask_id) == "deny"
