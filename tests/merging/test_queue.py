"""The merge queue, from the command line."""

import signal
import subprocess

import pytest

from forkyard.commands import table
from forkyard.merging.landing import merge_lock
from forkyard.merging.requests import enqueue
from forkyard.runs import actions
from forkyard.runs.queue.merge_entries import MergeOptions
from forkyard.system import folders
from tests.support.commands import FORKYARD, forkyard, forkyard_json, wait_for
from tests.support.merging import merge
from tests.support.repos import commit_files, git
from tests.support.scripted import rule, verdict

KEY = "sk-ant-api03-" + "MadeUp0" * 13


def statuses(yard, runs):
    return [yard.now(run).status for run in runs]


def test_many_runs_merge_in_a_line_after_one_set_up_and_one_check(yard, repo, do, counted):
    yard.settings(fork={"setup": counted("setup")})
    runs = [do(f"echo {n} >{n}.txt", checks=[counted("check")]) for n in range(4)]
    merged = forkyard_json("merge", "--all", cwd=repo)
    assert (counted.of("setup"), counted.of("check")) == (5, 5)
    assert [each["id"] for each in merged] == [run.id for run in runs]
    line = git(repo, "rev-list", "--reverse", "--first-parent", "main").split()[1:]
    assert [each["commit"] for each in merged] == line
    assert [each["tree"] for each in merged] == [run.tree for run in runs]
    assert git(repo, "rev-list", "--count", "main") == "5"
    assert git(repo, "status", "--porcelain") == ""
    assert len(list(folders.data("forks").glob("scratch*"))) == 0


@pytest.mark.slow
def test_one_bad_run_among_twelve_is_found_and_the_rest_merge(yard, repo, do, counted):
    yard.settings(fork={"setup": counted("setup"), "setup_inputs": ["deps.lock"]})
    check = f"{counted('check')}; test ! -e litter && touch litter; ! ls 7.txt mine"
    runs = [do(f"echo {n} >{n}.txt", checks=[check]) for n in range(12)]
    commit_files(repo, {"mine": ""})
    done = forkyard("merge", *(run.id for run in runs), status=1)
    assert statuses(yard, runs) == ["merged"] * 7 + ["approved"] + ["merged"] * 4
    assert counted.of("check") - 12 <= 10 and counted.of("setup") == 13
    assert f"Not merged: {runs[7].name}" in done.stderr and "7.txt" in done.stderr
    assert yard.history(runs[7]).merge_checks[0].log.read_text().split() == ["7.txt", "mine"]
    assert "--fix" in forkyard("show", runs[7].id).stdout


@pytest.mark.slow
def test_four_runs_on_one_changelog_merge_with_three_more_turns(yard, repo, do):
    commit_files(repo, {"CHANGELOG": "Changes\n"})
    runs = [do(f"echo entry {n} >>CHANGELOG", checks=["true"]) for n in range(4)]
    forkyard("merge", "--all", "--fix", cwd=repo)
    lines = (repo / "CHANGELOG").read_text().splitlines()
    assert sorted(lines[1:]) == [f"entry {n}" for n in range(4)]
    steps = [step.step for run in runs for step in yard.history(run).steps]
    assert steps.count("author") == 7
    assert git(repo, "rev-list", "--count", "main") == "6"


def test_without_fix_a_conflict_is_named_and_no_agent_is_called(yard, repo, do):
    runs = [do(f"echo {n} >a.txt") for n in range(2)]
    first, second = forkyard_json("merge", "--all", cwd=repo, status=1)
    assert (first["status"], second["merge"]["reason"]) == ("merged", "conflict")
    assert yard.now(runs[1]).attempt == 1
    assert "It conflicts with main in a.txt" in forkyard("show", runs[1].id).stdout


def test_a_failed_check_is_fixed_and_the_message_survives(yard, repo, do):
    run = do("touch bad good", checks=["! ls bad mine"])
    commit_files(repo, {"mine": ""})
    forkyard("merge", run.id, "--fix", "-m", "Add what is good")
    assert git(repo, "show", "--name-only", "--format=%s") == "Add what is good\n\ngood"


