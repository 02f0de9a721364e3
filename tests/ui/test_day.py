"""Races, the queue, plans, attachments, projects, search, the archive and the palette."""

from dataclasses import replace

import pytest
from PySide6.QtCore import QMimeData, QPoint, Qt, QUrl
from PySide6.QtGui import QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit, QMenu, QTextBrowser

from forkyard.api.runs import read_snapshot
from forkyard.presence.pausing import pause
from forkyard.projects.opening import open_project
from forkyard.runs.actions import start_race
from forkyard.runs.records import list_runs, run_folder
from forkyard.runs.start.request import Request
from forkyard.runs.status import RunStatus
from forkyard.runs.wording import summary
from forkyard.ui.diff.viewer import DiffViewer
from forkyard.ui.frame.palette import Palette
from forkyard.ui.new_run.form import NewRunForm
from forkyard.ui.projects.detected import DetectedDialog
from forkyard.ui.race.cleanup import RaceCleanupDialog
from forkyard.ui.race.view import RaceView
from tests.support.clicks import (
    cells,
    choose,
    click,
    click_row,
    closed,
    find,
    pick,
    press,
    right_click,
    shown,
    texts,
    type_into,
    until,
)
from tests.support.repos import git, make_repo
from tests.support.runs import DONE, EDIT, Yard
from tests.support.scripted import rule, scripted_backend
from tests.support.windows import inline, listed, new_run, row_of, run_list, says, titles


@pytest.fixture
def held(yard):
    """A yard whose runs stay queued."""
    pause(yard.ledger, None)
    return yard


def runs_of(yard):
    with yard.ledger.read() as db:
        return list_runs(db)


def command(window, words):
    press(window, "Ctrl+K")
    palette = shown(Palette)
    field = find(palette, "Command or search")
    type_into(field, words)
    QTest.keyClick(field, Qt.Key.Key_Return)
    closed(palette)


def test_a_race_is_compared_then_one_is_merged_and_the_rest_cleaned_up(yard, window, use):
    wrong = {"write": "b.txt", "content": "1\n2\n3\n"}
    scripted_backend("rival", [rule("", wrong, DONE)], usage={"cost_usd": 0.25})
    yard.settings(attempts=1, checks=[{"name": "test", "cmd": "grep changed a.txt"}])
    dialog = new_run(window, "Change a")
    for name in ("Race several authors", "writer", "Start race"):
        use(dialog, name)
    says(dialog, "at least two authors")
    for name in ("rival", "Start race"):
        use(dialog, name)
    race = until(lambda: window.findChild(RaceView))
    until(lambda: (runs := runs_of(yard)) and not any(run.is_active for run in runs))
    for words in ("0 of 1 passed\nnot reviewed\n1 file, +3 −1", "$0.50", "judge approved"):
        says(race, words)
    assert not find(race, "Merge the run of rival")
    viewers = until(lambda: race.findChildren(DiffViewer))

    def files():
        return sorted([file.path for file in each.canvas.feed.contents.files] for each in viewers)

    until(lambda: find(race, "File").count() == 2)
    for _ in range(2):
        use(race, "Next file")
        until(lambda: files() == [[], [find(race, "File").currentText()]])
    use(race, "Answers")
    assert [each.toPlainText() for each in race.findChildren(QTextBrowser) if each.isVisible()] == [
        "Done."
    ] * 2

    use(race, "Merge the run of writer")
    until(lambda: not find(race, "Merge the run of writer"))
    use(race, "Clean up the rest…")
    cleaning, loser = (
        shown(RaceCleanupDialog),
        next(r for r in runs_of(yard) if r.author == "rival"),
    )
    says(cleaning, "1 uncommitted file")
    path, folder = find(cleaning, "Path of rival's fork"), yard.folder(loser)
    assert path.text() == str(folder) and folder.exists()
    use(cleaning, "Clean up")
    says(window, "Archived 1 run. Removed 1 fork.")
    assert not folder.exists() and (yard.repo / "a.txt").read_text() == "changed\n"
    until(lambda: len(listed(window)) == 1 and not find(race, "Clean up the rest…"))


def test_cleaning_up_a_race_cancels_the_runs_that_have_not_ended(held, context):
    racers = start_race(held.ledger, held.project, Request("Change a"), ["writer", "judge"])
    with held.ledger.read() as db:
        losers = [read_snapshot(db, run.id) for run in racers]
    RaceCleanupDialog(None, context, losers).open()
    click(shown(), "Clean up")
    until(lambda: context.notices == ["Cancelled 2 runs."])
    assert {run.status for run in runs_of(held)} == {RunStatus.CANCELLED}


