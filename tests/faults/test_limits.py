"""The limits in docs/limits.md. Most get more input than the process may have memory."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from forkyard.diffs.files.reading import read_file
from forkyard.following.actions import answer
from forkyard.following.reading import read_topics
from forkyard.presence.mcp_command import server_for
from forkyard.presence.pausing import pause
from forkyard.runs.events import RunCreated
from forkyard.runs.plan import Plan
from forkyard.runs.queue.places import QUEUE_LIMIT
from forkyard.runs.records import count_by_status
from forkyard.runs.start.saved import SavedPrompt, save_prompt
from forkyard.settings.toml_text import user_file
from forkyard.system.errors import BadInputError
from tests.faults import floods
from tests.support.commands import FORKYARD, forkyard, forkyard_json
from tests.support.mcp_client import Client
from tests.support.mock_github import MockGitHub
from tests.support.presence import recorded
from tests.support.repos import git
from tests.support.scripted import python_backend

MB = 2**20
CAP = 400 * MB  # Of the data segment, in which each thread's stack counts as 8 MB.
CAPPED = ["prlimit", f"--data={CAP}", "--cpu=60"]
FLOODING_AGENT = f"""
import json, os, sys
for line in sys.stdin:
    request = json.loads(line)
    if request["method"] == "session/prompt":
        for _ in range({CAP // MB + 1}):
            sys.stdout.buffer.write(b"x" * {MB})
        sys.stdout.buffer.write(b"\\n")
        open("a.txt", "w").write("changed")
    result = dict(protocolVersion=1, sessionId="one", stopReason="end_turn")
    print(json.dumps(dict(jsonrpc="2.0", id=request["id"], result=result)), flush=True)
"""


@pytest.mark.parametrize(
    "flood",
    [
        *("forge_answers", "job_logs", "reports", "requests", "worktreeinclude"),
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("issue_texts", "scrollback")),
    ],
)
def test_a_flood_of(flood, tmp_path):
    os.environ["MALLOC_ARENA_MAX"] = "1"  # Or else each thread reserves 64 MB of addresses.
    command = ["prlimit", f"--as={500 * MB}", "--cpu=30", sys.executable, "-P", floods.__file__]
    done = subprocess.run([*command, flood], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_prompt_that_never_ends(ledger, repo):
    with open("/dev/zero", "rb") as endless:
        command = [*CAPPED, *FORKYARD, "run", "-C", repo, "-"]
        done = subprocess.run(command, stdin=endless, capture_output=True, text=True)
    assert done.returncode == 2 and "limit of 1 MB" in done.stderr
    assert not recorded(ledger, "run.created")


def test_a_huge_settings_file(yard):
    for path in (yard.repo / ".forkyard.toml", user_file()):
        path.touch()
        os.truncate(path, 4 * CAP)
        said = forkyard("run", "-C", yard.repo, "Anything", under=CAPPED, status=2).stderr
        assert f"{path} is over the limit of 1 MB" in said
        os.truncate(path, 0)


def test_a_huge_line_from_an_agent_is_skipped_and_the_run_goes_on(yard):
    author = python_backend("flood", FLOODING_AGENT, kind="acp")
    done = forkyard("run", "-C", yard.repo, "--author", author, "Anything", under=CAPPED)
    assert "64 MB" in done.stderr and "Approved" in done.stdout


def test_a_huge_line_in_a_transcript_is_skipped_and_the_next_one_counts(home):
    transcript = Path(home, ".claude", "projects", "shop", "one.jsonl")
    transcript.parent.mkdir(parents=True)
    message = {"id": "m1", "usage": {"input_tokens": 7, "output_tokens": 3}}
    row = {"type": "assistant", "timestamp": "2026-01-01T00:00:00Z", "message": message}
    with transcript.open("wb") as file:
        file.seek(CAP + MB)
        file.write(b"\n" + json.dumps(row).encode() + b"\n")
    done = forkyard("usage", "--json", under=CAPPED)
    assert [(each["input"], each["output"]) for each in json.loads(done.stdout)] == [(7, 3)]
    assert "64 MB" in done.stderr


def test_a_huge_mcp_call_is_refused_and_the_next_one_works(ledger):
    server, pipe = server_for("ada", None), subprocess.PIPE
    with subprocess.Popen(
        [*CAPPED, *server.command], stdin=pipe, stdout=pipe, text=True
    ) as process:
        ada = Client(process)
        call = '"method":"tools/call","params":{"name":"status","arguments":{"state":"'
        # Some clients put the id first, and some last.
        for start, size, end in [('"id":"a",', CAP // MB, "}"), ("", 1, ',"id":"a"}')]:
            process.stdin.write('{"jsonrpc":"2.0",' + start + call)
            process.stdin.writelines("x" * MB for _ in range(size))
            ada.write('"}}' + end)
            assert "limit of 64 KB" in ada.text("a", error=True)
        assert ada.call("status", state="working", text="\x01" * 65_000) == "Status set."
    assert len(recorded(ledger, "agent.status")) == 1


def test_a_full_queue(yard):
    pause(yard.ledger, None)
    queued = RunCreated(project_id=yard.project.id, prompt="Wait", plan=Plan(author="writer"))
    with yard.ledger.write() as tx:
        for number in range(QUEUE_LIMIT - 1):
            tx.append(queued, f"wait-{number}")
    command = ("run", "-C", yard.repo, "--detach", "One more")
    assert forkyard_json(*command, under=CAPPED)["status"] == "queued"
    assert "limit of 1,000 runs" in forkyard(*command, under=CAPPED, status=1).stderr
    with yard.ledger.read() as db:
        assert count_by_status(db)["queued"] == QUEUE_LIMIT


def test_a_huge_file_is_not_read(repo):
    (repo / "huge").touch()
    os.truncate(repo / "huge", 10_000_001)
    git(repo, "add", "huge")
    assert read_file(str(repo), git(repo, "write-tree"), "huge").content is None


def test_long_words_for_a_forge_or_from_one(ledger):
    with pytest.raises(BadInputError, match="1 to 60,000 characters"):
        answer(ledger, "run", "topic", "x" * 60_001)
    with MockGitHub() as site:
        site.push("fix", {})
        number = site.forge().open_pull_request("fix", "main", "Fix", "").number
        site.comment(number, "x" * 30_000)
        [topic] = read_topics(site.forge(), number, [], "author")
    assert topic.remarks[0].text == "x" * 20_000 + "\n[The rest is left out.]"


def test_a_long_name_for_a_saved_prompt(ledger):
    with pytest.raises(BadInputError, match="1 to 80 characters"):
        save_prompt(ledger, SavedPrompt(name="x" * 81, text="Go"))
