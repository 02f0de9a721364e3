"""The commands of seats, called in this process, and forking a conversation."""

import json

import pytest
from click.testing import CliRunner

from forkyard.cli.main import forkyard
from forkyard.projects.settings import project_settings
from forkyard.runs import actions
from forkyard.seats import events
from forkyard.seats.history import finished_turns
from forkyard.system.errors import BadInputError, ForkyardError
from tests.seats.bench import GO_ON, NOTE, READY, Bench, bot, handed_off
from tests.support.repos import git
from tests.support.runs import DONE, EDIT
from tests.support.scripted import rule

WRITES = rule(
    r"Write (?P<name>\w+)(\s+From Forkyard:.*)?$",
    {"write": "{{name}}", "content": "x"},
    {"say": "Wrote {{name}}."},
)


@pytest.fixture(autouse=True)
def in_the_project(repo, monkeypatch):
    monkeypatch.chdir(repo)


def command(*arguments):
    result = CliRunner().invoke(forkyard, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.stdout


def test_handoffs_are_listed_with_unknown_figures_as_dashes(bench):
    assert "No handoffs yet" in command("handoffs")
    assert command("handoffs", "--json") == []
    bench.measured(reread=9)
    bench.append(handed_off("x", "y", fill_percent=None, to_backend="codex", reason="switch"))
    unknown, measured = (line.split()[2:] for line in command("handoffs").splitlines()[1:3])
    assert " ".join(unknown) == "– switch – – bot → codex 41 3 2.1M – – –"
    assert " ".join(measured) == "premature fill 86% 9 of 10 bot 41 3 2.1M 4 1 0"
    assert [row["mark"] for row in command("handoffs", "--json")] == [None, "premature"]


def test_a_suggestion_changes_nothing_until_it_is_applied(bench, project):
    for _ in range(5):
        with pytest.raises(ForkyardError, match="Nothing is suggested"):
            command("handoffs", "--apply")
        bench.measured(reread=9)
    assert "Suggested for bot: 90%" in command("handoffs")
    assert project_settings(project).handoff.threshold("bot") == 85
    assert command("handoffs", "--apply", "--json") == [{"backend": "bot", "at_percent": 90}]
    assert project_settings(project).handoff.threshold("bot") == 90


def test_a_switch_ends_the_wait_for_a_rate_limit(yard):
    yard.author(rule("", {"read": "a.txt"}, {"http": 429, "retry_after": 3000}))
    bot(rule(GO_ON, EDIT, DONE), name="other")
    run = yard.start()
    yard.until(run, lambda now: now.status == "waiting")
    assert (
        command("handoff", run.name, "--to", "other") == "A fresh other session takes over now.\n"
    )
    assert (yard.ended(run).status, yard.now(run).author) == ("approved", "other")
    [row] = command("handoffs", "--run", run.name, "--json")
    assert (row["reason"], row["to_backend"]) == ("switch", "other")


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (("handoff", "nothing"), "There is no run"),
        (("handoff", "lead"), "no lead yet"),
        (("lead", "--stop"), "no lead yet"),
        (("lead", "--stop", "text"), "takes none"),
        (("lead", "text"), "installed and signed in"),
        (("handoffs", "--run", ""), "There is no run"),
        (("conversation", "x", "--fork-at", "1"), "both --fork-at and a PROMPT"),
    ],
)
def test_bad_input_is_named(arguments, error):
    with pytest.raises(ForkyardError, match=error):
        command(*arguments)


def test_a_conversation_is_printed_across_its_sessions(yard):
    yard.author(READY, NOTE, WRITES)
    run = yard.run("\x1b[2JWrite one")
    assert "next turn" in command("handoff", run.name)
    yard.reply(run, "Write two")
    lines = [line for line in command("conversation", run.name).splitlines() if line]
    assert lines == [
        *("Task:", "> Write one", "› Edit one", "Wrote one.", "── End of turn 1 ──"),
        *("You:", "> Write two"),
        "── Handed off to a fresh writer session at 0% full: you asked for it ──",
        *("› Edit two", "Wrote two.", "── End of turn 2 ──"),
    ]
    assert "APPROVE" in command("conversation", run.name, "--reviewer", "--json")[-2]["text"]


def test_a_forked_conversation_has_the_files_and_messages_of_its_turn(yard):
    yard.author(rule("Why", {"say": "Because."}), WRITES)
    run = yard.run("Write one")
    for text in ("Why?", "Write two"):
        run = yard.reply(run, text)
    with pytest.raises(BadInputError, match="finished 3"):
        command("conversation", run.name, "--fork-at", "4", "Write other")
    yard.author(WRITES)
    new = command("conversation", run.name, "--fork-at", "2", "Write other", "--json")
    assert new["status"] == "approved" and new["fork"]["id"] != run.fork_id
    assert git(yard.repo, "diff", "--name-only", "main", new["commit"]).split() == ["one", "other"]
    told = new["prompt"]
    assert all(part in told for part in ("Write one", "Wrote one.", "Why?", "Because."))
    assert "two" not in told
    assert yard.now(run) == run and (yard.folder(run) / "two").exists()


def test_a_turn_whose_files_were_not_kept_cannot_be_forked(yard):
    yard.author(WRITES)
    run = yard.run("Write one")
    bench = Bench.of_run(yard, run)
    bench.append(events.TurnFinished(answer="Its worker died before the freeze."))
    yard.reply(run, "Write two")
    with pytest.raises(ForkyardError, match="were not kept"):
        actions.fork_conversation(
            yard.ledger, run.id, bench.read(finished_turns, bench.id)[1], "Go"
        )
