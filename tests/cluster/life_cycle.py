"""What must hold on both kinds of host. Each suite gives the fixture `host`, named "box"."""

import asyncio
import json
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from forkyard.forks.access import host_for
from forkyard.forks.records import get_fork
from forkyard.forks.resting import in_use
from forkyard.goals import actions as goals
from forkyard.goals.events import TaskSpec
from forkyard.runs.start.request import Request
from forkyard.settings.files import edit_file
from forkyard.settings.toml_text import user_file
from forkyard.worker.steps import author
from tests.support.commands import FORKYARD, forkyard, forkyard_json, wait_for
from tests.support.merging import merge
from tests.support.model_server import ModelServer
from tests.support.repos import commit_files, git
from tests.support.scripted import rule, verdict
from tests.support.terminals import Terminal

STARTED_WITH = dict(os.environ)
TEST_IMAGE = STARTED_WITH.get("TEST_IMAGE")


def configure(**keys):
    edit_file(user_file(), {("hosts", "box", key): value for key, value in keys.items()})


def fork_of(yard, run):
    with yard.ledger.read() as db:
        return get_fork(db, yard.now(run).fork_id)


def test_claude_goes_from_prompt_through_a_reply_to_a_merge(host, yard):
    status = {"mcp": "status", "server": "forkyard", "args": {"state": "busy", "text": "by relay"}}
    rules = [verdict(), rule("^Start", status, {"shell": "id -u >who"})]
    script = {"rules": [*rules, rule("^More", {"shell": "touch more"})], "address": host.gateway}
    with ModelServer(script) as server:
        secrets = {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": "hunter2"}
        os.environ |= secrets | {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        configure(secrets=[*secrets, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"])
        yard.settings(author="claude", reviewer="claude", permissions="sandbox")
        run = yard.run("Start", checks=["test -s who"])
        assert run.status == "approved" and not host.machines(), run.detail
        run = yard.reply(run, "More")
    assert run.status == "approved" and not forkyard_json("handoffs")
    shown = forkyard_json("show", run.id)
    assert sum(row["input"] for row in shown["usage"]) == 100 * len(server.requests)
    assert not [
        note for note in shown["notes"] if "lost" in note["text"] or "Rebuilt" in note["text"]
    ]
    assert "by relay" in json.dumps(forkyard_json("ledger", "--kind", "agent.status"))
    assert "+1000" in forkyard("forks", "diff", run.fork_id).stdout
    commit_files(yard.repo, {"newer": ""})
    merge(yard.ledger, run.id)
    assert yard.history(run).merge_checks[0].passed and (yard.repo / "more").exists()
    wait_for(lambda: not host.machines())  # The queue's worker clears up after it has merged.
    stored = [path for path in yard.ledger.path.parent.rglob("*") if path.is_file()]
    assert [path for path in stored if b"hunter2" in path.read_bytes()] == []


def test_a_machine_that_is_deleted_in_mid_turn_is_replaced(host, yard, monkeypatch):
    monkeypatch.setattr(author, "SNAPSHOT_SECONDS", 1)
    first = {"shell": "test -e early || { touch early; sleep 600; }; touch late"}
    yard.author(rule("", first))
    run = yard.start(here=True)

    def delete_it():
        wait_for(lambda: "early" in git(yard.repo, "log", "--all", "--name-only"))
        host.delete(*host.machines())

    with ThreadPoolExecutor() as pool:
        deleting = pool.submit(delete_it)
        run = yard.drive(run)
    deleting.result()
    assert (run.status, run.files) == ("approved", 2) and not host.machines()
    assert "machine was lost" in forkyard("show", run.id).stdout


def test_fifty_megabytes_reach_a_slow_reader_whole(host, yard):
    async def read_slowly(fork):
        process = await host_for(fork).spawn(["head", "-c", "50000000", "/dev/zero"], cwd="/")
        process.stdin.close()
        size = 0
        while chunk := await process.stdout.read(1_000_000):
            size += len(chunk)
            await asyncio.sleep(0.5 if size > 47_000_000 else 0)
        status = await process.wait()
        await process.end()
        return size, status

    with in_use(yard.ledger, fork_of(yard, yard.run())) as fork:
        assert asyncio.run(read_slowly(fork)) == (50_000_000, 0)


def test_a_shell_removal_restoring_and_a_goal(host, yard):
    run = yard.run()
    terminal = Terminal([*FORKYARD, "forks", "shell", run.fork_id], yard.repo)
    terminal.wait_for("$")
    terminal.enter("touch by-hand; exit")
    assert terminal.exit_status() == 0 and not host.machines()
    assert "by-hand" in forkyard("merge", run.id, status=1).stderr
    forkyard("forks", "remove", run.fork_id, "--confirm", "elsewhere", status=1)
    forkyard("forks", "remove", run.fork_id, "--confirm", yard.folder(run))
    forkyard("forks", "restore", run.fork_id)
    assert forkyard_json("include-edits", run.id)["status"] == "approved"
    assert yard.now(run).files == 2
    tasks = [TaskSpec(name="Only", prompt="Change a")]
    goal = goals.create_goal(yard.ledger, yard.project, Request("Goal"), tasks)
    assert forkyard_json("goals", "agree", goal.id)["status"] == "approved"
    assert not host.machines()


@pytest.mark.parametrize(
    ("keys", "asked", "words"),
    [
        ({"image": "localhost/absent:1"}, {}, "cannot be found or pulled"),
        ({"image": "localhost/pause:1"}, {}, "sh|cannot be found"),
        ({"secrets": ["UNSET_KEY"]}, {}, "UNSET_KEY, which is not set"),
        ({}, {"author": "codex"}, "codex is not installed on box"),
    ],
)
def test_each_failure_to_start_has_its_own_message(host, yard, keys, asked, words):
    configure(**keys)
    run = yard.run(**asked)
    assert run.status == "failed" and re.search(words, run.detail) and not host.machines()


def test_a_machine_without_its_forkyard_ends_and_doctor_cleans_up(host, yard):
    yard.author(rule("", {"shell": "touch unsaved; sleep 600"}))
    run = yard.until(yard.start(), lambda run: run.step == "author")
    wait_for(lambda: "unsaved" in forkyard("forks", "diff", run.fork_id).stdout)
    assert "Left over" not in forkyard("doctor", status=None).stdout
    yard.kill_worker(run, for_good=True)
    yard.ended(run)
    host.add_colleagues()
    assert forkyard("doctor", status=None).stdout.count("Left over") == 1
    forkyard("doctor", "--clean")
    assert host.machines() == ["colleagues"]
    assert "unsaved" in forkyard("forks", "diff", run.fork_id).stdout
    host.delete("colleagues")

    configure(idle_hours=4 / 3600)
    run = yard.until(yard.start(), lambda run: run.step == "author")
    time.sleep(9)
    assert host.machines(running=True)
    yard.kill_worker(run, for_good=True)
    wait_for(lambda: not host.machines(running=True))
