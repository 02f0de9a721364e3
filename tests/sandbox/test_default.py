"""With no permissions set, nothing that an agent wrote runs outside a sandbox unasked."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from forkyard.presence import asks
from forkyard.runs.plan import plan_of
from tests.forks.helpers import add_program
from tests.sandbox.conftest import only_on_linux
from tests.support.commands import wait_for
from tests.support.merging import merge
from tests.support.repos import commit_files
from tests.support.scripted import rule


@pytest.fixture(autouse=True)
def unset(yard):
    yard.settings(permissions=None)


@only_on_linux
def test_checks_are_confined_whatever_the_repository_asks_for(yard, repo):
    commit_files(repo, {".forkyard.toml": 'permissions = "ask"\n'})
    run = yard.run(checks=[f"echo over >{repo}/b.txt; true"])
    assert run.status == "approved" and (repo / "b.txt").read_text() == "b\n"
    with yard.ledger.read() as db:
        assert plan_of(db, run.id).permissions == "sandbox"


def test_with_no_sandbox_the_checks_are_a_request(yard, ledger, repo, home, tmp_path):
    def waiting():
        with ledger.read() as db:
            return asks.open_asks(db)

    def answer(decision):
        [ask] = wait_for(waiting)
        had_run = ran.exists()
        asks.answer(ledger, ask.id, asks.Answer(decision))
        return ask.detail, had_run

    def run_with(decision):
        ran.unlink(missing_ok=True)
        with ThreadPoolExecutor() as pool:
            asked = pool.submit(answer, decision)
            run = yard.run(checks=[check])
        assert asked.result() == (check, False)
        return run

    add_program(home, "bwrap", "exit 1")
    check = f"touch {(ran := tmp_path / 'ran')}"
    assert (run_with("deny").reason, ran.exists()) == ("checks_denied", False)
    allowed = run_with("allow")
    assert [run_with("always").status, yard.run(checks=[check]).status] == ["approved"] * 2
    commit_files(repo, {"mine": ""})
    merge(ledger, allowed.id)


def test_a_fork_that_an_agent_has_changed_is_not_set_up_unasked(yard, ledger, repo, home, tmp_path):
    commit_files(repo, {"setup.sh": ""})
    yard.settings(fork={"setup": "sh setup.sh"})
    add_program(home, "bwrap", "exit 1")
    gives_up = {"say": "CANNOT BE DONE: it is hard."}
    yard.author(rule("", {"write": "setup.sh", "content": f"touch {tmp_path}/ran"}, gives_up))
    first = yard.run()
    assert yard.run(fork_id=first.fork_id).reason == "cannot_be_done"
    assert not (tmp_path / "ran").exists()
