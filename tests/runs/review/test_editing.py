import pytest

from forkyard.runs import actions
from forkyard.runs.review import editing
from forkyard.system.errors import ForkyardError
from tests.merging.conftest import do  # noqa: F401
from tests.support.commands import forkyard, forkyard_json
from tests.support.repos import git


def test_a_discard_reruns_the_gate_and_is_told_to_the_author(yard, do):  # noqa: F811
    run = do("mkdir junk; touch junk/1 junk/2 keep; git mv a.txt moved.txt")
    assert "no part of the change" in forkyard("discard", run.id, "junk", "x", status=2).stderr
    after = forkyard_json("discard", run.id, "./junk/", "moved.txt")
    assert after["status"] == "approved"
    assert git(yard.repo, "diff", "--name-only", "main", after["commit"]) == "keep"
    for _ in range(2):
        yard.reply(run, "do: touch more")
    assert forkyard("conversation", run.id).stdout.count("Your change to junk/1") == 1


def test_an_edit_is_undone_without_later_ones_and_then_checked_and_merged(yard, ledger, do):  # noqa: F811
    run = do("seq 20 >numbers; touch stray")
    seen = git(yard.repo, "rev-parse", f"{run.tree}:numbers")
    discard = editing.discard_files(ledger, run.id, ["stray"])
    editing.write_file(ledger, run.id, "numbers", seen, b"1\n")
    with pytest.raises(ForkyardError, match="changed since it was shown"):
        editing.write_file(ledger, run.id, "numbers", seen, b"2\n")
    editing.undo(ledger, discard)
    assert not yard.history(run).edits.untold
    actions.check_and_merge(ledger, run.id, "Count to one")
    yard.until(run, lambda run: run.status == "merged")
    assert (yard.repo / "numbers").read_text() == "1\n" and (yard.repo / "stray").exists()
    assert git(yard.repo, "log", "-1", "--format=%s") == "Count to one"


def test_a_renamed_run_is_found_by_its_title(yard):
    forkyard("rename", (run := yard.run()).id, "Quite another name")
    assert [found["id"] for found in forkyard_json("runs", "--search", "another")] == [run.id]
