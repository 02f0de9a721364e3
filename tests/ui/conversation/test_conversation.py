"""The Conversation tab and the lead's view, by mouse and keyboard."""

import psutil
import pytest
from PySide6.QtCore import QMimeData, QPoint, Qt, QUrl
from PySide6.QtGui import QDesktopServices, QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QLabel, QListWidget, QMenu

from forkyard.lead import seat
from forkyard.presence import asks
from forkyard.projects.settings import project_settings
from forkyard.runs.records import list_runs
from forkyard.seats import events
from forkyard.seats.commands import remember_commands
from forkyard.seats.conversation import pages
from forkyard.seats.conversation.markdown_chunks import markdown_parts
from forkyard.ui.conversation.lead import LeadView
from forkyard.ui.conversation.markdown import markdown_document
from forkyard.ui.conversation.strip import SIDE
from forkyard.ui.conversation.tab import ConversationTab
from tests.seats.bench import GO_ON, HOLD, NOTE, READY, Bench, bot, handed_off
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
from tests.support.runs import DONE, EDIT
from tests.support.scripted import python_backend, rule

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def open_tab(context, show):
    def open_tab(run):
        context.reload_settings()
        tab = ConversationTab(context)
        tab.layout().insertWidget(0, tab.corner)
        show(tab, 800, 600).show_run(run.id)
        until(lambda: tab.chat.history.view.entries)
        return tab

    return open_tab


@pytest.fixture
def still(yard):
    """The seat of a run that no worker drives, so that the test writes its history."""
    run = yard.start("The task", here=True)
    bench = Bench.of_run(yard, run)
    bench.run = run
    return bench


def in_sight(owner):
    blocks = owner.chat.history.view.in_sight
    return "\n".join(block.document.toPlainText() for _, block in blocks)


def sees(owner, text):
    until(lambda: text in in_sight(owner))


def place_of(owner, text):
    """The middle of a link, or else the start of an entry that has this text."""

    def look():
        for top, block in owner.chat.history.view.in_sight:
            for area, link in block.links:
                if link.text == text:
                    return area.center().toPoint() + QPoint(SIDE, top)
            if text in block.document.toPlainText():
                return block.origin.toPoint() + QPoint(SIDE + 1, top + 8)
        return None

    return until(look)


def click_on(owner, text):
    QTest.mouseClick(owner.chat.history.view.viewport(), LEFT, pos=place_of(owner, text))


def write(owner, text):
    type_into(owner.chat.composer.editor, text)
    press(owner.chat.composer.editor, "Return")


def say(bench, *messages):
    with bench.ledger.write() as tx:
        for text in messages:
            tx.append(events.AgentSaid(message=text[:40], text=text), bench.id)


def red_image():
    image = QImage(400, 300, QImage.Format.Format_RGB32)
    image.fill(Qt.GlobalColor.red)
    return image


def test_a_turn_streams_and_a_message_steers_it(yard, open_tab):
    steered = rule("tabs", EDIT, {"say": "Using tabs."})
    yard.author(steered, rule("", {"stream": 60, "per_second": 200}, HOLD))
    run = yard.start()
    tab = open_tab(run)
    for text in ("line 60", "running", "writer is working…"):
        sees(tab, text)
    write(tab, "Use tabs")
    bench = Bench.of_run(yard, run)
    until(lambda: len(bench.events(events.PromptsSent)) == 2)
    (yard.folder(run) / "go").touch()
    sees(tab, "Using tabs.")
    until(lambda: yard.now(run).status == "approved" and "working" not in in_sight(tab))
    assert tab.chat.composer.text() == "" and len(bench.events(events.TurnFinished)) == 1
    click(tab, "Reviewer")
    sees(tab, "APPROVE")
    assert not tab.chat.composer.isVisible()


