"""Merge, Promote, Update from target, Include my edits and Merge back, through real runs."""

import psutil
import pytest

from forkyard.forks.access import current
from forkyard.forks.merge.fast_forward import MergeRefusedError
from forkyard.forks.records import get_fork
from forkyard.publish.branches import promote
from forkyard.publish.merge_back import gate_fork
from forkyard.publish.verifying import ForkEditedError
from forkyard.runs import actions
from forkyard.system import folders
from forkyard.system.errors import ForkyardError
from forkyard.system.processes import is_running
from tests.forks.helpers import remove, state_of
from tests.support.commands import wait_for
from tests.support.merging import merge
from tests.support.repos import commit_files, git, write_files
from tests.support.runs import DONE, EDIT
from tests.support.scripted import rule


def test_promoting_only_makes_a_branch_and_a_merge_takes_a_new_message(yard, ledger, repo):
    run, before = yard.run(), state_of(repo)
    assert git(repo, "rev-parse", promote(ledger, run.id)) == run.commit
    assert promote(ledger, run.id) == f"promoted/{run.id}"
    with pytest.raises(ForkyardError, match="message is empty"):
        merge(ledger, run.id, message=" \n")
    assert state_of(repo) == before
    merge(ledger, run.id, message="Better words\n\nReviewed-by: nobody")
    assert git(repo, "log", "-1", "--format=%s %T") == f"Better words {run.tree}"
    assert git(repo, "log", "-1", "--format=%(trailers:key=Reviewed-by,valueonly)") == "judge"
    assert (repo / "a.txt").read_text() == "changed\n"
    with pytest.raises(ForkyardError, match="already merged into main"):
        merge(ledger, run.id)


def test_only_the_tree_that_passed_can_be_merged(yard, ledger, repo):
    refused, run = yard.run(checks=["false"], attempts=1), yard.run()
    git(repo, "branch", "--force", run.branch, "main")
    for action in (merge, promote):
        with pytest.raises(ForkyardError, match="Only an approved or accepted run"):
            action(ledger, refused.id)
        with pytest.raises(ForkyardError, match="no longer has the tree"):
            action(ledger, run.id)
    assert git(repo, "rev-parse", "main") == run.base_commit


