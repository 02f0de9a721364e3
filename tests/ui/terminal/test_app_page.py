"""Run the app, and the system's terminal where the window has none."""

import sys
from urllib.request import urlopen

import pytest

from forkyard.forks import dev_server
from forkyard.projects.settings import project_settings
from forkyard.ui.terminal import opening
from tests.forks.helpers import add_program
from tests.support.clicks import click, find, press, settle, shown, type_into, until
from tests.support.runs import DONE
from tests.support.scripted import rule
from tests.support.windows import run_list, says

SERVE = "echo ready; echo Error: no cache; exec python3 -m http.server -b 127.0.0.1 $FORKYARD_PORT"


@pytest.mark.skipif(sys.platform != "linux", reason="It needs Linux's namespaces.")
@pytest.mark.slow
def test_a_proposed_command_is_edited_and_serves_from_the_sandbox(
    yard, window, context, opened_urls
):
    package = {"write": "package.json", "content": '{"scripts": {"dev": "vite"}}'}
    yard.author(rule("", package, DONE))
    context.open_run(yard.run(permissions="sandbox").id)
    click(window, "Run the app")
    command = until(lambda: find(window, "Dev command"))
    assert until(command.text) == "npm run dev -- --port $FORKYARD_PORT"
    type_into(command, SERVE)
    press(command, "Return")
    try:
        [address] = until(lambda: opened_urls)
        with urlopen(f"{address}/package.json") as answer:
            assert b"vite" in answer.read()
        assert project_settings(yard.project).fork.dev == SERVE
        click(window, "Send errors to author")
        assert "Error: no cache" in find(shown(), "Output").toPlainText()
        click(shown(), "Cancel")
    finally:
        click(window, "Stop")
        says(window, "Stopped")
    click(window, "Run the app")  # Now that it has a command, this is the only click.
    until(lambda: len(opened_urls) == 2)
    click(window, "Stop")
    says(window, "Stopped")
    assert not context.errors


def test_without_an_emulator_the_systems_terminal_opens(yard, window, context, home, monkeypatch):
    monkeypatch.setattr(opening, "HAS_EMULATOR", False)
    add_program(home, "x-terminal-emulator", 'echo "$PWD" >~/part && mv ~/part ~/opened')
    context.open_run((run := yard.run()).id)
    settle(context)
    press(run_list(window), opening.TOGGLE_KEYS)
    until((home / "opened").exists)
    assert (home / "opened").read_text() == f"{yard.folder(run)}\n"
    assert window.parts.docks.named["Terminal"].isHidden()


def test_errors_are_taken_from_just_before_the_first():
    log = "\n".join([*"abcde", "Traceback (most recent call last):", "KeyError"])
    assert dev_server.errors_in(log) == "d\ne\nTraceback (most recent call last):\nKeyError"
    assert dev_server.errors_in("all\nis well") == "all\nis well"
