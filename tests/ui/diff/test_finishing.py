"""Finishing a change in its diff, and the room that the diff has."""

from contextlib import suppress

import pytest
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from forkyard import api
from forkyard.diffs.model import Kind
from forkyard.runs import actions
from forkyard.ui.diff.painting.geometry import GAP_EDGE, VIEWED_WIDTH, edit_buttons
from forkyard.ui.diff.tab import DiffTab
from forkyard.ui.new_run.form import NewRunForm
from forkyard.ui.run.tabs import Tabs
from forkyard.worker.context import RunContext
from tests.forks.helpers import add_program
from tests.support.clicks import click, find, press, settle, texts, type_into, until
from tests.support.diff_screens import Screen, copied, drag
from tests.support.diffs import numbered
from tests.support.repos import commit_files, write_files
from tests.support.runs import DONE, EDIT
from tests.support.scripted import rule
from tests.support.windows import inline, says

CHANGED = numbered(60, at5="five", at6="six", at40="forty")


def write(name, content):
    return {"write": name, "content": content}


def content(file):
    with suppress(FileNotFoundError):  # Git deletes a file before it writes it.
        return file.read_bytes()


@pytest.fixture
def opened(yard, window, context):
    def opened(*steps, base=None):
        commit_files(yard.repo, {"a.txt": base or numbered(60)})
        yard.author(
            rule("(?P<all>.*Thanks.*)", write("heard", "{{all}}"), DONE), rule("", *steps, DONE)
        )
        context.open_run((run := yard.run()).id)
        return run, screen_of(window, context)

    yield opened
    assert not context.errors


def screen_of(window, context):
    screen = Screen(context, inline(window, DiffTab).viewer)
    until(screen.lines)
    return screen


def button_x(screen, name, edge):
    return edit_buttons(screen.canvas.viewport().width() - edge)[name].start + 10


def changes(screen):
    return [line for line in screen.lines() if line[0] in "+-"]


@pytest.mark.parametrize("by_mouse", [True, False])
def test_a_hunk_and_a_file_are_discarded_and_undone_and_the_author_is_told(
    opened, yard, window, by_mouse
):
    run, screen = opened(write("a.txt", CHANGED), write("NOTES.md", "stray\n"))
    folder = yard.folder(run)
    if by_mouse:
        gap = next(row for row in screen.rows() if row.gap and not row.gap.at_start)
        screen.click(gap, x=button_x(screen, "Discard", GAP_EDGE))
    else:
        screen.click(screen.row("forty"))
        screen.keys("D")
    until(lambda: "+forty" not in screen.lines())
    assert (folder / "a.txt").read_text() == numbered(60, at5="five", at6="six")
    says(window, "Not checked yet")
    if by_mouse:
        click(window, "Undo")
    else:
        screen.keys("Ctrl+Z")
    until(lambda: "+forty" in screen.lines() and "Not checked" not in texts(window))
    if by_mouse:
        screen.click(screen.row("NOTES.md"), x=button_x(screen, "Discard", VIEWED_WIDTH))
    else:
        screen.keys("J", "J", "Shift+D")
    until(lambda: not (folder / "NOTES.md").exists())
    settle(screen.context)
    yard.reply(run, "Thanks")
    heard = (folder / "heard").read_text()
    assert "NOTES.md" in heard and "forty" not in heard


@pytest.mark.parametrize("by_mouse", [True, False])
def test_selected_lines_are_discarded_or_get_one_comment(opened, yard, window, by_mouse):
    run, screen = opened(write("a.txt", CHANGED))

    def select():
        if by_mouse:
            drag(screen.canvas, screen.at(screen.row("five")), screen.at(screen.row("six"), 2))
        else:
            screen.click(screen.row("five"))
            screen.keys("Shift+Down")

    select()
    screen.keys("C")
    type_into(find(window, "Comment"), "Both")
    press(find(window, "Comment"), "Ctrl+Return")
    [comment] = until(lambda: yard.history(run).reading.comments).values()
    assert (comment.first_line, comment.line, comment.quote) == (5, 6, "five\nsix")
    says(window, "2 lines")
    select()
    screen.keys("D")
    until(lambda: changes(screen) == ["-line 5", "-line 6", "-line 40", "+forty"])


def test_an_edit_keeps_the_files_line_endings_and_odd_files_go_to_the_users_editor(
    opened, yard, window, context, home
):
    run, screen = opened({"shell": r"printf 'one\r\ntwo' >a.txt; printf 'a\rb\n' >b.txt"})
    screen.click(screen.row("a.txt"), x=button_x(screen, "Edit", VIEWED_WIDTH))
    QTest.keyClicks(until(lambda: find(window, "File")), "my ")
    click(window, "Save")
    until(lambda: content(yard.folder(run) / "a.txt") == b"my one\r\ntwo")
    until(lambda: "+my one" in screen.lines() or screen.keys("End"))
    add_program(home, "code", 'echo "$2" >~/opened')
    screen.keys("End", "E")
    assert "has control characters" in context.errors.pop()
    click(window, "Open in editor")
    until(lambda: (home / "opened").exists() and (home / "opened").read_text())
    assert (home / "opened").read_text() == f"{yard.folder(run)}/b.txt:1\n"


def test_an_edit_by_another_program_shows_and_one_action_checks_and_merges_it(
    opened, yard, window, use
):
    run, screen = opened(write("a.txt", CHANGED))
    write_files(yard.folder(run), {"mine.txt": "by hand\n"})
    until(lambda: "+by hand" in screen.lines())
    says(window, "Not checked yet")
    use(window, "Check and merge")
    until(lambda: yard.now(run).status == "merged")
    assert (yard.repo / "mine.txt").exists() and len(yard.history(run).reviews) == 2


