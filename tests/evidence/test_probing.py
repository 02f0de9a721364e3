"""Probes in a run's gate and after it, with real checks."""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from forkyard.evidence import judging, probe_fork, probing
from forkyard.evidence.wording import as_json, headline
from forkyard.forks.records import list_forks
from forkyard.runs.checks.runner import check_slot
from forkyard.runs.status import Reason, RunStatus
from forkyard.settings.schema import Check
from tests.support.commands import forkyard, forkyard_json, sleepers, wait_for
from tests.support.evidence import CHECK, SHOP, STRONGER, WEAK_LINE, evidence, places, writing
from tests.support.repos import commit_files, git
from tests.support.scripted import MARKER, rule

REAL_HOME = Path.home()
TOOLCHAINS = {name: os.environ[name] for name in ("RUSTUP_HOME",) if name in os.environ}
PATH = os.environ["PATH"]


def probed(yard, files=SHOP, checks=(CHECK,)):
    yard.author(writing(files))
    run = yard.run(checks=list(checks))
    assert run.status == RunStatus.APPROVED, run.detail
    return run, evidence(yard, run)


def risks(yard, run):
    return [note for note in yard.history(run).risks(run.tree) if note.kind == "unnoticed"]


def scratch_forks(yard):
    with yard.ledger.read() as db:
        return list_forks(db, statuses=["active"], scratch=True)


def test_the_reviewer_and_the_user_are_told_and_nothing_is_held_up(yard, home):
    told = rf"shop.sh:5 Changed “-ne” to “-eq”, and no check failed.*{MARKER}"
    yard.reviewer(rule(told, {"say": "{{marker}} APPROVE"}))
    run, found = probed(yard, checks=[f"echo >> {home}/ran; {CHECK}"])
    assert headline(found) == "Tests fail without it · 1 line unnoticed"
    assert not risks(yard, run)
    assert (home / "ran").read_text() == "\n", "A probe ran outside the sandbox."
    assert git(yard.repo, "show", f"{run.commit}:shop.sh") == SHOP["shop.sh"].strip()
    assert (yard.folder(run) / "shop.sh").read_text() == SHOP["shop.sh"]
    assert not scratch_forks(yard) and not git(yard.repo, "status", "--porcelain")

    assert headline(found) in forkyard("show", run.id).stdout
    assert forkyard_json("probe", run.id)["evidence"] == {
        "fails_without_change": True,
        "unnoticed": [{"path": "shop.sh", "line": 5, "probe": found.unnoticed[0].probe}],
        "probes": 4,
        "complete": True,
    }
    assert evidence(yard, run) == found


PYTHON = {
    "shop.py": "def free(n):\n    return n == 0\n\n\ndef big(n):\n    return n != 0\n",
    "test_shop.py": "import shop\nassert shop.free(0)\nshop.big(1)\n",
}
JAVASCRIPT = {
    "shop.js": "exports.free = (n) => n === 0;\nexports.big = (n) => n > 9;\n",
    "shop.test.js": "const shop = require('./shop');\n"
    "require('assert')(shop.free(0));\nshop.big(1);\n",
}
GO = {
    "go.mod": "module shop\n\ngo 1.19\n",
    "shop.go": "package shop\n\nfunc Free(n int) bool { return n == 0 }\n"
    "func Big(n int) bool  { return n != 0 }\n",
    "shop_test.go": 'package shop\n\nimport "testing"\n\n'
    "func TestShop(t *testing.T) {\n\tBig(1)\n\tif !Free(0) {\n\t\tt.Fail()\n\t}\n}\n",
}
RUST = {
    ".gitignore": "target\nCargo.lock\n",
    "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\n[lib]\ndoctest = false\n',
    "src/lib.rs": "pub fn free(n: i32) -> bool { n == 0 }\npub fn big(n: i32) -> bool { n != 0 }\n"
    "#[test]\nfn is_free() {\n    big(1);\n    assert!(free(0) == true);\n}\n",
}


