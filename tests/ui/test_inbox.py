"""The inbox, merging from it, requests, and what survives a restart."""

import re
import time

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractScrollArea, QApplication, QMenu, QPushButton, QTableView

from forkyard.api.projects import Health
from forkyard.commands import table
from forkyard.presence.asks import open_asks
from forkyard.presence.pausing import pause
from forkyard.presence.rules import list_rules
from forkyard.projects.opening import open_project
from forkyard.runs.events import RunEnded
from forkyard.runs.events.merges import MergeLeft
from forkyard.ui.diff.tab import DiffTab
from forkyard.ui.gate.log_view import LogView
from forkyard.ui.run.publishing import MergeForm
from forkyard.ui.widgets.note import Note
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
from tests.support.diff_screens import Screen, log_lines
from tests.support.merging import merge
from tests.support.presence import answer_given, ask_to_run
from tests.support.repos import commit_files, git, make_repo
from tests.support.runs import DONE, EDIT
from tests.support.scripted import rule
from tests.support.windows import inbox, inline, listed, new_run, row_of, run_list, says, titles

LEFT = Qt.MouseButton.LeftButton
WRITES = rule(r"Add (?P<name>\w+)", {"write": "{{name}}.txt", "content": "new\n"}, DONE)


def headings(window):
    return [row for row in inbox(window) if row not in listed(window)]


def test_runs_are_sorted_by_what_they_need_and_are_unread_until_opened(
    no_strays, yard, window, context
):
    yard.author(WRITES)
    merge(yard.ledger, yard.run("Add done").id)
    ready, failed = yard.run("Add ready"), yard.run("Add failed", checks=["false"], attempts=1)
    pause(yard.ledger, None)
    yard.start("Add queued")
    until(
        lambda: headings(window) == ["Needs you: 1", "Ready to merge: 1", "Working: 1", "Done: 1"]
    )
    assert titles(window) == ["Add failed", "Add ready", "Add queued", "Add done"]
    settle(context)
    for run in (failed, ready):
        assert yard.now(run).is_unread
        press(window, "Ctrl+Shift+N")
        until(lambda: not yard.now(run).is_unread)  # noqa: B023
        says(window, "1 needs you")
    click_row(run_list(window), row_of(window, "Done"))
    until(lambda: "Add done" not in titles(window))
    press(run_list(window), "Return")
    until(lambda: "Add done" in titles(window))


@pytest.mark.parametrize("how", ["selection by mouse", "selection by keyboard", "link", "menu"])
def test_several_runs_are_merged_at_once(yard, window, how):
    yard.author(WRITES)
    runs, view = [yard.run(f"Add {name}") for name in "xyz"], run_list(window)
    until(lambda: headings(window) == ["Ready to merge: 3"])
    if how == "link":
        heading = view.visualRect(view.model().index(0, 0))
        QTest.mouseClick(
            view.viewport(), LEFT, pos=QPoint(heading.right() - 30, heading.center().y())
        )
    elif how == "menu":
        press(window, "Alt+R")
        choose(shown(QMenu), "Merge All Ready Runs")
    elif how == "selection by keyboard":
        press(view, "Ctrl+A")
        press(until(lambda: find(window, "Merge 3")), "Space")
    else:
        click_row(view, 1)
        QTest.mouseClick(
            view.viewport(),
            LEFT,
            Qt.KeyboardModifier.ShiftModifier,
            view.visualRect(view.model().index(3, 0)).center(),
        )
        click(window, "Merge 3")
    until(lambda: all(yard.now(run).status == "merged" for run in runs))
    assert git(yard.repo, "log", "-3", "--format=%s").split("\n") == ["Add z", "Add y", "Add x"]


def test_merge_all_takes_every_project_that_is_listed(yard, window, context, tmp_path):
    yard.author(WRITES)
    other = open_project(yard.ledger, make_repo(tmp_path / "other"))
    runs = [yard.run("Add here")]
    yard.project = other
    runs.append(yard.run("Add there"))
    yard.run("Add failed", checks=["false"], attempts=1)
    says(window, "1 needs you elsewhere")
    find(window, "Runs to list").setCurrentText("All projects")
    until(lambda: headings(window) == ["Needs you: 1", "Ready to merge: 2"])
    view = run_list(window)
    assert [row.project for row in view.model().rows if row.run] == ["other", "other", "shop"]
    view.merge_all_clicked.emit()
    until(lambda: all(yard.now(run).status == "merged" for run in runs))


