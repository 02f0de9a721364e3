"""The stream parsers, on generated messages."""

import asyncio
import json
import shlex
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forkyard.backends.acp.opencode_records import usage_of
from forkyard.backends.acp.updates import Updates
from forkyard.backends.claude.stream import ClaudeStream
from forkyard.backends.codex.stream import CodexStream
from forkyard.backends.common.clipping import Clip
from forkyard.backends.common.reads import shell_reads
from forkyard.backends.common.wire import Json
from forkyard.backends.events import FailureKind, Filled, Said, Used
from forkyard.backends.failures import TurnFailedError
from forkyard.backends.program import Program
from forkyard.hosts.interface import read_lines
from tests.backends.talking import Turn

COUNTS = st.tuples(*[st.integers(1, 10**6)] * 4)
JUNK = st.sampled_from(
    [
        None,
        True,
        -1,
        0,
        2.5,
        10**30,
        float("nan"),
        "",
        "x",
        "\ud800",
        [],
        [[]],
        [None],
        {},
        {"": {}},
    ]
)


def claude_request(key, counts, subagent=None):
    given, output, read, written = counts
    usage = {"input_tokens": given, "output_tokens": 1}
    usage |= {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
    message = {"id": key, "model": "m", "usage": usage}
    tool = {"type": "tool_use", "id": key, "name": "Bash", "input": {"command": "cat a"}}
    result = {"type": "tool_result", "tool_use_id": key, "content": [{"text": "a"}]}
    partial = [
        {"type": "message_start", "message": message},
        {"type": "content_block_delta", "delta": {"text": "Hi."}},
        {"type": "message_delta", "usage": {"output_tokens": output}},
    ]
    streamed = [] if subagent else [{"type": "stream_event", "event": each} for each in partial]
    blocks = [
        {"type": "assistant", "message": message | {"content": [block]}}
        for block in ({"type": "text", "text": "Hi."}, tool)
    ]
    whole = [
        *streamed[:2],
        *blocks,
        *streamed[2:],
        {"type": "user", "message": {"content": [result]}},
    ]
    return [each | {"parent_tool_use_id": subagent} for each in whole]


def claude_result(total):
    names = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
    sums = {"m[1m]": dict(zip(names, total, strict=True)) | {"costUSD": 0.5}}
    return {"type": "result", "uuid": "r", "model_usage_since_last_result": sums}


def codex_usage(total, last, turn="now"):
    def named(counts):
        given, output, read, written = counts
        cache = {"cachedInputTokens": read, "cacheWriteInputTokens": written}
        return {"inputTokens": given + read + written, "outputTokens": output, **cache}

    usage = {"total": named(total), "last": named(last), "modelContextWindow": 1000}
    return {"method": "thread/tokenUsage/updated", "turnId": turn, "tokenUsage": usage}


def read_claude(messages):
    stream = ClaudeStream("/fork")
    list(stream.learn_window(Json({"maxTokens": 1000})))
    return Turn(event for message in messages for event in stream.read(Json(message)))


def read_codex(messages):
    stream = CodexStream("/fork")
    return Turn(e for m in map(Json, messages) for e in stream.read(m["method"].text, m))


def read_acp(messages):
    updates = Updates("/fork")
    return Turn(event for message in messages for event in updates.read(Json(message)))


def read_opencode(rows):
    return Turn(usage_of(Json({"tokens": json.dumps(row), "cost": row})) for row in rows)


def summed(requests):
    return tuple(map(sum, zip(*requests, strict=True)))


@given(COUNTS, st.lists(st.tuples(COUNTS, st.sampled_from(["own", "subagent", "compaction"]))))
def test_claudes_requests_add_up_to_its_result_and_only_its_own_fill_the_window(first, later):
    requests = [(first, "own"), *later]
    messages = [
        message
        for number, (counts, whose) in enumerate(requests)
        if whose != "compaction"  # It shows only in the result.
        for message in claude_request(str(number), counts, whose == "subagent")
    ]
    total = summed(counts for counts, _ in requests)
    turn = read_claude([*messages, claude_result(total)])
    assert turn.tokens == total
    assert sum({u.request_id: u.cost_usd for u in turn.of(Used)}.values()) == 0.5
    own = [counts for counts, whose in requests if whose == "own"]
    assert turn.fill == Filled(sum(own[-1]) - own[-1][1], 1000)
    assert [said.text for said in turn.of(Said) if not said.subagent] == ["Hi."] * len(own)


@given(COUNTS, st.lists(st.tuples(COUNTS, st.integers(1, 3)), min_size=1), st.booleans())
def test_codexs_totals_count_each_request_once_across_repeats_and_resumes(before, new, replayed):
    messages = [codex_usage(before, before, "earlier")] * replayed
    messages.append({"method": "turn/started", "turn": {"id": "now"}})
    total = before
    for counts, repeats in new:
        total = summed([total, counts])
        messages += [codex_usage(total, counts)] * repeats
    assert read_codex(messages).tokens == summed(counts for counts, _ in new)


SHELL = {"type": "commandExecution", "id": "1", "command": "sh -c 'cat a'", "exitCode": 1}
PATCH = {"type": "fileChange", "id": "2", "changes": [{"path": "a", "kind": {"move_path": "b"}}]}
WORDS = {"type": "agentMessage", "id": "3", "text": "a", "questions": [{"options": ["a"]}]}
CALL = {"sessionUpdate": "tool_call", "toolCallId": "1", "locations": [{"path": "a"}]}
SAMPLES = {
    read_claude: [
        {"type": "system", "subtype": "init", "session_id": "s", "mcp_servers": [{"status": "x"}]},
        *claude_request("1", (1, 2, 3, 4)),
        claude_result((5, 6, 7, 8)),
    ],
    read_codex: [
        {"method": "turn/started", "turn": {"id": "now"}},
        *({"method": "item/started", "item": item} for item in (SHELL, PATCH)),
        *({"method": "item/completed", "item": item} for item in (SHELL, PATCH, WORDS)),
        codex_usage((1, 2, 3, 4), (1, 2, 3, 4)),
        codex_usage((2, 4, 6, 8), (1, 2, 3, 4)),
    ],
    read_acp: [
        {"sessionUpdate": "agent_message_chunk", "content": {"text": "a"}},
        CALL | {"kind": "execute", "status": "in_progress", "rawInput": {"command": "cat a"}},
        CALL | {"kind": "read", "status": "completed", "content": [{"content": {"text": "a"}}]},
    ],
    read_opencode: [{"input": 1, "output": 2, "reasoning": 3, "cache": {"read": 4, "write": 5}}],
}


def damaged(value, chance, junk):
    """The value with some of its parts, at any depth, replaced."""
    if chance.random() < 0.06:
        return chance.choice(junk)
    if isinstance(value, dict):
        return {key: damaged(part, chance, junk) for key, part in value.items()}
    return [damaged(part, chance, junk) for part in value] if isinstance(value, list) else value


@pytest.mark.parametrize("read", SAMPLES, ids=lambda read: read.__name__)
@settings(max_examples=150)
@given(st.randoms(use_true_random=True), st.lists(JUNK, min_size=1))
def test_damaged_messages_raise_nothing_and_give_no_impossible_count(read, chance, junk):
    messages = [damaged(message, chance, junk) for message in SAMPLES[read] * 2]
    if chance.random() < 0.3:
        chance.shuffle(messages)
    for used in read(messages).of(Used):
        counts = (used.input, used.output, used.cache_read, used.cache_write)
        assert all(count is None or (type(count) is int and count >= 0) for count in counts)


@given(st.lists(st.text("ab", max_size=12)), st.integers(1, 20))
def test_only_lines_over_the_limit_are_skipped_however_they_arrive(lines, size):
    data, skipped = "".join(f"{line}\n" for line in lines).encode(), []

    class Trickle:
        pieces = (data[at : at + size] for at in range(0, len(data), size))

        async def read(self, _):
            return next(self.pieces, b"")

    async def read():
        return [line.decode() async for line in read_lines(Trickle(), lambda: skipped.append(1), 8)]

    assert asyncio.run(read()) == [line for line in lines if len(line) <= 8]
    assert len(skipped) == sum(len(line) > 8 for line in lines)


@given(st.lists(st.text("abc\n", max_size=15)))
def test_a_clipped_text_keeps_both_ends_and_counts_the_rest(pieces):
    clip, whole = Clip(20), "".join(pieces)
    for piece in pieces:
        clip.add(piece)
    cut = f"{whole[:10]}\n[{len(whole) - 20} characters are left out] {whole[-10:]}"
    assert str(clip) == (whole if len(whole) <= 20 else cut)


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("cat a 'b c' 2>/dev/null | head -n 3", ("a", "b c")),
        ("/bin/bash -lc 'cd src && sed -n 1,5p x.py'", ("src/x.py",)),
        ("cat > a <<EOF\ncat b\nEOF", ()),
        ("sed -i s/a/b/ x; cat ../outside /fork/in $HOME/x *.py", ("in",)),
    ],
)
def test_plain_shell_reads_are_recognised(command, files):
    assert shell_reads("/fork", command) == files


@given(st.text("cat ../'\"\\;|<>&$\n界", max_size=30))
def test_no_command_gives_a_read_outside_the_fork(text):
    for path in shell_reads("/fork", f"cat {text}") + shell_reads(
        "/fork", f"cat {shlex.quote(text)}"
    ):
        assert not path.startswith("/") and ".." not in path.split("/")


@pytest.mark.parametrize(
    ("words", "kind", "wait"),
    [
        ("Rate limit reached. Please try again in 1m30s.", FailureKind.RATE_LIMITED, 90),
        (
            "You have exhausted your quota. It will reset after 2h5m.",
            FailureKind.RATE_LIMITED,
            7500,
        ),
        ("prompt is too long: 201000 tokens", FailureKind.OVERFLOW, None),
        ("Not logged in", FailureKind.NOT_SIGNED_IN, None),
        ("Error at line 401 of 429", FailureKind.OTHER, None),
    ],
)
def test_a_failure_is_told_by_its_words(words, kind, wait):
    now = int(time.time())
    failure = TurnFailedError(words).failure(Program("bot", ["bot"]), now)
    assert (failure.kind, failure.resets_at) == (kind, wait and now + wait)