def test_a_fix_waits_for_the_user_who_accepted_or_reviews(yard, ledger, repo, do):
    own = yard.run("do: echo 1 >b.txt", author="shell", reviewer="me")
    table.APPROVE.perform(ledger, own.id)
    yard.reviewer(verdict("REJECT: no"))
    accepted = yard.run("do: echo 1 >a.txt", author="shell", attempts=1)
    table.ACCEPT.perform(ledger, accepted.id)
    yard.reviewer(verdict())
    tip = commit_files(repo, {"a.txt": "mine\n", "b.txt": "mine\n"})
    done = forkyard("merge", accepted.id, own.id, "--fix", status=1)
    assert statuses(yard, [accepted, own]) == ["approved", "escalated"]
    assert "you had accepted it" in done.stderr and git(repo, "rev-parse", "main") == tip


def test_a_fix_that_gains_a_risk_waits(yard, repo):
    leak = {"write": "a.txt", "content": KEY}
    yard.author(rule("these conflict", leak), rule("", {"write": "a.txt", "content": "1"}))
    run = yard.run()
    commit_files(repo, {"a.txt": "mine\n"})
    assert "gained a risk note" in forkyard("merge", run.id, "--fix", status=1).stderr


def test_a_target_that_fails_by_itself_blames_no_run(yard, repo, do):
    runs = [do(f"touch {n}", checks=["test ! -e broken"]) for n in range(3)]
    commit_files(repo, {"broken": ""})
    listed = forkyard_json("merge", "--all", "--fix", cwd=repo, status=1)
    assert [each["merge"]["reason"] for each in listed] == ["target_fails"] * 3
    assert [yard.now(run).attempt for run in runs] == [1, 1, 1]


def test_bisecting_sets_up_again_where_a_lock_file_differs(yard, repo, do):
    commit_files(repo, {"deps.lock": "old\n", ".gitignore": "installed\n"})
    yard.settings(fork={"setup": "cp deps.lock installed"})
    check = "test ! -e mine || { cmp deps.lock installed && test ! -e bad; }"
    runs = [
        do(command, checks=[check]) for command in ("touch 1", "touch bad", "echo new >deps.lock")
    ]
    commit_files(repo, {"mine": ""})
    forkyard("merge", "--all", cwd=repo, status=1)
    assert statuses(yard, runs) == ["merged", "approved", "merged"]


def test_a_check_that_fails_by_chance_is_named_and_blames_no_run(yard, ledger, repo, do, tmp_path):
    run = do("touch 1", checks=[f"! rm {tmp_path}/hiccup"])
    commit_files(repo, {"mine": ""})
    (tmp_path / "hiccup").touch()
    merge(ledger, run.id)
    assert "is flaky" in yard.history(run).warnings[-1]


@pytest.mark.slow
def test_what_a_check_rewrites_goes_through_the_gate_before_it_lands(yard, repo, do):
    commit_files(repo, {"count": "0\n"})
    runs = [do(f"touch {n}.new", checks=["ls *.new | wc -l >count"]) for n in range(2)]
    assert "changed count" in forkyard("merge", "--all", cwd=repo, status=1).stderr
    forkyard("merge", runs[1].id, "--fix")
    assert (repo / "count").read_text().strip() == "2"
    assert [step.step for step in yard.history(runs[1]).steps].count("author") == 1


def test_merge_all_names_what_it_skips(yard, ledger, repo, do):
    risky, plain = do(f"echo {KEY} >conf"), do("touch plain")
    racing = forkyard_json(
        "race", "--author", "shell", "--author", "shell", "do: touch r", cwd=repo
    )
    (repo / "b.txt").write_text("uncommitted\n")
    dirty = do("touch more", include_dirty=True)
    done = forkyard("merge", "--all", cwd=repo)
    assert statuses(yard, [risky, plain, dirty]) == ["approved", "merged", "approved"]
    assert f"Skipped {risky.name}: It has a risk note" in done.stderr
    assert done.stderr.count("race is undecided") == len(racing)
    assert "yours: b.txt" in forkyard("merge", dirty.id).stderr
    log = git(repo, "log", "-2", "--name-only", "--format=%(trailers:key=Run,valueonly)")
    assert log.split() == [dirty.id, "more", "b.txt"]


