"""Bad input gets a message that names its cause. The commands run in this process, for speed."""

import os
import sys

import pytest

from forkyard.cli.loaders import NAMES
from forkyard.cli.main import main
from forkyard.runs.records import list_runs
from forkyard.settings.toml_text import user_file
from tests.support.repos import git
from tests.support.scripted import register


@pytest.fixture
def command(monkeypatch, capsys, yard):
    monkeypatch.chdir(yard.repo)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["forkyard", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        printed = capsys.readouterr()
        return stopped.value.code, printed.out + printed.err

    return run


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", " \n"], "prompt is empty"),
        (["run", "x" * (1024 * 1024 + 1)], "limit of 1 MB"),
        (["run", "-C", "..", "x"], "not a git repository"),
        (["run", "-C", "a.txt", "x"], "not a folder"),
        (["run", "--author", "cloud", "x"], "claude"),
        (["run", "--author", "me", "x"], "must be a backend"),
        (["run", "--fork", "docker", "x"], "git-worktree"),
        (["run", "--check", " ", "x"], "command is empty"),
        (["run", "--attempts", "0", "x"], "--attempts"),
        (["run", "--budget", "nan", "x"], "--budget"),
        (["run", "--from", "--all", "x"], "not a branch, tag or commit"),
        (["run", "--after", "nothing", "x"], 'no run "nothing"'),
        (["run", "--attach", "gone.txt", "x"], "gone.txt"),
        (["run", "--host", "far", "x"], "No host is set up"),
        (["race", "--author", "writer", "x"], "at least two"),
        (["show", ""], "no run"),
        (["diff", "%"], "no run"),
        (["cancel", "\udcff"], "no run"),
        (["reply", "x", ""], "reply is empty"),
        (["rnu"], "No such command"),
        (["./nowhere"], "not a folder"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_arguments_exit_2_and_start_nothing(command, yard, arguments, cause):
    status, said = command(*arguments)
    assert status == 2 and cause in said
    with yard.ledger.read() as db:
        assert list_runs(db) == []


def test_a_repository_with_no_commit(command, tmp_path):
    git(tmp_path, "init", "-q", "empty")
    assert command("run", "-C", tmp_path / "empty", "x") == (
        2,
        f"Error: {tmp_path / 'empty'} has no commit yet. Make a first commit, then try again.\n",
    )


def test_no_git(command, tmp_path):
    os.environ["PATH"] = str(tmp_path)
    for arguments in (["run", "x"], ["doctor"], ["demo"]):
        status, said = command(*arguments)
        assert status != 0 and "git-scm.com" in said


def test_no_git_identity(command, home):
    (home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    status, said = command("run", "x")
    assert status == 2 and "user.email" in said


def test_broken_settings_stop_a_run_but_hide_none(command, yard):
    run = yard.run()
    user_file().write_text("atempts = 3\n")
    status, said = command("run", "x")
    assert status == 2 and all(word in said for word in (str(user_file()), "atempts", '"attempts"'))
    assert command("show", run.id)[0] == 0 and run.id in command("runs")[1]
    assert command("doctor")[0] == 1


def test_the_doctor_names_a_projects_broken_settings(command, yard):
    yard.run()
    (yard.repo / ".forkyard.toml").write_text("atempts = 3\n")
    assert '.forkyard.toml: unknown key "atempts"' in command("doctor")[1]


@pytest.mark.parametrize(
    ("content", "key", "nearest"),
    [
        ("reviewer = 'Codex'", "reviewer", "codex"),
        ("fork.provider = 'worktree'", "fork.provider", "git-worktree"),
    ],
)
def test_a_misspelt_name_in_the_settings_is_traced_to_its_file(
    command, yard, content, key, nearest
):
    (yard.repo / ".forkyard.toml").write_text(content)
    status, said = command("run", "x")
    assert status == 2 and f"{yard.repo / '.forkyard.toml'}: bad value" in said
    assert f'"{key}". The nearest valid one is "{nearest}"' in said


def test_a_missing_agent_fails_the_run_and_keeps_its_prompt(command, yard, tmp_path):
    register("claude", command=[str(tmp_path / "claude")])
    status, said = command("run", "--author", "claude", "Change a")
    assert status == 1 and "not installed" in said and "forkyard resume" in said


def test_with_no_agent_at_all_the_error_points_to_the_doctor(command, tmp_path):
    user_file().unlink()
    for name in ("claude", "codex", "gemini", "opencode"):
        register(name, command=[str(tmp_path / name)])
    status, said = command("run", "x")
    assert status == 2 and "forkyard doctor" in said


def test_a_prefix_must_be_unique(command, yard):
    runs = [yard.start(here=True), yard.start(here=True)]
    status, said = command("show", "change")
    assert status == 2 and all(run.id in said for run in runs)


def test_every_command_has_help(command):
    for name in NAMES:
        status, said = command(name, "--help")
        assert status == 0 and f"Usage: forkyard {name}" in said
