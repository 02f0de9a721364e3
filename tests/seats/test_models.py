"""Changing the model and the effort for the next turn."""

from forkyard.api.conversations import choose_model
from forkyard.runs import actions
from tests.seats.bench import Bench
from tests.support.commands import forkyard, wait_for
from tests.support.scripted import python_backend

TELLS = """
import os, time
open("started", "w")
holds = open(0).read() == "Hold"
while holds and not os.path.exists("go"):
    time.sleep(0.05)
print(os.environ.get("FORKYARD_MODEL"), os.environ.get("FORKYARD_EFFORT"))
"""


def answers(yard, run):
    said = forkyard("conversation", run.id).stdout.splitlines()
    return [line for line in said if line.startswith(("small", "large", "None"))]


def test_a_reply_changes_them_while_the_author_works_and_they_last(yard):
    run = yard.start("Hold", author=python_backend("plain", TELLS), model="small")
    yard.until(run, lambda found: found.step == "author")
    wait_for((yard.folder(run) / "started").exists)
    forkyard("reply", run.id, "More", "--model", "large", "--effort", "high", "--detach")
    (yard.folder(run) / "go").touch()
    yard.ended(run)
    assert "Name the model" in forkyard("reply", run.id, "No", "--model", "", status=2).stderr
    forkyard("reply", run.id, "Again", "--effort", "low")
    forkyard("reply", run.id, "As usual", "--effort", "default")
    assert answers(yard, run) == ["small None", "large high", "large low", "large None"]


def test_a_model_that_is_chosen_after_a_switch_is_the_new_backends(yard):
    run = yard.run(model="small")
    actions.hand_off(yard.ledger, run.id, python_backend("plain", TELLS))
    choose_model.handler(yard.ledger, Bench.of_run(yard, run).seat.id, "large")
    assert answers(yard, yard.reply(run, "More")) == ["large None"]
