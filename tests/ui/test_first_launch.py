"""What a newcomer meets: the welcome page, checks, trust, and each kind of bad input."""

import json
import os

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit
from sqlalchemy import update

from forkyard.ledger import backups, database
from forkyard.ledger.store import Ledger
from forkyard.presence.pausing import pause
from forkyard.projects.opening import open_project
from forkyard.projects.settings import private_file, project_settings
from forkyard.runs.plan import plan_of
from forkyard.runs.records import list_runs
from forkyard.runs.tables import runs
from forkyard.settings.files import edit_file
from forkyard.settings.toml_text import user_file
from forkyard.system import folders
from forkyard.ui.new_run.form import NewRunForm
from forkyard.ui.projects.detected import DetectedDialog
from forkyard.ui.projects.trust import TrustDialog
from tests.support.clicks import click, closed, find, pick, press, shown, texts, type_into, until
from tests.support.repos import commit_files, git
from tests.support.scripted import register
from tests.support.windows import inline, listed, new_run, says


def runs_in(ledger):
    with ledger.read() as db:
        return list_runs(db)


def test_the_first_launch_says_which_backends_were_found_and_what_to_do(launch, model):
    model()
    del os.environ["ANTHROPIC_API_KEY"]
    for name in ("gemini", "opencode"):
        register(name, command=[f"no-such-{name}"])
    window = launch()
    says(window, "codex\nready")
    page = texts(window)
    assert "Welcome to Forkyard" in page and find(window, "Try the demo")
    assert "claude\nnot signed in" in page and "login" in page
    assert "gemini\nnot installed" in page
    click(window, "Copy the command for gemini")
    assert QApplication.clipboard().text() == "npm install -g @google/gemini-cli"
    until(lambda: find(window, "Open a project…")) and not find(window, "New run")


def test_a_folder_that_cannot_be_a_project_is_named(launch, tmp_path, monkeypatch):
    (folder := tmp_path / "<b>plain").mkdir()
    says(launch(folder), f"{folder} is not a git repository")
    git(folder, "init", "--quiet")
    says(launch(folder), "has no commit yet")
    monkeypatch.setenv("PATH", str(folder))
    says(window := launch(folder), '"git" is not installed')
    assert find(window, "Open a project…")


def test_detected_checks_can_be_edited_and_are_offered_once(launch, repo):
    scripts = {"scripts": {"test": "node --test", "lint": "node lint.js", "dev": "vite"}}
    commit_files(repo, {"package.json": json.dumps(scripts), ".gitignore": ".env\n"})
    (repo / ".env").touch()
    window = launch(repo)
    dialog = shown(DetectedDialog)
    click(dialog, "Use check 1")
    click(dialog, "Add a check")
    type_into(until(lambda: find(dialog, "Command of check 3")), "make docs")
    press(dialog, "Ctrl+Return")
    closed(dialog)
    project = window.context.project
    settings = project_settings(project)
    assert [check.cmd for check in settings.checks] == ["npm run test", "make docs"]
    assert (settings.fork.setup, settings.fork.copied) == ("npm install", [".env"])
    assert "**/package.json" in settings.fork.setup_inputs
    assert git(repo, "status", "--porcelain") == ""

    edit_file(private_file(project), {("checks",): [{"name": "e2e", "cmd": "e2e", "timeout": 9}]})
    before, window = project_settings(project), launch(repo)
    assert not window.findChild(DetectedDialog)
    next(a for a in window.findChildren(QAction) if a.text() == "Project Checks…").trigger()
    click(dialog := shown(DetectedDialog), "Use these")
    closed(dialog)
    assert project_settings(project) == before

    next(a for a in window.findChildren(QAction) if a.text() == "Project Checks…").trigger()
    says(dialog := shown(DetectedDialog), "**/package.json")
    type_into(find(dialog, "Set-up command, run in each new fork"), " && make")
    click(dialog, "Use these")
    closed(dialog)
    assert project_settings(project).fork.setup_inputs is None


def test_checks_are_added_from_new_run(window):
    dialog = new_run(window)
    click(dialog, "Add checks…")
    says(adding := shown(DetectedDialog), "No checks were detected")
    type_into(until(lambda: find(adding, "Command of check 1")), "make test")
    click(adding, "Use these")
    says(dialog, "Checks: make test")


