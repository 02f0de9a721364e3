"""A reviewer that could not read the code gives no verdict."""

import pytest

from forkyard.backends.events import ToolFinished, ToolStarted
from forkyard.backends.scripted import tools
from forkyard.runs.review.reading import why_unread
from forkyard.seats.turns.turn import Looks
from tests.support.scripted import MARKER, rule


def looks(*calls):
    found = Looks()
    for kind, summary, reads, output in calls:
        result = ToolFinished("1", output or "", output is not None, output == "denied")
        found.add(ToolStarted("1", "Tool", kind, summary, reads), result)
    return found


BROKEN = ("command", "cat a.py", ("a.py",), "bwrap: No permissions")


@pytest.mark.parametrize(
    ("calls", "with_diff", "without_diff"),
    [
        ([], False, False),
        ([BROKEN], True, True),
        ([BROKEN, ("search", "x", (), None)], False, False),
        ([BROKEN, ("other", "todo", (), None)], True, True),
        ([("read", "a.py", ("a.py",), "denied")], True, True),
        ([("search", "x", (), "EACCES")], True, True),
        ([("command", "git diff HEAD", (), "cannot spawn")], True, True),
        ([("read", "gone.py", ("gone.py",), "No such file")], False, True),
        ([("command", "rg nothing", (), "")], False, True),
        ([("command", "cat a.py > b.py", ("a.py",), "Read-only file system")], False, True),
        ([("command", "git diff", (), "denied")], False, True),
    ],
)
def test_what_counts_as_not_having_read(calls, with_diff, without_diff):
    found = [why_unread([looks(*calls)], "a.py".__eq__, has_diff) for has_diff in (True, False)]
    assert list(map(bool, found)) == [with_diff, without_diff]


@pytest.mark.parametrize("word", ["APPROVE", "REJECT: Unsure."])
def test_its_verdict_counts_only_once_a_read_has_worked(yard, word, monkeypatch):
    outcomes, use_file = [True, True, True, False], tools._use_file
    monkeypatch.setattr(
        tools,
        "_use_file",
        lambda spec, step: ("No access", outcomes.pop(0)) if step.read else use_file(spec, step),
    )
    yard.reviewer(rule(MARKER, {"read": "a.txt"}, {"say": "{{marker}} " + word}))
    run = yard.run(attempts=1)
    assert (run.status, run.reason) == ("failed", "reviewer_failed")
    assert "could not read the code" in run.detail and "a.txt: No access" in run.detail
    assert not yard.history(run).reviews
    assert yard.resume(run).status == ("approved" if word == "APPROVE" else "rejected")
