import json
from dataclasses import replace

import pytest

from forkyard.settings.files import edit_file
from forkyard.settings.toml_text import user_file
from tests.support.agent_homes import DUMMY_KEY
from tests.support.commands import FORKYARD, forkyard, forkyard_json, sleepers, wait_for
from tests.support.repos import git
from tests.support.scripted import rule, verdict
from tests.support.terminals import Terminal

USAGE = {"input": 1000, "output": 10}
LEAVE = {"claude": "/exit", "codex": "/quit"}


@pytest.fixture
def server(model, yard, home):
    """Both programs have been used before, and trust these folders."""
    server = model(
        [
            verdict(),
            rule(
                "Wait",
                {"write": "one", "content": "1"},
                {"say": "Waiting."},
                {"shell": "sleep 600"},
            ),
            rule("Remember kiwi", {"say": "Noted the fruit."}),
            rule("Go on with the work", {"write": "two", "content": "2"}),
        ],
        usage=USAGE,
    )
    known = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [DUMMY_KEY]}}
    known["projects"] = {str(home.parent): {"hasTrustDialogAccepted": True}}
    known["projects"][str(yard.repo)] = {"hasTrustDialogAccepted": True}
    (home / ".claude.json").write_text(json.dumps(known))
    with (home / ".codex/config.toml").open("a") as config:
        config.write(f'\n[projects."{yard.repo}"]\ntrust_level = "trusted"\n')
    return server


def counted_once(server, name):
    [row] = [row for row in forkyard_json("usage", "--by", "backend") if name in row.values()]
    # Codex's terminal program asks for a title too, and keeps no record of that request.
    turns = [r for r in server.requests if r["tools"] and "task title" not in r["prompt"]]
    return row["input"] == USAGE["input"] * len(turns)


@pytest.mark.parametrize(("name", "permissions"), [("claude", "auto"), ("codex", "sandbox")])
@pytest.mark.slow
def test_taking_over_stops_the_author_and_joins_what_was_said(name, permissions, server, yard):
    run = yard.start("Wait", author=name, permissions=permissions)
    wait_for(lambda: sleepers(yard.repo.parent))
    terminal = Terminal([*FORKYARD, "take-over", run.id], yard.repo)
    terminal.wait_for("Trust this folder?")  # A fork's settings are its own, not the project's.
    terminal.enter("\x1b[B" if name == "claude" else "")
    terminal.wait_for("Waiting.")
    assert not sleepers(yard.repo.parent) and yard.now(run).step == "terminal"
    assert "in a terminal already" in forkyard("take-over", run.id, status=1).stderr
    terminal.enter("Remember kiwi")
    terminal.wait_for("Noted the fruit.")
    terminal.enter(LEAVE[name])
    assert terminal.exit_status() == 0 and yard.now(run).status == "approved"
    said = forkyard("conversation", run.id).stdout
    assert said.count("Remember kiwi") == said.count("Noted the fruit.") == 1
    assert counted_once(server, name)


@pytest.mark.parametrize(("name", "permissions"), [("claude", "sandbox"), ("codex", "auto")])
@pytest.mark.slow
def test_an_adopted_session_goes_on_with_the_uncommitted_files(name, permissions, server, yard):
    terminal = Terminal([name, "Remember kiwi"], yard.repo)
    terminal.wait_for("Noted the fruit.")
    terminal.enter(LEAVE[name])
    terminal.exit_status()
    (yard.repo / "begun").write_text("by hand")
    run = forkyard_json("adopt", "--permissions", permissions, cwd=yard.repo)
    assert (run["author"], run["status"], run["prompt"]) == (name, "approved", "Remember kiwi")
    assert git(yard.repo, "diff", "--name-only", "main", run["commit"]).split() == ["begun", "two"]
    assert not forkyard_json("handoffs") and counted_once(server, name)
    assert "Noted the fruit." in forkyard("conversation", run["id"]).stdout
    forkyard("merge", run["id"])
    assert not git(yard.repo, "status", "--porcelain")


def test_a_program_that_fails_to_start_leaves_the_run_as_it_was(server, yard):
    run = yard.run("Go on with the work", author="claude", permissions="auto", reviewer="me")
    assert run.status == "escalated"
    for program, words in (("no-such-program", "is not installed"), ("false", "the status 1")):
        edit_file(user_file(), {("backends", "claude", "command"): [program]})
        terminal = Terminal([*FORKYARD, "take-over", run.id], yard.repo)
        terminal.wait_for(words)
        assert terminal.exit_status() != 0
        assert replace(yard.now(run), updated_at=run.updated_at) == run
        assert yard.history(run).job is None


@pytest.mark.slow
def test_an_author_that_was_at_work_goes_on_after_a_failed_take_over(server, yard):
    script = '[ -t 0 ] && exit 1; exec claude "$@"'
    edit_file(user_file(), {("backends", "claude", "command"): ["sh", "-c", script, "claude"]})
    run = yard.start("Wait", author="claude", permissions="auto")
    wait_for(lambda: sleepers(yard.repo.parent))
    terminal = Terminal([*FORKYARD, "take-over", run.id], yard.repo)
    terminal.wait_for("before anything was said")
    assert terminal.exit_status() == 1
    yard.ended(run)
    assert [step.step for step in yard.history(run).steps].count("author") == 2


def test_other_backends_and_missing_sessions_are_named(yard):
    assert "not one of writer" in forkyard("take-over", yard.run().id, status=2).stderr
    assert "No Claude Code or Codex session" in forkyard("adopt", cwd=yard.repo, status=2).stderr