def test_a_repositorys_commands_run_only_once_trusted_and_again_when_changed(yard, window):
    pause(yard.ledger, None)
    for number, command in enumerate(("make test", "make deploy")):
        (yard.repo / ".forkyard.toml").write_text(f'[[checks]]\nname = "t"\ncmd = "{command}"\n')
        click(dialog := new_run(window, "Change a"), "Start run")
        asking = shown(TrustDialog)
        assert command in find(asking, "Commands").toPlainText()
        press(asking, "Ctrl+Return")
        press(asking, "Escape")
        closed(asking)
        assert len(runs_in(yard.ledger)) == number
        click(dialog, "Start run")
        click(shown(TrustDialog), "Trust and go on")
        closed(dialog)
        with yard.ledger.read() as db:
            assert plan_of(db, list_runs(db)[0].id).checks[0].cmd == command


def test_new_run_names_what_is_wrong_and_keeps_the_prompt(window, ledger, home):
    dialog = new_run(window, " ")

    def refused(words):
        click(dialog, "Start run")
        until(lambda: dialog.error.isVisible() and words in dialog.error.text())

    refused("The prompt is empty")
    type_into(find(dialog, "Prompt"), "Keep me")
    assert dialog.error.property("tone") == "muted"
    says(dialog, "No backend is ready")
    refused("No agent is installed")
    pick(find(dialog, "Author"), "claude")
    says(dialog, "claude is not installed")
    (home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    refused("user.name")
    user_file().write_text("atempts = 3")
    refused('The nearest valid one is "attempts"')
    assert dialog.composer.text() == "Keep me" and not runs_in(ledger)


def test_a_refusal_by_the_model_shows_in_the_run(yard, window):
    yard.author({"match": "", "steps": [{"http": 401, "message": "Key <b>revoked</b>"}]})
    window.parts.context.open_run(yard.run().id)
    says(window, "Key <b>revoked</b>")
    assert find(window, "Resume") and "Failed" in until(lambda: listed(window))[0]


def test_broken_settings_are_named_until_they_are_mended(launch, project):
    user_file().write_text("attempts = 0")
    says(window := launch(), 'bad value 0 for "attempts"')
    press(window, "Ctrl+N")
    says(dialog := inline(window, NewRunForm), 'bad value 0 for "attempts"')
    user_file().write_text("attempts = 1")
    click(dialog, "Try again")
    until(lambda: find(dialog, "Start run"))
    window.activated.emit()
    until(lambda: "bad value" not in texts(window))


def test_a_moved_project_is_located(launch, project, tmp_path):
    moved = project.path.rename(tmp_path / "moved")
    says(window := launch(), "is no longer at")
    click(window, "Locate…")
    chooser = shown(QFileDialog)
    type_into(chooser.findChild(QLineEdit, "fileNameEdit"), str(moved))
    chooser.accept()
    until(lambda: window.context.project.path == moved and "no longer" not in texts(window))


def test_a_damaged_database_is_kept_and_its_backup_offered(launch, repo):
    ledger, path = Ledger(), database.default_path()
    project = open_project(ledger, repo)
    ledger.close()
    backups.back_up(path)
    path.write_bytes(damaged := b"garbage" * 20 + path.read_bytes()[140:])
    window = launch()
    says(window, "cannot open its database")
    click(window, "Restore this backup…")
    click(shown(), "Replace")
    until(lambda: window.windowTitle() == f"{project.name} – Forkyard")
    assert next(path.parent.glob(f"replaced-*/{path.name}")).read_bytes() == damaged


def test_what_the_window_remembers_may_be_junk(launch, project):
    junk = dict.fromkeys(("layout", "geometry", "background"), '"é x"')
    junk |= {"project": "[1, 2", "run": "7"}
    junk[f"draft-{project.id}"] = '{"prompt": 5, "agents": {"model": []}}'
    for key, text in junk.items():
        (folders.data("window") / f"{key}.json").write_text(text, encoding="utf-8")
    assert new_run(launch()).composer.text() == ""


def test_a_row_that_cannot_be_read_is_flagged_among_the_others(yard, launch):
    pause(yard.ledger, None)
    yard.start("Sound")
    damaged = yard.start("Damaged")
    with yard.ledger.write() as tx:
        tx.db.execute(update(runs).where(runs.c.id == damaged.id).values(status="?", checks="{"))
    says(window := launch(), "This run's row cannot be read")
    assert [row.split(" · ")[0] for row in listed(window)] == [
        "Sound: Queued",
        "Damaged: Unfinished",
    ]
