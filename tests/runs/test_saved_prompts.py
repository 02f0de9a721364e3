"""Saved prompts on the command line."""

from forkyard.runs.plan import plan_of
from tests.support.commands import forkyard, forkyard_json


def test_a_saved_prompt_starts_with_its_options_and_given_ones_win(yard):
    options = ("--model", "large", "--attempts", "5", "--reviewer", "me")
    forkyard("prompts", "save", "Tidy up", "Tidy this:", *options)
    arguments = ("--saved", "Tidy up", "a.txt", "--attempts", "3", "--detach")
    run = forkyard_json("run", *arguments, cwd=yard.repo)
    with yard.ledger.read() as db:
        plan = plan_of(db, run["id"])
    assert run["prompt"] == "Tidy this:\n\na.txt"
    assert (plan.model, plan.attempts, plan.reviewer) == ("large", 3, "me")
    assert "Saved: Tidy up." in forkyard("run", "--saved", "x", cwd=yard.repo, status=2).stderr
    forkyard("prompts", "delete", "Tidy up")
    assert forkyard_json("prompts") == []
