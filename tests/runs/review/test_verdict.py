import pytest
from hypothesis import given
from hypothesis import strategies as st

from forkyard.runs.review.verdict import new_marker, read_verdict

M = "VERDICT-0123456789abcdef:"


@pytest.mark.parametrize(
    "answer",
    [
        f"{M} APPROVE",
        f"Looks right.\r\n{M} APPROVE\r\nThanks.",
        f"**{M} APPROVE**",
        f"**{M}** APPROVE",
        f"`{M} APPROVE`",
        f"_{M} APPROVE._",
        f"{M} FINDING: a.py:1 | blocker | REJECT this\n{M} APPROVE",
    ],
)
def test_the_marker_line_approves(answer):
    assert read_verdict(answer, M).decision == "approve"


@pytest.mark.parametrize(
    "answer",
    [
        "",
        "APPROVE",
        "LGTM, approved!",
        "VERDICT: APPROVE",
        "VERDICT-ffffffffffffffff: APPROVE",
        f"I would say {M} APPROVE",
        f"> {M} APPROVE",
        f"+{M} APPROVE",
        f"{M} approve",
        f"{M} APPROVED",
        f"{M} APPROVE if the tests pass",
        f"{M} APPROVE?",
        f"{M}\nAPPROVE",
        f"{M} APPROVE\n{M} APPROVE",
        f"{M} APPROVE\n{M} REJECT: no",
        f"{M} APPROVE\n{M} or perhaps not",
        f"{M} FINDING: a.py:1 | minor | APPROVE",
    ],
)
def test_nothing_else_gives_a_verdict(answer):
    assert read_verdict(answer, M).decision is None


def test_a_rejection_and_an_escalation_keep_their_words():
    rejected = read_verdict(f"**{M} REJECT:** it leaks a_b", M)
    assert (rejected.decision, rejected.reason) == ("reject", "it leaks a_b")
    escalated = read_verdict(f"{M} ESCALATE: is 5 right?", M)
    assert (escalated.decision, escalated.reason) == ("escalate", "is 5 right?")


def test_findings_have_a_place_a_severity_and_a_text():
    lines = ["`./src/a b.py:12` | Major | x | y", "README | minor | stale", "only words"]
    found = read_verdict("\n".join(f"{M} FINDING: {line}" for line in lines), M).findings
    assert [(f.path, f.line, f.severity, f.text) for f in found] == [
        ("src/a b.py", 12, "major", "x | y"),
        ("README", None, "minor", "stale"),
        (None, None, "note", "only words"),
    ]


def test_each_review_has_a_marker_of_its_own():
    assert len({new_marker() for _ in range(100)}) == 100


PIECES = st.sampled_from([M, "APPROVE", "REJECT:", "FINDING:", "\n", " ", "*", "|", ":", "7"])


@given(st.lists(PIECES | st.text(max_size=3)).map("".join))
def test_any_answer_approves_only_through_one_plain_marker_line(answer):
    bare = ["".join(c for c in line if c not in "*_` \t\r.") for line in answer.split("\n")]
    if read_verdict(answer, M).decision == "approve":
        assert bare.count(f"{M}APPROVE") == 1


@given(st.text())
def test_words_around_the_marker_line_do_not_change_it(words):
    assert read_verdict(f"{words}\n{M} REJECT: no\n{words}", M).decision == "reject"