def test_a_message_waits_visibly_for_a_backend_that_cannot_be_steered(yard, open_tab):
    source = (
        "import os, time\nprint('Busy', flush=True)\n"
        "while not os.path.exists('go'): time.sleep(0.05)"
    )
    run = yard.start(author=python_backend("plain", source))
    tab = open_tab(run)
    sees(tab, "Busy")
    write(tab, "And this")
    sees(tab, "waiting to be delivered")
    until(lambda: "1 message waiting for the agent’s next turn." in texts(tab))
    (yard.folder(run) / "go").touch()
    until(lambda: "waiting" not in in_sight(tab) + texts(tab))


def test_the_menu_hands_off_and_the_divider_opens_the_brief(yard, open_tab):
    yard.author(READY, NOTE, rule("^More", {"say": "More done."}), rule("", EDIT, DONE))
    tab = open_tab(yard.run("The <b>task</b>"))
    click(tab, "Agent")
    choose(shown(QMenu), "Hand off now")
    until(lambda: "A fresh writer session is to take over." in texts(tab))
    write(tab, "More")
    sees(tab, "More done.")
    assert "Handed off to a fresh writer session" in in_sight(tab) and "Done." in in_sight(tab)
    click_on(tab, "Open the brief")
    assert "The <b>task</b>" in find(shown(), "Brief").toPlainText()


def test_a_rate_limit_offers_another_backend(yard, open_tab):
    yard.author(rule("", {"read": "a.txt"}, {"http": 429, "retry_after": 3000}))
    bot(rule(GO_ON, EDIT, {"say": "Took over."}), name="other")
    run = yard.start()
    tab = open_tab(run)
    until(lambda: yard.now(run).status == "waiting")
    click_on(tab, "Switch backend…")
    choose(shown(QMenu), "other")
    sees(tab, "Took over.")
    assert "Handed off from writer to other" in in_sight(tab)


def test_a_finished_turn_is_forked(yard, context, open_tab):
    tab, opened = open_tab(yard.run()), []
    context.run_requested.connect(lambda run_id, _: opened.append(run_id))
    click_on(tab, "Fork from here")
    click(dialog := shown(), "Start run")
    until(lambda: "The prompt is empty" in texts(dialog))
    type_into(find(dialog, "Prompt"), "Try another way")
    press(find(dialog, "Prompt"), "Ctrl+Return")
    until(lambda: opened)
    with yard.ledger.read() as db:
        assert (list_runs(db)[0].id, list_runs(db)[0].title) == (opened[0], "Try another way")


def test_a_pasted_image_goes_with_the_message_even_if_enter_comes_at_once(yard, open_tab):
    run = yard.start("The task", here=True, author="claude")
    tab, bench = open_tab(run), Bench.of_run(yard, run)
    QApplication.clipboard().setImage(red_image())
    QTest.keyClick(tab.chat.composer.editor, Qt.Key.Key_V, Qt.KeyboardModifier.ControlModifier)
    QTest.keyClick(tab.chat.composer.editor, Qt.Key.Key_Return)
    sees(tab, "Attached: image-")
    [path] = bench.events(events.PromptQueued)[-1].attachments
    assert QImage(path) == red_image()
    until(lambda: not tab.chat.composer.attachments())
    view = tab.chat.history.view
    name = f"Open {path.rpartition('/')[2]}"
    assert view.viewport().grab().toImage().pixelColor(place_of(tab, name)).name() == "#ff0000"
    click_on(tab, name)
    dialog = shown()
    until(lambda: any(each.pixmap().width() == 400 for each in dialog.findChildren(QLabel)))


