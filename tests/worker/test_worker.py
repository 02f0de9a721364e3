"""Detached workers: the queue, cancel, and recovery."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest

from forkyard.forks.records import get_fork
from forkyard.runs import actions
from forkyard.runs.queue import places
from forkyard.runs.records import list_runs
from forkyard.system.errors import ForkyardError
from forkyard.system.processes import is_running
from forkyard.worker import dispatch, process
from tests.support.commands import FORKYARD, process_named, wait_for
from tests.support.repos import git
from tests.support.runs import DONE, EDIT
from tests.support.scripted import python_backend, rule

# Edits, leaves a grandchild in its own session that ignores SIGTERM, and hangs. Once.
HANGS = """
import os, pathlib, subprocess, sys, time
pids = pathlib.Path({pids!r})
open("a.txt", "a").write("edit\\n")
if not pids.exists():
    stubborn = ["sh", "-c", "trap '' TERM; while :; do sleep 1; done"]
    child = subprocess.Popen(stubborn, start_new_session=True)
    pids.with_suffix(".new").write_text(f"{{os.getpid()}} {{child.pid}}")
    pids.with_suffix(".new").rename(pids)
    time.sleep(600)
print("Done.")
"""


@pytest.fixture
def hanging(yard, tmp_path):
    """Makes the author hang. Calling it waits for that, and gives the author's processes."""
    pids = tmp_path / "pids"
    yard.settings(author=python_backend("hangs", HANGS.format(pids=str(pids))))

    def processes():
        wait_for(pids.exists)
        return [psutil.Process(int(pid)) for pid in pids.read_text().split()]

    return processes


def held_until(gate):
    return {"shell": f"until [ -e {gate} ]; do sleep 0.1; done"}


def test_cancel_ends_the_whole_tree_and_keeps_the_work(yard, hanging):
    run = yard.start()
    processes = hanging()
    actions.cancel(yard.ledger, run.id)
    run = yard.ended(run)
    assert run.status == "cancelled" and not any(map(is_running, processes))
    assert git(yard.repo, "show", f"{run.tree}:a.txt") == "a\nedit"
    assert yard.resume(run).status == "approved"


def test_the_work_is_frozen_only_once_nothing_is_being_ended(yard, hanging, monkeypatch):
    end, freeze, steps = process._end_processes, process.freeze_change, []

    def end_slowly_at_first(work):
        is_first = not steps
        steps.append("ending")
        end(work)
        time.sleep(2 * is_first)
        steps.append("ended")

    monkeypatch.setattr(process, "_end_processes", end_slowly_at_first)
    monkeypatch.setattr(process, "freeze_change", lambda *a: (steps.append("freeze"), freeze(*a)))
    run = yard.start(here=True)
    threading.Thread(target=lambda: hanging() and actions.cancel(yard.ledger, run.id)).start()
    assert yard.drive(run).tree and steps[-2:] == ["ended", "freeze"]


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGTERM])
def test_a_dead_workers_run_goes_on_by_itself_in_the_same_fork(yard, hanging, sent):
    run = yard.start()
    processes, before = hanging(), yard.now(run)
    own_shell = subprocess.Popen(["sleep", "600"], cwd=yard.folder(run))
    process_named(before.worker).send_signal(sent)
    run = yard.ended(run)
    assert not any(map(is_running, processes)) and own_shell.poll() is None
    own_shell.kill()
    assert (run.status, run.fork_id, run.attempt) == ("approved", before.fork_id, 1)
    assert git(yard.repo, "show", f"{run.commit}:a.txt") == "a\nedit\nedit"


def test_a_dead_worker_whose_fork_is_gone_says_so(yard, hanging):
    run = yard.start()
    hanging()
    shutil.rmtree(yard.folder(run))
    yard.kill_worker(run)
    run = yard.ended(run)
    assert (run.status, run.reason) == ("unfinished", "fork_missing")
    with yard.ledger.read() as db:
        assert get_fork(db, run.fork_id).status == "missing"


def test_what_a_killed_check_made_stays_out_of_the_change(yard, tmp_path):
    gate = tmp_path / "gate"
    run = yard.start(checks=[f"touch litter; {held_until(gate)['shell']}"])
    yard.until(run, lambda now: now.fork_id and (yard.folder(now) / "litter").exists())
    yard.kill_worker(run)
    gate.touch()
    run = yard.ended(run)
    assert git(yard.repo, "diff", "--name-only", "main", run.commit) == "a.txt"


