import pytest
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QMenu

from forkyard.runs.actions import reply
from forkyard.ui.diff.comments.cards import NoteCard
from tests.support.clicks import (
    choose,
    click,
    find,
    pick,
    press,
    settle,
    shown,
    texts,
    type_into,
    until,
)
from tests.support.diff_screens import Screen, open_tab
from tests.support.diffs import numbered
from tests.support.repos import commit_files, git
from tests.support.runs import DONE
from tests.support.scripted import MARKER, python_backend, rule


def write(name, content):
    return {"write": name, "content": content}


@pytest.fixture
def open_diff(context, show):
    def open_diff(run):
        tabs, tab = open_tab(context, show, run, "diff")
        return tabs, Screen(context, tab.viewer)

    yield open_diff
    assert not context.errors


def cards(screen):
    settle(screen.context)
    visible = (card for card in screen.canvas.findChildren(NoteCard) if card.isVisible())
    return sorted(visible, key=lambda card: card.y())


def said(screen):
    return [" ".join(texts(card).split("\n")[:3]) for card in cards(screen)]


def test_comments_and_findings_reach_the_author_as_one_reply(yard, open_diff, context):
    commit_files(yard.repo, {"a.txt": numbered(9)})
    findings = ["a.txt:5 | major | <b>Why</b> five?", "gone.txt:3 | minor | Stale.", "Add a test."]
    answer = "".join(f"{{{{marker}}}} FINDING: {finding}\n" for finding in findings)
    yard.reviewer(rule(MARKER, {"say": answer + "{{marker}} APPROVE"}))
    yard.author(
        rule("(?P<all>Thanks.*)", write("heard.txt", "{{all}}"), DONE),
        rule("", write("a.txt", numbered(9, at5="five")), DONE),
    )
    run = yard.run()
    tabs, screen = open_diff(run)
    assert said(screen) == [
        "judge · minor · gone.txt:3 Stale.",
        "judge · note Add a test.",
        "judge · major <b>Why</b> five?",
    ]
    screen.keys("R")
    assert "No comment waits" in context.notices[-1]

    screen.keys("Shift+N", "Down", "Return")
    assert QApplication.focusWidget().text() == "Add to reply"
    press(QApplication.focusWidget(), "Space")
    until(lambda: said(screen)[-1] == "judge · major · in your reply <b>Why</b> five?")

    screen.click(screen.row("line 5"), x=screen.canvas.panes()[0].text_left - 12)
    type_into(find(tabs, "Comment"), "Keep this")
    click(tabs, "Add comment")
    until(lambda: len(cards(screen)) == 4)
    click(tabs, "Edit")
    QTest.keyClicks(find(tabs, "Comment"), " line")
    press(find(tabs, "Comment"), "Ctrl+Return")
    until(lambda: "You · in your reply Keep this line" in said(screen))

    for line, text, ending in (("line 7", "Oops", "Discard"), ("line 8", "No", "Add comment")):
        screen.click(screen.row(line))
        screen.keys("C")
        type_into(find(tabs, "Comment"), text)
        click(tabs, ending)
    until(lambda: said(screen)[-1] == "You · in your reply No")
    click(cards(screen)[-1], "Remove")
    until(lambda: len(cards(screen)) == 4)

    screen.click(screen.row("line 2"))
    screen.keys("Return")
    type_into(find(tabs, "Comment"), "Typed, then left")
    tabs.show_run(run.id, "checks")
    settle(context)
    tabs.show_run(run.id, "diff")
    until(lambda: "Send 3 comments" in texts(tabs))

    type_into(find(tabs, "Message"), "Thanks.")
    click(tabs.talk, "Send")
    until(lambda: not yard.history(run).reading.comments)
    assert yard.ended(run).status == "approved"
    assert (yard.folder(run) / "heard.txt").read_text().split("\n\n") == [
        "Thanks.",
        "a.txt:5\n<b>Why</b> five?",
        "a.txt:5 (before your change)\n> line 5\nKeep this line",
        "a.txt:2\n> line 2\nTyped, then left",
    ]
    until(lambda: "heard.txt" in screen.headers() and "Send 3" not in texts(tabs))
    until(lambda: "You · sent Typed, then left" in said(screen))
    click(cards(screen)[said(screen).index("You · sent Typed, then left")], "Resolve")
    until(lambda: "You · resolved Reopen" in said(screen))


