import pytest

from forkyard.forks.create.spares import waiting_forks, want_spares
from tests.merging.conftest import counted, do  # noqa: F401
from tests.support.commands import forkyard_json, wait_for
from tests.support.merging import merge
from tests.support.repos import commit_files, git


def spares(yard):
    return [f for f in waiting_forks(yard.ledger, yard.project.id) if not f.is_kept]


@pytest.mark.slow
def test_a_run_takes_a_spare_with_fresh_copies_and_never_a_stale_one(yard):
    (yard.repo / ".env").write_text("old")
    yard.settings(fork={"spares": 1, "setup": "echo >>made", "copy": [".env"]})
    want_spares(yard.project)
    [spare] = wait_for(lambda: spares(yard))
    assert forkyard_json("forks", "list") == []
    (yard.repo / ".env").write_text("newer")
    [spare] = wait_for(lambda: [each for each in spares(yard) if each != spare])
    run = yard.run()
    folder = yard.folder(run)
    assert (run.fork_id, run.status, run.files, run.target) == (spare.id, "approved", 1, "main")
    assert [(folder / name).read_text() for name in (".env", "made")] == ["newer", "\n"]

    [stale] = wait_for(lambda: spares(yard))
    commit_files(yard.repo, {"newer": ""})
    assert yard.run().base_commit == git(yard.repo, "rev-parse", "main")
    wait_for(lambda: (now := spares(yard)) and stale not in now)
    yard.settings(fork={"spares": 0})
    wait_for(lambda: "ready" not in git(yard.repo, "worktree", "list").replace(spare.id, ""))


def test_the_merge_queue_keeps_its_fork_between_batches(yard, ledger, do, counted):  # noqa: F811
    setup = {"setup": counted("set-ups"), "setup_inputs": ["deps.lock"]}
    yard.settings(fork={**setup, "spares": 1, "provider": "copy-on-write"})
    check = ["test ! -e left-by-check && touch left-by-check"]
    found = [do(f"touch {name}.new", checks=check) for name in "abc"]
    for run in found:
        merge(ledger, run.id)
    assert counted.of("set-ups") == len(found) + 1
