"""Programs from the settings, and programs that misbehave."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest

from forkyard.backends.events import FailureKind, Notice, PermissionAsked, ToolFinished, Used
from forkyard.backends.registry import backend_named, probe_all
from forkyard.hosts.local import LocalHost
from forkyard.settings.files import user_settings
from forkyard.system.errors import BadInputError
from forkyard.system.processes import working_in
from tests.backends.talking import opened, take, talk, until
from tests.conftest import AGENTS
from tests.support.commands import forkyard_json
from tests.support.scripted import python_backend, register, rule

ACP_AGENT = [sys.executable, str(Path(__file__).with_name("acp_agent.py"))]
# Prints how far this process's peak memory grew during a turn, in MB, and what the turn gave.
MEASURE = """
import json, os, resource, sys
if os.fork():  # A new process: this one's peak starts at pytest's.
    sys.exit(os.wait()[1] != 0)
import forkyard.backends.acp.client
from tests.backends.talking import talk
unit = 1e6 if sys.platform == "darwin" else 1e3
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
turn = talk("bot", *sys.argv[1:])
grown = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / unit
last = [repr(event)[:200] for event in turn[-4:]]
print(json.dumps([grown, turn.answer[-100:], turn.of_session.transcript_path, str(last)]))
"""


def measured_turn(folder, prompt):
    root = Path(__file__).parents[2]
    command = [sys.executable, "-c", MEASURE, str(folder), prompt]
    return json.loads(subprocess.run(command, cwd=root, stdout=subprocess.PIPE, check=True).stdout)


def test_a_command_gets_the_prompt_on_stdin_and_reports_no_usage(fork):
    source = """
