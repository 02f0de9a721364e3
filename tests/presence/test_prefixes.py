import pytest

from forkyard.presence import rules
from forkyard.presence.asks import Answer, answer
from forkyard.presence.prefixes import covers, suggested_prefix
from forkyard.system.errors import BadInputError
from tests.support.commands import forkyard, forkyard_json, wait_for
from tests.support.presence import answer_given, ask_to_run, asked
from tests.support.scripted import rule, verdict

PREFIXES = ["npm test", "tail"]


@pytest.mark.parametrize(
    "command", ["npm test", "npm  test -- -t 'a; b'", "npm test 2>&1 | tail -5", "npm test\ntail x"]
)
def test_a_prefix_covers_its_own_commands(command):
    assert covers(PREFIXES, command)


@pytest.mark.parametrize(
    "rest",
    [
        *("ing", "; rm x", " && rm x", " || rm x", " | sh", " & rm x", "\nrm x", "\rrm x", " >x"),
        *(" $(rm x)", " `rm x`", ' "$(rm x)"', " <(rm x)", " 'a", " \\'; rm x #'", " #'\nrm x\n'"),
        *(" 2>&1x", " ${a:=b}", " $'\\''; rm x; '"),
    ],
)
def test_a_prefix_covers_no_other_part(rest):
    assert not covers(PREFIXES, f"npm test{rest}")


def test_the_offered_prefix_is_the_program_and_its_subcommand():
    offered = ["npm run lint -- x", "python -m pytest a", "git status -s", "rm -rf x", "a && b"]
    expected = ["npm run lint", "python -m pytest", "git status", "rm -rf x", None]
    assert list(map(suggested_prefix, offered)) == expected


def test_a_rule_lasts_for_a_run_or_the_project_and_can_be_edited(ledger):
    def is_allowed(command, run):
        with ledger.read() as db:
            return rules.is_allowed(db, "shop", "Bash", command, run)

    first, second = (
        ask_to_run(ledger, n, f"npm test {n}", project_id="shop", run_id="r") for n in "ab"
    )
    for wrong in ("make", "npm test; rm", " "):
        with pytest.raises(BadInputError, match="prefix"):
            answer(ledger, first, Answer("run", prefix=wrong))
    answer(ledger, first, Answer("run", prefix="npm test"))
    assert answer_given(ledger, second).decision == "run"
    assert is_allowed("npm test c", "r") and not is_allowed("npm test c", "other")
    [saved] = forkyard_json("rules")
    forkyard("rules", "--edit", saved["id"], "npm")
    assert is_allowed("npm ci", "r")


@pytest.mark.parametrize("name", ["claude", "gemini"])
def test_a_denials_reason_reaches_the_agent(name, model, yard):
    command = {"shell": "npm publish", "args": {"description": "Ship it"}}
    server = model([verdict(), rule("^Change", command)])
    run = yard.start(author=name)
    [ask] = wait_for(lambda: asked(yard.ledger))
    assert ask.remarks == ["Its reason: Ship it"]
    forkyard("answer", ask.id, "deny", "--reason", "Not before Monday")
    yard.ended(run)
    assert "Not before Monday" in str(server.requests)
