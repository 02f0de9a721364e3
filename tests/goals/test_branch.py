"""A goal follows its branch, and keeps to the user's word."""

import re

import pytest

from forkyard.goals import actions
from forkyard.goals.branch import follow_branch
from forkyard.goals.progress import why_blocked
from forkyard.runs.actions import include_edits
from forkyard.runs.review.editing import discard_files
from forkyard.system.errors import ForkyardError
from tests.goals.conftest import task
from tests.support.commands import forkyard
from tests.support.merging import merge
from tests.support.repos import commit_files, git


def test_the_users_commits_go_through_the_gate_and_a_discard_stays_out(goals, yard, ledger, repo):
    goal = goals.start(task("one", "touch one secret"))
    first = goals.settled(goal).whole
    discard_files(ledger, first.id, ["secret"])
    yard.ended(include_edits(ledger, first.id))
    commit_files(repo, {"from-main": ""})
    git(repo, "switch", "-q", goal.branch)
    git(repo, "merge", "--no-edit", "main")
    commit_files(repo, {"mine": ""}, "Mine")
    git(repo, "switch", "-q", "main")
    with pytest.raises(ForkyardError, match="has moved since its review"):
        merge(ledger, first.id)
    whole = goals.settled(goal).whole
    assert git(repo, "diff", "--name-only", whole.base_commit, whole.tree).split() == [
        "mine",
        "one",
    ]
    merge(ledger, whole.id)
    assert git(repo, "log", "-2", "--format=%s").split() == ["Mine", "one"]
    assert git(repo, "log", "--", "secret") == ""


def test_a_task_that_the_branch_has_lost_is_not_called_merged(goals, ledger, repo):
    goal = goals.start(task("one"), task("two", "echo 2 >one", after="one"))
    goals.settled(goal)
    git(repo, "branch", "--force", goal.branch, f"{goal.branch}~")
    follow_branch(ledger, goal.id)
    assert goals.statuses(goal) == ("blocked", {"one": "merged", "two": "approved"})
    assert "lacks “two”" in why_blocked(goals.now(goal))
    actions.resume(ledger, goal.id)
    assert goals.statuses(goal) == ("approved", {"one": "merged", "two": "merged"})


def test_a_skipped_task_stays_out_after_a_reply(goals, yard, ledger, repo):
    goal = goals.start(task("one"), task("silent", "true"))
    run = goals.settled(goal).tasks[1].run
    actions.skip(ledger, goal.id, "silent")
    run = yard.reply(run, "do: touch late")
    assert (run.status, run.merge_state) == ("approved", None)
    assert "late" not in git(repo, "ls-tree", goals.settled(goal).whole.tree)


def test_a_commit_after_the_merge_is_pointed_out_until_the_target_has_it(goals, ledger, repo):
    goal = goals.start(task("one"))
    merge(ledger, goals.settled(goal).whole.id)
    git(repo, "switch", "-q", goal.branch)
    commit_files(repo, {"late": ""}, "Late")
    git(repo, "switch", "-q", "main")
    commit_files(repo, {"other": ""})
    shown = forkyard("goals", "show", goal.id).stdout
    assert "got 1 commit after the merge, which main lacks" in shown
    git(repo, *re.search("git (cherry-pick .*)", shown)[1].split())
    assert (repo / "late").exists()
    assert "after the merge" not in forkyard("goals", "show", goal.id).stdout


def test_a_branch_that_moves_during_the_merges_checks_is_noticed(goals, ledger, repo, tmp_path):
    goal = goals.start(task("one"), checks=[f"test ! -e from-main || sh {tmp_path}/user.sh"])
    whole = goals.settled(goal).whole
    commit_files(repo, {"from-main": ""})
    mine = git(repo, "commit-tree", "-m", "Mine", "-p", goal.branch, whole.tree)
    (tmp_path / "user.sh").write_text(f"git -C {repo} branch -f {goal.branch} {mine}")
    with pytest.raises(ForkyardError, match="has moved since its review"):
        merge(ledger, whole.id)
