"""The Forks dock and the dialogs of a merge, used by mouse and keyboard."""

import os
import shutil
from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QListView, QMenu, QWidget

from forkyard.forks.access import fork_lock
from forkyard.forks.create.creation import create_fork
from forkyard.forks.listing import listed_forks
from forkyard.forks.records import list_forks
from forkyard.runs.events import RunEnded
from forkyard.runs.status import RunStatus
from forkyard.settings.files import edit_file
from forkyard.settings.toml_text import user_file
from forkyard.ui.new_run.form import NewRunForm
from forkyard.ui.panels.forks import gauge
from forkyard.ui.panels.forks.columns import STATE
from forkyard.ui.panels.forks.panel import ForksPanel
from forkyard.ui.projects.trust import TrustDialog
from forkyard.ui.run.publishing import MergeForm, PullRequestForm
from forkyard.ui.widgets.note import Note
from tests.forks.helpers import add_program, add_remote, collect_garbage, merge, state_of
from tests.support.clicks import (
    cells,
    choose,
    click,
    click_row,
    find,
    pick,
    press,
    right_click,
    settle,
    shown,
    texts,
    type_into,
    until,
)
from tests.support.repos import commit_files, git, write_files
from tests.support.windows import inline, says


@pytest.fixture
def fork(ledger, project):
    return create_fork(ledger, project, "<b>Retry</b> & more")


@pytest.fixture
def dock(context, show):
    """`dock()` shows the panel under its buttons, and waits for its rows."""

    def make():
        panel = ForksPanel(context)
        panel.layout().insertWidget(0, panel.corner)
        return show(panel)

    return make


def until_state(panel, state, row=0):
    until(lambda: [line[STATE] for line in cells(panel.table)][row : row + 1] == [state])


def test_a_fork_is_removed_only_by_its_path_and_restored_byte_for_byte(dock, context, repo, fork):
    folder = Path(fork.path)
    commit_files(folder, {"a.txt": "committed\n", ".gitignore": ".env\n"})
    write_files(folder, {"b.txt": "edited\r\n", "new/é.bin": bytes(range(256))})
    before = state_of(folder)
    write_files(folder, {".env": "KEY=1"})
    panel = dock()
    choose(right_click(panel.table, 0), "Remove…")
    dialog = shown()
    until(lambda: "2 uncommitted files and 1 unmerged commit" in texts(dialog))
    assert "Not kept: .env" in texts(dialog) and dialog.submit_button.property("danger")
    assert find(dialog, "Folder").text() == fork.path
    for wrong in ("", str(folder.parent), f"{folder}/", fork.path[:-1]):
        type_into(dialog.typed, wrong)
        assert not dialog.submit_button.isEnabled()
        press(dialog.typed, "Return")
    dialog.submit()  # The rule is not the button's.
    until(lambda: "not the fork's path" in texts(dialog))
    assert folder.exists()
    click(dialog, "Look again")
    type_into(dialog.typed, fork.path)
    click(dialog, "Remove")
    until_state(panel, "removed · Restore")
    settle(context)
    assert not folder.exists()
    git(repo, "branch", "-D", fork.branch)
    collect_garbage(repo)
    choose(right_click(panel.table, 0), "Restore")
    until_state(panel, "not merged")
    assert state_of(folder) == before
    assert context.errors == []


def test_removing_a_merged_fork_is_calm_and_still_asks_for_its_path(dock, yard):
    commit_files(yard.repo, {".gitignore": "node_modules\n"})
    folder = yard.folder(run := yard.run())
    write_files(folder, {"node_modules/x.js": ""})
    git(yard.repo, "merge", "--ff-only", run.commit)
    choose(right_click(dock().table, 0), "Remove…")
    says(dialog := shown(), "It holds nothing that is not merged")
    assert "Not kept: node_modules" in texts(dialog) and not dialog.findChild(Note)
    assert not dialog.submit_button.property("danger") and not dialog.submit_button.isEnabled()
    type_into(dialog.typed, str(folder))
    click(dialog, "Remove")
    until(lambda: not folder.exists())


def test_a_fork_in_use_is_not_removed_whatever_is_typed(dock, fork):
    with fork_lock(fork):
        panel = dock()
        until_state(panel, "in use")
        click_row(panel.table, 0)
        press(panel.table, "Del")
        dialog = shown()
        type_into(dialog.typed, fork.path)
        until(lambda: "an agent is mid-turn" in texts(dialog))
        assert not dialog.submit_button.isEnabled()


def test_a_fork_is_measured_again_when_its_use_ends_without_an_event(dock, fork, monkeypatch):
    monkeypatch.setattr(gauge, "QUIET_SECONDS", float("inf"))
    with fork_lock(fork):
        panel = dock()
        until_state(panel, "in use")
        until(lambda: "↑0 ↓0" in cells(panel.table)[0])
        commit_files(Path(fork.path), {"a.txt": "the last edit of a turn\n"})
    until_state(panel, "not merged")
    assert cells(panel.table)[0][1:5] == ["1 file", "not merged", "this machine", "↑1 ↓0"]


