import json
import re

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog, QLineEdit
from sqlalchemy import text

from forkyard import api
from forkyard.api.client import Client
from forkyard.api.events import Choice
from forkyard.presence.attendance import Attendance
from forkyard.presence.events import Messaged
from forkyard.reports.sentences import sentence
from forkyard.system.errors import ForkyardError
from forkyard.ui.background.activity import StoppedError
from forkyard.ui.panels.ledger.panel import LedgerPanel
from tests.support.clicks import (
    cells,
    choose,
    click,
    click_row,
    find,
    pick,
    right_click,
    settle,
    shown,
    texts,
    until,
)
from tests.support.presence import add_run


def add_messages(ledger, count, agent="ada"):
    with ledger.write() as tx:
        return [tx.append(Messaged(text=f"note {number}"), agent) for number in range(count)]


def subjects(panel):
    return [row[2] for row in cells(find(panel, "Events"))]


def test_one_undecodable_row_among_forty_is_flagged_and_the_rest_load(context, show, ledger):
    broken = add_messages(ledger, 39)[20]
    with ledger.write() as tx:
        tx.db.execute(text(f"UPDATE events SET payload = x'7bff' WHERE seq = {broken}"))
    table = find(show(LedgerPanel(context)), "Events")
    flagged = [row[1].startswith("Cannot be decoded") for row in cells(table)]
    assert (len(flagged), sum(flagged)) == (40, 1)
    choose(right_click(table, flagged.index(True)), "Show Event…")
    assert "Its payload cannot be decoded." in texts(shown())


def test_it_follows_live_at_the_top_and_holds_still_further_down(context, show, ledger):
    add_messages(ledger, 250)
    panel = show(LedgerPanel(context))
    table = find(panel, "Events")
    assert table.model().rowCount() == 100
    add_messages(ledger, 1, "bob")
    until(lambda: subjects(panel)[0] == "bob")
    until(lambda: table.scrollToBottom() or table.model().rowCount() == 252)
    add_messages(ledger, 1, "cy")
    until(lambda: find(panel, "Show new events"))
    assert subjects(panel)[0] == "bob"
    click(panel, "Show new events")
    until(lambda: subjects(panel)[0] == "cy")


def test_filters_narrow_the_list_and_the_export(context, show, ledger, project, tmp_path):
    panel = show(LedgerPanel(context))
    run_id = add_run(ledger, project, "Fix the cart")
    Attendance(ledger, "ada", run_id=run_id).request()
    Attendance(ledger, "bob").request()
    pick(find(panel, "Run"), "Fix the cart")
    until(lambda: set(subjects(panel)) == {"Fix the cart"})
    pick(find(panel, "Agent"), "bob")
    until(lambda: "No events match" in texts(panel))
    pick(find(panel, "Run"), "All runs")
    pick(find(panel, "Kind"), "Agent: presence")
    until(lambda: subjects(panel) == ["bob", "bob"])

    QTest.mouseClick(panel.corner, Qt.MouseButton.LeftButton)
    dialog, file = shown(QFileDialog), tmp_path / "-out.jsonl"
    dialog.findChild(QLineEdit).setText(str(file))
    dialog.accept()
    settle(context)
    assert context.notices == [f"Exported 2 events to {file}."]
    states = [json.loads(line)["payload"]["state"] for line in file.read_text().splitlines()]
    assert states == ["idle", "online"]


def test_events_are_sentences_with_a_title_that_opens_their_run(context, show, yard):
    run, opened = yard.run("Fix the cart", checks=["true"]), []
    context.run_requested.connect(lambda run_id, _: opened.append(run_id))
    table = find(show(LedgerPanel(context)), "Events")
    said = [row[1] for row in cells(table)]
    assert {"You started the run", "The review's verdict is approve"} <= set(said)
    assert any(each.startswith("The author said: ") for each in said)
    own = [each for each in said if " said: " not in each]
    assert not [each for each in own if re.search(r"[0-9a-f]{12}|[{}]|\w+_\w+:", each)]
    assert {row[2] for row in cells(table)} == {"Fix the cart", yard.project.name}
    click_row(table, 0, column=2)
    assert opened == [run.id]


def test_a_kind_with_no_sentence_of_its_own_gets_one_without_its_ids():
    fields = {"run_id": "x-1", "head": "ab" * 20, "title": "Fix\nit", "number": 1200, "draft": True}
    said = sentence("run.poll_opened", json.dumps(fields | {"plan": {"a": 1}}), "You", "You")
    assert said == "Poll opened: Fix, number 1200, draft"
    assert sentence("prompt.saved", "{}", "You", "You") == "Prompt saved"


def test_an_export_that_is_cancelled_or_fails_leaves_the_old_file(ledger, tmp_path):
    def cancelled(step):
        raise StoppedError

    folder = tmp_path / "exports"
    folder.mkdir()
    (folder / "out.jsonl").write_text("old")
    with pytest.raises(StoppedError):
        Client().call(api.events.export_apart(Choice(), folder / "out.jsonl"), cancelled)
    assert [file.read_text() for file in folder.iterdir()] == ["old"]
    with pytest.raises(ForkyardError, match="not a plain file"):
        Client().call(api.events.export_apart(Choice(), folder))
