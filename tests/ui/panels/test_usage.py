"""The Usage dock."""

import csv
import json
import os
import random
import threading
from datetime import date, datetime

import pytest
from PySide6.QtCore import QDate, Qt
from PySide6.QtGui import QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog, QMenu, QToolTip

from forkyard import api
from forkyard.importers.ostraka.importer import import_workspace
from forkyard.settings.files import edit_file, user_settings
from forkyard.settings.toml_text import user_file
from forkyard.ui.panels.usage.controls import DatesDialog
from forkyard.ui.panels.usage.panel import UsagePanel
from forkyard.ui.widgets import column, surface
from forkyard.usage.transcripts import reading
from tests.importers.workspace import Workspace
from tests.support.clicks import cells, choose, click, find, settle, shown, texts, until
from tests.support.make_history import make_history
from tests.support.windows import says, titles
from tests.usage.helpers import MODEL, PRICE, History, claude

RUN = "t7-1-20260910T101500Z"


@pytest.fixture
def history(home, ledger):
    return History(home, ledger)


@pytest.fixture
def dock(context, show):
    """`dock()` shows a new panel under its controls."""
    edit_file(user_file(), {("prices", MODEL): PRICE})
    context.set_settings(user_settings())

    def dock(width=1100):
        panel = UsagePanel(context)
        show(surface(None, column(panel.corner, panel)), width, 300)
        return panel

    return dock


def pick_from(panel, button, entry):
    click(panel.window(), button)
    choose(shown(QMenu), entry)


def rows_of(panel, *titles):
    names = [each.title for each in panel.table.rows.columns]
    return [[row[0], *(row[names.index(t)] for t in titles)] for row in cells(panel.table)]


def pick_file(path):
    dialog = shown(QFileDialog)
    dialog.findChild(type(dialog.focusWidget()), "fileNameEdit").setText(str(path))
    dialog.accept()


def test_it_asks_once_before_it_reads_transcripts(dock, history):
    history.write("claude", claude("m1", 250), b"torn\n")
    panel = dock()
    assert "No usage yet" in texts(panel) and not history.report().cells
    click(panel, "Read transcripts")
    until(lambda: rows_of(panel, "Out") == [["claude", "250"]])
    says(panel, "Skipped 1 unreadable transcript line.")
    click(panel, "Details")
    says(shown(), "one.jsonl: 1 line")
    click(shown(), "Hide the warning")
    history.append("claude", claude("m2", 50))
    again = dock()
    until(lambda: rows_of(again, "Out") == [["claude", "300"]])
    assert not find(again, "Read transcripts")


def test_the_last_week_is_charted_while_older_transcripts_are_read(dock, history, monkeypatch):
    history.write("claude", claude("m1", 250))
    os.utime(history.write("claude", claude("m2", 50, session="s2"), name="old.jsonl"), (0, 0))
    go_on, store = threading.Event(), api.usage.store_reading

    def held_back(ledger, begun, progress):
        assert begun.has_more or go_on.wait(90)
        return store(ledger, begun, progress)

    monkeypatch.setattr(reading, "READ_AT_ONCE_BYTES", 0)
    monkeypatch.setattr(api.usage, "store_reading", held_back)
    click(panel := dock(), "Read transcripts")
    until(lambda: rows_of(panel, "Out") == [["claude", "250"]])
    says(panel, "are incomplete")
    go_on.set()
    until(lambda: rows_of(panel, "Out") == [["claude", "300"]] and "incomplete" not in texts(panel))


def test_a_no_is_remembered(dock, history):
    history.write("claude", claude("m1", 250))
    click(panel := dock(), "No thanks")
    until(lambda: not find(panel, "No thanks"))
    assert not find(dock(), "No thanks") and not history.report().cells


def test_a_long_reading_shows_progress_and_can_be_cancelled_and_taken_up(
    dock, history, context, monkeypatch
):
    truth = make_history(history.home, 2_000_000, random.Random(1))
    go_on, store = threading.Event(), api.usage.store_reading

    def held_back(ledger, reading, progress):
        go_on.wait(90)
        progress(0, reading.total_bytes)
        return store(ledger, reading, progress)

    monkeypatch.setattr(api.usage, "store_reading", held_back)
    click(panel := dock(), "Read transcripts")
    until(lambda: find(panel, "Reading transcripts"))
    click(panel, "Cancel")
    go_on.set()
    says(panel, "these totals are incomplete")
    click(panel, "Read the rest")
    until(lambda: panel.view.lines)
    assert panel.view.report.total().tokens.output == sum(t["output"] for t in truth.values())


