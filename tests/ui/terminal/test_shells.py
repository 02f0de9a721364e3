"""The Terminal dock in the whole window."""

import sys

import pytest

from forkyard.goals.actions import create_goal
from forkyard.runs.changes import unchecked_tree
from forkyard.runs.start.request import Request
from forkyard.runs.status import RunStatus
from forkyard.ui.frame import loaders
from forkyard.ui.terminal import opening
from tests.hosts.remote.conftest import sshd  # noqa: F401
from tests.runs.test_terminal import server  # noqa: F401
from tests.support.clicks import click, find, press, settle, shown, texts, until
from tests.support.commands import forkyard
from tests.support.screens import enter, shows, terminal_in
from tests.support.terminals import Terminal
from tests.support.windows import listed, run_list, says
from tests.ui.test_goals import TASKS


def opened(window, context, run):
    context.open_run(run.id, "diff")
    settle(context)
    press(run_list(window), opening.TOGGLE_KEYS)


@pytest.mark.skipif(sys.platform != "linux", reason="It needs Linux's namespaces.")
def test_a_shell_in_the_sandbox_edits_the_fork_and_writes_to_the_author(yard, window, context):
    run = yard.run(permissions="sandbox")
    dock = window.parts.docks.named["Terminal"]
    assert dock.isHidden()
    opened(window, context, run)
    view = terminal_in(window)
    assert "In the sandbox" in texts(dock)
    enter(view, f"test -e {yard.repo}/a.txt; echo checkout $? port $FORKYARD_PORT; echo 1 >mine")
    shows(view, "checkout 1 port ")
    says(window, "Not checked yet")

    press(view, "Ctrl+L")  # The window's own Ctrl+L would leave the run for the lead.
    press(view, "Ctrl+U")
    assert window.parts.centre.run.id == run.id
    press(view, opening.TOGGLE_KEYS)
    assert dock.isHidden() and run_list(window).hasFocus()
    press(run_list(window), opening.TOGGLE_KEYS)
    assert terminal_in(window) is view and view.hasFocus()

    enter(view, "echo broken-$((6 * 7))")
    shows(view, "broken-42")
    press(view, "Ctrl+Shift+A")
    click(dock, "Send to author")
    click(shown(), "Send")
    until(lambda: "Sent to the author." in context.notices)
    assert "broken-42" in forkyard("conversation", run.id).stdout
    assert yard.ended(run).status == RunStatus.APPROVED

    press(view, "Ctrl+Shift+T")
    second = until(lambda: (found := find(window, "Terminal screen")) is not view and found)
    press(second, "Ctrl+Shift+W")
    enter(until(lambda: terminal_in(window) is view and view), "exit 3")
    shows(view, "It ended with the status")
    press(view, "Return")
    until(dock.isHidden)
    assert not context.errors


@pytest.mark.slow
def test_a_shell_on_a_host_shows_its_edits_and_lets_the_run_go_on(sshd, yard, window, context):  # noqa: F811
    run = yard.run(provider="remote-runner")
    opened(window, context, run)
    view = terminal_in(window)
    says(window, "On box")
    enter(view, "echo 1 >mine")
    says(window, "Not checked yet")
    assert yard.reply(run, "Go on").status == RunStatus.APPROVED
    enter(view, "echo 2 >mine; exit 0")
    until(window.parts.docks.named["Terminal"].isHidden)
    assert unchecked_tree(yard.ledger, yard.now(run))


@pytest.mark.slow
def test_a_session_is_adopted_and_then_taken_over(server, yard, window, context):  # noqa: F811
    outside = Terminal(["claude", "Remember kiwi"], yard.repo)
    outside.wait_for("Noted the fruit.")
    outside.enter("/exit")
    outside.exit_status()
    yard.settings(permissions="auto")
    loaders.adopt_session(context, window)
    sessions = find(dialog := shown(), "Session")
    assert until(lambda: sessions.item(0)).text().endswith("ago · Remember kiwi")
    click(dialog, "Adopt")
    run = until(lambda: window.parts.centre.run)
    assert yard.ended(run).status == RunStatus.APPROVED

    click(window, "Take over")
    view = terminal_in(window)
    shows(view, "trust this folder")
    until(lambda: listed(window) == ["Remember kiwi: With you"])
    (yard.folder(run) / "by-hand").write_text("1")
    context.open_run(run.id, "diff")
    says(window, "The session is with you.")
    says(window, "2 files")
    click(window, "Close the tab")
    click(shown(), "Close it")
    assert yard.ended(run).status == RunStatus.APPROVED


def test_a_selected_goal_is_not_taken_for_a_run(yard, window, context):
    goal = create_goal(yard.ledger, yard.project, Request("Count"), TASKS)
    context.open_goal(goal.id)
    until(lambda: window.parts.centre.goal_id)
    press(run_list(window), opening.TOGGLE_KEYS)
    click(window, "Open a terminal")
    settle(context)
    assert (context.notices, context.errors) == (["Select a run first."], [])