def test_a_refused_merge_needs_the_user_and_a_rate_limit_waits(yard, window):
    yard.author(WRITES)
    run, limited = yard.run("Add x"), yard.run("Add y")
    yard.ledger.append(MergeLeft(why="uncommitted", detail="x.txt is in the way."), run.id)
    waits = RunEnded(status="waiting", limited_backend="writer", resume_at=time.time() + 3600)
    yard.ledger.append(waits, limited.id)
    until(lambda: headings(window) == ["Needs you: 1", "Waiting: 1"])
    assert listed(window)[0] == "Add x: Not merged · your files are in the way"
    assert re.fullmatch(r"Add y: Until \w+ [\d:]+ · writer is rate limited", listed(window)[1])
    says(window, "1 needs you")
    merge(yard.ledger, run.id)
    until(lambda: headings(window) == ["Waiting: 1", "Done: 1"])


def test_an_offer_leaves_with_its_project(yard, window, context, tmp_path):
    window.parts.projects._show_health(Health(hosts=("registry.test",)))
    assert find(window, "Allow for shop")
    context.set_project(open_project(yard.ledger, make_repo(tmp_path / "other")))
    assert not find(window, "Allow for shop")


def test_new_run_names_its_model_and_leaves_the_keyboard_in_the_reply_box(yard, window):
    yard.author(WRITES)
    (yard.repo / "draft.txt").write_text("not committed")
    form = new_run(window, "Add x")
    until(lambda: find(form, "Model").lineEdit().placeholderText() == "writer’s default")
    click(form, "Start run")
    until(lambda: (box := QApplication.focusWidget()) and box.accessibleName() == "Message")
    says(window, "Merge into main")
    assert "1 note" in texts(window) and not any(n.isVisible() for n in window.findChildren(Note))


def test_several_runs_are_cancelled_and_archived(yard, window, use):
    pause(yard.ledger, None)
    runs = [yard.start(title) for title in "AB"]
    until(lambda: headings(window) == ["Working: 2"])
    press(run_list(window), "Ctrl+A")
    use(window, "Cancel 2")
    use(window, "Archive 2")
    until(lambda: all(yard.now(run).archived for run in runs))


def test_the_merge_queue_shows_progress_and_a_log_and_lets_a_run_go(
    yard, window, context, home, use
):
    run = yard.run(checks=[f"test ! -e c.txt || {{ echo on top; touch {home}/began; sleep 60; }}"])
    commit_files(yard.repo, {"c.txt": "moved\n"})
    context.open_run(run.id)
    use(window, "Merge into main")
    use(window, "Show Merge queue")
    until((home / "began").exists)
    queue = until(lambda: find(window, "Merge queue", QTableView))
    until(lambda: [row[0] for row in cells(queue) if row[1].startswith("Checking")] == ["Change a"])
    use(window, "Log")
    dialog = shown()
    until(lambda: "on top" in log_lines(context, dialog.findChild(LogView)))
    dialog.close()
    use(window, "Remove")
    until(lambda: not yard.now(run).merge_state and not cells(queue))


def test_a_conflict_with_the_target_is_told_beforehand_and_fixed(yard, window, context):
    run = yard.run()
    commit_files(yard.repo, {"a.txt": "mine\n"})
    context.open_run(run.id)
    until(lambda: listed(window) == ["Change a: Conflicts with main in a.txt"])
    click(window, "Fix and merge")
    until(lambda: yard.now(run).status == "merged")


@pytest.mark.parametrize(("key", "decided"), [("Y", "allow"), ("N", "deny")])
@pytest.mark.parametrize("asker", ["a run", "an outside agent"])
def test_a_request_is_answered_from_anywhere_with_two_keys(yard, window, key, decided, asker):
    if asker == "a run":
        yard.author(rule("", {"permission": "make"}, EDIT, DONE))
        yard.start()
    else:
        ask_to_run(yard.ledger, "terminal", "make")
    type_into(find(new_run(window), "Prompt"), "In the middle of a thought")
    says(window, "1 needs you")
    with yard.ledger.read() as db:
        [ask] = open_asks(db)
    press(window, "Ctrl+Shift+N")
    until(lambda: QApplication.focusWidget().property("request"))
    press(window, key)
    assert until(lambda: answer_given(yard.ledger, ask.id)).decision == decided


