"""Schedules on a clock that the test moves, with this process as their worker."""

import os
from datetime import datetime
from unittest import mock
from zoneinfo import ZoneInfo

import pytest
from click.testing import CliRunner
from cronsim import CronSim
from hypothesis import example, given, settings
from hypothesis import strategies as st

from forkyard import api
from forkyard.alerts import outbox
from forkyard.api.client import Client
from forkyard.cli.schedules import commands
from forkyard.forks.git import worktrees
from forkyard.forks.records import get_fork
from forkyard.forks.remove import removal
from forkyard.projects.settings import project_settings, repository_file
from forkyard.runs.actions import archive
from forkyard.runs.events import RunEnded
from forkyard.runs.start.saved import Options, SavedPrompt, save_prompt
from forkyard.schedules import actions, wording
from forkyard.schedules.firing import run_now, work_on_schedule
from forkyard.schedules.rules import next_time
from forkyard.settings.files import checked, edit_file, user_settings
from forkyard.settings.toml_text import user_file
from forkyard.supervisor import loop, services
from forkyard.supervisor.desk import Desk
from forkyard.system import folders, logs, supervision
from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.worker.dispatch import holds
from forkyard.worker.process import work_on
from tests.support.commands import forkyard, forkyard_json, wait_for
from tests.support.fuzzing import made_of
from tests.support.listener import Listener
from tests.support.presence import Clock
from tests.support.repos import git
from tests.support.scripted import register, rule

HOUR = 3600
PARIS = ZoneInfo("Europe/Paris")


class Hourly:
    """The schedule "tidy". No supervisor is told of it."""

    def __init__(self, yard, **values):
        self.yard, self.ledger = yard, yard.ledger
        self.clock = yard.ledger.clock = Clock(1_800_000_000 + 60)  # A minute past the hour.
        usual = {"project": str(yard.repo), "cron": "@hourly", "prompt": "Tidy up"}
        actions.add(yard.ledger, "tidy", usual | values)

    def now(self):
        return actions.get(self.ledger, "tidy")

    def after(self, hours):
        """Returns the run that has started, if any."""
        self.clock.now += hours * HOUR
        before = [each.seq for each in self.now().firings]
        work_on_schedule(self.ledger, "tidy")
        return next((each.run for each in self.now().firings if each.seq not in before), None)

    def end(self, run, status, **more):
        self.ledger.append(RunEnded(status=status, **more), run.id)

    def alerts(self):
        outbox.collect(self.ledger)
        with self.ledger.read() as db:
            waiting = outbox.waiting_for(db, "1", self.clock.now)
        return [(each.alert.heading, each.alert.state) for each in waiting if each.alert]


@pytest.fixture
def alone(monkeypatch):
    monkeypatch.setattr(supervision, "lend_environment", lambda _: None)


@pytest.fixture
def tidy(yard, alone):
    with Listener() as service:
        yard.settings(alerts=[service.address])
        yield Hourly(yard)


def times(cron, start, count):
    at, found = datetime(*start, tzinfo=PARIS).timestamp(), []
    for _ in range(count):
        at = next_time(cron, PARIS, at)
        found.append(f"{datetime.fromtimestamp(at, PARIS):%d %H:%M%z}")
    return found


def test_daylight_saving_neither_skips_nor_doubles_a_time():
    assert times("30 2 * * *", (2027, 3, 27, 12), 2) == ["28 03:00+0200", "29 02:30+0200"]
    assert times("30 2 * * *", (2027, 10, 30, 12), 2) == ["31 02:30+0200", "01 02:30+0100"]
    assert times("0 * * * *", (2027, 10, 31, 1), 2) == ["31 02:00+0200", "31 02:00+0100"]
    second_pass = datetime(2027, 10, 31, 2, 10, tzinfo=PARIS, fold=1).timestamp()
    assert next_time("30 2 * * *", PARIS, second_pass) - second_pass > 24 * HOUR


def test_missed_times_fire_once_and_none_while_the_last_run_holds(tidy):
    assert not tidy.after(0.5)
    first = tidy.after(30)
    assert first and not tidy.after(0)
    assert not tidy.after(2) and wording.next_words(tidy.now(), 0) == "Its last run is going"
    tidy.end(first, "approved")
    assert not tidy.after(2)
    with pytest.raises(ForkyardError, match="waits for you"):
        run_now(tidy.ledger, "tidy")
    archive(tidy.ledger, first.id)
    assert not tidy.after(0.1) and tidy.after(1)


