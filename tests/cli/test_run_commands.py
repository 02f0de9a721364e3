"""The commands as scripts and people use them."""

import json
import os
import pty
import re
import subprocess

import pytest

from forkyard.settings.files import read_values
from forkyard.settings.toml_text import user_file
from forkyard.system import folders
from tests.support.commands import FORKYARD, forkyard, forkyard_json
from tests.support.repos import git, make_repo, write_files
from tests.support.runs import DONE, EDIT
from tests.support.scripted import python_backend, rule, scripted_backend, verdict

RUN_KEYS = {"id", "prompt", "status", "reason", "author", "reviewer", "base_commit", "tree"}
RUN_KEYS |= {"commit", "branch", "fork", "checks", "usage"}


def test_run_show_runs_and_diff_agree(yard, tmp_path):
    done = forkyard("run", "-C", yard.repo, "--check", "true", "--json", "Change a, please!")
    run = json.loads(done.stdout)
    assert re.fullmatch(r"change-a-please-\w{4}-\d{8}T\d{6}Z", run["id"])
    assert run.keys() >= RUN_KEYS and run["checks"] == [{"name": "true", "exit_code": 0}]
    counts = {"input": 200, "output": 20, "cache_read": 0, "cache_write": 0, "total": None}
    assert run["usage"][0] == {"backend": "writer", "role": "author", "approximate": False} | counts
    assert re.search("Author: writer.*Edit a.txt.*passed.*Review: judge", done.stderr, re.DOTALL)

    newer = yard.run("Newer")
    assert forkyard_json("show", "change-a") == run
    assert [each["id"] for each in forkyard_json("runs", cwd=tmp_path)] == [newer.id, run["id"]]
    assert forkyard_json("runs", "-C", make_repo(tmp_path / "other")) == []
    assert forkyard_json("agents", "-C", tmp_path / "other") == []
    assert run["id"] in [agent["run"] for agent in forkyard_json("agents", "-C", yard.repo)]
    patch = forkyard("diff", "change-a").stdout
    subprocess.run(["git", "apply"], cwd=yard.repo, input=patch.encode(), check=True)
    assert (yard.repo / "a.txt").read_text() == "changed\n"


def test_a_refused_run_exits_1_and_can_be_read_answered_and_accepted(yard):
    yard.reviewer(verdict("REJECT: too bold"))
    shown = forkyard("run", "--attempts", "1", "Change a", cwd=yard.repo, status=1).stdout
    assert "too bold" in shown and "no checks" in shown and "passed" not in shown
    assert "Not approved" in forkyard("diff", "change").stderr
    assert forkyard_json("reply", "change", "Again", status=1)["commit"] is None
    assert forkyard_json("accept", "change")["status"] == "accepted"


def test_detach_cancel_and_resume(yard):
    yard.author(rule("", {"sleep": 600}))
    run = forkyard_json("run", "--detach", "Change a", cwd=yard.repo)
    assert run["status"] in ("queued", "running")
    assert forkyard_json("cancel", run["id"])["status"] == "cancelled"
    yard.author(rule("", EDIT, DONE))
    assert forkyard_json("resume", run["id"])["status"] == "approved"


def test_a_race_gives_one_run_for_each_author(yard):
    scripted_backend("rival", [rule("", {"write": "b.txt", "content": "1\n2\n"}, DONE)])
    runs = forkyard_json("race", "--author", "writer", "--author", "rival", "Go", cwd=yard.repo)
    assert [(r["author"], r["status"]) for r in runs] == [
        ("writer", "approved"),
        ("rival", "approved"),
    ]
    assert runs[0]["fork"] != runs[1]["fork"] and runs[0]["tree"] != runs[1]["tree"]


def test_a_prompt_on_stdin_arrives_unchanged_and_stays_text(yard, tmp_path):
    prompt = "--help =1+1 [red]<b>$(touch pwned)\x1b]0;title\x07 &%\"' 界\n" * 700
    source = "import sys; open('got', 'wb').write(sys.stdin.buffer.read()); print('\\x1b[2Jok')"
    yard.settings(author=python_backend("echo", source))
    done = forkyard("run", "-", cwd=yard.repo, stdin=prompt)
    [run] = forkyard_json("runs")
    assert run["prompt"] == prompt
    assert git(yard.repo, "show", f"{run['commit']}:got") == prompt.strip()
    printed = done.stdout + done.stderr + forkyard("runs").stdout
    assert "\x1b" not in printed and "[red]<b>" in printed