def test_a_prefix_is_edited_before_it_is_kept_and_a_denial_has_a_reason(yard, window, context, use):
    asked = [{"permission": command} for command in ("npm run test:a", "npm run b", "rm -r x")]
    yard.author(rule("", *asked, EDIT, DONE))
    context.open_run(yard.start().id)
    use(window, "This run")
    prefix = until(lambda: find(window, "Commands that start with (empty: only this one)"))
    type_into(prefix, "npm run")
    press(prefix, "Return")
    until(lambda: (request := find(window, "Request")) and request.toPlainText() == "rm -r x")
    with yard.ledger.read() as db:
        [ask], [kept] = open_asks(db), list_rules(db)
    assert (kept.detail, kept.is_prefix, kept.run_id) == ("npm run", True, ask.run_id)
    use(window, "Deny with a reason")
    type_into(until(lambda: find(window, "Reason")), "Keep x")
    press(find(window, "Reason"), "Return")
    assert until(lambda: answer_given(yard.ledger, ask.id)).text == "Keep x"


def test_a_new_title_is_the_runs_name_everywhere(yard, window, context):
    run = yard.run()
    context.open_run(run.id)
    click(window, "Show Forks")
    settle(context)
    press(window, "F2")
    type_into(title := until(lambda: find(window, "Title")), "Better")
    press(title, "Return")
    until(
        lambda: (
            titles(window) == ["Better"]
            and cells(find(window, "Forks", QTableView))[0][0] == "Better"
        )
    )
    click(window, "Show Agents")
    settle(context)
    assert run.name not in texts(window)


def test_typed_text_survives_a_crash(yard, launch):
    run = yard.run()
    window = launch()
    screen = Screen(window.context, inline(window, DiffTab).viewer)
    until(screen.lines)
    press(window, "Ctrl+R")
    type_into(until(lambda: find(window, "Message")), "Half a reply")
    press(window, "Ctrl+1")
    settle(window.context)
    window.context.open_run(run.id, "merge")
    until(inline(window, MergeForm).submit_button.isEnabled)
    type_into(find(window, "Commit message"), "My own subject")
    screen.click(screen.row("changed"))
    screen.keys("C")
    type_into(find(window, "Comment"), "Half a comment")
    until(lambda: window.saved.text("reply", run.id))
    window = launch()
    says(window, "Half a comment")
    press(window, "Ctrl+R")
    until(lambda: (box := find(window, "Message")) and box.toPlainText() == "Half a reply")
    click(window, "Merge into main")
    until(lambda: yard.now(run).status == "merged")
    assert git(yard.repo, "log", "-1", "--format=%s") == "My own subject"


def test_a_failed_set_up_quotes_its_error_and_one_banner_shows_at_a_time(yard, window, context):
    yard.settings(fork={"setup": "echo Resolving; echo 'error: no such package'; echo bye; exit 1"})
    context.open_run(yard.run().id)
    says(window, "exited with 1.\nerror: no such package")
    context.show_error("It is gone. `forkyard runs --all` lists `them`.")
    says(window, "It is gone.")
    assert len([note for note in window.findChildren(Note) if note.isVisible()]) == 1
    assert "`" not in texts(window)
    click(window, "Dismiss")
    assert until(lambda: find(window, "Show the log"))


def test_two_commands_given_quickly_both_run(yard, window):
    pause(yard.ledger, None)
    runs = [yard.start(title) for title in "AB"]
    for run in runs:
        window.parts.perform(table.CANCEL, run)
    until(lambda: all(yard.now(run).status == "cancelled" for run in runs))


@pytest.mark.parametrize(
    "area", [Qt.DockWidgetArea.RightDockWidgetArea, Qt.DockWidgetArea.BottomDockWidgetArea]
)
def test_no_dock_scrolls_sideways(yard, window, context, area):
    context.open_run(yard.run().id)
    for name, dock in window.parts.docks.named.items():
        window.addDockWidget(area, dock)
        context.show_dock(name)
        until(lambda: dock.content.widget)  # noqa: B023
        for _ in range(2):
            settle(context)
        views = [view for view in dock.findChildren(QAbstractScrollArea) if view.isVisible()]
        assert not any(view.horizontalScrollBar().maximum() for view in views), name
        buttons = [each for each in dock.findChildren(QPushButton) if each.isVisible()]
        assert all(each.width() >= each.sizeHint().width() for each in buttons), name
        dock.close()