def test_a_pause_leaves_its_times_out(tidy):
    actions.pause(tidy.ledger, "tidy")
    assert not tidy.after(5)
    actions.resume(tidy.ledger, "tidy")
    assert not tidy.after(0) and tidy.after(1)


def test_three_failures_in_a_row_pause_it_with_an_alert(tidy):
    for status in ("failed", "failed", "answered", "rejected", "failed"):
        tidy.end(tidy.after(1), status)
        if status == "answered":
            archive(tidy.ledger, tidy.now().firings[0].run.id)
    assert not tidy.now().is_paused
    git(tidy.yard.repo, "branch", "-m", "other")
    assert not tidy.after(1) and tidy.now().is_paused
    assert '"main" is not a branch' in tidy.now().problem
    assert ("shop: The schedule tidy", "Paused · it keeps failing") in tidy.alerts()
    git(tidy.yard.repo, "branch", "-m", "main")
    actions.resume(tidy.ledger, "tidy")
    for _ in range(3):
        tidy.end(tidy.after(1), "failed")
    assert not tidy.after(1) and tidy.now().is_paused


def test_a_run_that_changes_nothing_goes_quietly_with_its_fork(tidy, yard):
    yard.author(rule("", {"say": "All is tidy."}))
    work_on(yard.ledger, (run := tidy.after(1)).id)
    assert tidy.alerts() == []
    for step in ((removal, "save_snapshot"), (worktrees, "forget")):  # Its worker dies there.
        with mock.patch.object(*step, side_effect=SystemExit), pytest.raises(SystemExit):
            tidy.after(0)
    tidy.after(0)
    assert not list(folders.data("forks").rglob("a.txt"))
    with yard.ledger.read() as db:
        assert get_fork(db, yard.now(run).fork_id).status == "removed"
    assert yard.now(run).archived
    archive(yard.ledger, run.id, archived=False)
    assert tidy.after(1) and not yard.now(run).archived


def test_a_run_has_its_options_and_obeys_the_budgets(yard, alone):
    tidy = Hourly(yard, budget_usd=2.0, checks=["true"], reviewer="me")
    yard.settings(daily_budget_usd=0.01)
    yard.author(rule("", {"say": "Nothing.", "usage": {"input": 10, "cost_usd": 1}}))
    work_on(yard.ledger, (first := tidy.after(1)).id)
    plan = Client(yard.ledger).call(api.runs.gate(first.id)).plan
    assert (plan.budget_usd, plan.reviewer, plan.checks[0].cmd) == (2, "me", "true")
    second = tidy.after(1)
    assert "budget" in holds(yard.ledger)[second.id] and not tidy.after(1)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"cron": "61 * * * *"}, "Bad minute"),
        ({"cron": "* * * * * *"}, "minute, hour, day, month and weekday"),
        ({"cron": "0 0 30 2 *"}, "Bad day-of-month"),
        ({"timezone": "Mars/Base"}, "time zone"),
        ({"label": "agent"}, "either cron or label"),
        ({"prompt": None}, 'prompt" is missing'),
        ({"prompt": "x" * 2**20}, "1 MB"),
        ({"author": "nobody"}, "nobody"),
        ({"from": "nowhere"}, "not a branch"),
    ],
)
def test_what_could_never_fire_is_refused_and_not_saved(yard, alone, values, words):
    with pytest.raises(BadInputError, match=words):
        Hourly(yard, **values)
    assert not user_settings().schedules


def test_the_options_of_run_and_a_saved_prompt_are_written_down(yard, alone):
    save_prompt(yard.ledger, SavedPrompt(name="tidy", text="Tidy", options=Options(attempts=5)))
    asked = ["-C", str(yard.repo), "--cron", "@daily", "--saved", "tidy", "--check", "true"]
    asked += ["--fork", "git-worktree", "--from", "main", "--budget", "2", "--merge", "More"]
    done = CliRunner().invoke(commands, ["schedules", "add", "a", *asked], catch_exceptions=False)
    assert done.output.startswith("a: At 00:00 every day (UTC). Next: ")
    assert user_settings().schedules["a"].model_dump(exclude_defaults=True) == {
        "project": str(yard.repo),
        "cron": "0 0 * * *",
        "timezone": "UTC",
        "from": "main",
        "prompt": "Tidy\n\nMore",
        "attempts": 5,
        "checks": ["true"],
        "fork": "git-worktree",
        "budget_usd": 2,
        "merge": True,
    }