def test_a_run_from_a_detached_head_is_merged_into_the_branch_that_is_named(yard, ledger, repo):
    git(repo, "branch", "--move", "prod")
    git(repo, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/gone")
    assert yard.run().target == "prod"
    git(repo, "checkout", "--quiet", "--detach")
    run, before = yard.run(), state_of(repo)
    with pytest.raises(ForkyardError, match="did not start from a local branch"):
        merge(ledger, run.id)
    merge(ledger, run.id, "prod")
    assert (git(repo, "rev-parse", "prod"), state_of(repo)) == (run.commit, before)


def test_later_edits_are_named_and_can_be_included(yard, ledger, repo):
    run = yard.run(checks=["! grep -r bad b.txt"])
    write_files(yard.folder(run), {"b.txt": "bad\n"})
    with pytest.raises(ForkEditedError, match=r"b\.txt"):
        merge(ledger, run.id)
    run = yard.do(actions.include_edits, run.id)
    assert (run.status, run.reason) == ("rejected", "checks_failed")
    write_files(yard.folder(run), {"b.txt": "good\n"})
    assert yard.do(actions.include_edits, run.id).status == "approved"
    write_files(yard.folder(run), {"scribble.txt": ""})
    merge(ledger, run.id, ignore_edits=True)
    assert [path.read_text() for path in sorted(repo.glob("*.txt"))] == ["changed\n", "good\n"]
    assert (yard.folder(run) / "scribble.txt").exists()


def test_an_update_gives_conflicts_to_the_author_and_reruns_the_gate(yard, ledger, repo):
    resolve = {"shell": "grep -q '^>>>>>>> main' a.txt && echo both >a.txt"}
    yard.author(rule(r"these conflict:\n- a\.txt", resolve, DONE), rule("", EDIT, DONE))
    run = yard.run(checks=["true"], permissions="auto")
    commit_files(repo, {"a.txt": "mine\n", "c.txt": "c\n"})
    with pytest.raises(MergeRefusedError, match=r"conflicts with main in a\.txt"):
        merge(ledger, run.id)
    run = yard.do(actions.update_from_target, run.id)
    assert (run.status, run.files) == ("approved", 1)
    assert (len(yard.history(run).checks), len(yard.history(run).reviews)) == (2, 2)
    assert merge(ledger, run.id).commit == run.commit
    assert [(repo / name).read_text() for name in ("a.txt", "c.txt")] == ["both\n", "c\n"]


def test_a_merge_can_be_cancelled_in_the_middle_of_a_check(yard, ledger, repo, tmp_path):
    pid = tmp_path / "pid"
    run = yard.run(checks=[f"test ! -f c.txt || {{ echo $$ >{pid}; exec sleep 300; }}"])
    tip, checks = commit_files(repo, {"c.txt": "c\n"}), []

    def progress(step):
        if pid.exists() and pid.read_text():
            checks.append(psutil.Process(int(pid.read_text())))
            raise ForkyardError("Cancelled.")

    with pytest.raises(ForkyardError, match="Cancelled"):
        merge(ledger, run.id, progress=progress)
    wait_for(lambda: not is_running(checks[0]))
    assert (git(repo, "rev-parse", "main"), yard.now(run).status) == (tip, "approved")
    wait_for(lambda: list(folders.data("forks").iterdir()) == [yard.folder(run)])


def test_a_run_goes_on_in_its_removed_fork_after_a_new_setup(yard, ledger, repo):
    commit_files(repo, {".gitignore": "built\n"})
    yard.settings(fork={"setup": "touch built"})
    run = yard.run(checks=["test -f built"])
    write_files(yard.folder(run), {"b.txt": "mine\n"})
    with ledger.read() as db:
        fork = get_fork(db, run.fork_id)
    remove(ledger, fork)
    run = yard.do(actions.include_edits, run.id)
    assert (run.status, run.files) == ("approved", 2)


def test_a_fork_made_by_hand_goes_through_the_gate_each_time(yard, ledger, repo, fork, folder):
    yard.settings(checks=[{"name": "test", "cmd": "! grep bad a.txt"}])
    with pytest.raises(ForkyardError, match="no changes to merge"):
        gate_fork(ledger, fork)
    commit_files(folder, {"a.txt": "bad\n"})
    refused = yard.do(gate_fork, fork)
    assert refused.reason == "checks_failed"
    for text in ("first\n", "second, on the same line\n"):
        write_files(folder, {"a.txt": text})
        run = yard.do(gate_fork, fork)
        assert gate_fork(ledger, fork) == run
        merge(ledger, run.id)
        assert (repo / "a.txt").read_text() == text
    assert yard.now(refused).archived
    assert "Authored-by: Dev <dev@example.com>\nReviewed-by: judge" in git(
        repo, "cat-file", "-p", "@"
    )
    with pytest.raises(ForkyardError, match="main already has all"):
        gate_fork(ledger, fork)


def test_what_the_user_rebased_onto_is_no_part_of_their_change(yard, ledger, repo, fork, folder):
    commit_files(folder, {"a.txt": "fork\n"})
    tip = commit_files(repo, {"b.txt": "main\n"})
    git(folder, "rebase", "--quiet", "main")
    run = yard.do(gate_fork, fork)
    assert (run.status, run.files, current(ledger, fork).base_commit) == ("approved", 1, tip)


def test_conflict_markers_in_the_users_own_work_never_pass(yard, ledger, repo, fork, folder):
    write_files(folder, {"a.txt": "fork\n"})
    run = yard.do(gate_fork, fork)
    commit_files(repo, {"a.txt": "main\n"})
    yard.do(actions.update_from_target, run.id)
    assert yard.do(gate_fork, fork).reason == "unresolved_conflict"
    write_files(folder, {"a.txt": "both\n"})
    merge(ledger, yard.do(gate_fork, fork).id)
    assert (repo / "a.txt").read_text() == "both\n"
