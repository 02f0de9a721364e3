"""A pull request in the window."""

import pytest
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QListWidget, QTabBar

from forkyard import api
from forkyard.api.client import Client
from forkyard.ui.diff.tab import DiffTab
from forkyard.ui.pull_request.dialogs import AnswerDialog, LogDialog, ReviewDialog
from forkyard.ui.pull_request.tab import MERGE, PullRequestTab
from forkyard.ui.run.publishing import PullRequestForm
from tests.support import team_day
from tests.support.clicks import (
    click,
    click_tab,
    closed,
    find,
    press,
    shown,
    texts,
    type_into,
    until,
)
from tests.support.scripted import MARKER, rule
from tests.support.windows import inbox, inline, new_run, says


def stands(window, section, words):
    """Refresh stands in for the wait until the next look."""
    click(window, "Refresh")
    until(lambda: inbox(window)[0].startswith(section) and words in inbox(window)[1], 240)


@pytest.mark.slow
def test_real_agents_take_an_issue_to_a_merged_pull_request(model, gitea, yard, window):
    model(team_day.RULES)
    yard.settings(author="claude", reviewer="codex", permissions="sandbox")
    issue = team_day.prepare(gitea, yard.repo)
    yard.settings(checks=[{"name": "test", "cmd": "test -s greet.py"}])
    editor = find(starting := new_run(window, "#greet"), "Prompt")
    rows = until(lambda: find(editor, "Completions", QListWidget))
    until(lambda: rows.count() and rows.item(0).text() == f"#{issue} Greet people")
    press(editor, "Return")
    says(starting, f"Closes #{issue}")
    click(starting, "Start run")
    [run] = until(lambda: Client(yard.ledger).call(api.runs.search()))
    until(lambda: "main is protected" in texts(window), 240)
    click(window, "Use pull requests")
    click(window, "Open pull request…")
    form = inline(window, PullRequestForm)
    click(form, MERGE)
    click(form, "Push and open")
    tab, number = inline(window, PullRequestTab), issue + 1

    gitea.play_job(team_day.LOG, passes=False)
    gitea.comment(number, "Nice! Could it also <b>sing</b>?", by="stranger")
    stands(window, "Needs you", "failed")
    click(tab, "Log")
    log = shown(LogDialog)
    until(lambda: "FAILED test_greeting.py" in log.log.toPlainText())
    click(log, "Close")
    click(tab, "Send to author")
    until(lambda: len(yard.history(run).merge.published) == 2, 240)
    gitea.play_job("1 passed", passes=True)

    gitea.review(number, "REQUEST_CHANGES", "Nearly.", lines=[("greet.py", 1, team_day.REMARK)])
    tabs = find(window, "Run tabs", QTabBar)
    click_tab(tabs, "Pull request")
    stands(window, "Needs you", "2 comments")
    click(tab, "greet.py:1")
    diff = inline(window, DiffTab)
    says(diff, team_day.REMARK)
    click(diff, "Send to author")
    until(lambda: len(gitea.forge().threads(number)[0].comments) == 2, 240)
    gitea.play_job("1 passed", passes=True)
    click_tab(tabs, "Pull request")
    click(tab, "Dismiss")
    stands(window, "In review", "waits for reviewer")

    click(tab, "Answer…")
    answering = shown(AnswerDialog)
    type_into(answering.focusWidget(), "Not today.")
    click(answering, "Post")
    closed(answering)
    until(lambda: any("Not today." in each.text for each in gitea.forge().comments(number)))
    gitea.review(number, "APPROVED")
    click(window, "Refresh")
    until(lambda: yard.now(run).status == "merged", 240)
    says(find(window, "Project"), "↓")
    team_day.require_done(gitea, yard.repo, issue, number)
    assert not window.parts.context.errors


@pytest.mark.slow
def test_a_teammates_pull_request_is_reviewed_and_the_review_is_sent(gitea, yard, window):
    gitea.push("theirs", {"new.txt": "one\n"})
    number = gitea.forge("reviewer").open_pull_request("theirs", "main", "Add it", "").number
    said = "{{marker}} FINDING: new.txt:1 | major | Why one?\n{{marker}} REJECT: It is wrong."
    yard.reviewer(rule(MARKER, {"say": said}))
    [entry] = [a for a in window.findChildren(QAction) if a.text() == "Review a Pull Request…"]
    entry.trigger()
    dialog = shown(ReviewDialog)
    type_into(find(dialog, "Its number"), f"#{number}")
    click(dialog, "Review")
    click(window, "Show pull request")
    tab = inline(window, PullRequestTab)
    says(tab, "Why one?")
    assert "No conversation" not in texts(window)
    assert not gitea.forge().reviews(number)
    click(tab, "Request changes")
    says(tab, "You sent a request for changes.")
    assert [review.state for review in gitea.forge().reviews(number)] == ["changes-requested"]
