import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QMenu

from forkyard.presence.asks import Answer, Ask, answer, ask
from forkyard.presence.attendance import Attendance
from forkyard.presence.messages import take_messages
from forkyard.seats.records import open_seat
from forkyard.ui.panels.agents.asks import RunAsks
from forkyard.ui.panels.agents.card import AgentCard
from forkyard.ui.panels.agents.panel import CARDS_AT_ONCE, AgentsPanel
from tests.support.clicks import (
    cells,
    choose,
    click,
    click_row,
    find,
    press,
    settle,
    shown,
    texts,
    type_into,
    until,
)
from tests.support.presence import Clock, add_run, answer_given, ask_to_run, asked, state_of


@pytest.fixture
def panel(context, show):
    return show(AgentsPanel(context), 300, 700)


def names(panel):
    cards = [card for card in panel.findChildren(AgentCard) if card.isVisible()]
    return [card.agent.name for card in sorted(cards, key=lambda card: card.y())]


def card_of(panel, name):
    return until(lambda: find(panel, name, AgentCard))


def answer_to(ledger, ask_id):
    return until(lambda: answer_given(ledger, ask_id))


def choose_for_all(panel, entry):
    QTest.mouseClick(panel.corner, Qt.MouseButton.LeftButton)
    choose(shown(QMenu), entry)


def test_the_empty_dock_leads_to_the_line_for_each_backend(panel):
    assert "No agents are working" in texts(panel)
    click(panel, "Connect your own agent")
    click(shown(), "Copy the line for codex")
    line = QApplication.clipboard().text()
    assert line.startswith("codex mcp add forkyard") and line.endswith("--agent codex-terminal")


def test_a_blocked_agent_moves_to_the_top_and_is_answered_in_place(panel, ledger, project):
    Attendance(ledger, "<b>ada</b>", backend="gemini").set_status("working", "reading <i>tax")
    zed = Attendance(ledger, "zed", backend="claude")
    zed.set_fill(62, 200, 85)
    until(lambda: names(panel) == ["<b>ada</b>", "zed"])
    assert "gemini · reading <i>tax" in texts(panel)
    until(lambda: find(panel, "Context 31% full, handoff at 85%"))
    for button, decision in (("Allow", "allow"), ("Deny", "deny"), ("Always", "always")):
        ask_id = ask_to_run(ledger, "zed", f"pip install <{button}>", project_id=project.id)
        until(lambda: names(panel) == ["zed", "<b>ada</b>"])
        assert "claude · wants to run" in texts(panel) and "blocked" in texts(panel)
        assert find(panel, "Request").toPlainText() == f"pip install <{button}>"
        click(panel, button)
        assert answer_to(ledger, ask_id) == Answer(decision)
        until(lambda: names(panel) == ["<b>ada</b>", "zed"])

    choose_for_all(panel, "Permission Rules…")
    table = find(shown(), "Permission rules")
    until(lambda: cells(table) == [["pip install <Always>", "Bash", "shop"]])
    click_row(table, 0)
    click(shown(), "Revoke")
    until(lambda: not cells(table))


def test_a_double_click_does_not_also_allow_the_next_request(panel, context, ledger):
    ask_to_run(ledger, "ada", "ls")
    ask_to_run(ledger, "ada", "ls" + "\n" * 30 + "make clean")
    until(lambda: "1 more after this" in texts(panel))
    assert not find(panel, "Always") and "there is more" not in texts(panel)
    click(panel, "Allow")
    until(lambda: "Scroll: there is more." in texts(panel))
    QTest.mouseDClick(find(panel, "Allow"), Qt.MouseButton.LeftButton)
    settle(context)
    assert len(asked(ledger)) == 1


