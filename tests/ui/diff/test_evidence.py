"""Unnoticed lines and the reviewer's guide, in the window."""

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from forkyard import api
from forkyard.settings.schema import Check
from forkyard.ui.diff.comments.cards import NoteCard
from forkyard.ui.run.evidence import EvidenceLine
from tests.support.clicks import click, settle, texts, until
from tests.support.diff_screens import Screen, open_tab
from tests.support.evidence import CHECK, SHOP, writing
from tests.support.scripted import MARKER, rule


def test_from_probing_longer_to_asking_for_a_test(yard, context, show):
    yard.settings(evidence={"seconds": 0.001})
    yard.author(writing(SHOP | {"lib/a.txt": "a\n"}))
    said = [
        "READ: test.sh | Start <b>here</b>.",
        "READ: gone | Not changed.",
        "READ: `shop.sh`",
        "APPROVE",
    ]
    yard.reviewer(rule(MARKER, {"say": "\n".join(f"{{{{marker}}}} {line}" for line in said)}))
    run = yard.run(checks=[CHECK])

    line = EvidenceLine(context)
    show(line)
    line.show_snapshot(context.core.call(api.runs.snapshot(run.id)))
    assert line.headline.text() == "Not measured"
    click(line, "Probe longer")
    until(lambda: not context.activities)
    line.show_snapshot(context.core.call(api.runs.snapshot(run.id)))
    assert line.headline.text() == "Tests fail without it · 1 line unnoticed"

    _, tab = open_tab(context, show, run, "diff")
    screen = Screen(context, tab.viewer)
    settle(context)
    files = [(file.path, file.guide) for file in screen.canvas.feed.contents.files]
    assert files == [("test.sh", "Start <b>here</b>."), ("shop.sh", ""), ("lib/a.txt", None)]
    screen.canvas.setFocus()
    QTest.keyClick(screen.canvas, Qt.Key.Key_N, Qt.KeyboardModifier.ShiftModifier)
    settle(context)
    assert tab.viewer.controls.current_row().new.number == 5
    [card] = [each for each in screen.canvas.findChildren(NoteCard) if each.isVisible()]
    assert "Changed “-ne” to “-eq”" in texts(card)
    click(card, "Ask for a test")
    until(lambda: yard.history(run).reading.comments)
    [comment] = yard.history(run).reading.comments.values()
    assert (comment.path, comment.line) == ("shop.sh", 5) and "add a test" in comment.text
    assert not context.errors


def test_the_checks_tab_names_the_failed_tests(yard, context, show):
    junit = "<testsuite><testcase name='sums'><failure/></testcase></testsuite>"
    check = Check(name="test", cmd=f'echo "{junit}" > out.xml; false', report="out.xml")
    _, tab = open_tab(context, show, yard.run(checks=[check], attempts=1), "checks")
    until(lambda: "Failed: sums" in texts(tab))
