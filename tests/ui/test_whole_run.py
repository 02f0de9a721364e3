"""A task from prompt to reviewed diff, in the window."""

from PySide6.QtTest import QTest
from PySide6.QtWidgets import QTabBar

from forkyard.runs.status import RunStatus
from forkyard.settings.files import user_settings
from forkyard.ui.diff.tab import DiffTab
from forkyard.ui.frame.closing import ClosingDialog
from forkyard.ui.gate.checks import ChecksTab
from forkyard.ui.projects.detected import DetectedDialog
from forkyard.ui.run.details import DetailsTab
from forkyard.ui.run.price import PriceDialog
from forkyard.ui.run.questions import BudgetDialog, RejectDialog, SwitchDialog
from tests.support.clicks import (
    click,
    click_tab,
    closed,
    find,
    pick,
    press,
    shown,
    texts,
    type_into,
    until,
)
from tests.support.repos import git, make_repo
from tests.support.runs import DONE, EDIT
from tests.support.scripted import MARKER, rule, scripted_backend
from tests.support.windows import inbox, listed, new_run, says

TEST = "import unittest, greeting\nclass T(unittest.TestCase):\n  def test(self): greeting.hello\n"


def steps(window):
    return until(lambda: find(window, "Steps")).accessibleDescription()


def diff_lines(window):
    tab = window.findChild(DiffTab)
    rows = tab.viewer.canvas.feed.rows(0, 1000) if tab and tab.isVisible() else []
    return [row.new.text for row in rows if row.new]


def test_claude_authors_a_check_runs_and_codex_approves(launch, model, tmp_path):
    wrote = {"input": 1203, "output": 57, "cache_read": 4001, "cache_write": 302}
    judged = {"input": 2711, "output": 43, "cache_read": 1024}
    write = {"write": "greeting.py", "content": "hello = 'Hello'\n"}
    server = model(
        [
            rule(MARKER, {"say": "{{marker}} APPROVE"}, usage=judged),
            rule("Add a greeting", write, DONE, usage=wrote),
        ]
    )
    repo = make_repo(tmp_path / "site", {"test_greeting.py": TEST})
    window = launch(repo)
    detected = shown(DetectedDialog)
    assert "unittest" in until(lambda: find(detected, "Command of check 1")).text()
    click(detected, "Use these")
    closed(detected)

    dialog = new_run(window, "Add a greeting")
    says(dialog, "Checks: test")
    pick(find(dialog, "Author"), "claude")
    pick(find(dialog, "Reviewer"), "codex")
    type_into(find(dialog, "Model").lineEdit(), "haiku")
    pick(find(dialog, "Effort"), "high")
    click(dialog, "Start run")

    until(lambda: listed(window) == ["Add a greeting: Approved · claude → codex · +1 −0"], 240)
    says(window, "Sandboxed")
    until(lambda: "Checks 1 of 1 passed, Review codex, Approved" in steps(window))
    until(lambda: diff_lines(window) == ["hello = 'Hello'"])
    click_tab(find(window, "Run tabs", QTabBar), "Details")
    details = until(lambda: window.findChild(DetailsTab))
    says(details, "claude\nauthor\n2,406\n114\n8,002\n604\n–")
    says(details, "codex\nreview\n2,711\n43\n1,024\n")
    assert {"haiku" in each["model"] for each in server.requests if each["rule"] == 1} == {True}
    assert git(repo, "status", "--porcelain") == ""


def test_a_run_goes_on_while_the_window_is_closed(launch, yard, tmp_path):
    gate = tmp_path / "go-on"
    yard.author(rule("", {"shell": f"until [ -e {gate} ]; do sleep 0.1; done"}, EDIT, DONE))
    window = launch()
    press(new_run(window, "Change a"), "Ctrl+Return")
    until(lambda: listed(window) and "Authoring" in listed(window)[0])
    says(window, "Agents 1")
    press(window, "Ctrl+Q")
    closing = shown(ClosingDialog)
    assert "1 run will go on" in texts(closing)
    click(closing, "Close window")
    closed(window)

    window = launch()
    until(lambda: "Author writer" in steps(window) and find(window, "Cancel run"))
    gate.touch()
    until(lambda: diff_lines(window) == ["changed"] and find(window, "Merge into main"))


