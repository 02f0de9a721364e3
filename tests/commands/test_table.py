from dataclasses import replace

import pytest

from forkyard.commands import table
from forkyard.runs.rules import Situation
from forkyard.runs.status import RunStatus
from forkyard.system.errors import ForkyardError, Remedy, explain
from tests.support.rows import a_run


@pytest.mark.parametrize(
    ("status", "primary", "typed"),
    [
        ("queued", None, []),
        ("running", None, []),
        ("waiting", table.SWITCH, []),
        ("answered", table.REPLY, ["reply a TEXT"]),
        ("escalated", table.APPROVE, ["diff a", "approve a", "reject a REASON"]),
        ("approved", table.MERGE, ["diff a", "merge a"]),
        ("accepted", table.MERGE, ["diff a", "merge a"]),
        ("merged", table.ARCHIVE, []),
        ("rejected", table.REPLY, ["reply a TEXT"]),
        ("failed", table.RESUME, ["resume a"]),
        ("cancelled", table.RESUME, ["resume a"]),
        ("unfinished", table.RESUME, ["resume a"]),
    ],
)
def test_window_and_terminal_name_the_same_next_step(status, primary, typed):
    run = a_run("a-1", status, tree="t", commit="c", fork_id="f")
    assert table.offers_for(run).primary is primary
    assert table.next_in_terminal(run) == [f"forkyard {line}" for line in typed]


@pytest.mark.parametrize("status", [status for status in RunStatus if status != "running"])
def test_an_imported_run_can_only_be_put_away(status):
    run = a_run("a-1", status, origin="ostraka", tree="t", commit="c", files=1)
    assert set(table.offers_for(run).all) <= {
        table.ARCHIVE,
        table.RENAME,
        table.COPY_ID,
        table.CANCEL,
    }
    assert table.next_in_terminal(run) == []


def test_a_run_moves_only_where_the_queue_has_room():
    situation = Situation(queue=("a-1", "b-1"))
    first, last = a_run("a-1"), a_run("b-1")
    assert table.EARLIER.why_not(first, situation) and not table.LATER.why_not(first, situation)
    assert table.LATER.why_not(last, situation) and not table.FIRST.why_not(last, situation)


def test_a_plan_is_agreed_to_before_its_files_go_through_the_gate():
    run = a_run("a-1", "answered", planning=True, fork_id="f", target="main")
    offers = table.offers_for(run)
    assert offers.primary is table.AGREE and table.UPDATE not in offers.all
    assert table.AGREE.why_not(replace(run, planning=False))


def test_what_is_not_offered_is_refused_in_the_same_words(yard):
    old = yard.run()
    yard.run("Go on", fork_id=old.fork_id)
    old = yard.now(old)
    assert "Its fork now belongs" in table.REPLY.why_not(old)
    for command, arguments in [
        (table.REPLY, ["More"]),
        (table.AGREE, []),
        (table.APPROVE, []),
        (table.REJECT, []),
        (table.UPDATE, []),
        (table.INCLUDE_EDITS, []),
        (table.RESUME, []),
        (table.SWITCH, []),
        (table.CANCEL, []),
    ]:
        assert command not in table.offers_for(old).all
        with pytest.raises(ForkyardError) as refused:
            command.perform(yard.ledger, old.id, *arguments)
        assert str(refused.value) == command.why_not(old)


def test_a_remedy_is_a_flag_unless_it_has_a_button():
    error = ForkyardError("It was edited.", remedies=[Remedy.INCLUDE_EDITS, Remedy.IGNORE_EDITS])
    assert "include-edits" in explain(error) and "--ignore-edits" in explain(error)
    assert explain(error, buttons=error.remedies) == "It was edited."
