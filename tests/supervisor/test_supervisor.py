"""The supervisor as a real process: its life, its callers' environments, and the bad cases."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path
from unittest import mock

import psutil
import pytest

from forkyard import api
from forkyard.api import wire
from forkyard.goals import actions as goals
from forkyard.goals.events import TaskSpec
from forkyard.merging.requests import MergeOptions, enqueue_all
from forkyard.presence.pausing import pause, unpause
from forkyard.runs.queue.merge_entries import queue_entries
from forkyard.runs.start.request import Request
from forkyard.settings.toml_text import user_file
from forkyard.supervisor.loop import LOST
from forkyard.system import folders, launcher, locks, sockets, supervision
from forkyard.system.errors import ForkyardError
from forkyard.system.processes import is_running, working_in
from tests.support.commands import FORKYARD, forkyard, forkyard_json, wait_for
from tests.support.repos import commit_files, git
from tests.support.scripted import register


@pytest.fixture
def telling(yard, tmp_path):
    """The author waits for the file that this returns, then writes $TARGET into a new file."""
    script = 'until [ -e "$0" ]; do sleep 0.05; done; echo "$TARGET" >"$TARGET.txt"'
    command = ["sh", "-c", script, str(gate := tmp_path / "gate")]
    yard.settings(author=register("tells", kind="command", command=command), permissions="auto")
    return gate


def caller(target):
    return mock.patch.dict(os.environ, TARGET=target)


def started():
    supervision.lend_environment(["nothing"])
    return psutil.Process(supervision.read_card()["pid"])


def added(yard, run):
    return git(yard.repo, "diff", "--name-only", run.base_commit, run.tree)


def test_runs_and_goals_that_waited_have_their_own_callers_environment(yard, telling):
    yard.settings(max_parallel=1)
    with caller("first"):
        first = yard.start()
    with caller("second"):
        second = yard.start()
    with caller("only-in-memory"):
        tasks = [TaskSpec(name="Task", prompt="Tell")]
        goal = goals.create_goal(yard.ledger, yard.project, Request("All"), tasks, agreed=True)
    telling.touch()
    assert [added(yard, yard.ended(run)) for run in (first, second)] == ["first.txt", "second.txt"]
    wait_for(lambda: "only-in-memory.txt" in git(yard.repo, "ls-tree", goal.branch))
    stored = [file for file in folders.data().rglob("*") if file.is_file()]
    assert not [file for file in stored if file.exists() and b"TARGET=" in file.read_bytes()]
    assert LOST not in yard.history(second).warnings


def test_each_merge_is_checked_with_its_own_callers_environment(yard, telling, tmp_path):
    telling.touch()
    seen, runs = tmp_path / "seen", {}
    for name in ("one", "two"):
        with caller(name):
            runs[name] = yard.run(checks=[f'echo "$TARGET" $(ls [ot]*.txt) >>{seen}'])
    commit_files(yard.repo, {"moved": "so that the queue checks"})
    seen.unlink()
    with locks.named_lock(f"merge-{yard.project.id}"):
        for name, run in runs.items():
            with caller(f"merging-{name}"):
                enqueue_all(yard.ledger, [run.id], MergeOptions())
    yard.until(runs["two"], lambda run: run.status == "merged")
    assert seen.read_text() == "merging-one one.txt\nmerging-two one.txt two.txt\n"


def test_a_worker_replaces_a_killed_supervisor_and_a_run_says_what_it_lost(yard, telling):
    yard.settings(max_parallel=1)
    with caller("first"):
        first = yard.until(yard.start(), lambda run: run.step == "author")
    with caller("second"):
        second = yard.start()
    (killed := started()).kill()
    wait_for(lambda: supervision.read_card().get("pid", killed.pid) != killed.pid)
    telling.touch()
    assert [added(yard, yard.ended(run)) for run in (first, second)] == ["first.txt"] * 2
    assert [LOST in yard.history(run).warnings for run in (first, second)] == [False, True]


def test_any_command_takes_up_what_a_killed_supervisor_left(yard):
    pause(yard.ledger, None)
    run = yard.start()
    (killed := started()).kill()
    wait_for(lambda: not is_running(killed))
    unpause(yard.ledger, None)
    forkyard("runs")
    assert yard.ended(run).status == "approved"


@pytest.mark.parametrize("sent", [signal.SIGHUP, signal.SIGKILL, signal.SIGSTOP])
def test_a_run_goes_on_when_its_terminal_is_closed_or_suspended(yard, telling, sent):
    with caller("mine"), subprocess.Popen([*FORKYARD, "run", "x"], cwd=yard.repo) as command:
        [listed] = wait_for(lambda: forkyard_json("runs"))
        command.send_signal(sent)
        telling.touch()
        assert yard.ended(mock.Mock(id=listed["id"])).status == "approved"
        command.kill()


def test_settings_that_are_wrong_for_a_moment_hold_the_merge_queue(yard):
    run, sound = yard.run(), user_file().read_text()
    with locks.named_lock(f"merge-{yard.project.id}"):
        enqueue_all(yard.ledger, [run.id], MergeOptions())
        user_file().write_text(f"attempts = \n{sound}")

    def step():
        with yard.ledger.read() as db:
            return queue_entries(db)[0].step

    assert "config.toml" in wait_for(step)
    user_file().write_text(sound)
    yard.until(run, lambda now: now.status == "merged")


@pytest.mark.cold
@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks.")
def test_in_a_long_path_it_forks_commands_and_workers_and_outlives_a_kill(repo, tmp_path):
    os.environ["FORKYARD_HOME"] = str(tmp_path / ("long é " * 30).strip())
    author = register("adds", kind="command", command=["touch", "new"])
    asked = ("run", "--author", author, "--reviewer", "me", "--check", "true", "x")
    assert forkyard_json(*asked, cwd=repo, status=1)["status"] == "escalated"
    (killed := started()).kill()
    wait_for(lambda: supervision.read_card()["pid"] != killed.pid)  # By its loaded parent.
    command = [sys.executable, "-X", "importtime", *FORKYARD[1:], "runs"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "Needs" in done.stdout and "sqlalchemy" not in done.stderr
    shutil.rmtree(folders.data_path())
    wait_for(lambda: not list(working_in(tmp_path)), 20)
    assert not folders.data_path().exists()


def test_of_several_starts_over_a_stale_socket_one_stays(ledger, tmp_path):
    (killed := started()).kill()
    wait_for(lambda: not is_running(killed))
    assert Path(sockets.path("supervisor")).exists()
    starts = [launcher.start_detached("serve", "--on-demand") for _ in range(4)]
    wait_for(lambda: [start.returncode for start in starts].count(0) == 3)
    assert started().pid in [start.pid for start in starts]
    forkyard("serve", "--stop")
    assert [file.name for file in sockets.private_folder().iterdir()] == ["at-rest"]


def test_serve_takes_over_with_the_environments_and_is_not_doubled(yard, telling):
    pause(yard.ledger, None)
    with caller("kept"):
        run = yard.start()
    before = started()
    with subprocess.Popen([*FORKYARD, "serve"], stderr=subprocess.PIPE, text=True) as serving:
        assert "Supervising" in serving.stderr.readline()
        wait_for(lambda: not is_running(before))
        assert f"process {serving.pid}" in forkyard("serve", status=1).stderr
        telling.touch()
        unpause(yard.ledger, None)
        assert added(yard, yard.ended(run)) == "kept.txt"
        serving.terminate()
    assert serving.returncode == 0 and not yard.history(run).warnings


@pytest.mark.parametrize(("release", "is_replaced"), [([0, 1, 0, 0], True), ([9, 0, 0, 0], False)])
def test_only_an_older_supervisor_gives_way(yard, telling, release, is_replaced):
    with caller("first"):
        first = yard.until(yard.start(), lambda run: run.step == "author")
    before, card = started(), supervision.read_card()
    supervision.card_file().write_text(json.dumps(card | {"release": release}))
    assert supervision.ask(b"{}") is None
    with caller("second"):
        second = yard.start()
    assert (started() != before) == is_replaced
    telling.touch()
    assert [added(yard, yard.ended(run)) for run in (first, second)] == ["first.txt", "second.txt"]
    assert yard.history(first).last_outcome.reason is None and not yard.history(first).cut_offs


def test_only_who_can_read_its_key_is_served(ledger):
    started()
    assert sockets.private_folder().stat().st_mode & 0o777 == 0o700
    assert supervision.send({}, supervision.read_card() | {"key": "guessed"}) is None
    with socket.socket(socket.AF_UNIX) as silent, sockets.short(sockets.path("supervisor")) as path:
        silent.connect(path)
        assert supervision.send({}) == {"problems": []}


def test_another_users_folder_is_refused_by_name(yard, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 4242)
    with pytest.raises(ForkyardError, match="belongs to another user"):
        yard.start()
    assert forkyard_json("runs") == []


def test_a_supervisor_that_cannot_start_or_answer_is_named(yard, monkeypatch):
    (in_the_way := sockets.private_folder() / "supervisor").mkdir()
    with pytest.raises(ForkyardError, match=r"did not start\. Cannot make the socket"):
        yard.start()
    in_the_way.rmdir()
    (stopped := started()).suspend()
    monkeypatch.setattr(supervision, "ANSWER_SECONDS", 0.2)
    with pytest.raises(ForkyardError, match=f"process {stopped.pid}.* does not answer"):
        yard.start()


def test_it_answers_the_apis_requests(yard):
    yard.run()
    started()
    call = api.overview.keep_going()
    with mock.patch.object(supervision, "ANSWER_SECONDS", 60):
        answer = wait_for(lambda: supervision.ask(wire.message_of(call.request, call.arguments)))
    assert json.loads(answer) == {"result": None}
