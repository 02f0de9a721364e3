import os

import pytest

from forkyard.forks.remove.cleanup import find_candidates
from forkyard.hosts import logged_command
from forkyard.runs.events import RunArchived
from forkyard.runs.records import run_folder
from forkyard.system import folders
from forkyard.system.errors import BadInputError
from forkyard.upkeep import logs
from forkyard.upkeep.logs import trim_logs
from tests.merging.conftest import do  # noqa: F401
from tests.support.commands import forkyard, forkyard_json
from tests.support.merging import merge
from tests.support.repos import git
from tests.support.scripted import register, rule


def git_calls(tmp_path, action):
    (trace := tmp_path / "trace").write_text("")
    os.environ["GIT_TRACE"] = str(trace)
    result = action()
    del os.environ["GIT_TRACE"]
    return trace.read_text().count("built-in: git"), result


@pytest.mark.slow
def test_lists_ask_git_little(yard, ledger, do, tmp_path):  # noqa: F811
    found = [do(f"echo {n} >a.txt") for n in range(4)] + [do(f"touch {n}") for n in range(4)]
    for run in found[3:]:
        merge(ledger, run.id)
    (yard.folder(found[-1]) / "later").touch()
    assert sum(bool(fork["conflict"]) for fork in forkyard_json("forks", "list")) == 3
    assert git_calls(tmp_path, lambda: forkyard("forks", "list"))[0] < 6
    assert {c.fork.id for c in find_candidates(ledger, None)} == {r.fork_id for r in found[3:-1]}
    (yard.folder(found[-1]) / "later").unlink()
    calls, candidates = git_calls(tmp_path, lambda: find_candidates(ledger, yard.project.id))
    assert len(candidates) == 5 and calls <= 4 * len(found)


def test_pruning_frees_a_runs_objects_and_keeps_its_usage(yard):
    yard.author(rule("", {"shell": "head -c 100000 /dev/urandom >big"}))
    gone, kept = yard.run(checks=["true"]), yard.run()
    blob, usage = git(yard.repo, "rev-parse", f"{gone.tree}:big"), forkyard_json("usage")
    forkyard("forks", "remove", gone.fork_id, "--confirm", yard.folder(gone))
    asked = ("prune", "--older-than", 0)
    assert "--yes" in forkyard(*asked, cwd=yard.repo, status=1).stderr
    assert f"Kept {kept.name}" in forkyard(*asked, "--yes", cwd=yard.repo).stderr
    git(yard.repo, "gc", "--quiet", "--prune=now")
    assert blob not in git(yard.repo, "cat-file", "--batch-check", "--batch-all-objects")
    forkyard("doctor", "--rebuild")
    assert [run["id"] for run in forkyard_json("runs")] == [kept.id]
    assert forkyard_json("usage") == usage and not list(run_folder(gone.id).iterdir())


def test_the_oldest_logs_of_finished_runs_go_and_pruning_takes_the_rest(yard, monkeypatch):
    def logs_of(run):
        talk = folders.data("logs", "seats").glob(f"{run.name}-*/*")
        return [*run_folder(run.id).glob("*.log"), *talk]

    author = register("talks", kind="command", command=["sh", "-c", "touch new; seq 20000"])
    unfinished, old, new = (yard.run(author=author, checks=["true"]) for _ in range(3))
    transcripts, before = folders.data("logs", "agents"), logs_of(unfinished)
    for run in (old, new):
        yard.ledger.append(RunArchived(archived=True), run.id)
    trim_logs(yard.ledger)
    assert len(logs_of(old)) == len(before) > 1 and len(os.listdir(transcripts)) == 3

    monkeypatch.setattr(logs, "FINISHED_LIMIT", 250_000)  # It says 109 KB, and that is in two logs.
    trim_logs(yard.ledger)
    assert logs_of(unfinished) == before and len(logs_of(new)) == len(before)
    assert len(logs_of(old)) < len(before) and len(os.listdir(transcripts)) == 2

    forkyard("forks", "remove", new.fork_id, "--confirm", yard.folder(new))
    forkyard("prune", "--older-than", 0, "--yes", cwd=yard.repo)
    assert not logs_of(new) and len(os.listdir(transcripts)) == 1


def test_cancel_takes_several_runs_or_all(yard):
    yard.author(rule("", {"sleep": 600}))
    yard.settings(max_parallel=1)
    found = [yard.start() for _ in range(4)]
    assert len(forkyard_json("cancel", found[1].id, found[2].id)) == 2
    assert [run["status"] for run in forkyard_json("cancel", "--all")] == ["cancelled"] * 2


def test_a_log_and_an_attachment_have_limits(yard, tmp_path, monkeypatch):
    monkeypatch.setattr(logged_command, "LOG_LIMIT", 2_000_000)
    log = yard.history(yard.run(checks=["yes | head -c 9000000; echo last"])).checks[-1].log
    assert log.stat().st_size < 2_001_000 and log.read_text().endswith("last\n")
    assert "7,000,005 bytes are left out" in log.read_text()
    with (large := tmp_path / "large").open("wb") as file:
        file.truncate(50_000_001)
    with pytest.raises(BadInputError, match="limit is 50"):
        yard.start(author="claude", attachments=[large])