def test_a_fork_is_measured_again_when_a_run_ends_unseen(dock, yard, ledger, monkeypatch):
    monkeypatch.setattr(gauge, "QUIET_SECONDS", float("inf"))
    run, panel = yard.run(), dock()
    until(lambda: cells(panel.table)[0][1] == "1 file")
    write_files(yard.folder(run), {"new.txt": "from a turn too short to be seen in use\n"})
    ledger.append(RunEnded(status=RunStatus.CANCELLED), run.id)
    until(lambda: cells(panel.table)[0][1:3] == ["2 files", "not merged"])
    assert len(cells(panel.table)) == 1


def test_routine_looks_go_on_after_each_gap(dock, fork, monkeypatch):
    monkeypatch.setattr(gauge, "QUIET_SECONDS", 0)
    monkeypatch.setattr(gauge, "REST_PER_SECOND_OF_WORK", 0)
    monkeypatch.setattr("forkyard.ui.panels.forks.panel.REFRESH_TICKS", 10**9)
    panel = dock()
    until_state(panel, "no changes")
    write_files(Path(fork.path), {"a.txt": "edited\n"})
    until_state(panel, "not merged")
    assert cells(panel.table)[0][1] == "1 file"


def test_only_routine_looks_wait_for_the_gap(context, ledger, fork, monkeypatch):
    monkeypatch.setattr(gauge, "QUIET_SECONDS", 0)
    monkeypatch.setattr(gauge, "REST_PER_SECOND_OF_WORK", 0)
    monkeypatch.setattr(gauge, "GAP_PER_SECOND_OF_WORK", 10_000)
    meter = gauge.Gauge(context, context)

    def changed_files():
        meter.measure(listed_forks(ledger, [fork]))
        settle(context)
        return meter.of(fork).summary.changed_files

    assert changed_files() == 0
    write_files(Path(fork.path), {"a.txt": "edited\n"})
    assert changed_files() == 0
    meter.doubt()
    assert changed_files() == 1


def test_the_list_and_the_details_tell_what_a_fork_holds(dock, context, repo, fork):
    git(fork.path, "mv", "b.txt", "c.txt")
    commit_files(Path(fork.path), {"a.txt": "fork\n"})
    for text in "12":
        commit_files(repo, {"b.txt": text})
    panel = dock()
    until_state(panel, "not merged")
    [line] = cells(panel.table)
    assert line[:5] == [fork.name, "2 files", "not merged", "this machine", "↑1 ↓2"]
    assert line[5].endswith(" KB") and line[6:] == ["git-worktree", "nobody"]
    choose(right_click(panel.table, 0), "Details")
    dialog = shown()
    until(lambda: "1 ahead of main, 2 behind" in texts(dialog))
    assert fork.source_commit in texts(dialog)
    click(dialog, "Close")
    choose(right_click(panel.table, 0), "Show diff")
    dialog = shown()
    until(lambda: [f.path for f in dialog.viewer.canvas.feed.contents.files] == ["a.txt", "c.txt"])
    click(dialog, "Close")
    settle(context)
    shutil.rmtree(fork.path)
    until_state(panel, "missing · Restore")
    click_row(panel.table, 0, STATE)
    until(lambda: any("Rebuilt from its last commit" in each for each in context.notices))


def test_a_new_fork_starts_from_a_ref_and_is_set_up_once_trusted(dock, context, ledger, repo):
    git(repo, "tag", "v1")
    commit_files(repo, {"b.txt": "newer\n", ".forkyard.toml": '[fork]\nsetup = "touch ready"\n'})
    write_files(repo, {"a.txt": "uncommitted\n"})
    panel = dock()
    assert "No forks yet" in texts(panel)
    click(panel, "New fork")
    dialog = shown()
    click(dialog, "Create fork")
    until(lambda: "needs a name" in texts(dialog))
    type_into(find(dialog, "Name"), "実験")
    pick(find(dialog, "Provider"), "copy-on-write")
    type_into(find(dialog, "Start from").lineEdit(), "v1")
    click(dialog, "Include 1 uncommitted file")
    click(dialog, "Create fork")
    click(shown(TrustDialog), "Trust and go on")
    until(lambda: any("実験 is ready" in each for each in context.notices))
    with ledger.read() as db:
        [made] = list_forks(db)
    found = [Path(made.path, name).read_text() for name in ("a.txt", "b.txt", "ready")]
    assert (made.provider, found) == ("copy-on-write", ["uncommitted\n", "b\n", ""])


def test_the_menu_opens_the_users_programs(dock, context, home, fork, opened_urls):
    add_program(home, "code", 'echo "$1" >~/editor')
    add_program(home, "x-terminal-emulator", 'echo "$PWD $FORKYARD_PORT" >~/terminal')
    panel = dock()
    for entry in ("Open in editor", "Open system terminal", "Show in file manager", "Copy path"):
        choose(right_click(panel.table, 0), entry)
    until(lambda: all(os.path.exists(home / name) for name in ("editor", "terminal")))
    settle(context)
    assert (home / "editor").read_text() == f"{fork.path}\n"
    assert (home / "terminal").read_text() == f"{fork.path} {fork.port}\n"
    assert opened_urls == [f"file://{fork.path}"]
    assert QGuiApplication.clipboard().text() == fork.path
    edit_file(user_file(), {("window", "editor"): ["no-such-editor"]})
    context.reload_settings()
    settle(context)
    choose(right_click(panel.table, 0), "Open in editor")
    assert "no-such-editor" in until(lambda: context.errors)[0]