def test_a_question_takes_a_choice_or_text_that_survives_updates(panel, ledger):
    question = Ask("question", detail="Which?", options=("R&D", "sales"))
    chosen = ask(ledger, "ada", question)
    written = ask(ledger, "ada", question)
    click(panel, "R&D")
    assert answer_to(ledger, chosen) == Answer("text", "R&D")
    field = until(lambda: (each := find(panel, "Your answer")) and each.isEnabled() and each)
    type_into(field, "neither")
    Attendance(ledger, "bob")
    card_of(panel, "bob")
    press(field, "Return")
    assert answer_to(ledger, written) == Answer("text", "neither")


def test_selecting_an_agent_shows_how_long_it_waited(panel, ledger):
    ledger.clock = clock = Clock()
    Attendance(ledger, "ada").set_status("working")
    Attendance(ledger, "bob")
    clock.now += 60
    ask_id = ask_to_run(ledger, "ada", "make")
    clock.now += 200
    answer(ledger, ask_id, Answer("allow"))
    until(lambda: names(panel) == ["ada", "bob"] and "busy 0s" in texts(panel))
    press(card_of(panel, "bob"), "Up")
    assert card_of(panel, "ada").hasFocus()
    press(card_of(panel, "ada"), "Space")
    until(lambda: "Waited 3m 20s for you" in texts(panel))
    assert "1 session · busy 1m" in texts(panel).replace("\u00a0", " ")
    assert not find(panel, "Timeline").grab().isNull()
    QTest.mouseClick(card_of(panel, "ada"), Qt.MouseButton.LeftButton, pos=QPoint(40, 15))
    until(lambda: not find(panel, "Timeline"))


def test_the_menu_pauses_a_seat_and_offers_its_handoff(panel, context, ledger, project):
    with ledger.write() as tx:
        seat = open_seat(tx, project, "lead", role="lead", backend="claude", agent="lead")
    Attendance(ledger, "lead", backend="claude", seat=seat)
    card, place = card_of(panel, "lead"), QPoint(40, 15)
    QApplication.sendEvent(card, QContextMenuEvent(QContextMenuEvent.Reason.Mouse, place, place))
    menu = shown(QMenu)
    until(lambda: any("hand" in entry.text().lower() for entry in menu.actions()))
    choose(menu, "Pause")
    until(lambda: state_of(ledger, "lead") == "paused")
    click(panel, "Continue")
    until(lambda: state_of(ledger, "lead") == "idle")
    choose_for_all(panel, "Pause All Agents")
    until(lambda: state_of(ledger, "lead") == "paused")
    click(panel, "Continue all")
    until(lambda: state_of(ledger, "lead") == "idle")
    assert not context.errors


def test_a_waiting_agent_can_be_sent_a_message(panel, ledger):
    Attendance(ledger, "terminal").begin_wait()
    click(panel, "Message…")
    dialog = shown()
    click(dialog, "Send")
    until(lambda: "empty" in texts(dialog))
    type_into(find(dialog, "Message"), "Go on")
    click(dialog, "Send")
    assert until(lambda: take_messages(ledger, "terminal")) == ["Go on"]


def test_offline_agents_and_a_long_list_wait_behind_a_click(context, show, ledger):
    Attendance(ledger, "gone").close()
    for number in range(CARDS_AT_ONCE):
        Attendance(ledger, f"agent-{number}")
    panel = show(AgentsPanel(context))
    click(panel, "Show finished agents")
    until(lambda: find(panel, "Show more"))
    assert len(names(panel)) == CARDS_AT_ONCE
    click(panel, "Show more")
    until(lambda: names(panel)[-1] == "gone")


def test_a_runs_view_shows_only_its_own_asks(context, show, ledger, project):
    run_id = add_run(ledger, project, "Upgrade")
    asks = RunAsks(context)
    asks.show_run(run_id)
    ask_to_run(ledger, "other", "make", run_id="another-run")
    settle(context)
    assert asks.isHidden()
    ask_id = ask_to_run(ledger, "ada", "pip install x", run_id=run_id)
    until(lambda: "ada wants to run" in texts(asks))
    click(asks, "Deny")
    assert answer_to(ledger, ask_id) == Answer("deny")
    until(asks.isHidden)
