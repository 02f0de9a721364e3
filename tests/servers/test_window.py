"""The window on a server."""

import sys
from pathlib import Path
from urllib.request import urlopen

import pytest
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QMenu

from forkyard.forks.records import get_fork
from forkyard.runs.records import list_runs
from forkyard.seats.prompts import read_prompts
from forkyard.seats.records import seats_of_run
from forkyard.seats.tables import PromptState
from forkyard.servers.server import save, saved_names
from forkyard.system import folders
from forkyard.ui.conversation.composer import Composer
from forkyard.ui.conversation.history import History
from forkyard.ui.diff.tab import DiffTab
from forkyard.ui.frame.centre import Centre
from forkyard.ui.panels.ledger.panel import LedgerPanel
from forkyard.ui.servers import switching
from forkyard.ui.servers.folders import FolderDialog
from tests.forks.helpers import add_program
from tests.support.clicks import (
    cells,
    choose,
    click,
    closed,
    find,
    press,
    settle,
    shown,
    texts,
    type_into,
    until,
)
from tests.support.repos import git, make_repo
from tests.support.runs import DONE, EDIT
from tests.support.screens import enter, shows, terminal_in
from tests.support.scripted import register, rule
from tests.support.windows import inline, listed, new_run, says


def diff_lines(window):
    tab = window.findChild(DiffTab)
    rows = tab.viewer.canvas.feed.rows(0, 1000) if tab and tab.isVisible() else []
    return [row.new.text for row in rows if row.new]


def test_a_run_is_started_answered_and_merged_over_a_link_that_drops(yard, box, launch, no_strays):
    asking = {"ask": "Which?"}
    again = {"write": "a.txt", "content": "again\n"}
    yard.author(rule("Once more", again, DONE), rule("", {"say": "Looking"}, asking, EDIT, DONE))
    window = launch(yard.repo, "box")
    window.resize(1440, 900)
    says(window, "On box")
    assert window.windowTitle() == "shop on box – Forkyard"
    errors = []
    window.context.error_shown.connect(lambda text, _: errors.append(text))
    for dialog in window.findChildren(switching.Dialog):
        dialog.reject()
    click(new_run(window, "Change a"), "Start run")
    until(lambda: any("Looking" in each.text for each in inline(window, History)._shown.entries))
    click(window, "Yes")
    until(lambda: "changed" in diff_lines(window) and "Approved" in listed(window)[0])

    box.network.cut()
    says(window, "Reconnecting to box")
    composer = inline(window, Composer)
    type_into(composer.editor, "Once more")
    press(composer.editor, "Return")
    yard.run("Once more, while away")
    assert composer.text() == "Once more" and len(listed(window)) == 1
    box.network.mend()
    window.context.core.retry_now()
    until(lambda: "again" in diff_lines(window) and len(listed(window)) == 2)
    assert "Reconnecting" not in texts(window) and composer.text() == ""

    until(lambda: window.findChild(Centre).run.status == "approved")
    click(window, "Merge into main")
    until(lambda: git(yard.repo, "show", "main:a.txt") == "again")
    with yard.ledger.read() as db:
        seat = next(s for s in seats_of_run(db, list_runs(db)[-1].id) if s.role == "author")
        _, reply = read_prompts(db, seat.id, list(PromptState))
    assert "Once more" in reply.text and not errors


def test_a_file_of_this_machine_is_attached_and_the_run_waits_for_it(yard, box, launch, tmp_path):
    yard.settings(author=register("reads", kind="command", command=["cat"]), permissions="auto")
    (notes := tmp_path / "notes.txt").write_text("From the laptop.")
    form = new_run(window := launch(server="box"), "Read it")
    form.composer.attach([tmp_path])
    says(window, "it is not a file")
    box.network.cut()
    form.composer.attach([notes])
    form.submit_button.click()  # While the file is on its way.
    box.network.mend()
    until(lambda: listed(window))
    [kept] = folders.data().glob("runs/*/attachments/*/notes.txt")
    assert kept.read_text() == "From the laptop." and len(listed(window)) == 1


@pytest.mark.slow
def test_the_terminal_an_edit_an_export_and_the_app_work_and_no_editor_is_offered(
    yard, box, launch, home, monkeypatch
):
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: opened.append(url) or True)
    serve = f"exec {sys.executable} -m http.server -b 127.0.0.1 $FORKYARD_PORT"
    yard.settings(fork={"dev": serve})
    run, opened = yard.run(), []
    window = launch(server="box")
    window.resize(1440, 900)
    click(window, "Open fork")
    menu = shown(QMenu)
    offered = [each.text() for each in menu.actions() if each.isVisible()]
    assert not {"Open in editor", "Show in file manager"} & {*offered}
    choose(menu, "Open terminal")
    enter(view := terminal_in(window), 'echo "$(cat a.txt) on $SSH_TTY"')
    shows(view, "changed on /dev/")

    add_program(home, "x-terminal-emulator", 'cat "$2" >~/part && mv ~/part ~/opened')
    click(window, "Open fork")
    choose(shown(QMenu), "Open system terminal")
    until((home / "opened").exists)
    assert f"--on box forks shell {run.fork_id}" in (home / "opened").read_text()

    window.findChild(DiffTab).viewer.controls.edit()
    type_into(until(lambda: find(window, "File")), "I changed\n")
    click(window, "Save")
    until(lambda: "I changed" in diff_lines(window))

    window.context.show_dock("Ledger")
    inline(window, LedgerPanel)._export(str(exported := home / "ledger.jsonl"))
    until(exported.exists)
    assert run.id in exported.read_text()

    click(window, "Run the app")
    try:
        [address] = until(lambda: opened)
        with urlopen(f"{address.toString()}/a.txt") as answer:
            assert answer.read() == b"I changed\n"
        with yard.ledger.read() as db:
            assert address.port() != get_fork(db, run.fork_id).port
    finally:
        click(window, "Stop")
        says(window, "Stopped")


def test_the_switcher_has_the_servers_folders_and_the_other_machines(box, launch, monkeypatch):
    started = []
    monkeypatch.setattr(switching, "start_detached", lambda *words: started.append(words))
    make_repo(box.home / "code" / "site")
    box.network.cut()
    window = launch(Path("~/nowhere"), "box")
    says(window, "box cannot be reached")
    box.network.mend()
    window = launch(server="box")
    click(window, "Open a project…")
    type_into(find(dialog := shown(FolderDialog), "Folder"), "~/code/s")
    until(lambda: cells(find(dialog, "Folders")) == [["site"]])
    click(dialog, "Open")
    says(dialog, "code/s is not a folder")
    type_into(find(dialog, "Folder"), "code/site")
    click(dialog, "Open")
    until(lambda: window.windowTitle() == "site on box – Forkyard")

    click(window, "Project")
    menu = shown(QMenu)
    assert [each.text() for each in menu.actions() if each.isChecked()][-1] == "box"
    choose(menu, "This machine")
    until(lambda: started == [("window",)])


def test_a_saved_machine_outlasts_the_settings_dialog_and_is_in_the_switcher(window):
    for name in ("me@gpu.example.com", "box", "box"):
        save(name)
    window.parts.open_settings()
    settle(window.parts.context)
    click(dialog := shown(), "Save")
    closed(dialog)
    settle(window.parts.context)
    assert saved_names() == ["me@gpu.example.com", "box"]
    click(window, "Project")
    entries = [each.text() for each in shown(QMenu).actions()]
    assert entries[-4:] == ["This machine", "me@gpu.example.com", "box", "Connect to a machine…"]