def test_clean_up_and_deleting_snapshots_list_what_goes(dock, context, ledger, project, repo, fork):
    write_files(Path(fork.path), {"a.txt": "merged\n"})
    merge(ledger, project, fork)
    panel = dock()
    until_state(panel, "merged")
    click(panel, "More about forks")
    choose(shown(QMenu), "Clean up merged forks…")
    dialog = shown()
    until(lambda: fork.path in dialog.listed.toPlainText())
    click(dialog, "Remove them")
    until(lambda: "Removed 1 fork." in context.notices)
    click(panel, "More about forks")
    choose(shown(QMenu), "Delete old snapshots…")
    dialog = shown()
    until(lambda: "None is that old" in texts(dialog))
    assert git(repo, "for-each-ref", "refs/forkyard/snapshots")
    type_into(find(dialog, "Older than"), "0")
    click(dialog, "Delete for good")
    until(lambda: "Deleted 1 snapshot." in context.notices)
    assert not git(repo, "for-each-ref", "refs/forkyard/snapshots")


@pytest.mark.slow
def test_merge_back_a_run_here_and_their_conflict(yard, ledger, project, repo, request):
    other, own = (create_fork(ledger, project, name) for name in ("Other", "Own"))
    write_files(Path(own.path), {"a.txt": "by hand\n"})
    window = request.getfixturevalue("window")
    click(window, "Show Forks")
    panel = until(lambda: window.parts.docks.named["Forks"].content.widget)
    until_state(panel, "no changes", row=1)
    choose(right_click(panel.table, 1), "Start a run here")
    dialog = inline(window, NewRunForm)
    dialog.composer.set_text("Change a")
    click(dialog, "Start run")
    click_row(panel.table, 0)
    until(lambda: 'Would conflict with "Change a" in a.txt' in texts(panel))
    runs = find(window, "Runs", QListView).model()
    tip = Qt.ItemDataRole.ToolTipRole
    until(lambda: "with &quot;Own&quot; in a.txt" in (runs.index(1, 0).data(tip) or ""))
    assert Path(other.path, "a.txt").read_text() == "changed\n"
    choose(right_click(panel.table, 0), "Merge back")
    until(lambda: runs.index(1, 0).data().startswith("Own: Approved"))
    until_state(panel, "not merged")
    choose(right_click(panel.table, 0), "Merge back")
    dialog = inline(window, MergeForm)
    until(dialog.submit_button.isEnabled)
    type_into(find(dialog, "Commit message"), "My own words")
    click(dialog, "Merge")
    until_state(panel, "merged")
    assert git(repo, "log", "-1", "--format=%s") == "My own words"
    assert (repo / "a.txt").read_text() == "by hand\n"
    until(lambda: "Would conflict" not in texts(panel))


def test_a_refused_merge_offers_the_way_on(yard, window, repo):
    run = yard.run(reviewer="judge")
    commit_files(repo, {"b.txt": "moved\n"})
    write_files(yard.folder(run), {"c.txt": "later\n"})
    window.parts.context.open_run(run.id, "merge")
    form = inline(window, MergeForm)
    click(form, "Merge")
    says(form, "edited after the gate: c.txt")
    assert find(form, "Include my edits") and "--" not in texts(form)
    click(form, "Leave them out")
    until(lambda: yard.now(run).status == "merged")
    assert not (repo / "c.txt").exists()


def test_a_pull_request_is_pushed_under_the_typed_name(yard, context, show, home, opened_urls):
    add_program(home, "gh", "exit 1")
    run, bare = yard.run(), add_remote(yard.repo)
    (dialog := PullRequestForm(show(QWidget()), context, run)).open()
    type_into(find(dialog, "Branch"), "fix/a")
    click(dialog, "Push and open")
    assert until(lambda: opened_urls) == [
        "https://github.invalid/acme/shop/compare/main...fix/a?expand=1"
    ]
    assert git(bare, "rev-parse", "fix/a") == run.commit


def test_unpushed_commits_go_along_only_if_the_user_says_so(yard, context, show, home, opened_urls):
    add_program(home, "gh", "exit 1")
    bare = add_remote(yard.repo)
    git(yard.repo, "push", "--quiet", "--set-upstream", "origin", "main")
    commit_files(yard.repo, {"a.txt": "not pushed\n"})
    run = yard.run()
    (dialog := PullRequestForm(show(QWidget()), context, run)).open()
    type_into(find(dialog, "Branch"), "fix/a")
    click(dialog, "Push and open")
    until(lambda: find(dialog, "Push those too"))
    assert not git(bare, "branch", "--list", "fix/a")
    click(dialog, "Push those too")
    until(lambda: opened_urls)
    assert git(bare, "rev-parse", "fix/a") == run.commit
