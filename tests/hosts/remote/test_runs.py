"""Runs whose fork is on an SSH host."""

import json
import shlex
import shutil

import pytest

from forkyard.forks.records import get_fork
from forkyard.runs import actions
from forkyard.system.errors import BadInputError
from forkyard.system.processes import is_running, working_in
from tests.conftest import AGENTS
from tests.support.commands import forkyard_json, sleepers, wait_for
from tests.support.merging import merge
from tests.support.model_server import ModelServer
from tests.support.repos import commit_files, git, make_repo, write_files
from tests.support.runs import DONE, EDIT
from tests.support.scripted import rule

AWKWARD = """it's "a" $(touch pwned)"""


def fork_of(yard, run):
    with yard.ledger.read() as db:
        return get_fork(db, yard.now(run).fork_id)


def test_real_agents_take_a_prompt_to_a_merge_whatever_the_names(sshd, tmp_path):
    repo = make_repo(tmp_path / f"shop {AWKWARD}")
    sshd.register(workspace=f"yard {AWKWARD}")
    prompt, name = f"Greet {AWKWARD} `touch pwned`\nand 界", f"{AWKWARD}.txt"
    steps = [
        {"write": name, "content": "hello\n"},
        {"shell": "git add -A && git commit -qm Greet && seq 40000 > long.txt"},
        {"say": "Added.", "usage": {"input": 500, "cache_read": 4000, "output": 70}},
    ]
    reading = {"match": r"(?P<marker>VERDICT-\w{16}:).*Attached file: (?P<patch>[^\n]+)"}
    review = reading | {"steps": [{"read": "{{patch}}"}, {"say": "{{marker}} APPROVE"}]}
    with ModelServer({"rules": [review, rule("Greet", *steps)]}) as model:
        sshd.install_agents(model.url, AGENTS)
        # No agent is on this machine's PATH: the usual two are found on the host.
        check = f'test -n "$SSH_CONNECTION" && grep -q hello {shlex.quote(name)}'
        options = ("--fork", "remote-runner", "--permissions", "auto", "--check", check)
        run = forkyard_json("run", "-C", repo, *options, "-", stdin=prompt)
    assert (run["status"], run["author"], run["reviewer"]) == ("approved", "claude", "codex")
    assert [check["exit_code"] for check in run["checks"]] == [0]
    assert run["fork"]["path"].startswith(f"{sshd.home}/yard {AWKWARD}/forks/")
    asked = [request for request in model.requests if request.get("tools")]
    assert prompt in asked[0]["prompt"] and "+hello" in asked[-1]["results"][0]
    usage = [(u["backend"], u["input"], u["output"], u["cache_read"]) for u in run["usage"]]
    assert sorted(usage) == [("claude", 700, 90, 4000), ("codex", 200, 20, 0)]
    [fork] = forkyard_json("forks", "list", "-C", repo)
    assert fork["provenance"]["session_id"] and fork["provenance"]["snapshot_id"]
    assert not list(working_in(sshd.home / f"yard {AWKWARD}"))

    sshd.stop()  # All that a merge needs is here.
    forkyard_json("merge", run["id"])
    assert (repo / name).read_text() == "hello\n"
    assert git(repo, "rev-parse", "HEAD^{tree}") == run["tree"]
    assert not list(tmp_path.rglob("pwned"))
    git(repo, "fsck", "--strict")


@pytest.mark.slow
def test_a_connection_cut_mid_turn_is_resumed_with_one_agent(sshd, yard):
    first = [
        {"write": "kept.txt", "content": "kept\n"},
        {"shell": "test -e begun || { touch begun; trap '' HUP; sleep 600; }"},
    ]
    with ModelServer(
        {"rules": [rule("Change a", *first), rule("", {"say": "Finished."})]}
    ) as model:
        sshd.install_agents(model.url, AGENTS)
        run = yard.start(author="claude", host="box", permissions="auto")
        yard.until(run, lambda found: found.fork_id or not found.is_active)
        folder = yard.folder(run)
        [sleeper] = wait_for(lambda: sleepers(folder))
        old = list(working_in(folder))
        sshd.stop()
        run = yard.ended(run)
        assert (run.status, run.reason) == ("unfinished", "connection_lost")
        assert "box cannot be reached" in run.detail and yard.history(run).losses > 1
        assert is_running(sleeper)

        sshd.start()
        model.requests.clear()
        actions.resume(yard.ledger, run.id)
        wait_for(lambda: model.requests)
        assert not any(map(is_running, old))
        run = yard.ended(run)
        assert "kept.txt" in json.dumps(model.last_body)  # The same session went on.
    assert run.status == "approved", run.detail
    assert git(yard.repo, "show", f"{run.commit}:kept.txt") == "kept"