@pytest.mark.slow
def test_a_detached_merge_goes_on_and_run_merge_queues_itself(yard, repo, do):
    first = do("touch 1")
    assert forkyard_json("merge", first.id, "--detach")["status"] in ("approved", "merged")
    start = ("run", "--author", "shell", "--merge")
    assert forkyard_json(*start, "do: touch 2", cwd=repo)["status"] == "merged"
    risky = forkyard_json(*start, f"do: echo {KEY} >3", cwd=repo)
    assert risky["status"] == "approved" and "risk note" in risky["merge"]["detail"]
    forkyard(*start, "--detach", "do: touch 4", cwd=repo)
    wait_for(lambda: (repo / "4").exists())
    assert git(repo, "ls-files").split() == ["1", "2", "4", "a.txt", "b.txt"]


def test_a_waiting_merge_lends_its_environment_and_ctrl_c_withdraws(yard, repo, do, tmp_path):
    seen = tmp_path / "seen"
    run = do("touch 1", checks=[f"test ! -e mine || {{ echo $LENT >{seen}; sleep 300; }}"])
    tip = commit_files(repo, {"mine": ""})
    command = ["env", "--default-signal=INT", "LENT=yes", *FORKYARD, "merge", run.id]
    with subprocess.Popen(command) as merging:
        assert wait_for(lambda: seen.exists() and seen.read_text()) == "yes\n"
        merging.send_signal(signal.SIGINT)
    assert merging.returncode == 1
    assert (yard.now(run).merge_state, git(repo, "rev-parse", "main")) == (None, tip)


def test_any_change_to_a_run_takes_it_out(yard, ledger, do):
    run = do("touch 1")
    for change in (
        lambda: actions.archive(ledger, run.id),
        lambda: yard.reply(run, "do: touch 2"),
        lambda: yard.do(actions.include_edits, run.id),
    ):
        with merge_lock(yard.project.id):  # The queue's worker waits for it.
            enqueue(ledger, run.id, MergeOptions())
            assert yard.now(run).merge_state == "waiting"
            change()
        assert (yard.now(run).merge_state, yard.now(run).status) == (None, "approved")


def test_a_target_that_moves_during_the_checks_is_checked_again(yard, repo, do):
    meddle = (
        f"test ! -e mine -o -e more || {{ cd {repo}; touch more; git add .; git commit -m More; }}"
    )
    run = do("touch 1", checks=[meddle])
    commit_files(repo, {"mine": ""})
    forkyard("merge", run.id)
    assert git(repo, "log", "-1", "--format=%s", "main^") == "More"
    assert len(yard.history(run).merge_checks) == 2


def test_a_file_of_the_users_holds_up_only_the_run_that_touches_it(yard, repo, do):
    runs = [do("echo 1 >a.txt"), do("echo 1 >b.txt")]
    (repo / "a.txt").write_text("mine\n")
    assert "would overwrite" in forkyard("merge", "--all", cwd=repo, status=1).stderr
    assert statuses(yard, runs) == ["approved", "merged"]


def test_clean_up_deletes_merged_branches_that_the_user_left_alone(yard, repo, do):
    plain, changed = do("touch 1"), do("touch 2")
    forkyard("merge", "--all", cwd=repo)
    git(repo, "branch", "--force", changed.branch, "main~2")
    forkyard("forks", "clean-up", "--yes", cwd=repo)
    assert git(repo, "branch", "--format=%(refname:short)").split() == [changed.branch, "main"]
    assert yard.now(plain).branch is None
    assert "a/1 b/1" in forkyard("diff", plain.id).stdout
