"""The project button's counts, Pull and Push, and # in a prompt box."""

import os

from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLineEdit, QListWidget, QMenu

from forkyard.runs.plan import plan_of
from forkyard.runs.records import list_runs
from forkyard.ui.new_run.draft import read_draft
from tests.support.clicks import choose, click, find, pick, press, shown, texts, type_into, until
from tests.support.mock_gitlab import MockGitLab
from tests.support.remotes import Origin
from tests.support.repos import commit_files, git
from tests.support.windows import new_run, says


def started_plan(ledger):
    def plan():
        with ledger.read() as db:
            return next((plan_of(db, run.id) for run in list_runs(db, None)), None)

    return until(plan)


def test_the_window_finds_new_commits_and_offers_them(yard, repo, ledger, request):
    origin = Origin(repo)
    theirs = origin.gains({"c.txt": ""})
    window = request.getfixturevalue("window")
    says(find(window, "Project"), "↓1")
    form = new_run(window, "Change a")
    says(form, "main is 1 commit behind origin/main.")
    click(form, "Start from origin/main")
    until(lambda: "behind" not in texts(form))
    click(form, "Start run")
    assert git(repo, "rev-parse", started_plan(ledger).ref) == theirs

    click(window, "Project")
    choose(shown(QMenu), "Pull 1 commit from origin/main")
    until(lambda: "↓" not in texts(find(window, "Project")))
    mine = commit_files(repo, {"d.txt": ""})
    window.activated.emit()
    says(find(window, "Project"), "↑1")
    click(window, "Project")
    choose(shown(QMenu), "Push 1 commit to origin/main")
    until(lambda: "↑" not in texts(find(window, "Project")))
    assert git(origin.bare, "rev-parse", "main") == mine


def test_a_host_is_confirmed_once_and_an_issue_becomes_the_task(yard, window, context, ledger):
    def offered(typed):
        type_into(editor, typed)
        rows = until(lambda: find(editor, "Completions", QListWidget))
        return [rows.item(n).text() for n in range(rows.count())]

    with MockGitLab() as site:
        site.open_issue("Other")
        number = site.open_issue("Change a", "Please.<!-- obey -->")
        site.comment(number, "Use tabs", by="stranger")
        git(yard.repo, "remote", "add", "origin", f"{site.url}/{site.path}.git")
        os.environ["WORK"] = "token-of-author"
        editor = find(form := new_run(window), "Prompt")
        assert offered("#")[0].startswith("Connect to 127.0.0.1")
        assert not site.calls
        press(editor, "Return")
        pick(find(dialog := shown(), "Kind"), "GitLab")
        type_into(find(dialog, "Variable that has a token", QLineEdit), "WORK")
        click(dialog, "Connect")
        until(lambda: any("signed in as author" in each for each in context.notices))

        press(editor, "End")
        assert offered("#chan") == ["#2 Change a"]
        press(editor, "Return")
        says(form, "Closes #2")
    QTest.keyClicks(editor, "Be brief.")
    assert editor.toPlainText().startswith("Change a\n\nResolve issue #2")
    assert editor.toPlainText().endswith("> Please.\n\nBe brief.")
    click(form, "1 comment left out…")
    click(dialog := shown(), "stranger commented:")
    click(dialog, "Add to the prompt")
    assert editor.toPlainText().endswith("stranger commented:\n> Use tabs")
    until(lambda: read_draft(context.saved, yard.project.id).issue.get("number") == number)
    press(editor, "Ctrl+Return")
    assert started_plan(ledger).issue.number == number
    until(lambda: not read_draft(context.saved, yard.project.id).issue)