@pytest.mark.slow
def test_a_deleted_workspace_is_rebuilt_from_the_last_turn_and_set_up_again(sshd, yard):
    commit_files(yard.repo, {".gitignore": "deps\n.env\n"})
    write_files(yard.repo, {".env": "KEY=1\n"})
    yard.settings(fork={"setup": "touch deps", "copy": [".env"]})
    work = "git commit -qam Mine; echo new > staged; git add staged; echo x > loose; chmod +x loose"
    look = "git status --short > seen; git log -1 --format=%s >> seen"
    yard.author(rule("^Change a", EDIT, {"shell": work}, {"http": 500}), rule("", {"shell": look}))
    run = yard.run(host="box", checks=["test -e deps && test ! -e .env"])
    assert run.reason == "author_failed", run.detail
    assert "hosts.box.copy_files = true" in fork_of(yard, run).warnings[0]

    shutil.rmtree(sshd.home / "forkyard")
    run = yard.resume(run)
    assert run.status == "approved", run.detail
    assert git(yard.repo, "show", f"{run.commit}:seen") == "A  staged\n?? loose\n?? seen\nMine"
    assert git(yard.repo, "ls-tree", run.commit, "loose").startswith("100755")

    # The merge with a target that has moved is checked on the host, which is empty again.
    shutil.rmtree(sshd.home / "forkyard")
    commit_files(yard.repo, {"b.txt": "moved\n"})
    merge(yard.ledger, run.id)
    assert [(yard.repo / n).read_text() for n in ("a.txt", "b.txt")] == ["changed\n", "moved\n"]


def test_an_update_brings_the_targets_commit_to_the_host(sshd, yard):
    yard.author(rule("", EDIT, DONE))
    run = yard.run(host="box")
    tip = commit_files(yard.repo, {"new.txt": "new\n"})
    run = yard.do(actions.update_from_target, run.id)
    assert (run.status, run.base_commit) == ("approved", tip), run.detail
    assert git(yard.repo, "diff", "--name-only", tip, run.tree) == "a.txt"
    assert (yard.folder(run) / "new.txt").read_text() == "new\n"
    assert git(yard.folder(run), "merge-base", "HEAD", tip) == tip


def test_runs_share_out_the_slots_and_a_cancel_ends_the_remote_commands(sshd, yard):
    for name in ("box", "spare"):
        sshd.register(name, slots=1, workspace=name)
    yard.author(rule("", EDIT, {"shell": "sleep 600"}, DONE))
    runs = [yard.start(provider="remote-runner") for _ in range(3)]
    for name in ("box", "spare"):
        wait_for(lambda name=name: sleepers(sshd.home / name))
    assert sorted(yard.now(run).host for run in runs[:2]) == ["box", "spare"]
    assert yard.now(runs[2]).status == "queued"
    for run in reversed(runs):
        actions.cancel(yard.ledger, run.id)
    assert [yard.ended(run).status for run in runs] == ["cancelled"] * 3
    assert not sleepers(sshd.home)
    assert git(yard.repo, "show", f"{yard.now(runs[0]).tree}:a.txt") == "changed"


def test_a_missing_agent_is_named_before_any_work(sshd, yard):
    yard.settings(fork={"setup": "touch set-up"})
    run = yard.run(host="box", reviewer="codex")
    assert run.status == "failed"
    assert "codex is not installed on box. Install it with `npm install" in run.detail
    assert not (yard.folder(run) / "set-up").exists()
    with pytest.raises(BadInputError, match="cannot include uncommitted files"):
        yard.start(host="box", include_dirty=True)
    with pytest.raises(BadInputError, match='no host "bix"'):
        yard.start(host="bix")


def test_the_files_come_home_before_a_rate_limit_is_waited_out(sshd, yard):
    yard.author(rule("", EDIT, {"http": 429, "retry_after": 600}))
    run = yard.until(yard.start(host="box"), lambda run: run.status not in ("queued", "running"))
    assert run.status == "waiting", run.detail
    snapshot = f"refs/forkyard/snapshots/{run.fork_id}/{fork_of(yard, run).snapshot_id}"
    assert git(yard.repo, "show", f"{snapshot}:files/a.txt") == "changed"
    actions.cancel(yard.ledger, run.id)


def test_a_rewind_takes_the_remote_files_and_commits_back(sshd, yard):
    committing = {"shell": "touch {{1}} && git add -A && git commit -qm {{1}}"}
    yard.author(rule(r"^.*Make (\w+)", committing, DONE))
    old = yard.reply(yard.run("Make one", provider="remote-runner"), "Make two")
    new = forkyard_json("rewind", old.id, "2", "Make other")
    assert git(yard.repo, "diff", "--name-only", "main", new["commit"]) == "one\nother"
    assert git(yard.folder(old), "log", "-2", "--format=%s") == "other\none"
    assert forkyard_json("rewind", old.id, "--return-to", "1")["commit"] == old.commit
    assert git(yard.folder(old), "log", "-2", "--format=%s") == "two\none"