import os, sys
open("prompt", "wb").write(sys.stdin.buffer.read())
print("Read only:", os.environ["FORKYARD_READ_ONLY"], os.environ["FORKYARD_MODEL"], end="")
"""
    python_backend("bot", source)
    prompt = 'a & 100% "b" $(c) 界\r\n' * 20_000
    turn = talk("bot", fork, prompt, read_only=True, model="big")
    assert turn.answer == "Read only: 1 big"
    assert (fork / "prompt").read_bytes() == prompt.encode()
    assert [(used.input, used.output, used.total) for used in turn.of(Used)] == [(None,) * 3]


def test_a_failed_command_gives_its_words_and_a_cancelled_one_leaves_nothing(fork):
    register("bot", kind="command", command=["sh"])
    failure = talk("bot", fork, "printf 'test_rate_limit \\377 failed' >&2; exit 3").failure
    assert failure.kind is FailureKind.OTHER
    assert failure.message == "bot exited with status 3.\ntest_rate_limit \ufffd failed"

    async def cancelled():
        async with opened("bot", fork) as session:
            script = "(trap '' TERM; touch begun; sleep 600) & wait"
            waiting = asyncio.create_task(take(session, script))
            await until((fork / "begun").exists)
            await session.interrupt()
            return await waiting

    assert asyncio.run(cancelled())[-1].interrupted
    assert not list(working_in(fork))


def test_a_flood_from_a_command_fills_neither_memory_nor_the_disk(fork):
    python_backend("bot", "for _ in range(200): print('x' * 999_999)\nprint('The end.', end='')")
    grown, answer, transcript, _ = measured_turn(fork, "go")
    assert grown < 100 and answer.endswith("The end.")
    assert Path(transcript).read_bytes()[64_000_000:].startswith(b"\n[The rest is left out")
    assert Path(transcript).stat().st_size < 64_000_100
    Path(transcript).unlink()


@pytest.mark.parametrize(("prompt", "shown"), [("flood", "Said"), ("long line", "limit of 64 MB")])
def test_a_flood_from_an_agent_stays_out_of_memory(fork, prompt, shown):
    register("bot", kind="acp", command=ACP_AGENT)
    grown, answer, _, last_events = measured_turn(fork, prompt)
    assert grown < 100 and answer.endswith("Done.")
    assert shown in last_events


def test_any_acp_agent_works_from_the_settings(fork):
    register("bot", kind="acp", command=ACP_AGENT, env={"GREETING": "Hello"})
    allow = {PermissionAsked: lambda s, e: s.decide(e.request_id, e.detail == "touch yes")}
    turn = talk("bot", fork, "work", allow)
    assert turn.answer == "Hello Done."
    # An edit in the fork needs no leave, unless it could widen what the agent may do.
    asked = [ask.detail for ask in turn.of(PermissionAsked)]
    assert asked == [".git/config", "../outside", "touch yes", "touch no"]
    assert [tool.denied for tool in turn.of(ToolFinished)] == [False, True, True, False, True]
    assert (turn.tokens, turn.fill.window) == ((100, 10, 0, 0), 1000)
    assert turn.of(Used)[0].approximate

    review = talk("bot", fork, "work", resume=turn.session_id, read_only=True, permissions="auto")
    assert [tool.denied for tool in review.of(ToolFinished)] == [True] * 5
    # Neither the replayed history nor the session's earlier total comes again.
    assert (review.text, review.tokens) == ("Hello Done.", (100, 10, 0, 0))
    assert "no choice of model" in talk("bot", fork, "work", model="big").failure.message


def test_garbage_lines_are_skipped_with_a_notice(fork):
    register("bot", kind="acp", command=ACP_AGENT)
    turn = talk("bot", fork, "garbage")
    assert turn.answer == "\ufffd Done."
    assert "Update available" in turn.of(Notice)[0].text
    assert not any("\x1b" in notice.text for notice in turn.of(Notice))


@pytest.mark.parametrize("kind", ["claude", "codex", "acp"])
def test_a_program_that_dies_or_is_missing_says_so(fork, kind):
    python_backend("bot", "import sys; print('{\"type\": 3'); sys.exit('No licence.')", kind)
    message = talk("bot", fork, "go").failure.message
    assert "bot exited with status 1" in message and "No licence." in message
    register("bot", command=[str(fork / "nothing")])
    failure = talk("bot", fork, "go").failure
    assert failure.kind is FailureKind.NOT_INSTALLED
    assert "backends.bot.command" in failure.message


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_path_in_the_settings_is_used_to_detect_and_to_launch(name, model, fork, monkeypatch):
    model([rule("", {"say": "Here."})])
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    assert not backend_named(name, user_settings()).probe(LocalHost()).ready
    wrapper = fork.parent / "my tools" / "agent"
    wrapper.parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\necho "A banner {{"\nexec "{AGENTS / name}" "$@"\n')
    wrapper.chmod(0o755)
    register(name, command=[str(wrapper)])
    found = backend_named(name, user_settings()).probe(LocalHost())
    assert (found.path, found.ready, found.advice) == (str(wrapper), True, "")
    turn = talk(name, fork, "go")
    assert turn.answer == "Here." and "A banner" in turn.of(Notice)[0].text


def test_doctor_warns_only_of_a_version_older_than_the_tested_one(fork):
    for name, version in {"claude": "2.1.99 (Claude Code)", "opencode": "1.100.0"}.items():
        python_backend(name, f"print({version!r})", kind="acp" if name == "opencode" else name)
    register("opencode", model="any/model")
    findings = {finding["name"]: finding for finding in forkyard_json("doctor", cwd=fork)}
    assert (findings["claude"]["state"], findings["opencode"]["state"]) == ("warning", "ok")
    assert "2.1.99 is older than 2.1.358" in findings["claude"]["detail"]
    assert "npm install -g @google/gemini-cli" in findings["gemini"]["detail"]


def test_a_backend_that_is_half_defined_names_what_is_missing():
    register("kindless", command=["x"])
    register("idle", kind="acp")
    advice = {found.backend: found.advice for found in probe_all(user_settings(), LocalHost())}
    assert "backends.kindless.kind" in advice["kindless"]
    assert "backends.idle.command" in advice["idle"]
    with pytest.raises(BadInputError, match="Known: claude, codex, gemini, idle"):
        backend_named("cloud", user_settings())


def test_codex_is_not_left_to_sit_out_a_long_rate_limit(model, fork, monkeypatch):
    monkeypatch.setattr("forkyard.backends.codex.session.LONG_WAIT", 0.2)
    model([rule("", {"http": 429, "retry_after": 120})])
    assert talk("codex", fork, "go").failure.kind is FailureKind.RATE_LIMITED
