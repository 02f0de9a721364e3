import time

import pytest

from forkyard.backends.events import (
    Compacted,
    FailureKind,
    Filled,
    PermissionAsked,
    QuestionAsked,
    Said,
    ToolFinished,
    ToolStarted,
)
from forkyard.hosts.local import LocalHost
from forkyard.system import folders
from tests.backends.talking import talk
from tests.support.scripted import rule, scripted_backend


class DistantHost(LocalHost):
    shares_files = False


@pytest.mark.parametrize("host", [LocalHost, DistantHost])
def test_a_script_writes_reads_and_counts_each_request(tmp_path, host):
    steps = [
        {"write": "a b/{{1}}.txt", "content": "hello"},
        {"read": "a b/{{1}}.txt", "usage": {"cache_read": 50}},
        {"compact": True},
        {"say": "It says {{result}}"},
    ]
    scripted_backend("bot", [rule(r"make (\w+)", *steps)], usage={"input": 7}, window=1000)
    turn = talk("bot", tmp_path, "make x", host=host())
    assert turn.answer == "It says hello"
    assert turn.tokens == (21, 30, 50, 0)
    assert turn.of(Filled) == [Filled(7, 1000), Filled(57, 1000), Filled(7, 1000)]
    assert turn.of(ToolStarted)[1].reads == ("a b/x.txt",)
    assert turn.of(Compacted)


def test_a_read_only_script_changes_nothing(tmp_path):
    scripted_backend(
        "bot", [rule("", {"write": "a"}, {"shell": "touch b"}, {"permission": "touch c"})]
    )
    turn = talk("bot", tmp_path, "go", read_only=True, permissions="auto")
    assert [tool.denied for tool in turn.of(ToolFinished)] == [True] * 3
    assert not list(tmp_path.glob("[abc]"))


def test_a_script_waits_for_permissions_and_answers(tmp_path):
    steps = [{"permission": "echo > yes"}, {"permission": "echo > no"}, {"ask": "Which?"}]
    scripted_backend("bot", [rule("", *steps, {"say": "{{result}}"})])
    on = {
        PermissionAsked: lambda s, e: s.decide(e.request_id, "yes" in e.detail),
        QuestionAsked: lambda s, e: s.answer(e.request_id, "Blue"),
    }
    assert talk("bot", tmp_path, "go", on).answer == "Blue"
    assert (tmp_path / "yes").exists() and not (tmp_path / "no").exists()


def test_a_script_is_steered_at_the_next_tool_and_interrupted_at_once(tmp_path):
    rules = [rule("left", {"say": "Left."}), rule("", {"ask": "Go?"}, {"sleep": 600})]
    scripted_backend("bot", rules)

    async def steer(session, question):
        assert await session.steer("turn left")
        await session.answer(question.request_id, "Yes")

    assert talk("bot", tmp_path, "go", {QuestionAsked: steer}).answer == "Left."
    assert talk("bot", tmp_path, "go", {QuestionAsked: lambda s, _: s.interrupt()})[-1].interrupted


def test_a_scripted_rate_limit_passes_after_its_times_even_in_a_new_session(tmp_path):
    scripted_backend("bot", [rule("", {"http": 429, "times": 1, "retry_after": 60}, {"stream": 3})])
    first = talk("bot", tmp_path, "go")
    assert first.failure.kind is FailureKind.RATE_LIMITED
    assert first.failure.resets_at > time.time()
    again = talk("bot", tmp_path, "go", resume=first.session_id)
    assert (again.session_id, len(again.of(Said))) == (first.session_id, 3)
    assert talk("bot", tmp_path, "go", resume="x").failure.kind is FailureKind.UNKNOWN_SESSION


@pytest.mark.parametrize(
    "text",
    [
        b"{",
        b"\xff",
        b'{"rules": [{"match": "(", "steps": []}]}',
        b'{"rules": [{"match": "", "steps": [{}]}]}',
    ],
)
def test_a_broken_script_is_named(tmp_path, text):
    scripted_backend("bot")
    (folders.config() / "bot.script.json").write_bytes(text)
    assert "Cannot use the script" in talk("bot", tmp_path, "go").failure.message
