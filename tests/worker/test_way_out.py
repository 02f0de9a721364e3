"""An author may say that its task cannot be done."""

import pytest

from forkyard.commands import table
from forkyard.runs.status import Reason, RunStatus
from forkyard.runs.way_out import OFFER, reason_to_give_up
from forkyard.system.errors import ForkyardError
from tests.support.runs import DONE, EDIT
from tests.support.scripted import python_backend, rule

GIVE_UP = {"say": "I looked.\n\n**CANNOT BE DONE:** The two tests contradict each other."}


def test_a_repair_offers_it_and_taking_it_spends_no_further_attempt(yard):
    yard.author(rule("failed the project.*CANNOT BE DONE", GIVE_UP), rule("", EDIT, DONE))
    run = yard.run(checks=["false"], attempts=5)
    assert (run.status, run.reason) == (RunStatus.ESCALATED, Reason.CANNOT_BE_DONE)
    assert (run.detail, run.attempt) == ("The two tests contradict each other.", 2)
    assert table.offers_for(run).primary is table.REPLY
    with pytest.raises(ForkyardError, match="gave up"):
        table.APPROVE.perform(yard.ledger, run.id)


def test_the_task_offers_it_and_a_reply_goes_on(yard):
    yard.author(rule("^Change a.*CANNOT BE DONE", GIVE_UP), rule("^Try$", EDIT, DONE))
    run = yard.run()
    assert run.status == RunStatus.ESCALATED
    run = yard.reply(run, "Try")
    assert (run.status, run.attempt) == (RunStatus.APPROVED, 1)


def test_a_plain_program_gets_its_task_alone_and_an_echo_is_no_answer(yard):
    echo = python_backend(
        "echo", "text = open(0).read(); print(text); open('a.txt', 'w').write(text)"
    )
    run = yard.run(author=echo)
    assert (yard.folder(run) / "a.txt").read_text() == "Change a"
    run = yard.run(author=echo, checks=["grep -q 'From Forkyard' a.txt"])
    assert (run.status, run.attempt) == (RunStatus.APPROVED, 2)
    assert (yard.folder(run) / "a.txt").read_text().endswith(OFFER)
    assert not reason_to_give_up("It is wrong that this CANNOT BE DONE: I did it.")
