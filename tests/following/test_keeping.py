"""What must survive, or stay out of reach, while a pull request is live."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from forkyard.following import theirs
from forkyard.following.rules import waiting
from forkyard.forges.adapters.gitea import Gitea
from forkyard.forks.create.setup import set_up_now
from forkyard.presence import asks
from forkyard.publish.pull_request import push_over
from forkyard.runs.actions import reply, resume, revert_to
from forkyard.runs.records import run_fork
from forkyard.runs.review.editing import discard_files
from forkyard.runs.rewind.actions import rewind
from forkyard.runs.rewind.versions import messages_of
from forkyard.runs.start.request import Request, checks_from
from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.worker.process import work_on
from tests.support.commands import wait_for
from tests.support.repos import commit_files, git
from tests.support.runs import DONE, EDIT
from tests.support.scripted import rule


def write(path, content="x\n"):
    return {"write": path, "content": content}


def pushed_files(following):
    return git(following.yard.repo, "ls-tree", "--name-only", following.pull.pushed.commit).split()


@pytest.mark.slow
def test_a_rewind_is_pushed_and_a_fixed_thread_is_resolved(following, yard, gitea, repo):
    yard.author(
        rule("Say why", write("a.txt", "why\n"), {"say": "ANSWER 1: Done.\nDECLINED 2: No."}),
        rule(r"Add (\w+)", write("{{1}}.txt"), DONE),
        rule("", write("a.txt", "one\ntwo\n"), DONE),
    )
    run = following.open(fix=True)
    reply(yard.ledger, run.id, "Add wrong")
    following.until(lambda: "wrong.txt" in pushed_files(following))
    before = following.pull.known_head

    def last_message():
        with yard.ledger.read() as db:
            return messages_of(db, run.id)[-1]

    rewind(yard.ledger, run.id, last_message().seq, "Add right")
    following.until(lambda: "right.txt" in pushed_files(following))
    assert "wrong.txt" not in pushed_files(following)
    assert git(repo, "rev-parse", f"{following.pull.known_head}^") == before

    gitea.review(following.number, lines=[("a.txt", 1, "Say why."), ("a.txt", 2, "Add more.")])
    with mock.patch.object(Gitea, "resolve", return_value=True):  # This Gitea has no such call.
        following.until(lambda: following.pull.resolved and not following.pull.posts)
    fixed, declined = gitea.forge().threads(following.number)
    assert following.pull.resolved == {fixed.id}
    assert len(fixed.comments) == len(declined.comments) == 2

    rewind(yard.ledger, run.id, last_message().seq, "Add other")
    following.until(lambda: "other.txt" in pushed_files(following))
    assert not (following.pull.rounds or following.pull.posts or waiting(following.pull))
    assert [len(each.comments) for each in gitea.forge().threads(following.number)] == [2, 2]


@pytest.mark.slow
def test_no_discard_revert_or_reopening_drops_others_commits(following, yard, gitea, repo):
    yard.author(rule("More", write("more.txt"), DONE), rule("", EDIT, write("c.txt"), DONE))
    run = following.approved()
    discard_files(yard.ledger, run.id, ["c.txt"])
    reply(yard.ledger, run.id, "Go on.")
    work_on(yard.ledger, run.id)
    run = following.open(yard.now(run))
    assert "c.txt" not in pushed_files(following)

    following.allow_others_commits()
    commit = gitea.push(following.branch, {"c.txt": "theirs\n"})
    following.until(lambda: following.pull.took_seq and not following.pull.is_rebased)
    assert following.pull.pushed.commit == commit
    with pytest.raises(ForkyardError, match="others pushed"):
        revert_to(yard.ledger, run.id, run.tree)

    gitea.api("PATCH", f"pulls/{following.number}", {"state": "closed"})
    following.says("closed")
    reply(yard.ledger, run.id, "More.")
    following.open(following.until(lambda: following.run.status == "approved"))
    assert git(repo, "rev-parse", f"{following.pull.known_head}^") == commit
    assert {"c.txt", "more.txt"} <= {*pushed_files(following)}


def test_with_no_sandbox_others_commits_stay_out_until_the_user_allows_them(following, yard, gitea):
    def answer(decision):
        def waiting_asks():
            with yard.ledger.read() as db:
                return asks.open_asks(db)

        [ask] = wait_for(waiting_asks)
        asks.answer(yard.ledger, ask.id, asks.Answer(decision))
        return ask.reason

    yard.settings(permissions="auto")
    run = following.open()
    commit = gitea.push(following.branch, {"theirs.txt": "kept\n"})
    with ThreadPoolExecutor() as pool:
        asked = pool.submit(answer, "deny")
        following.until(lambda: following.run.reason == "checks_denied")
        assert commit[:12] in asked.result() and not (yard.folder(run) / "theirs.txt").exists()
        pool.submit(answer, "allow")
        resume(yard.ledger, run.id)
        following.until(lambda: following.pull.pushed.commit == commit)


def test_a_strangers_code_never_gets_ignored_files_or_a_run_on_top(following, yard, gitea):
    commit_files(yard.repo, {".gitignore": ".env\n"}, "Ignore")
    git(yard.repo, "push", "--quiet")
    (yard.repo / ".env").write_text("KEY=1\n")
    yard.settings(fork={"provider": "copy-on-write", "copy": [".env"]})
    gitea.push("theirs", {"new.txt": "one\n"})
    number = gitea.forge("reviewer").open_pull_request("theirs", "main", "Add it", "").number
    gitea.api("DELETE", "collaborators/reviewer")
    request = Request("", checks=checks_from(["! test -e .env"]))
    run = theirs.start_review(yard.ledger, yard.project, number, request)
    work_on(yard.ledger, run.id)
    run = yard.now(run)
    assert run.status == "approved"
    with yard.ledger.read() as db:
        fork = run_fork(db, run)
    asyncio.run(set_up_now(yard.ledger, fork))
    assert not os.path.exists(f"{fork.path}/.env")
    with pytest.raises(BadInputError, match="someone else's code"):
        yard.start(after=run.id, permissions="auto")


def test_a_push_that_gets_no_answer_ends():
    def attempt(*_, timeout):
        raise TimeoutError(f"git did not finish in {timeout} seconds.")

    with pytest.raises(ForkyardError, match="in 1800 seconds"):
        push_over(mock.Mock(attempt=attempt), "origin", "b", "c", [""])