@pytest.mark.parametrize(
    ("files", "check", "weak", "fails_without"),
    [
        (PYTHON, f"{sys.executable} -S test_shop.py", ("shop.py", 6), True),
        (JAVASCRIPT, "node shop.test.js", ("shop.js", 2), True),
        pytest.param(GO, "go test -vet=off", ("shop.go", 4), True, marks=pytest.mark.slow),
        # Its test is inside the file that would be put back.
        pytest.param(RUST, "cargo test --offline", ("src/lib.rs", 2), None, marks=pytest.mark.slow),
    ],
    ids=["python", "javascript", "go", "rust"],
)
def test_each_language_has_its_weak_line_found(yard, files, check, weak, fails_without):
    if files is RUST:  # rustup looks for its toolchains in the home folder.
        commit_files(yard.repo, {"src/lib.rs": "// Empty.\n"})
        real = os.environ | {"HOME": str(REAL_HOME), "PATH": PATH} | TOOLCHAINS
        root = subprocess.check_output(["rustc", "--print", "sysroot"], env=real, text=True)
        os.environ["PATH"] = f"{root.strip()}/bin:{os.environ['PATH']}"
    elif not shutil.which(program := check.split()[0]):
        os.environ["PATH"] += f":{Path(shutil.which(program, path=PATH)).parent}"
    _, found = probed(yard, files, [check])
    assert (places(found), found.fails_without_change, found.complete) == (
        [weak],
        fails_without,
        True,
    )


def test_with_no_sandbox_spoiled_lines_run_only_once_the_user_asks(yard, home, monkeypatch):
    monkeypatch.setattr(probe_fork, "default_permissions", lambda: "ask")
    (home / "precious").touch()
    files = {
        "tidy.sh": 'tidy() {\n  if [ "$1" -eq 1 ]; then\n    rm ~/precious\n  fi\n}\n',
        "tests/tidy.sh": ". ./tidy.sh && tidy 0\n",
    }
    run, found = probed(yard, files, ["sh tests/tidy.sh"])
    assert headline(found) == "Tests fail without it · not all measured"
    assert "no sandbox" in found.remark and (home / "precious").exists()
    asyncio.run(probing.probe_longer(yard.ledger, run.id))
    assert evidence(yard, run).complete and not (home / "precious").exists()


@pytest.fixture
def unconfined(monkeypatch):
    """Probes run outside the sandbox, which is quicker, and lets a check count in the home."""
    monkeypatch.setattr(probe_fork, "default_permissions", lambda: "ask")
    monkeypatch.setattr(probe_fork.ProbeFork, "is_confined", True)


@pytest.mark.usefixtures("unconfined")
class TestTraps:
    def test_a_check_that_fails_for_any_edit_hides_nothing(self, yard):
        files = SHOP | {"tests/original": SHOP["shop.sh"]}
        _, found = probed(yard, files, ["cmp shop.sh tests/original", CHECK])
        assert (places(found), found.left_out) == ([WEAK_LINE], ("cmp shop.sh tests/original",))

    @pytest.mark.parametrize(
        ("check", "why"),
        [
            (f"! grep -q '#' shop.sh && {CHECK}", "fails for any edit"),
            ("echo >> ~/n; test $(wc -l < ~/n) != 2", "fails by chance"),
            ("mkdir ~/once", "fails in a clean copy"),
            ("echo >> ~/n; test $(wc -l < ~/n) -le 2", "began to fail without a probe"),
        ],
    )
    def test_a_check_that_cannot_judge_gives_no_result(self, yard, check, why):
        _, found = probed(yard, checks=[check])
        assert why in found.remark and headline(found) == "Not measured"
        assert as_json(found) == as_json(None)

    def test_what_a_set_up_builds_gives_no_false_finding(self, yard):
        commit_files(yard.repo, {".gitignore": "built\n", "shop.sh": ":\n"})
        yard.settings(fork={"setup": "cp shop.sh built"})
        files = SHOP | {"test.sh": SHOP["test.sh"].replace("shop.sh", "built")}
        _, found = probed(yard, files)
        assert (places(found), found.fails_without_change) == ([WEAK_LINE], True)

    def test_a_probe_costs_no_set_up(self, yard, home):
        yard.settings(fork={"setup": "echo >> ~/set-ups", "setup_inputs": ["a.txt"]})
        assert places(probed(yard)[1]) == [WEAK_LINE]
        assert (home / "set-ups").read_text() == "\n" * 2  # The run's fork, and the probes'.

    def test_a_probe_that_never_ends_is_stopped(self, yard, monkeypatch, home):
        monkeypatch.setattr(judging, "_SPARE_SECONDS", 2)
        _, found = probed(yard, {"a.sh": "test 1 -eq 1 || sleep 600\n"}, [". ./a.sh"])
        assert found.complete and found.probes > 1 and not sleepers(home.parent)
        assert all("-ne" not in each.probe for each in found.unnoticed)

    def test_slow_checks_are_not_measured_until_the_user_asks(self, yard):
        yard.settings(evidence={"seconds": 0.001})
        run, found = probed(yard)
        assert headline(found) == "Not measured" and as_json(found)["unnoticed"] is None
        asyncio.run(probing.probe_longer(yard.ledger, run.id))
        assert places(evidence(yard, run)) == [WEAK_LINE]
        assert yard.now(run).status == RunStatus.APPROVED

    def test_a_change_to_docs_and_tests_costs_no_probe(self, yard, home):
        files = {"README.md": "a == b\n", "tests/a.sh": "test 1 -eq 1\n"}
        _, found = probed(yard, files, ["echo >> ~/ran"])
        assert (home / "ran").read_text() == "\n" and as_json(found) == as_json(None)

    def test_required_findings_go_back_to_the_author(self, yard):
        yard.settings(evidence={"required": True})
        yard.author(writing(STRONGER, "do not notice.*shop.sh:5"), writing(SHOP))
        run = yard.run(checks=[CHECK])
        assert [each.reason for each in yard.history(run).refusals] == [Reason.UNNOTICED]
        assert run.status == RunStatus.APPROVED and not risks(yard, run)

    def test_required_findings_become_a_risk_and_a_tree_is_probed_once(self, yard, home):
        yard.settings(evidence={"required": True})
        run, _ = probed(yard, checks=[f"pwd >> ~/where; {CHECK}"])
        [risk] = risks(yard, run)
        assert run.attempt == 2 and "shop.sh:5" in risk.text
        assert len(set((home / "where").read_text().splitlines())) == 2

    def test_lines_that_never_ran_are_found_with_no_time_to_probe(self, yard):
        yard.settings(evidence={"seconds": 0.001})
        lcov = r"printf 'SF:%s/shop.sh\nDA:2,3\nDA:5,0\nend_of_record\n' $PWD > lcov.info"
        _, found = probed(yard, checks=[Check(name="test", cmd=lcov, coverage="lcov.info")])
        assert (places(found), found.probes, found.complete) == ([WEAK_LINE], 0, False)


