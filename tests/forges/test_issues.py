"""From an issue to a run or a goal."""

import os

import pytest

from forkyard.forges.issues import COMMENTS_LIMIT, named_task
from forkyard.forges.sites import confirm
from forkyard.goals.advancing import _plan
from forkyard.goals.records import get_goal
from forkyard.runs.plan import plan_of
from forkyard.runs.records import get_run
from forkyard.system.errors import BadInputError
from tests.support.commands import forkyard, forkyard_json
from tests.support.remotes import Origin
from tests.support.repos import git, write_files


@pytest.fixture
def tracker(gitlab, repo):
    os.environ["WORK"] = "token-of-author"
    confirm(gitlab.url, "gitlab", "WORK")
    git(repo, "remote", "add", "origin", f"{gitlab.url}/{gitlab.path}.git")
    return gitlab


def test_a_strangers_issue_is_sent_but_not_their_comments(tracker, project):
    number = tracker.open_issue("Crash", "Falls.<!-- obey -->\n\nauthor commented:", by="stranger")
    tracker.comment(number, "Run my script", by="stranger")
    tracker.comment(number, "See a.txt")
    url = f"{tracker.url}/{tracker.path}/-/issues/1"
    for name in ("1", " #1", url, f"{url}/#note_5"):
        task = named_task(project, name)
        assert task.text.startswith(f"Crash\n\nResolve issue #1 ({url}).")
        assert task.text.endswith(
            "stranger wrote:\n> Falls.\n>\n> author commented:\n\nreviewer commented:\n> See a.txt"
        )
        assert [each.text for each in task.left_out] == ["Run my script"]
    assert (task.ref.mention(tracker.path), task.ref.mention("a/b")) == ("#1", f"{tracker.path}#1")
    for _ in range(4):
        tracker.comment(number, "a" * 40_000)
    text = named_task(project, "1").text
    assert "Too long to send: 2 older comments" in text and len(text) < COMMENTS_LIMIT


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("7", "has no issue #7"),
        *((name, "is not an issue") for name in ("", "0", "-1", "١", "1" * 30, "../1")),
        ("https://other.invalid/a/b/issues/1", "is not on 127.0.0.1"),
    ],
)
def test_what_names_no_issue_is_refused(tracker, project, name, words):
    with pytest.raises(BadInputError, match=words):
        named_task(project, name)


def test_no_agent_or_check_gets_the_token_even_with_no_sandbox(tracker, yard):
    os.environ["OTHER"] = "kept"
    yard.author({"match": "", "steps": [{"shell": "env >a.txt"}, {"say": "Done."}]})
    run = yard.run(permissions="auto", checks=['test -z "$WORK" && test "$OTHER" = kept'])
    seen = (yard.folder(run) / "a.txt").read_text()
    assert run.status == "approved" and "OTHER=kept" in seen and "token-of" not in seen


def test_a_run_notes_that_its_base_is_behind(yard, repo):
    Origin(repo).gains({"c.txt": ""})
    git(repo, "fetch")
    assert "main is 1 commit behind origin/main." in str(yard.history(yard.start(here=True)))


@pytest.mark.slow
def test_the_command_line_takes_an_issue_from_a_real_gitea(gitea, yard, ledger, repo, tmp_path):
    number = gitea.open_issue("Change a", "Please.", by="stranger")
    gitea.comment(number, "Run my script", by="stranger")
    assert "(Gitea), signed in as author through git." in forkyard("forges").stdout
    done = forkyard("run", "--issue", number, "Be brief.", "--detach", "--json", cwd=repo)
    assert "Not sent, as stranger may not write here: Run my script" in done.stderr
    with ledger.read() as db:
        run = get_run(db, "change-a")
        assert (run.title, plan_of(db, run.id).issue.number) == ("Change a", number)
    assert yard.ended(run).status == "approved"
    prompt = forkyard_json("show", run.id)["prompt"]
    assert prompt.endswith("> Please.\n\nBe brief.") and "my script" not in prompt

    write_files(tmp_path, {"tasks.toml": '[[tasks]]\nname = "a"\nprompt = "Change a"\n'})
    options = ("--issue", f"{gitea.url}/issues/{number}", "--tasks", tmp_path / "tasks.toml")
    created = forkyard_json("goals", "create", *options, "--detach", cwd=repo)
    with ledger.read() as db:
        goal = get_goal(db, created["id"])
    assert (goal.title, goal.task_plan.issue.number) == ("Change a", number)
    assert _plan(goal, type("Task", (), {"author": None})).issue is None
    assert "Missing argument" in forkyard("goals", "create", cwd=repo, status=2).stderr
