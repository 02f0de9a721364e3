"""Short storms. tests/benchmarks/faults.py has the long ones."""

import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from tests.faults.full_disk import in_own_namespace
from tests.faults.goal_storm import GoalStorm
from tests.faults.storm import Storm
from tests.faults.unattended import PullStorm
from tests.faults.victims import Victims
from tests.support.commands import wait_for
from tests.support.listener import Listener
from tests.support.repos import git


def test_every_invariant_holds_after_each_kind_of_kill(ledger, tmp_path):
    with closing(Victims(tmp_path)) as victims:
        storm = Storm(ledger, tmp_path, victims, seed=1, brief=True)
        for victim in ("handoff", "agent", "window", "supervisor"):
            storm.live_one_run(victim)
    killed = {word for kind in storm.kills for word in kind}
    assert killed >= {
        "worker",
        "agent",
        "window",
        "supervisor",
        "handoff",
        "merge",
        "removal",
        "restore",
    }


@pytest.mark.slow
def test_a_sandboxed_goal_loses_doubles_and_reorders_no_task_when_its_workers_die(ledger, tmp_path):
    storm = GoalStorm(ledger, tmp_path, seed=0)
    storm.live_one_goal(most_kills=6)
    assert storm.kills.total() >= 3


@pytest.mark.slow
def test_a_label_leads_to_one_run_pull_request_fix_and_answer_whoever_dies(
    ledger, tmp_path, gitea_server
):
    with closing(Victims(tmp_path)) as victims, Listener() as service:
        storm = PullStorm(ledger, tmp_path, victims, 0, service, gitea_server)
        storm.live_once("label", kinds=["thread"])
    assert "follow worker" in {victim for victim, _ in storm.kills}


def test_a_fork_that_a_killed_worker_left_half_made_is_deleted(yard):
    hook = yard.repo / ".git" / "hooks" / "post-checkout"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text('#!/bin/sh\ntouch "$HOME/started"\nwhile [ -e "$0" ]; do sleep 0.1; done\n')
    hook.chmod(0o755)
    run = yard.start()
    wait_for((Path.home() / "started").exists)
    yard.kill_worker(run)
    hook.unlink()
    folder = yard.folder(yard.ended(run))
    assert list(folder.parent.glob("change-*")) == [folder]
    assert len(git(yard.repo, "worktree", "list").splitlines()) == 2
    assert len(git(yard.repo, "branch", "--list", "fork/*").splitlines()) == 1


@pytest.mark.slow
def test_a_disk_that_fills_up_is_named_and_the_work_goes_on_once_there_is_room(tmp_path):
    if subprocess.run(["unshare", "-Urm", "true"], capture_output=True).returncode:
        pytest.skip("This system does not let a user mount a disk of their own.")
    assert in_own_namespace(tmp_path, seed=2, fills=3) >= 3