def test_a_racers_row_names_its_author_at_every_step(held):
    racers = start_race(held.ledger, held.project, Request("Change a"), ["writer", "judge"])
    assert [summary(run) for run in racers] == ["Queued · writer", "Queued · judge"]
    probing = [replace(run, status=RunStatus.RUNNING, step="probes") for run in racers]
    assert [summary(run) for run in probing] == ["writer: Probing", "judge: Probing"]


def test_the_queue_is_reordered_by_menu_key_button_and_drag(held, window):
    for title in "ABC":
        held.start(title)
    view = run_list(window)
    pick(find(window, "Runs to list"), "Queue")

    def order_is(wanted):
        places = [f"{title}: Queued · no. {n} · writer" for n, title in enumerate(wanted, 1)]
        until(lambda: listed(window) == places)

    order_is("ABC")
    choose(right_click(view, 2), "Move up in queue")
    order_is("ACB")
    press(view, "Alt+Up")
    order_is("CAB")
    press(view, "Alt+Down")
    order_is("ACB")
    click(window, "Move to front of queue")
    order_is("CAB")
    start, end = (view.visualRect(view.model().index(row, 0)) for row in (0, 2))
    below = end.center() + QPoint(0, end.height() // 3)
    QTest.mousePress(view.viewport(), Qt.MouseButton.LeftButton, pos=start.center())
    QTest.mouseMove(view.viewport(), below)
    QTest.mouseRelease(view.viewport(), Qt.MouseButton.LeftButton, pos=below)
    order_is("ABC")
    says(window, "Not started yet: all agents are paused")


def test_a_run_starts_after_another_is_approved_on_top_of_its_commit(yard, window):
    yard.author(rule("Second", {"write": "c.txt", "content": "c\n"}, DONE), rule("", EDIT, DONE))
    first = yard.run("First", reviewer="me")
    until(lambda: listed(window))
    choose(right_click(run_list(window), row_of(window, "First")), "New run after this…")
    dialog = inline(window, NewRunForm)
    until(lambda: (after := find(dialog, "After another run")) and after.currentText() == "First")
    type_into(find(dialog, "Prompt"), "Second")
    press(find(dialog, "Prompt"), "Ctrl+Return")
    says(window, "waits for “First” to be approved")
    press(window, "Ctrl+Shift+N")
    click(window, "Approve")
    until(lambda: [run.status for run in runs_of(yard)] == [RunStatus.APPROVED] * 2)
    assert runs_of(yard)[0].base_commit == yard.now(first).commit


def test_with_plan_first_nothing_is_edited_until_the_user_agrees(yard, window, use):
    yard.author(rule("", EDIT, {"say": "I would change a."}))
    dialog = new_run(window, "Change a")
    use(dialog, "Plan first")
    use(dialog, "Start run")
    says(window, "Nothing has been edited yet")
    (run,) = runs_of(yard)
    assert (yard.folder(run) / "a.txt").read_text() == "a\n"
    use(window, "Agree to plan")
    until(lambda: yard.now(run).status == RunStatus.APPROVED)


def test_pasted_and_chosen_files_go_with_the_prompt_only(yard, model, window, tmp_path):
    model([rule("Match the picture", {"write": "c.txt", "content": "c"}, DONE)])
    notes, log = tmp_path / "notes & <i>.txt", tmp_path / "crash.log"
    notes.write_text("Notes")
    log.write_text("Log")
    dialog = new_run(window, "Match the picture")
    prompt, image, copied = find(dialog, "Prompt"), QImage(8, 8, QImage.Format_RGB32), QMimeData()
    QApplication.clipboard().setImage(image)
    press(prompt, "Ctrl+V")
    until(dialog.composer.attachments)
    copied.setUrls([QUrl.fromLocalFile(notes)])
    QApplication.clipboard().setMimeData(copied)
    press(prompt, "Ctrl+V")
    QApplication.clipboard().clear()
    click(dialog, "Attach…")
    chooser = shown(QFileDialog)
    type_into(chooser.findChild(QLineEdit, "fileNameEdit"), str(log))
    chooser.accept()
    click(dialog, "Remove crash.log")

    pick(find(dialog, "Author"), "writer")
    says(dialog, '"writer" cannot take images')
    pick(find(dialog, "Author"), "claude")
    until(lambda: "cannot take" not in texts(dialog))
    click(dialog, "Start run")
    (run,) = until(lambda: [run for run in runs_of(yard) if run.status == RunStatus.APPROVED])
    kept = sorted(path.suffix for path in run_folder(run.id).glob("attachments/*/*"))
    assert kept == [".png", ".txt"]
    assert git(yard.repo, "diff", "--name-only", "main", run.commit) == "c.txt"


def test_several_projects_share_the_window(held, window, tmp_path):
    held.start("For the shop")
    press(window, "Ctrl+O")
    chooser = shown(QFileDialog)
    blog = make_repo(tmp_path / "blog", branch="prod")
    type_into(chooser.findChild(QLineEdit, "fileNameEdit"), str(blog))
    chooser.accept()
    click(shown(DetectedDialog), "Not now")
    says(window, "blog\nprod")
    Yard(held.ledger, open_project(held.ledger, blog)).start("For the blog")
    until(lambda: titles(window) == ["For the blog"])

    click(window, "Project")
    choose(shown(QMenu), "shop")
    until(lambda: titles(window) == ["For the shop"])
    command(window, "switch to blog")
    until(lambda: titles(window) == ["For the blog"])
    pick(find(window, "Runs to list"), "All projects")
    until(lambda: titles(window) == ["For the blog", "For the shop"])
    click_row(run_list(window), row_of(window, "For the shop"))
    until(lambda: window.windowTitle() == "shop – Forkyard")


def test_runs_are_found_by_any_word_of_their_prompt(held, window):
    wanted = held.start('Fix the totals\n\nThe "VAT" is 100% wrong -- <b>twice</b>')
    held.start("Rename Cart")
    press(window, "Ctrl+Shift+F")
    field = QApplication.focusWidget()
    for words in ("vat", '"VAT" 100%', "<b>twice", "totals queued", "--"):
        type_into(field, "nothing like it")
        says(window, "No run matches")
        type_into(field, words)
        until(lambda: titles(window) == ["Fix the totals"])
    QTest.keyClick(field, Qt.Key.Key_Return)
    until(lambda: (run := window.parts.centre.run) and run.id == wanted.id)
    press(field, "Escape")
    until(lambda: len(titles(window)) == 2)

    command(window, "cart")
    until(lambda: window.parts.centre.run.title == "Rename Cart")
    press(window, "Ctrl+PgDown")
    until(lambda: window.parts.centre.run.id == wanted.id)


def test_a_run_is_archived_and_brought_back(yard, window):
    yard.run("Old news")
    until(lambda: "Approved" in "".join(listed(window)))
    choose(right_click(run_list(window), 1), "Archive")
    until(lambda: not listed(window))
    pick(find(window, "Runs to list"), "Archived")
    until(lambda: titles(window) == ["Old news"] and window.parts.centre.run.archived)
    command(window, "unarchive")
    says(window, "Nothing is archived")


def test_the_palette_runs_a_command_by_mouse_and_offers_only_what_applies(window):
    click(window, "Search or run a command")
    palette = shown(Palette)
    results, field = find(palette, "Results"), find(palette, "Command or search")
    assert ["New Run…", "Ctrl+N"] in cells(results)
    type_into(field, "approve")
    says(palette, "Nothing matches")
    type_into(field, "run new")
    click_row(results, 0)
    inline(window, NewRunForm)


def test_a_draft_survives_a_restart_until_its_run_starts(held, launch, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("Notes")
    prompt = "Übersetze 資料\n\t<b>and</b> more"
    dialog = new_run(window := launch(), prompt)
    dialog.composer.attach([notes])
    pick(find(dialog, "Reviewer"), "me")
    click(dialog, "Plan first")
    # Neither the dialog nor the window is closed, as in a crash.
    until(lambda: window.saved.get(f"draft-{held.project.id}", {}).get("plan_first"))

    press(window := launch(), "Ctrl+N")
    dialog = inline(window, NewRunForm)
    assert (dialog.composer.text(), dialog.composer.attachments()) == (prompt, [notes])
    click(dialog, "Remove notes.txt")
    click(dialog, "Start run")
    closed(dialog)
    assert (runs_of(held)[0].reviewer, runs_of(held)[0].planning) == ("me", True)
    dialog = new_run(launch())
    assert (dialog.composer.text(), find(dialog, "Reviewer").currentText()) == ("", "me")
