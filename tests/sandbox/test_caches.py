import asyncio

from forkyard.forks.create.scratch import Scratch
from forkyard.forks.records import get_fork
from forkyard.settings.schema import ForkSettings


def test_a_fork_that_checks_many_runs_forgets_what_each_cached(boxed, yard, tmp_path):
    run = boxed("true")
    with yard.ledger.read() as db:
        like = get_fork(db, run.fork_id)
    settings = ForkSettings(setup="echo good >~/.cache/pip/own")
    scratch = Scratch(yard.ledger, yard.project, settings, like)

    def check(script):
        workspace = asyncio.run(scratch.at(run.base_commit, tmp_path / "log", None))
        done = workspace.host.run(["sh", "-c", f"cd ~/.cache/pip; {script}"], cwd=workspace.path)
        return workspace.fork.id, done.stdout

    first, _ = check("echo bad >new; echo bad >~/.bashrc")
    assert check("cat * ~/.bashrc; echo evil >own") == (first, b"good\n")
    assert check("cat *")[1] == b"good\n"
    scratch.close()