def test_marks_and_comments_follow_the_change_to_its_next_attempt(yard, open_diff):
    yard.author(
        rule("More", write("a.txt", "zero\none\n"), DONE),
        rule("", write("a.txt", "one\n"), write("b.txt", "bee\n"), DONE),
    )
    run = yard.run()
    tabs, screen = open_diff(run)
    screen.click(screen.row("one"))
    screen.keys("C")
    type_into(find(tabs, "Comment"), "About one")
    press(find(tabs, "Comment"), "Escape")
    until(lambda: cards(screen))
    screen.keys("V")
    screen.click(screen.row("b.txt"), x=screen.canvas.viewport().width() - 40)
    assert screen.lines() == [] and "2 of 2 viewed" in texts(tabs)

    # As after a restart: another view, which knows only what the ledger does.
    tabs.hide()
    yard.reply(run, "More")
    tabs, screen = open_diff(run)
    assert screen.lines() == ["-a", "+zero", "+one"] and "1 of 2 viewed" in texts(tabs)
    assert screen.rows()[screen.rows().index(screen.row("one")) + 1].card
    click(tabs, "Show what is new")
    assert screen.lines() == ["+zero", " one"]
    click(tabs, "Changes to show")
    choose(shown(QMenu), "All changes")
    assert screen.lines() == ["-a", "+zero", "+one"] and "Show what is new" not in texts(tabs)


def test_any_two_attempts_compare_and_one_is_reverted_to(yard, open_diff, context):
    yard.author(rule(r"Say (?P<word>\w+)", write("a.txt", "{{word}}\n"), DONE))
    run = first = yard.run("Say one")
    yard.reply(run, "Say two")
    last = yard.reply(run, "Say three")
    tabs, screen = open_diff(run)
    click(tabs, "Changes to show")
    choose(shown(QMenu), "Attempt 3")
    assert screen.lines() == ["-two", "+three"] and not find(tabs, "Revert to here")
    pick(find(tabs, "From"), "Attempt 1")
    assert screen.lines() == ["-one", "+three"]
    pick(find(tabs, "To"), "Attempt 1")
    until(lambda: "No difference" in texts(tabs))
    pick(find(tabs, "From"), "Base")
    assert screen.lines() == ["-a", "+one"] and "Approved earlier" in texts(tabs)

    press(find(tabs, "Revert to here"), "Space")
    dialog = shown()
    assert "Revert to “Attempt 1”?" in texts(dialog)
    click(dialog, "Revert")
    settle(context)
    reverted = yard.ended(run)
    assert (reverted.status, reverted.tree) == ("approved", first.tree)
    assert (yard.folder(run) / "a.txt").read_text() == "one\n"
    assert len(yard.history(run).reviews) == 4
    assert git(yard.repo, "show", f"{last.tree}:a.txt") == "three"
    until(lambda: screen.lines() == ["-a", "+one"] and not find(tabs, "From"))


# A plain program cannot be steered, so a reply that comes while it works is its next turn.
SLOW_AUTHOR = """
import pathlib, sys, time
steps = {"d.txt": "three"} if "One more" in sys.stdin.read() else {"a.txt": "one", "c.txt": "two"}
for name, word in steps.items():
    pathlib.Path(name).write_text(word + "\\n")
    while not pathlib.Path.home().joinpath(word).exists():
        time.sleep(0.05)
print("Done.")
"""


def test_the_diff_is_live_while_the_author_works(yard, open_diff, home):
    run = yard.start(author=python_backend("slow", SLOW_AUTHOR), checks=["false"], attempts=1)
    tabs, screen = open_diff(run)
    until(lambda: screen.lines() == ["-a", "+one"])
    assert "In progress" in texts(tabs) and "slow is still working" in texts(tabs)
    screen.click(screen.row("one"))
    (home / "one").touch()
    until(lambda: screen.lines() == ["-a", "+one", "+two"])
    assert screen.current() == "one"
    assert git(yard.folder(run), "diff", "--cached", "--name-only") == ""

    reply(yard.ledger, run.id, "One more")
    (home / "two").touch()
    (home / "three").touch()
    assert yard.ended(run).reason == "checks_failed"
    until(lambda: "Not approved" in texts(tabs) and "+three" in screen.lines())
    click(tabs, "Changes to show")
    choose(shown(QMenu), "Attempt 1, turn 2")
    assert screen.lines() == ["+three"]
