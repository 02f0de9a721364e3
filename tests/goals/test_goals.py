import os
from math import inf

import psutil
import pytest

from forkyard.goals import actions
from forkyard.goals.events import TaskSpec
from forkyard.goals.task_lists import as_toml, tasks_in
from forkyard.goals.updates import updates_since
from forkyard.reports.scorecard import scorecard
from forkyard.runs import actions as runs
from forkyard.runs.records import prompt_of
from forkyard.runs.review.decisions import accept
from forkyard.settings.schema import Settings
from forkyard.system.processes import is_running
from tests.forks.helpers import add_hook, add_program, add_remote
from tests.goals.conftest import task
from tests.support.commands import forkyard, forkyard_json, sleepers, wait_for
from tests.support.repos import commit_files, git
from tests.support.scripted import MARKER, python_backend, rule, verdict


def test_a_diamond_with_a_conflict_ends_as_one_commit_for_each_task(goals, yard, tmp_path):
    tasks = [
        task("first"),
        task("left", "test -e first && echo left >>log", "first"),
        task("right", "test -e first && echo right >>log", "first"),
        task("last", "cp log copy", "left right"),
    ]
    (file := tmp_path / "tasks.toml").write_text(as_toml(tasks), encoding="utf-8-sig")
    before = git(yard.repo, "rev-parse", "main")
    goal = forkyard_json("goals", "create", "Build the shop", "--tasks", file, cwd=yard.repo)
    assert goal["status"] == "approved" and {t["status"] for t in goal["tasks"]} == {"merged"}
    assert goal["tasks"][3]["after"] == ["left", "right"]
    with yard.ledger.read() as db:
        told = prompt_of(db, goal["tasks"][3]["run"])
    assert "Build the shop" in told and told.count("Did what was asked.") == 2
    assert "It is a goal" in forkyard("merge", "--all", cwd=yard.repo).stderr
    assert git(yard.repo, "rev-parse", "main") == before
    assert len(forkyard_json("diff", goal["review_run"])["files"]) == 3

    commit_files(yard.repo, {"newer": ""})
    assert forkyard_json("goals", "merge", goal["id"])["status"] == "merged"
    with yard.ledger.read() as db:
        assert [(s.runs, s.merged) for s in scorecard(db, Settings(), (0, inf))] == [(4, 4)]
    subjects = git(yard.repo, "log", "--format=%s", f"{before}..").split("\n")
    assert (subjects[0], sorted(subjects[1:3]), subjects[3]) == ("last", ["left", "right"], "first")
    assert len(subjects) == 5 and sorted((yard.repo / "copy").read_text().split()) == [
        "left",
        "right",
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (as_toml([task("a", after="b"), task("b", after="a")]), 'cycle: "a" → "b" → "a"'),
        (as_toml([task("a", after="nobody")]), 'unknown task: "nobody"'),
        (as_toml([task("a"), task("a")]), '"a" is repeated'),
        (as_toml([task(f"t{n}") for n in range(501)]), "at most 500"),
        (as_toml([task("a", author="nobody")]), 'unknown author "nobody"'),
        ('[[tasks]]\nname = "a"\nprompt = "b"\nafter = "c"', "list of names"),
        ('[[tasks]]\nname = "a"\npromt = "b"', 'unknown key "promt"'),
        ('[[task]]\nname = "a"', 'It has "task"'),
        ("", "no task"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_list_is_refused_by_name_and_nothing_starts(goals, yard, tmp_path, text, words):
    (file := tmp_path / "tasks.toml").write_text(text)
    assert (
        words in forkyard("goals", "create", "G", "--tasks", file, cwd=yard.repo, status=2).stderr
    )
    assert git(yard.repo, "branch", "--format=%(refname:short)") == "main"


def test_a_goal_whose_lead_still_works_is_not_told_to_replan(yard):
    yard.author(rule("", {"sleep": 600}))
    shown = forkyard("goals", "create", "--yes", "--detach", "Gift cards", cwd=yard.repo).stdout
    assert "splitting the goal" in shown and "goals show" in shown and "replan" not in shown
    forkyard("goals", "cancel", "gift-cards")


def test_a_stuck_task_holds_only_those_after_it(goals, yard, ledger):
    python_backend("broken", "raise SystemExit(1)")
    goal = goals.start(
        task("fails", author="broken"),
        task("risky", "head -c 6000000 /dev/zero >big"),
        task("silent", "true"),
        task("free"),
        task("last", after="fails risky silent"),
    )
    stuck = {"fails": "failed", "risky": "approved", "silent": "answered"}
    assert goals.statuses(goal) == ("blocked", {**stuck, "free": "merged", "last": "pending"})
    assert "need you" in forkyard("goals", "show", goal.id).stdout
    actions.retry(ledger, goal.id, "fails", "shell")
    actions.skip(ledger, goal.id, "silent")
    accept(ledger, actions.task_named(goals.now(goal), "risky").run.id)
    status, tasks = goals.statuses(goal)
    assert (status, tasks.pop("silent"), set(tasks.values())) == ("approved", "skipped", {"merged"})
    with ledger.read() as db:
        assert "“last” was merged" in [update.text for update in updates_since(db, goal, 0)]


@pytest.mark.parametrize(("attempts", "status"), [(2, "approved"), (1, "blocked")])
def test_a_rejection_of_the_whole_becomes_a_task_within_the_attempts(goals, yard, attempts, status):
    whole = rf"## The task\nBuild the shop(?!.*b/docs).*?{MARKER}"
    reject = {"say": "{{marker}} FINDING: | major | see below\n{{marker}} REJECT: Add docs."}
    yard.reviewer(rule(whole, reject), verdict())
    script = "import sys; open('docs' if 'Add docs' in sys.stdin.read() else 'code', 'w')"
    goal = goals.start(task("one"), author=python_backend("two-fold", script), attempts=attempts)
    assert goals.statuses(goal)[0] == status
    assert len(goals.now(goal).tasks) == attempts


def test_the_budget_covers_every_task_and_can_be_raised(goals, yard):
    yard.settings(prices={"priced": {"input": 1, "output": 1}})
    edit = {"write": "{{1}}", "content": "1"}
    yard.author(rule(r"^do: touch (\w+)", edit), model="priced", usage={"output": 1_000_000})
    chain = [task("a"), task("b", after="a"), task("c", after="b")]
    goal = goals.start(*chain, author="writer", budget_usd=3)
    assert goals.statuses(goal) == ("blocked", {"a": "merged", "b": "failed", "c": "pending"})
    assert "--budget" in forkyard("goals", "resume", goal.id, status=1).stderr
    done = forkyard_json("goals", "resume", goal.id, "--budget", 20)
    assert done["status"] == "approved" and done["cost_usd"] >= 6


def test_pause_cancel_resume_and_a_killed_worker(goals, yard, ledger, tmp_path, home):
    add_program(home, "systemd-inhibit", f"touch {tmp_path}/awake; cat; rm {tmp_path}/awake")
    gate = tmp_path / "gate"
    waits = f"until test -e {gate}; do sleep 0.1; done; touch slow"
    goal = goals.start(task("slow", waits), task("next", after="slow"))
    run = wait_for(lambda: goals.now(goal).tasks[0].run)
    wait_for(lambda: sleepers(tmp_path) and (tmp_path / "awake").exists())
    worker = yard.now(run).worker
    os.kill(int(worker.split("-")[1]), 9)
    wait_for(lambda: goals.now(goal) and yard.now(run).worker not in (None, worker))
    actions.cancel(ledger, goal.id)
    assert yard.ended(run).status == "cancelled" and goals.now(goal).status == "cancelled"
    wait_for(lambda: not (tmp_path / "awake").exists())
    actions.resume(ledger, goal.id)
    actions.pause(ledger, goal.id)
    gate.touch()
    assert goals.now(goal).status == "paused" and not goals.now(goal).to_start
    actions.resume(ledger, goal.id)
    assert goals.statuses(goal) == ("approved", {"slow": "merged", "next": "merged"})


def test_a_worker_ends_with_its_agents_once_the_database_is_deleted(goals, yard, ledger, tmp_path):
    goal = goals.start(task("slow", "sleep 600"))
    wait_for(lambda: sleepers(tmp_path))
    worker = psutil.Process(int(yard.now(goals.now(goal).tasks[0].run).worker.split("-")[1]))
    ledger.path.unlink()
    wait_for(lambda: not is_running(worker) and not sleepers(tmp_path))


def test_a_goal_is_pushed_with_its_commits_and_fixed_if_its_target_moved(goals, yard, ledger):
    goal = goals.start(task("one", "echo ours >a.txt"), task("two", after="one"))
    whole, bare = goals.settled(goal).whole, add_remote(yard.repo)
    forkyard("pull-request", whole.id, "--branch", "feature")
    assert git(bare, "log", "--format=%s", "main..feature").split() == ["two", "one"]
    commit_files(yard.repo, {"a.txt": "theirs\n"})
    assert "--fix" in forkyard("goals", "merge", goal.id, status=1).stderr
    assert forkyard_json("goals", "merge", goal.id, "--fix")["status"] == "merged"
    assert sorted((yard.repo / "a.txt").read_text().split()) == ["ours", "theirs"]


def test_one_runs_cancel_leaves_the_others_of_its_worker_alone(goals, yard, ledger, tmp_path):
    waits = f"until test -e {tmp_path}/gate; do sleep 0.1; done; touch $RANDOM$$"
    goal = goals.start(task("a", waits), task("b", waits))
    wait_for(lambda: all(t.run and t.run.step == "author" for t in goals.now(goal).tasks))
    one, other = (each.run for each in goals.now(goal).tasks)
    assert one.worker == other.worker
    runs.cancel(ledger, one.id)
    yard.ended(one)
    (tmp_path / "gate").touch()
    assert goals.statuses(goal) == ("blocked", {"a": "cancelled", "b": "merged"})


@pytest.mark.slow
def test_real_agents_take_a_goal_from_the_leads_proposal_to_approved(model, yard):
    def step(name, command, *after):
        prompt = f"Step {name}."
        return {"name": name, "prompt": prompt, "after": after}, rule(prompt, {"shell": command})

    steps = [
        step("table", "touch table"),
        step("issue", "touch issue bad", "table"),
        step("redeem", "echo redeem >>CHANGES", "issue"),
        step("admin", "echo admin >>CHANGES", "issue"),
        step("email", "touch email", "issue"),
        step("docs", "cp CHANGES docs", "redeem", "admin", "email"),
    ]
    listed = {
        "mcp": "propose_tasks",
        "server": "forkyard",
        "args": {"tasks": [s[0] for s in steps]},
    }
    limit = {"http": 429, "times": 1, "retry_after": 3600}
    model(
        [
            verdict(),
            rule("Split the goal", listed),
            rule("these conflict", {"shell": r"sed -i '/^[<=>]\{7\}/d' CHANGES"}),
            rule("failed the project's checks", {"shell": "rm bad"}),
            rule("^Step docs", limit, {"shell": "cp CHANGES docs"}),
            rule("cut short", {"shell": "cp CHANGES docs"}),
            *(rule(f"^{each['match']}", *each["steps"]) for _, each in steps),
        ]
    )
    yard.settings(author="claude", reviewer="gemini", fallback=["codex"], permissions="sandbox")
    asked = ("goals", "create", "Gift cards", "--check", "test ! -e bad")
    goal = forkyard_json(*asked, cwd=yard.repo, status=1)
    assert goal["status"] == "proposed" and len(goal["tasks"]) == 6 and goal["cost_usd"]
    done = forkyard("goals", "agree", goal["id"])
    for words in ("fixing the conflict", "back to its author", "codex took over", "Approved"):
        assert words in done.stdout + done.stderr
    assert sorted(git(yard.repo, "show", f"{goal['branch']}:docs").split()) == ["admin", "redeem"]


def test_names_that_look_the_same_are_the_same(tmp_path):
    text = as_toml([task("Cafe\u0301\xa0one"), TaskSpec(name="b", prompt="b", after=("Café one",))])
    first, second = tasks_in(tmp_path, text)
    assert second.after == (first.name,)


def test_a_task_whose_message_is_refused_goes_on_with_another(goals, yard):
    add_hook(yard.repo, "commit-msg", 'grep -q "^fix: " "$1"')
    goal = goals.start(task("only"))
    assert goals.settled(goal).status != "approved"

    [only] = forkyard_json("goals", "show", goal.id)["tasks"]
    forkyard_json("merge", only["run"], "-m", "fix: the task")

    assert goals.settled(goal).status == "approved"
    # The goal's own message is refused too, but no commit needs it.
    assert forkyard_json("goals", "merge", goal.id)["status"] == "merged"
    assert git(yard.repo, "log", "-1", "--format=%s") == "fix: the task"