def test_files_are_chosen_pasted_and_removed_and_a_refused_message_stays(
    still, context, open_tab, tmp_path
):
    tab, picture = open_tab(still.run), tmp_path / "a&b.png"
    composer = tab.chat.composer
    red_image().save(str(picture))
    click(tab, "Attach images or files")
    dialog = shown(QFileDialog)
    dialog.focusWidget().setText(str(picture))  # Typing would race with its completer's list.
    click(dialog, "Open")
    pasted = QMimeData()
    pasted.setUrls([QUrl.fromLocalFile(str(still.project.path / "a.txt"))])
    composer.editor.insertFromMimeData(pasted)
    click(tab, "Remove a.txt")
    assert composer.attachments() == [picture]
    write(tab, "Look")
    assert "cannot take images" in until(lambda: context.errors)[0]
    assert (composer.text(), composer.attachments()) == ("Look", [picture])


def test_shift_enter_starts_a_line_and_each_run_keeps_its_draft(yard, still, open_tab):
    tab = open_tab(still.run)
    editor = tab.chat.composer.editor
    type_into(editor, "one")
    press(editor, "Shift+Return")
    QTest.keyClicks(editor, "two")
    tab.show_run(yard.start("Another", here=True).id)
    sees(tab, "Another")
    assert tab.chat.composer.text() == ""
    tab.show_run(still.run.id)
    sees(tab, "The task")
    click(tab, "Send")
    until(lambda: still.events(events.PromptQueued)[-1].text == "one\ntwo")


def test_an_agents_text_stays_text_and_only_web_links_open(still, open_tab, monkeypatch):
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", opened.append)
    say(
        still,
        "<h1>big</h1> ![x](/a.png) **bold**",
        "[file](file:///a.txt)",
        "[web](https://example.com)",
    )
    tab = open_tab(still.run)
    sees(tab, "<h1>big</h1> [image: /a.png] bold")
    click_on(tab, "file")
    click_on(tab, "web")
    assert opened == [QUrl("https://example.com")]


def test_the_keyboard_walks_opens_and_copies_and_the_mouse_selects(still, open_tab):
    still.append(events.CallStarted(call="c", name="Bash", tool_kind="command", summary="make"))
    still.append(events.CallFinished(call="c", output="No rule\n1\n2\n3", failed=True))
    still.append(handed_off("a", "b"))
    say(still, "The last words")
    tab = open_tab(still.run)
    view, clipboard = tab.chat.history.view, QApplication.clipboard()
    assert "make  failed\n1\n2\n3" in in_sight(tab) and "No rule" not in in_sight(tab)
    for key in ("Up", "Up", "Up", "Return", "Ctrl+C"):
        press(view, key)
    assert "No rule" in in_sight(tab) and clipboard.text() == "make\nNo rule\n1\n2\n3"
    click_on(tab, "make")
    assert "No rule" not in in_sight(tab)
    start = place_of(tab, "The last words")
    QTest.mousePress(view.viewport(), LEFT, pos=start)
    QTest.mouseMove(view.viewport(), start + QPoint(400, 0))
    QTest.mouseRelease(view.viewport(), LEFT, pos=start + QPoint(400, 0))
    press(view, "Ctrl+C")
    assert clipboard.text() == "The last words"
    for key in ("Up", "Return"):
        press(view, key)
    assert find(shown(), "Brief").toPlainText() == "The brief"


def test_a_call_whose_worker_died_is_not_shown_as_running(still, open_tab):
    still.append(events.CallStarted(call="c", name="Bash", tool_kind="command", summary="make"))
    sees(open_tab(still.run), "make  cut short")


def test_a_call_that_needs_permission_is_not_shown_as_running(yard, open_tab):
    yard.author(rule("", {"permission": "touch ran"}))
    tab = open_tab(yard.start())
    sees(tab, "touch ran  waits for you")
    assert "running" not in in_sight(tab)
    assert not tab.chat.history.view.verticalScrollBar().isVisible()