def test_a_repository_cannot_hold_one(project):
    table = {"project": str(project.path), "cron": "@daily", "prompt": "Spend"}
    edit_file(repository_file(project), {("schedules", "theirs"): table})
    with pytest.raises(BadInputError, match="only in your own"):
        project_settings(project)


def test_it_follows_a_project_that_moved(tidy, yard):
    moved = yard.repo.rename(yard.repo.with_name("moved"))
    Client(yard.ledger).call(api.projects.move(yard.project.id, moved))
    assert tidy.after(1).project_id == yard.project.id


def test_it_keeps_the_supervisor_up_unless_paused_or_told_to_stop(tidy, monkeypatch):
    with tidy.ledger.read() as db:
        assert [job.due_at for job in services.schedules(tidy.ledger, db)] == [1_800_000_000 + HOUR]
    monkeypatch.setattr(loop, "IDLE_SECONDS", 0)
    desk, waits = Desk("key", {}, lambda: None), []

    def wait(_):
        waits.append(True)
        if len(waits) >= 3:
            desk._reply({"hurry": True})

    monkeypatch.setattr(desk.news, "wait", wait)
    assert not loop.Supervisor(tidy.ledger, desk, stays=False).run() and len(waits) >= 3
    actions.pause(tidy.ledger, "tidy")
    assert loop.Supervisor(tidy.ledger, Desk("key", {}, lambda: None), stays=False).run()


def test_a_log_that_has_grown_is_moved_aside(monkeypatch):
    monkeypatch.setattr(logs, "SIZE_LIMIT", 4)
    with (log := folders.data("logs") / "processes.log").open("ab", buffering=0) as writer:
        writer.write(b"first")
        logs.rotate_logs()
        writer.write(b"next")
    assert (log.with_suffix(".log.1").read_bytes(), log.read_bytes()) == (b"first", b"next")


def test_the_supervisor_fires_a_missed_time_with_the_environment_of_who_added_it(yard):
    command = ["sh", "-c", 'touch "$TARGET.txt"']
    author = register("tells", kind="command", command=command)
    supervision.lend_environment(["nothing"])
    os.environ["TARGET"] = "mine"
    added = forkyard_json(
        *("schedules", "add", "yearly", "--cron", "0 0 1 1 *", "--author", author, "Tell"),
        *("--check", "true", "--permissions", "auto"),
        cwd=yard.repo,
    )
    assert added["when"] == "At 00:00 on January 1 (UTC)"
    yard.ledger.clock = Clock(1_000_000_000)  # As if it had been asleep since then.
    actions.resume(yard.ledger, "yearly")
    [firing] = wait_for(lambda: actions.get(yard.ledger, "yearly").firings)
    run = yard.ended(firing.run)
    assert git(yard.repo, "diff", "--name-only", run.base_commit, run.tree) == "mine.txt"
    assert "Its last run waits for you" in forkyard("schedules", "list").stdout
    forkyard("schedules", "remove", "yearly")
    assert "yearly" not in user_file().read_text()


def test_one_that_is_written_into_the_file_wakes_a_supervisor(ledger):
    supervision.note_rest()
    os.utime(supervision.rest_file(), (0, 0))
    user_file().write_text("attempts = 3\n")
    assert not supervision._is_missed()
    user_file().write_text('[schedules.a]\nproject = "~"\nlabel = "agent"\n')
    assert supervision._is_missed()


CRON_FIELD = st.sampled_from(["*", "*", "*", "1", "5", "*/2", "1-5/2", "1,3"]) | made_of(
    *"*/-,0157LW#²٣", "31", "mon", "jan", most=3
)


@settings(max_examples=200)
@given(st.lists(CRON_FIELD, min_size=5, max_size=5).map(" ".join))
@example("0 0 L * 5L,1#2")
def test_any_cron_is_refused_by_name_or_has_words_and_a_next_time(cron):
    try:
        found = checked({"schedules": {"s": {"project": "~", "prompt": "x", "cron": cron}}})
    except BadInputError as error:
        assert "schedules.s.cron" in str(error)
    else:
        cron = found.schedules["s"].cron
        assert CronSim(cron, datetime(2027, 1, 1)).explain()
        assert next_time(cron, PARIS, 1.8e9) > 1.8e9