def test_ctrl_c_cancels_a_run_in_the_terminal_and_ends_its_agent(yard, hanging):
    command = subprocess.Popen(
        [*FORKYARD, "run", "--json", "Change a"],
        cwd=yard.repo,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    processes = hanging()
    command.send_signal(signal.SIGINT)
    assert '"status": "cancelled"' in command.communicate()[0].decode()
    assert command.returncode == 1 and not any(map(is_running, processes))


def test_the_queue_keeps_its_limit_and_its_order_with_no_window_open(yard, tmp_path):
    yard.settings(max_parallel=1)
    yard.author(rule("", held_until(tmp_path / "gate"), EDIT, DONE))
    first, second, dropped, third = (yard.start(f"Task {number}") for number in range(4))
    yard.until(first, lambda run: run.step == "author")
    assert dispatch.holds(yard.ledger)[second.id] == "max_parallel is 1"
    places.move_in_queue(yard.ledger, third.id, before=second.id)
    actions.cancel(yard.ledger, dropped.id)
    (tmp_path / "gate").touch()

    first, third, second = map(yard.ended, (first, third, second))
    assert first.ended_at < third.ended_at < second.ended_at
    assert {first.status, second.status, third.status} == {"approved"}
    assert (yard.now(dropped).status, yard.now(dropped).fork_id) == ("cancelled", None)


def test_a_run_starts_on_top_of_another_once_that_is_approved(yard):
    yard.author(rule("Second", {"write": "b.txt", "content": "2"}, DONE), rule("", EDIT, DONE))
    first = yard.start(here=True)
    second = yard.start("Second", after=first.id)
    assert "to be approved" in dispatch.holds(yard.ledger)[second.id]
    first, second = yard.drive(first), yard.ended(second)
    assert (second.base_commit, second.target) == (first.commit, "main")
    assert git(yard.repo, "diff", "--name-only", "main", second.commit) == "a.txt\nb.txt"


def test_checks_have_a_limit_of_their_own_and_runs_do_not_warn_of_each_other(yard, tmp_path):
    yard.settings(max_parallel_checks=1)
    alone = f"mkdir {tmp_path}/busy && sleep 1 && rmdir {tmp_path}/busy"
    runs = [yard.start(checks=[alone], attempts=1) for _ in range(3)]
    assert [yard.ended(run).status for run in runs] == ["approved"] * 3
    assert [yard.history(run).warnings for run in runs] == [[]] * 3


def test_a_reply_during_the_gate_is_the_next_thing_done(yard, tmp_path):
    yard.author(rule("And b", {"write": "b.txt", "content": "2"}, DONE), rule("", EDIT, DONE))
    run = yard.start(checks=[held_until(tmp_path / "gate")["shell"]])
    yard.until(run, lambda now: now.step == "checks")
    actions.reply(yard.ledger, run.id, "And b")
    (tmp_path / "gate").touch()
    run = yard.ended(run)
    assert git(yard.repo, "diff", "--name-only", "main", run.commit) == "a.txt\nb.txt"


def test_a_rate_limit_spends_no_attempt_and_the_run_goes_on_by_itself(yard):
    yard.author(rule("", {"http": 429, "times": 1, "retry_after": 1}, EDIT, DONE))
    run = yard.run(attempts=1)
    assert (run.status, run.attempt) == ("approved", 1)


@pytest.mark.cold
def test_a_projects_own_modules_are_not_imported_by_the_worker(yard):
    for name in ("git", "click", "json"):
        (yard.repo / f"{name}.py").write_text("raise SystemExit(9)")
    script = os.path.join(os.path.dirname(sys.executable), "forkyard")
    subprocess.run([script, "run", "--detach", "x"], cwd=yard.repo, check=True)
    with yard.ledger.read() as db:
        [run] = list_runs(db)
    assert yard.ended(run).status == "approved"


def test_a_full_queue_refuses_by_name(yard, monkeypatch):
    monkeypatch.setattr(places, "QUEUE_LIMIT", 1)
    yard.start(here=True)
    with pytest.raises(ForkyardError, match="queue is at its limit"):
        yard.start(here=True)
