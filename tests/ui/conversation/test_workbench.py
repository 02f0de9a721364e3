"""Rewinding, choosing a model, searching and saved prompts, in the window."""

from functools import partial

from PySide6.QtWidgets import QMenu

from forkyard import api
from forkyard.runs import actions
from forkyard.runs.run_seats import reviewer_seat
from forkyard.runs.start.saved import Options, list_prompts
from forkyard.seats.events import AgentSaid
from forkyard.seats.records import LEAD, open_seat
from forkyard.ui.conversation.lead import LeadView
from forkyard.ui.conversation.places import open_place
from forkyard.ui.conversation.tab import ConversationTab
from forkyard.ui.frame.palette import Palette
from tests.seats.bench import Bench
from tests.support.clicks import (
    cells,
    choose,
    click,
    find,
    pick,
    press,
    shown,
    type_into,
    until,
)
from tests.support.scripted import rule
from tests.support.windows import new_run
from tests.ui.conversation.test_conversation import (  # noqa: F401
    click_on,
    in_sight,
    open_tab,
    say,
    sees,
    write,
)

WRITES = rule(r"^.*Write (\w+)", {"write": "{{1}}.txt", "content": "x\n"}, {"say": "Made {{1}}."})


def test_a_message_is_edited_and_the_dropped_version_comes_back(yard, open_tab):  # noqa: F811
    yard.author(WRITES)
    tab = open_tab(run := yard.run("Write one"))
    click_on(tab, "Edit…")
    box = find(dialog := shown(), "Prompt")
    until(lambda: box.toPlainText() == "Write one")
    type_into(box, "Write two")
    click(dialog, "Rewind and send")
    sees(tab, "Made two.")
    assert "Made one." not in in_sight(tab)
    yard.ended(run)
    click_on(tab, "Dropped versions…")
    until(lambda: find(shown(), "Your messages in it").toPlainText() == "1. Write one")
    click(shown(), "Return to it")
    sees(tab, "Made one.")
    assert "Made two." not in in_sight(tab)


def test_the_reply_box_shows_and_changes_the_model(yard, open_tab):  # noqa: F811
    tab = open_tab(yard.run(model="small", effort="low"))
    until(lambda: find(tab, "Agent").text() == "writer · small · low")
    click(tab, "Agent")
    [models] = [each.menu() for each in shown(QMenu).actions() if each.text() == "Model"]
    shown(QMenu).close()
    models.actions()[-1].trigger()
    type_into(find(shown(), "The model, as the backend names it"), "large")
    click(shown(), "Use it")
    until(lambda: find(tab, "Agent").text() == "writer · large · low")
    sees(tab, "From the next turn: large, at low effort")


def test_the_model_and_the_effort_can_go_back_to_the_default(yard, context, open_tab):  # noqa: F811
    run = yard.do(partial(actions.reply, model="large", effort="low"), yard.run().id, "More")
    tab = open_tab(run)
    until(lambda: find(tab, "Agent").text() == "writer · large · low")
    for what, default, after in (
        ("Effort", "Default", "writer · large"),
        ("Model", "Default: scripted", "writer · scripted"),
    ):
        until(context.is_idle)
        click(tab, "Agent")
        [menu] = [each.menu() for each in shown(QMenu).actions() if each.text() == what]
        shown(QMenu).close()
        assert menu.actions()[0].text() == default
        menu.actions()[0].trigger()
        until(lambda after=after: find(tab, "Agent").text() == after)


def test_a_long_model_name_is_shortened_to_fit_a_narrow_reply_box(yard, open_tab):  # noqa: F811
    tab = open_tab(yard.start(here=True, model=f"a-{'long-' * 8}name", effort="low"))
    agent = until(lambda: find(tab, "Agent"))
    until(lambda: agent.text().endswith("long-name · low") and "…" not in agent.text())
    tab.resize(360, 500)
    until(lambda: "…" in agent.text() and agent.sizeHint().width() <= agent.width())
    assert agent.text().startswith("writer") and agent.text().endswith("low")


def test_the_palette_opens_the_place_of_a_word_in_another_run(yard, window, context):
    old = yard.start("An old run", here=True)
    say(Bench.of_run(yard, old), "The <b>pelican</b> fits.", *(f"Line {n}" for n in range(400)))
    context.open_run(yard.start("A new run", here=True).id)
    press(window, "Ctrl+K")
    type_into(find(palette := shown(Palette), "Command or search"), "pelic")
    until(lambda: cells(find(palette, "Results")) == [["The <b>pelican</b> fits.", "An old run"]])
    press(palette, "Return")
    tab = until(lambda: window.findChild(ConversationTab))
    until(lambda: tab.chat.history.view.selected_text() == "pelican")
    sees(tab, "pelican")


def test_a_word_of_a_reviewer_or_the_lead_opens_their_conversation(yard, window, context):
    run = yard.start(here=True)
    with yard.ledger.write() as tx:
        lead = open_seat(tx, yard.project, LEAD, role="lead", backend="writer", agent="lead")
        for seat, word in ((lead, "heron"), (reviewer_seat(tx.db, run), "stork")):
            tx.append(AgentSaid(message="m", text=f"A {word}."), seat)
    for word, kind in (("heron", LeadView), ("stork", ConversationTab)):
        [hit] = context.core.call(api.search.find(word, 5)).hits
        open_place(context, hit)
        view = until(partial(window.findChild, kind)).chat.history.view
        until(lambda view=view, word=word: view.isVisible() and view.selected_text() == word)


def test_a_prompt_is_saved_with_its_options_and_keeps_what_was_typed(yard, window, context):
    form = new_run(window, "Tidy this:")
    pick(find(form, "Reviewer"), "me")
    click(form, "More options")
    find(form, "Attempts").setValue(7)
    click(form, "Saved prompts")
    choose(shown(QMenu), "Save this prompt…")
    type_into(find(shown(), "Name"), "Tidy & go")
    click(shown(), "Save")

    def saved():
        with yard.ledger.read() as db:
            return list_prompts(db)

    assert until(saved)[0].options == Options(reviewer="me", attempts=7)
    until(lambda: form._prompts._prompts)
    find(form, "Attempts").setValue(1)
    type_into(find(form, "Prompt"), "a.txt")
    click(form, "Saved prompts")
    choose(shown(QMenu), "Tidy & go")
    assert form.composer.text() == "Tidy this:\n\na.txt"
    assert find(form, "Attempts").value() == 7
