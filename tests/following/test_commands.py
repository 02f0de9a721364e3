"""The commands for pull requests, on a real Gitea with a real supervisor."""

import pytest

from forkyard.system import locks, supervision
from tests.support.commands import forkyard, forkyard_json
from tests.support.gitea import JOB, WORKFLOW, wait_gently
from tests.support.repos import git
from tests.support.runs import DONE, EDIT
from tests.support.scripted import rule


@pytest.mark.slow
def test_the_user_steers_each_step_and_reviews_a_teammates(yard, gitea, repo):
    gitea.push("main", WORKFLOW)
    git(repo, "pull", "--quiet")
    gitea.protect()
    yard.author(
        rule("It broke", {"write": "fix.txt", "content": "x\n"}, DONE), rule("", EDIT, DONE)
    )
    assert "main is protected" in forkyard("run", "Change a", cwd=repo).stderr
    [run] = (each["id"] for each in forkyard_json("runs", cwd=repo))
    opened = forkyard_json("pull-request", run)
    assert (opened["created"], opened["url"]) == (True, f"{gitea.url}/pulls/1")

    def shown():
        return forkyard_json("pull-requests", "show", run)

    follower = supervision.worker_lock("follow", yard.project.id)
    wait_gently(lambda: locks.is_held(follower))
    wait_gently(lambda: not forkyard("serve", "--stop", status=None).returncode)
    assert not locks.is_held(follower)  # The next command starts both again.

    gitea.play_job("It broke.", passes=False)
    gitea.comment(1, "Why?")
    found = wait_gently(lambda: (s := shown())["comments"] and "failed" in str(s["jobs"]) and s)
    assert "It broke." in forkyard("pull-requests", "log", run, JOB).stdout
    assert "no comment" in forkyard("pull-requests", "answer", run, "0", "So.", status=2).stderr
    forkyard("pull-requests", "answer", run, found["comments"][0]["id"], "Because.")
    assert forkyard_json("pull-requests", "send", run)["attempt"] == 2
    gitea.play_job("Fine.", passes=True)
    wait_gently(lambda: not forkyard("pull-requests", "merge", run, status=None).returncode)
    wait_gently(lambda: forkyard_json("show", run)["status"] == "merged")
    assert ["Because." in each.text for each in gitea.forge().comments(1)] == [False, True]

    gitea.push("theirs", {"new.txt": "one\n"})
    gitea.forge("reviewer").open_pull_request("theirs", "main", "Add it", "")
    assert "is merged" in forkyard("review", 1, cwd=repo, status=2).stderr
    assert "no pull request #99" in forkyard("review", 99, cwd=repo, status=2).stderr
    assert "new.txt”: passed" in forkyard("review", 2, "--check", "cat new.txt", cwd=repo).stdout
    assert not gitea.forge().reviews(2)
    forkyard("review", 2, "--send", "approve", cwd=repo)
    assert [review.state for review in gitea.forge().reviews(2)] == ["approved"]