def test_a_long_history_is_paged_and_new_words_do_not_move_the_reader(still, context, open_tab):
    say(still, *(f"Message {number}." for number in range(4_000)))
    tab = open_tab(still.run)
    view = tab.chat.history.view
    sees(tab, "Message 3999.")
    press(view, "PgUp")
    reading = in_sight(tab)
    say(still, "The newest.")
    until(lambda: view.entries[-1].text.startswith("The newest."))
    assert in_sight(tab) == reading
    press(view, "Home")
    sees(tab, "The task")
    passed = 0
    while passed < 2_000:  # Past the point where the start is let go.
        view.verticalScrollBar().setValue(view.verticalScrollBar().maximum())
        settle(context)
        numbers = [int(word[:-1]) for word in in_sight(tab).split()[1::2]]
        assert numbers == list(range(numbers[0], numbers[-1] + 1))
        assert passed < numbers[0] <= passed + pages.PAGE
        assert len(view.entries) <= pages.MOST_EVENTS
        passed = numbers[-1]
    click(tab, "Latest")
    sees(tab, "The newest.")


def test_a_long_message_is_cut_into_parts_that_keep_their_code_fences():
    parts = markdown_parts("Intro\n```py\n" + "x = 1\n" * 500 + "```\nEnd")
    assert len(parts) > 1 and all(part.count("```") == 2 for part in parts)
    assert "".join(parts).count("x = 1") == 500


def test_a_line_break_is_kept_and_is_narrower_than_a_paragraph(context):
    [part] = markdown_parts("one\n**two.**\n`three`\n\nfour\n\na | b\n--- | ---\n1 | 2\n3 | 4")
    document = markdown_document(part)
    assert " ".join(document.toPlainText().split()) == "one two. three four a b 1 2 3 4"
    gaps = [document.findBlockByNumber(n).blockFormat().topMargin() for n in range(4)]
    assert gaps == [0, 0, 0, 8]


def test_each_part_of_a_long_table_has_its_head():
    parts = markdown_parts("| a | b |\n| - | - |\n" + "| 1 | 2 |\n" * 300)
    assert len(parts) > 1 and all(part.startswith("| a | b |") for part in parts)
    assert "".join(parts).count("| 1 | 2 |") == 300


def test_a_long_prompt_is_shortened_and_opens_whole(still, open_tab):
    text = "\n".join(f"Line {number}" for number in range(2_500))
    still.send(text)
    tab = open_tab(still.run)
    assert "Line 11 …" in in_sight(tab)
    click_on(tab, "Show all")
    box = find(shown(), "You")
    until(lambda: box.toPlainText() == text)
    assert box.verticalScrollBar().value() == 0


def test_the_lead_answers_and_can_be_stopped(yard, context, show):
    answers = rule("this[?]$", {"read": "a.txt"}, {"say": "A shop."})
    yard.settings(lead={"backend": bot(answers, rule("", {"sleep": 600}), name="guide")})
    view = show(LeadView(context))
    assert "Ask the lead about this project" in texts(view)
    write(view, "What is this?")
    sees(view, "A shop.")
    assert seat.INSTRUCTIONS[:30] not in in_sight(view)
    until(lambda: not view.chat.composer.text())
    write(view, "Think")
    sees(view, "guide is working…")
    click(view, "Stop")
    until(lambda: not find(view, "Stop") and "working" not in in_sight(view))
    assert not context.errors


def test_the_lead_shows_its_request_and_a_worker_that_gave_up(yard, context, show, monkeypatch):
    calls = []
    monkeypatch.setattr("forkyard.system.supervision.lend_environment", calls.append)
    yard.settings(lead={"backend": "writer"})
    view = show(LeadView(context))
    write(view, "Change a")
    until(lambda: "Starting…" in texts(view))
    bench = Bench(yard.ledger, yard.project, "lead", "lead")
    ask = asks.ask(yard.ledger, bench.seat.agent, asks.Ask("permission", "start_run", "Change a"))
    click(view, "Allow")
    assert until(lambda: bench.read(asks.answer_of, ask)).decision == "allow"
    bench.append(events.SeatHeld(holder=None))
    click(view, "Try again")
    until(lambda: len(calls) == 2)
    click(view, "Agent")
    choose(shown(QMenu), "Start runs without asking")
    until(lambda: project_settings(yard.project).lead.may_start_runs)