def test_the_old_diff_never_returns_while_edits_go_to_their_checks(yard, monkeypatch):
    run, seen, record = yard.run(), [], RunContext.record
    write_files(yard.folder(run), {"mine.txt": "by hand\n"})

    def look():
        seen.append(api.run_diff.read.handler(yard.ledger, run.id, api.run_diff.ALL).change.new)

    def look_and_record(*arguments, **named):
        look()
        return record(*arguments, **named)

    look()
    monkeypatch.setattr(RunContext, "record", look_and_record)
    checked = yard.do(actions.check_and_merge, run.id)
    assert len(seen) > 3 and set(seen) == {checked.tree} != {run.tree}


@pytest.mark.slow
def test_a_comment_a_discard_and_an_edit_take_ten_clicks_from_prompt_to_merge(
    yard, window, context
):
    yard.author(
        rule("Say more", write("a.txt", "more\n"), DONE),
        rule("", EDIT, write("stray", "x\n"), DONE),
    )
    inline(window, NewRunForm)
    steps = []

    def do(step, *arguments, **named):
        steps.append(step(*arguments, **named))

    do(press, window, "Ctrl+N")
    form = inline(window, NewRunForm)
    until(form.submit_button.isEnabled)
    QTest.keyClicks(QApplication.focusWidget(), "Change a")
    do(press, window, "Ctrl+Return")
    until(lambda: find(window, "Merge into main"))
    screen = screen_of(window, context)
    do(screen.click, screen.row("changed"), x=screen.canvas.panes()[0].text_left - 12)
    QTest.keyClicks(QApplication.focusWidget(), "Say more")
    do(press, window, "Ctrl+Return")
    do(click, window, "Send comments")
    until(
        lambda: (
            "+more" in screen.lines()
            and find(window, "Merge into main")
            and screen.canvas.is_editable
        )
    )
    do(screen.click, screen.row("stray"), x=button_x(screen, "Discard", VIEWED_WIDTH))
    until(lambda: "stray" not in screen.headers())
    do(screen.click, screen.row("a.txt"), x=button_x(screen, "Edit", VIEWED_WIDTH))
    QTest.keyClicks(until(lambda: find(window, "File")), "much ")
    do(press, window, "Ctrl+S")
    until(lambda: "+much more" in screen.lines())
    do(click, window, "Check and merge")
    until(lambda: content(yard.repo / "a.txt") == b"much more\n")
    assert len(steps) == 9 and not (yard.repo / "stray").exists()


def test_long_lines_wrap_and_text_zooms(opened, window, context):
    long = "word " * 300 + "end"
    _, screen = opened(write("a.txt", f"{long}\nnext\n"), base="old\n")
    line = screen.row("next").height
    assert screen.canvas.horizontalScrollBar().maximum()
    screen.keys("L")
    assert screen.row(long).height > 10 * line and not screen.canvas.horizontalScrollBar().maximum()
    drag(
        screen.canvas,
        screen.at(screen.row(long)._replace(height=line), 0),
        screen.at(screen.row("next"), 4),
    )
    assert copied(context, screen.canvas) == f"{long}\nnext"
    screen.keys("L", "Ctrl+=", "Ctrl+=")
    assert screen.row("next").height > line
    screen.keys("Ctrl+0")
    assert screen.row("next").height == line


def test_the_diff_has_thirty_lines_and_eighteen_on_a_small_screen_with_a_request(
    yard, window, context
):
    yard.author(rule("", write("new.txt", numbered(90)), {"permission": "make"}, DONE))
    context.open_run(yard.start().id)
    screen = screen_of(window, context)

    def whole_lines():
        rows = screen.rows()
        return sum(
            row.kind is Kind.CHANGED and row.y + row.height <= screen.canvas.bottom for row in rows
        )

    until(lambda: find(window, "Request"))
    assert whole_lines() >= 30
    window.resize(1280, 720)
    until(lambda: window.height() == 720 and screen.canvas.height() < 600)
    assert whole_lines() >= 18 and find(window, "Allow")


def test_the_conversation_is_beside_the_diff_or_a_tab_or_a_window_of_its_own(opened, window, use):
    opened(EDIT)
    tabs = inline(window, Tabs)
    assert find(window, "Diff").isVisible() and find(window, "Conversation")
    window.resize(1000, 700)
    until(lambda: "conversation" in tabs.work.pages and not tabs.talk.isVisible())
    window.resize(1440, 900)
    for name, pane in (("conversation", tabs.talk), ("run", tabs.work)):
        use(window, f"Float or dock the {name} panel")
        until(lambda: pane.isWindow() and pane.isVisible())  # noqa: B023
        pane.close()
        assert not pane.isWindow() and find(window, "Diff") and find(window, "Conversation")


def test_a_floated_pane_is_where_it_was_after_a_restart(yard, launch):
    yard.run()
    shell = launch(yard.repo)
    click(shell, "Float or dock the run panel")
    inline(shell, Tabs).work.resize(500, 400)
    floated = shell.saved.get("floated", {})
    until(lambda: shell.saved.get("floated", {}) != floated)
    shell.close()
    shell.saved.flush()
    pane = inline(shell := launch(yard.repo), Tabs).work
    until(lambda: pane.isWindow() and pane.isVisible() and pane.size().toTuple() == (500, 400))
    pane.close()
    until(lambda: shell.saved.get("floated", {}) == {})
