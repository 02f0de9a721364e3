import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMenu

from forkyard.projects.opening import open_project
from forkyard.projects.settings import project_settings
from forkyard.seats import events
from forkyard.ui.panels.handoffs.panel import HandoffsPanel
from forkyard.ui.theme import colours
from tests.seats.bench import Bench, handed_off
from tests.support.clicks import (
    cells,
    choose,
    click,
    click_row,
    find,
    press,
    right_click,
    shown,
    texts,
    until,
)
from tests.support.repos import make_repo


@pytest.fixture
def bench(ledger, project):
    return Bench(ledger, project)


@pytest.fixture
def panel(context, show):
    panel = HandoffsPanel(context)
    show(panel.corner, 200, 30)
    return show(panel, 700, 220)


def fill(bench, *percents, window=200_000):
    session = bench.seat.occupant or "first"
    bench.append(events.Occupied(backend="bot"), session)
    for percent in percents:
        filled = events.FillReported(tokens=percent * 2_000, window=window, at_percent=85)
        bench.append(filled, session)


def charted(panel):
    return [round(point.percent) for point in panel.chart.curve.points]


def test_the_dock_says_what_will_appear_and_then_follows_the_fill(panel, bench):
    assert "Start a run or ask the lead" in texts(panel)
    fill(bench, 10, 50)
    until(lambda: charted(panel) == [10, 50] and "No handoffs yet" in texts(panel))
    fill(bench, 86)
    bench.measured(reread=9)
    fill(bench, 5, 20)
    until(lambda: charted(panel) == [10, 50, 86, 5, 20] and panel.chart.plot.handoffs)
    assert "Context fill · bot · 20% full" in texts(panel)
    [row] = until(lambda: [row for row in cells(panel.table) if row[0] == "Premature"])
    assert row[1:6] + row[7:] == [
        *("r1-author", "86%", "9 of 10", "fill", "bot"),
        *("41", "3", "2.1M", "4", "1", "0"),
    ]
    for key in ("End", "Left", "Left"):
        press(panel.chart, key)
    assert "86% full: 172,000 of 200,000 tokens" in panel.chart.accessibleDescription()


def test_a_handoff_is_marked_in_the_chart_and_a_click_there_finds_its_row(panel, bench):
    for reason in ("compaction", "fill"):
        fill(bench, 10, 80)
        bench.measured(reason=reason)
    fill(bench, 10)
    until(lambda: len(charted(panel)) == 5 and len(cells(panel.table)) == 2)
    plot = panel.chart.plot
    mark = QPoint(round(plot.x_of(plot.handoffs[1])), round(plot.inner.top()))
    assert panel.chart.grab().toImage().pixelColor(mark) == colours().bad
    QTest.mouseClick(panel.chart, Qt.MouseButton.LeftButton, pos=mark)
    assert panel.table.current().event.reason == "compaction"


def test_what_is_unknown_is_shown_as_unknown(panel, bench):
    fill(bench, 50, window=None)
    bench.append(handed_off("first", "next", fill_percent=None, reason="manual"))
    [row] = until(lambda: cells(panel.table))
    assert (row[0], row[2], row[3], row[-3:]) == ("Not yet", "–", "–", ["–"] * 3)
    until(lambda: "window is unknown" in panel.chart.why_empty)
    assert not charted(panel)


def test_the_chart_follows_the_run_the_row_and_the_menu(panel, context, bench, ledger, project):
    other, lead = Bench(ledger, project, "r2/author"), Bench(ledger, project, "lead", "lead")
    for percent, each in enumerate((bench, other, lead), 1):
        fill(each, percent)
    other.measured()
    until(lambda: charted(panel) == [3] and cells(panel.table))
    context.run_selected.emit("r1")
    until(lambda: charted(panel) == [1])
    click_row(panel.table, 0)
    until(lambda: charted(panel) == [2])
    panel.corner.menu().popup(QPoint())
    choose(shown(QMenu), "r1-author")
    until(lambda: charted(panel) == [1])


def test_a_row_opens_its_brief_and_its_conversation(panel, context, bench):
    fill(bench, 86)
    bench.measured(brief="The <i>whole</i> brief")
    until(lambda: panel.table.isVisible() and cells(panel.table))
    opened = []
    context.run_requested.connect(lambda *where: opened.append(where))
    choose(right_click(panel.table, 0), "Show the conversation")
    assert opened == [("r1", "conversation")]
    press(panel.table, "Return")
    assert until(lambda: find(panel, "Brief")).toPlainText() == "The <i>whole</i> brief"


def test_apply_comes_with_five_measured_handoffs(panel, context, bench, project, tmp_path, ledger):
    fill(bench, 86)
    for _ in range(4):
        bench.measured(reread=9)
    until(lambda: "so far: 4" in texts(panel))
    assert not find(panel, "Apply")
    bench.measured(reread=9)
    until(lambda: "Suggested for bot: 90%" in texts(panel) and "5 premature" in texts(panel))
    assert project_settings(project).handoff.threshold("bot") == 85
    click(panel, "Apply")
    until(lambda: "at 90%; so far: 0" in texts(panel))
    assert project_settings(project).handoff.threshold("bot") == 90
    context.set_project(open_project(ledger, make_repo(tmp_path / "other")))
    until(lambda: not cells(panel.table) and "No context to show yet" in texts(panel))