def test_the_table_has_dashes_and_keeps_a_combined_figure_apart(dock, history):
    history.reported("1", run="a", input=9800, output=1900, cost_usd=58.2)
    history.reported("2", backend="codex", run="a", total=3100, approximate=True)
    history.reported("3", backend="mybot", run="b")
    panel = dock(width=560)
    assert rows_of(panel, "Runs", "In", "Out", "Combined", "Cost") == [
        ["claude", "1", "9.8K", "1.9K", "–", "$58.20"],
        ["codex", "1", "–", "–", "~3.1K", "–"],
        ["mybot", "1", "–", "–", "–", "–"],
        ["Total", "2", "~9.8K", "~1.9K", "~3.1K", "$58.20+"],
    ]
    table = panel.table
    visible = [n for n in range(1, len(table.rows.columns)) if not table.isColumnHidden(n)]
    assert {"In", "Out", "Combined", "Cost"} <= {table.rows.columns[n].title for n in visible}
    assert all(table.columnWidth(n) >= table.sizeHintForColumn(n) for n in visible)


def test_it_follows_the_ledger(dock, history):
    panel = dock()
    history.reported("1", output=5)
    until(lambda: rows_of(panel, "Out") == [["claude", "5"]])


def test_pointing_at_a_bar_gives_exact_figures_as_plain_text(dock, history):
    history.reported("1", backend="<b>x</b>", input=1_234_567, output=89)
    chart = dock().chart
    QTest.mouseMove(chart, chart.rect().center())
    until(lambda: "No usage" in chart.accessibleDescription())
    QTest.keyClick(chart, Qt.Key.Key_End)
    figures = "10 September 2026\n<b>x</b>: 1,234,567 in · 89 out · ~$1.24"
    assert chart.accessibleDescription().startswith(figures)
    assert "&lt;b&gt;x" in QToolTip.text()


def test_grouping_step_measure_and_range_change_the_bars(dock, history, context, ledger):
    ledger.clock = lambda: datetime.fromisoformat("2026-09-12T12:00:00Z").timestamp()
    history.reported("1", at="2026-08-31T10:00:00Z", model="old", output=7, cost_usd=2)
    history.reported("2", output=5, cache_read=100, cost_usd=1)
    panel = dock()

    def bars():
        settle(context)
        return {bar.start.isoformat(): bar.size for bar in panel.chart.bars.bars if bar.size}

    assert bars() == {"2026-08-31": 7, "2026-09-10": 5}
    pick_from(panel, "Grouping", "Months")
    pick_from(panel, "Grouping", "Chart cached tokens too")
    assert bars() == {"2026-08-01": 7, "2026-09-01": 105}
    pick_from(panel, "Grouping", "By model")
    pick_from(panel, "Grouping", "Weeks")
    click(panel.window(), "Cost")
    assert bars() == {"2026-08-31": 2, "2026-09-07": 1}
    assert rows_of(panel) == [["old"], [MODEL], ["Total"]]
    pick_from(panel, "Date range", "Last 7 days")
    assert bars() == {"2026-09-07": 1}
    pick_from(panel, "Date range", "Choose dates…")
    find(dialog := shown(DatesDialog), "First day").setDate(QDate(2026, 8, 31))
    find(dialog, "Last day").setDate(QDate(2026, 8, 1))
    click(dialog, "Show")
    assert bars() == {"2026-08-31": 2} and panel.view.choice.days[0] == date(2026, 8, 1)
    pick_from(panel, "Date range", "Today")
    says(panel, "No usage in this range")


def test_exports(dock, history, context, tmp_path):
    history.reported("1", backend="=1+1", output=5)
    panel = dock()
    for kind in ("CSV", "JSON", "PNG"):
        pick_from(panel, "Export and transcripts", f"Export usage as {kind}…")
        pick_file(tmp_path / f"usage.{kind.lower()}")
        until((tmp_path / f"usage.{kind.lower()}").exists)
    [row] = csv.DictReader((tmp_path / "usage.csv").read_text("utf-8-sig").splitlines())
    assert (row["date"], row["key"], row["output"]) == ("2026-09-10", "'=1+1", "5")
    [row] = json.loads((tmp_path / "usage.json").read_bytes())
    assert (row["key"], row["input"], row["output"]) == ("=1+1", None, 5)
    assert QImage(str(tmp_path / "usage.png")).width() == 1920


def test_the_scorecard_shows_the_size_of_a_small_sample(dock, ledger, tmp_path):
    panel = dock()
    click(panel.window(), "Scorecard")
    says(panel, "No ended runs in this range")
    (workspace := Workspace(tmp_path / "workspace")).add_run(RUN)
    import_workspace(ledger, workspace.folder)
    [row] = until(lambda: cells(panel.scores))
    assert row[:7] == ["codex", "–", "1", "1 of 1", "–", "1m", "–"]


def test_the_file_menu_imports_ostraka_runs(window, tmp_path):
    (workspace := Workspace(tmp_path / "workspace")).add_run(RUN)
    [entry] = [each for each in window.parts._menus.commands() if "straka" in each.text()]
    entry.trigger()
    pick_file(workspace.folder)
    until(lambda: titles(window) == ["Fix login"])
    assert window.parts.context.notices == ["Imported 1 run."]