def test_a_request_is_answered_in_the_run_and_a_run_is_cancelled_and_resumed(window, yard):
    yard.author(rule("", {"permission": "echo <b>hi</b>"}, EDIT, DONE))
    run = yard.start()
    click(window, "1 needs you")
    centre = window.parts.centre
    assert until(lambda: find(centre, "Request")).toPlainText() == "echo <b>hi</b>"
    assert inbox(window)[0] == "Needs you: 1"
    press(window, "Ctrl+.")
    click(centre, "Resume")
    click(centre, "Deny")
    until(lambda: yard.now(run).status == RunStatus.APPROVED)
    until(lambda: not find(window, "1 needs you"))


def test_the_user_reviews_then_accepts_anyway_and_merges(window, yard):
    run = yard.run(reviewer="me")
    window.parts.context.open_run(run.id)
    says(window, "You are the reviewer")
    click(window, "Reject…")
    dialog = shown(RejectDialog)
    type_into(find(dialog, "Reason"), "Too blunt")
    press(dialog, "Ctrl+Return")
    closed(dialog)
    says(window, "Too blunt")
    click(window, "Accept anyway…")
    click(shown(), "Accept")
    click(window, "Merge into main")
    until(lambda: yard.now(run).status == RunStatus.MERGED)
    assert (yard.repo / "a.txt").read_text() == "changed\n"


def test_a_wrong_check_is_read_corrected_and_checked_again(window, yard):
    yard.settings(checks=[{"name": "types", "cmd": "false"}])
    window.parts.context.open_run(yard.run(attempts=1).id)
    says(window, "correct it under File › Project Checks")
    tab = until(lambda: window.findChild(ChecksTab))
    until(lambda: tab.isVisible() and tab.log.width() >= min(tab.width(), 600))
    yard.settings(checks=[{"name": "types", "cmd": "true"}])
    click(window, "Check again")
    until(lambda: "Checks 1 of 1 passed, Review judge, Approved" in steps(window))


def test_a_rate_limited_run_switches_to_another_backend(window, yard):
    yard.author(rule("", {"http": 429, "retry_after": 3000}))
    scripted_backend("other", [rule("", EDIT, DONE)])
    window.parts.context.reload_settings()
    run = yard.start()
    window.parts.context.open_run(run.id)
    until(lambda: yard.now(run).status == RunStatus.WAITING)
    click(window, "Switch backend…")
    dialog = shown(SwitchDialog)
    pick(find(dialog, "Backend"), "other")
    click(dialog, "From now on, do this by itself whenever a limit is reached")
    click(dialog, "Switch")
    until(lambda: yard.now(run).status == RunStatus.APPROVED)
    assert yard.now(run).author == "other" and user_settings().fallback == ["other"]


def test_a_run_over_its_budget_resumes_with_a_larger_one(window, yard):
    yard.author(rule("", EDIT, DONE), usage={"cost_usd": 40.0})
    run = yard.run(budget_usd=30.5)
    assert run.reason == "over_budget" and "$30.50" in run.detail
    yard.author(rule("", EDIT, DONE))
    window.parts.context.open_run(run.id)
    click(window, "Resume")
    dialog = shown(BudgetDialog)
    until(lambda: find(dialog, "Budget for the whole run").value() >= 80)
    click(dialog, "Resume")
    until(lambda: yard.now(run).status == RunStatus.APPROVED)


def test_a_run_whose_budget_needs_a_price_resumes_with_one(window, yard):
    yard.author(rule("", EDIT, DONE), model="my.model")
    run = yard.run(budget_usd=1)
    window.parts.context.open_run(run.id)
    click(window, "Give a price…")
    dialog = shown(PriceDialog)
    assert not dialog.submit_button.isEnabled()
    for kind, keys in (("input", "3"), ("output", "15.5")):
        QTest.keyClicks(find(dialog, f"Dollars for a million {kind} tokens"), keys)
    click(dialog, "Save and resume")
    until(lambda: yard.now(run).status == RunStatus.APPROVED)
    assert user_settings().prices["my.model"].output == 15.5