@pytest.mark.parametrize("killed", ["the worker", "the command"])
def test_after_a_kill_nothing_is_left_and_the_probes_go_on(yard, home, killed):
    slow, began = home / "shared/slow", home / "shared/began"
    slow.parent.mkdir()
    slow.touch()
    yard.settings(
        sandbox={"write": [str(slow.parent)]}, evidence={"seconds": 240 * ("worker" in killed)}
    )
    yard.author(writing(SHOP))
    check = f"if test -e {slow} && ! test -e shop.sh; then touch {began}; sleep 600; fi; {CHECK}"
    run = yard.start(checks=[check])
    if killed == "the command":
        yard.ended(run)
        command = subprocess.Popen([sys.executable, "-m", "forkyard", "probe", run.id])
    wait_for(began.exists)
    slow.unlink()
    if killed == "the command":
        command.kill()
        command.wait()
        wait_for(lambda: not scratch_forks(yard))
        forkyard("probe", run.id)
    else:
        yard.kill_worker(run)
    yard.until(run, lambda now: now.status == RunStatus.APPROVED)
    assert places(evidence(yard, run)) == [WEAK_LINE]
    assert not scratch_forks(yard) and not sleepers(home.parent)


@pytest.mark.usefixtures("unconfined")
def test_cancelled_probes_leave_the_run_approved_and_keep_what_they_found(yard):
    yard.settings(evidence={"seconds": 0})
    run, _ = probed(yard)

    async def cancel_midway():
        loop, task = asyncio.get_running_loop(), asyncio.current_task()

        def progress(step):
            if step.startswith("Probe 2 "):
                loop.call_soon_threadsafe(task.cancel)

        await probing.probe_longer(yard.ledger, run.id, progress=progress)

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel_midway())
    assert headline(evidence(yard, run)) == "Tests fail without it · not all measured"
    assert yard.now(run).status == RunStatus.APPROVED and not scratch_forks(yard)


def test_a_probe_takes_a_slot_only_when_no_check_waits():
    order = []

    async def take(name, gives_way):
        async with check_slot(1, gives_way=gives_way):
            order.append(name)

    async def compete():
        async with check_slot(1):
            tasks = [
                asyncio.create_task(take("probe", True)),
                asyncio.create_task(take("gate", False)),
            ]
            await asyncio.sleep(0.01)
        await asyncio.gather(*tasks)

    asyncio.run(compete())
    assert order == ["gate", "probe"]