def test_an_attached_file_reaches_the_author_and_stays_out_of_the_change(yard, tmp_path):
    write_files(tmp_path, {"notes.txt": "from the notes", "shot.png": b"\x89PNG"})
    source = """import re, sys
open("a.txt", "w").write(open(re.search(r"/\\S+notes.txt", sys.stdin.read())[0]).read())"""
    yard.settings(author=python_backend("reader", source))
    run = forkyard_json("run", "--attach", tmp_path / "notes.txt", "Use it", cwd=yard.repo)
    assert git(yard.repo, "diff", "--name-only", "main", run["commit"]) == "a.txt"
    assert git(yard.repo, "show", f"{run['commit']}:a.txt") == "from the notes"

    refused = forkyard("run", "--attach", tmp_path / "shot.png", "x", cwd=yard.repo, status=2)
    assert "cannot take images" in refused.stderr and len(forkyard_json("runs")) == 1


def test_a_failed_set_up_is_resumed_with_the_mended_command_once_trusted(yard):
    write_files(yard.repo, {".forkyard.toml": 'fork.setup = "exit 1"'})
    run = forkyard_json("run", "--trust", "Change a", cwd=yard.repo, status=1)
    write_files(yard.repo, {".forkyard.toml": 'fork.setup = "echo mended"'})
    assert "echo mended" in forkyard("resume", run["id"], status=2).stderr
    assert forkyard_json("resume", "--trust", run["id"])["status"] == "approved"


def test_a_projects_commands_run_only_once_trusted(yard, tmp_path):
    ran = tmp_path / "ran"
    write_files(yard.repo, {".forkyard.toml": f'[[checks]]\nname = "t"\ncmd = "touch {ran}"\n'})
    refused = forkyard("run", "x", cwd=yard.repo, status=2).stderr
    assert f"touch {ran}" in refused and "--trust" in refused and not ran.exists()
    forkyard("run", "--trust", "x", cwd=yard.repo)
    assert ran.exists()


@pytest.mark.parametrize(("typed", "status"), [("y", "approved"), ("n", "answered")])
def test_a_request_is_answered_in_the_terminal(yard, typed, status):
    yard.author(rule("", {"permission": "touch made"}, DONE))
    keyboard, terminal = pty.openpty()
    command = subprocess.Popen(
        [*FORKYARD, "run", "--json", "x"],
        cwd=yard.repo,
        stdin=terminal,
        stderr=terminal,
        stdout=subprocess.PIPE,
    )
    os.close(terminal)
    shown = b""
    while b"Allow?" not in shown:
        shown += os.read(keyboard, 1000)
    os.write(keyboard, f"{typed}\n".encode())
    assert json.loads(command.communicate()[0])["status"] == status
    assert b"touch made" in shown
    os.close(keyboard)


def test_what_was_typed_earlier_does_not_trust_a_project(yard, tmp_path):
    ran = tmp_path / "ran"
    write_files(yard.repo, {".forkyard.toml": f'[[checks]]\nname = "t"\ncmd = "touch {ran}"\n'})
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")
    command = subprocess.Popen(
        [*FORKYARD, "run", "x"], cwd=yard.repo, stdin=terminal, stderr=terminal
    )
    os.close(terminal)
    shown = b""
    while b"Trust these commands?" not in shown:
        shown += os.read(keyboard, 1000)
    os.write(keyboard, b"n\n")
    assert command.wait() != 0 and not ran.exists()
    os.close(keyboard)


def test_the_demo_fails_a_check_then_is_approved_and_keeps_its_data_apart(home):
    (home / ".gitconfig").write_text("[commit]\ngpgsign = true\n")
    user_file().write_text("window.theme = 'dark'")
    done = forkyard("demo", "--json")
    run = json.loads(done.stdout)
    assert (run["status"], run["attempt"], run["author"]) == ("approved", 2, "scripted-author")
    assert re.search("✗ failed.*✓ passed", done.stderr, re.DOTALL)
    assert "Removed “sleep(backoff(attempt))”" in str(run["evidence"]["unnoticed"])
    assert forkyard_json("runs") == []
    assert read_values(folders.data("demo") / "config.toml")["window"] == {"theme": "dark"}
