"""The clock is set back, the project moves or goes, or a second window opens."""

import shutil
import time
from contextlib import closing
from unittest.mock import Mock

import pytest

from forkyard.forks.merge.fast_forward import FastForward
from forkyard.forks.records import get_fork
from forkyard.forks.remove.removal import remove_fork
from forkyard.hosts.git import Git
from forkyard.ledger.store import Ledger
from forkyard.presence.tick import tick
from forkyard.runs.events import RunEnded
from forkyard.runs.records import list_runs
from forkyard.system.errors import ForkyardError
from forkyard.ui.boot.shell import Shell
from forkyard.ui.window import Window
from forkyard.upkeep.relocation import move_project
from forkyard.worker import dispatch
from tests.faults.invariants import check_database
from tests.support.clicks import click, click_row, find, until
from tests.support.commands import forkyard, forkyard_json
from tests.support.merging import merge
from tests.support.presence import add_run, recorded, state_of
from tests.support.repos import git
from tests.support.runs import DONE, EDIT
from tests.support.scripted import rule
from tests.support.windows import (  # noqa: F401
    context,
    listed,
    make_context,
    row_of,
    run_list,
    says,
    window,
)

YEAR = 365 * 24 * 3600


def test_after_the_clock_is_set_back_the_newest_run_is_first_and_no_time_is_negative(yard):
    first = yard.run()
    yard.ledger.clock = lambda: time.time() - YEAR
    second = yard.run()
    yard.author(rule("", {"write": "b.txt", "content": "more"}, DONE))
    first = yard.reply(first, "More")
    with yard.ledger.read() as db:
        assert list_runs(db) == [second, first]
    assert first.status == second.status == "approved" and 0 < first.work_seconds < YEAR
    yard.ledger.clock = lambda: time.time() - YEAR + 1
    tick(yard.ledger)
    yard.ledger.clock = lambda: time.time() - YEAR + 602
    tick(yard.ledger)
    assert state_of(yard.ledger, first.name) == "offline"
    check_database(yard.ledger)


def test_a_rate_limit_of_a_month_is_waited_for_but_not_a_clock_set_back(ledger, project):
    run_id, now = add_run(ledger, project, "Wait"), time.time()
    limited = {"reason": "rate_limited", "limited_backend": "claude", "resume_at": now + YEAR / 12}
    ledger.append(RunEnded(status="waiting", **limited), run_id)
    assert not dispatch.claim(ledger, [run_id])
    ledger.clock = lambda: now - 3600
    assert dispatch.claim(ledger, [run_id])


def test_a_moved_project_says_what_to_do_and_its_runs_follow_it(yard, tmp_path):
    run = yard.run()
    moved = yard.repo.rename(tmp_path / "moved")
    with pytest.raises(ForkyardError, match=f"projects move {yard.project.id}"):
        merge(yard.ledger, run.id)
    forkyard("projects", "move", yard.project.id, moved)
    yard.author(rule("", {"write": "b.txt", "content": "more"}, DONE))
    assert yard.reply(run, "More").status == "approved"
    merge(yard.ledger, run.id)
    assert [(moved / name).read_text() for name in ("a.txt", "b.txt")] == ["changed\n", "more"]


def test_a_project_that_moves_in_the_middle_of_a_turn_loses_no_work(yard, tmp_path):
    moved = tmp_path / "moved"
    yard.author(rule("Change", EDIT, {"shell": f"mv {yard.repo} {moved}"}, DONE))
    run = yard.run()
    assert run.status == "unfinished" and "projects move" in run.detail
    move_project(yard.ledger, yard.project.id, moved)
    assert yard.resume(run).status == "approved"


def test_a_deleted_project_hides_no_run_and_its_fork_keeps_the_only_copy(yard, window):  # noqa: F811
    run = yard.run()
    with yard.ledger.read() as db:
        fork = get_fork(db, run.fork_id)
    shutil.rmtree(yard.repo)
    assert [each["status"] for each in forkyard_json("runs", cwd=yard.repo.parent)] == ["approved"]
    assert str(yard.repo) in forkyard("diff", run.id, status=1).stderr
    with pytest.raises(ForkyardError, match=str(yard.repo)):
        remove_fork(yard.ledger, fork, fork.path)
    assert (yard.folder(run) / "a.txt").read_text() == "changed\n"
    window.activated.emit()
    until(lambda: len(listed(window)) == 1)
    says(window, "is no longer at")


def test_two_windows_start_one_worker_and_an_answer_in_either_counts_once(yard, window):  # noqa: F811
    yard.author(rule("", {"permission": "echo once >> a.txt"}, DONE))
    with closing(Ledger()) as ledger, closing(make_context(ledger)) as other:
        other.set_project(yard.project)
        second = Shell()
        second.show()
        second.parts = Window(second, other)
        run = yard.start()
        for each in (window, second):
            click_row(run_list(each), row_of(each, "Change a"))
        until(lambda: find(window, "Allow") and find(second, "Allow"))
        click(second, "Allow")
        for each in (window, second):
            until(lambda each=each: "Approved" in listed(each)[0] and not find(each, "Allow"))
        assert not other.errors
    assert (yard.folder(run) / "a.txt").read_text() == "a\nonce\n"
    kinds = ["run.claimed", "agent.asked", "agent.answered"]
    assert [kind for kind, _ in recorded(yard.ledger, *kinds)] == kinds


@pytest.mark.parametrize("room", [0, 2**30])
def test_a_merge_on_a_full_disk_leaves_no_file_cut_short(yard, monkeypatch, room):
    """With `room`, it fills after it was measured. A failing filter stops git part-way."""
    yard.author(rule("", EDIT, {"write": "c.txt", "content": "new"}, {"shell": "echo z > z.txt"}))
    run = yard.run()
    (yard.repo / "b.txt").write_text("mine")
    (yard.repo / ".git" / "info" / "attributes").write_text("z.txt filter=full\n")
    for key, value in {"smudge": "false", "clean": "cat", "required": "true"}.items():
        git(yard.repo, "config", f"filter.full.{key}", value)
    free = iter([room])
    monkeypatch.setattr(shutil, "disk_usage", lambda _: Mock(total=2**40, free=next(free, 0)))
    with pytest.raises(ForkyardError, match=r"(?s)Nothing was merged.*disk.* full"):
        # In this process: the queue's worker would measure the real disk.
        FastForward(Git(yard.repo), "main", run.base_commit, run.commit).land()
    assert git(yard.repo, "status", "--porcelain") == "M b.txt"
    assert (yard.repo / "b.txt").read_text() == "mine"
