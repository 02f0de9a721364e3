from PySide6.QtWidgets import QTextBrowser

from forkyard.settings.schema import Check
from tests.support.clicks import (
    click,
    click_row,
    find,
    pick,
    press,
    settle,
    texts,
    type_into,
    until,
)
from tests.support.diff_screens import Screen, log_lines, open_tab
from tests.support.diffs import numbered
from tests.support.repos import commit_files
from tests.support.runs import DONE
from tests.support.scripted import MARKER, rule, verdict


def rows(tab):
    """Without the times."""
    said = (tab.list.item(at).text().split(" · ") for at in range(tab.list.count()))
    return [" · ".join(part for part in parts if not part[0].isdigit()) for parts in said]


def test_a_failed_check_is_rerun_and_labelled(yard, context, show, tmp_path):
    seen = tmp_path / "seen"
    flaky = f"test -e '{seen}' || {{ touch '{seen}'; printf '\\033[31mboom\\033[0m\\n'; exit 3; }}"
    checks = [
        Check(name="flaky", cmd=flaky),
        Check(name="old", cmd="seq 200; false", required=False),
        Check(name="new", cmd="grep -qx a a.txt", required=False),
    ]
    run = yard.run(checks=checks, attempts=1)
    _, tab = open_tab(context, show, run, "checks")
    assert rows(tab) == [
        *("Attempt 1", "flaky · failed · exit 3"),
        *("old · failed · exit 1 · optional", "new · failed · exit 1 · optional"),
        *("Base commit", "flaky · passed"),
    ]
    assert log_lines(context, tab.log) == ["boom"]
    assert tab.log.canvas.line(0).spans[0].colour == 1

    def rerun(row, activate):
        until(lambda: not tab.gate.run.is_active)
        before = len(yard.history(run).checks)
        click_row(tab.list, row)
        activate()
        until(lambda: len(tab.gate.history.checks) > before and not tab.gate.run.is_active)
        return tab.gate.run.status

    assert rerun(1, lambda: click(tab, "Rerun")) == "approved"
    assert rerun(2, lambda: press(find(tab, "Rerun"), "Space")) == "approved"
    assert rerun(3, lambda: click(tab, "Rerun")) == "approved"
    assert rows(tab) == [
        "Attempt 1",
        "flaky · failed · exit 3 · flaky",
        "old · failed · exit 1 · also fails on base · optional",
        "new · failed · exit 1 · optional",
        "flaky · passed · flaky · rerun",
        "old · failed · exit 1 · also fails on base · rerun · optional",
        "new · failed · exit 1 · rerun · optional",
        *("Base commit", "flaky · passed"),
        *("old · failed · exit 1 · optional", "new · passed · optional"),
    ]
    assert len(yard.history(run).reviews) == 1

    click_row(tab.list, 1)
    assert "both passed and failed" in texts(tab) and not find(tab, "Rerun")
    press(tab.list, "Down")
    assert log_lines(context, tab.log)[-1] == "200"
    press(tab.list, "Ctrl+F")
    type_into(tab.log.find_bar.field, "99")
    until(lambda: "2 of 2" in texts(tab))
    press(tab.log.find_bar.field, "Return")
    until(lambda: "1 of 2" in texts(tab))
    assert "99" in log_lines(context, tab.log)
    assert not context.errors


def test_a_failed_set_up_shows_its_log_and_the_other_tabs_say_why_they_are_empty(
    yard, context, show
):
    yard.settings(fork={"setup": "echo no network; exit 7"})
    run = yard.run(checks=["true"])
    tabs, tab = open_tab(context, show, run, "checks")
    assert rows(tab) == ["Fork", "Set-up · failed · exit 7"]
    assert log_lines(context, tab.log) == ["no network"]
    for name, words in (("review", "Not reviewed"), ("diff", "This run changed no file")):
        tabs.show_run(run.id, name)
        until(lambda words=words: words in texts(tabs))


def test_the_review_shows_verdicts_and_leads_to_their_findings(yard, context, show):
    commit_files(yard.repo, {"a.txt": numbered(300)})
    yard.author(
        rule("(?P<all>Please address.*)", {"write": "heard.txt", "content": "{{all}}"}, DONE),
        rule("", {"write": "a.txt", "content": numbered(300, at1="one")}, DONE),
    )
    answer = (
        "It is **wrong**. <img src=x>\n{{marker}} FINDING: a.txt:250 | major | Look here.\n"
        "{{marker}} FINDING: a.txt:1 | minor | And here.\n{{marker}} REJECT: <i>Incomplete</i>"
    )
    yard.reviewer(rule(MARKER, {"say": answer}))
    run = yard.run(attempts=1)
    yard.reviewer(verdict())
    tabs, tab = open_tab(context, show, run, "review")
    until(lambda: "Rejected by judge" in texts(tab))
    for words in ("<i>Incomplete</i>", "2 findings", "Look here."):
        assert words in texts(tab)
    assert tab.findChild(QTextBrowser).toPlainText() == "It is wrong. <img src=x>"

    press(find(tab, "a.txt:250"), "Space")
    settle(context)
    assert tabs.current == "diff"
    assert Screen(context, tabs.pages["diff"].widget.viewer).current() == "line 250"

    tabs.show_run(run.id, "review")
    click(tab, "Send to author")
    until(lambda: "2 comments" in texts(tabs.talk))
    click(tabs.talk, "Send")
    until(lambda: "Approved by judge" in texts(tab))
    heard = (yard.folder(run) / "heard.txt").read_text()
    assert heard.endswith("a.txt:250\nLook here.\n\na.txt:1\nAnd here.")
    pick(find(tabs, "Review to show"), "Attempt 1")
    until(lambda: "moved on since this review" in texts(tab))
    assert not find(tab, "Send to author")

    tabs.show_run(run.id, "checks")
    until(lambda: "No checks" in texts(tabs))
    assert "passed" not in texts(tabs) and not context.errors