def call(bench, kind, summary, **more):
    started = events.CallStarted(call=summary, name="T", tool_kind=kind, summary=summary, **more)
    bench.append(started)
    bench.append(events.CallFinished(call=summary, output="ok"))


def colours_in(tab, text):
    block = next(b for _, b in tab.chat.history.view.in_sight if text in b.document.toPlainText())
    line = block.document.find(text).block()
    return {span.format.foreground().color().name() for span in line.textFormats()}


def test_edits_reads_steps_and_code_are_shown_as_such(still, open_tab):
    for state in ("pending", "completed"):
        still.append(events.TodosChanged(todos=[("Look", state), ("Mend", "pending")]))
    for kind, summary in (("read", "x"), ("read", "y"), ("search", "z"), ("other", '{"raw": 1}')):
        call(still, kind, summary)
    call(still, "edit", "a.py", patch="-\treturn 1\n+return None or x")
    say(still, "- [x] ticked\n\n```python\nimport os\n```")
    tab = open_tab(still.run)
    for text in ("Steps · 1 of 2\n✓  Look\n○  Mend", "Read 2 files, searched once", "✓  ticked"):
        sees(tab, text)
    sees(tab, " -     return 1")
    assert in_sight(tab).count("Steps") == 1 and "raw" not in in_sight(tab)
    until(lambda: len(colours_in(tab, "import os")) > 1 and len(colours_in(tab, "return None")) > 1)
    click_on(tab, "Copy")
    assert QApplication.clipboard().text() == "import os"


def test_the_lexers_process_ends_when_idle_and_comes_back_for_more_code(still, open_tab):
    before = set(psutil.Process().children())
    say(still, "```python\nimport os\n```")
    tab = open_tab(still.run)
    sees(tab, "import os")
    until(lambda: len(colours_in(tab, "import os")) > 1)
    until(lambda: set(psutil.Process().children()) <= before)
    say(still, "```python\nimport sys\n```")
    sees(tab, "import sys")
    until(lambda: len(colours_in(tab, "import sys")) > 1)


def test_search_reaches_what_is_not_loaded(still, open_tab):
    say(still, "The NEEDLE is here", *(f"Message {n}" for n in range(900)))
    tab = open_tab(still.run)
    press(tab.chat.composer.editor, "Ctrl+F")
    type_into(find(tab, "Find in the conversation"), "needle")
    until(lambda: tab.chat.history.view.selected_text() == "NEEDLE")
    assert "NEEDLE" in in_sight(tab) and "1 of 1" in texts(tab)


def test_a_files_name_opens_it(yard, open_tab, context):
    yard.author(rule("", EDIT, {"say": "`a.txt:1` and `os.path`"}))
    tab, opened = open_tab(yard.run()), []
    context.run_requested.connect(lambda _, page: opened.append(page))
    until(lambda: tab.chat.history.view.around.files)
    click_on(tab, "and os.path")
    assert until(lambda: opened) == ["diff"]


@pytest.mark.parametrize("by_mouse", [True, False])
def test_files_and_commands_are_completed(yard, open_tab, by_mouse):
    remember_commands("writer", {"review": "Review it", "compact": ""})
    tab = open_tab(yard.run())
    editor, offered = tab.chat.composer.editor, tab.findChild(QListWidget)
    for typed, name in (("/rev", "review"), ("see @b", "b.txt")):
        editor.setFocus()
        QTest.keyClicks(editor, typed)
        until(lambda: offered.isVisible() and cells(offered) == [[name]])  # noqa: B023
        if by_mouse:
            click_row(offered, 0)
        else:
            QTest.keyClick(editor, Qt.Key.Key_Return)
    assert tab.chat.composer.text() == "/review see @b.txt "
