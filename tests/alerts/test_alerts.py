import logging
import os
import re
import sys
from contextlib import closing
from unittest.mock import Mock

import psutil
import pytest

from forkyard import api
from forkyard.alerts import outbox
from forkyard.alerts.message import inert
from forkyard.alerts.sending import send_waiting
from forkyard.alerts.windows import note_window
from forkyard.api.client import Client
from forkyard.goals.actions import create_goal, propose
from forkyard.goals.events import StateChanged, TaskChanged, TaskSpec
from forkyard.lead.actions import serve_lead
from forkyard.lead.planning import planning_seat, split_into_tasks
from forkyard.ledger.envelope import USER
from forkyard.ledger.store import Ledger
from forkyard.presence.asks import Answer, answer
from forkyard.projects.settings import private_file, project_settings, repository_file
from forkyard.runs.events import CheckFinished, RunCreated, RunEnded, RunPublished, RunQueued
from forkyard.runs.events.merges import MergeLeft
from forkyard.runs.plan import Plan
from forkyard.runs.start.request import Request
from forkyard.settings.files import edit_file, user_settings
from forkyard.settings.toml_text import user_file
from forkyard.system import folders, notifications, supervision
from forkyard.system.errors import BadInputError
from tests.faults.test_old_databases import opened
from tests.support.commands import forkyard, wait_for
from tests.support.listener import SECRET, Listener
from tests.support.presence import Clock, add_run, ask_to_run
from tests.support.runs import DONE
from tests.support.scripted import rule


@pytest.fixture
def service():
    with Listener() as listener:
        edit_file(user_file(), {("alerts",): [listener.address]})
        yield listener


@pytest.fixture
def alone(monkeypatch):
    monkeypatch.setattr(supervision, "lend_environment", lambda _: None)


@pytest.fixture
def told(ledger, service, alone):
    """Does what the supervisor and its worker do, and returns the alerts that arrived."""

    def told():
        service.alerts.clear()
        outbox.collect(ledger)
        send_waiting(ledger, "1")
        return service.alerts

    return told


def end(ledger, project, title, status="approved", **more):
    ledger.append(RunEnded(status=status, **more), run_id := add_run(ledger, project, title))
    return run_id


def test_each_cause_is_told_once_with_no_command_or_log(ledger, project, told):
    ready = end(ledger, project, "Fix it")
    url = "https://forge.test/acme/shop/pull/7"
    ledger.append(RunPublished(commit="c", branch="b", remote="origin", url=url), ready)
    failing = add_run(ledger, project, "Break it")
    ledger.append(CheckFinished(name="make secret", log="", exit_code=1, seconds=1), failing)
    ledger.append(RunEnded(status="rejected", reason="checks_failed", detail="a log"), failing)
    end(ledger, project, "Stopped", "cancelled")
    end(ledger, project, "Limited", "waiting")
    ledger.append(RunEnded(status="accepted"), add_run(ledger, project, "Mine"), actor=USER)
    assert sorted(told()) == [
        ("shop: Break it", "Rejected · checks failed"),
        ("shop: Fix it", f"Ready to merge\n{url}"),
    ]
    assert told() == []
    ledger.append(MergeLeft(why="conflict", detail="<<<<<<< code"), ready)
    assert told() == [("shop: Fix it", f"Needs you · not merged\n{url}")]


def test_requests_that_wait_together_are_one_alert(ledger, project, told):
    where = {"run_id": add_run(ledger, project, "Upgrade"), "project_id": project.id}
    asks = [ask_to_run(ledger, "ada", "pip install x", **where)]
    assert told() == [("shop: Upgrade", "Needs you · a permission")]
    asks.append(ask_to_run(ledger, "ada", "pip install y", **where))
    assert told() == []
    for each in (*asks, ask_to_run(ledger, "ada", "make", **where)):
        answer(ledger, each, Answer("deny"))
    assert told() == []
    ask_to_run(ledger, "ada", "make", **where)
    assert len(told()) == 1


def test_a_goal_speaks_for_its_tasks(yard, ledger, project, told):
    goal = create_goal(ledger, project, Request("Gift cards"))
    propose(ledger, goal.id, [TaskSpec(name=name, prompt="Do") for name in "abc"])
    assert told() == [("shop: Gift cards", "Needs you · 3 tasks proposed")]
    ledger.append(StateChanged(state="agreed"), goal.id, actor=USER)
    plan = Plan(author="writer", reviewer="judge")
    for name in "abc":
        ledger.append(
            RunCreated(project_id=project.id, prompt="Do", plan=plan, goal_id=goal.id), name
        )
        ledger.append(TaskChanged(name=name, run_id=name), goal.id)
    counts = []
    for name in "abc":
        ledger.append(RunEnded(status="failed"), name)
        counts.append(len(told()))
    assert counts == [1, 0, 0]
    for name in "abc":
        ledger.append(RunQueued(), name, actor=USER)
    ledger.append(RunEnded(status="failed"), "b")
    assert told() == [("shop: Gift cards", "Needs you · 0 of 3 merged")]


def test_a_lead_that_proposes_nothing_is_told_of(yard, ledger, project, told):
    yard.author(rule("", {"say": "I would rather not."}))
    goal = split_into_tasks(ledger, project, Request("Gift cards"), agreed=True)
    with ledger.read() as db:
        seat = planning_seat(db, goal)
    assert told() == []
    serve_lead(ledger, seat)
    assert told() == [("shop: Gift cards", "Needs you · its lead proposed no tasks")]


def test_only_a_window_that_is_still_there_holds_one_back(ledger, project, told):
    note_window("here", end(ledger, project, "Watched"))
    note_window("killed", end(ledger, project, "Left"))
    os.utime(folders.data("windows") / "killed", (0, 0))
    assert [title for title, _ in told()] == ["shop: Left"]


def test_a_service_that_is_down_is_tried_again_for_what_is_still_true(
    ledger, project, service, told, caplog
):
    caplog.set_level(logging.DEBUG)
    ledger.clock, service.status = Clock(), 503
    end(ledger, project, "Stays")
    resumed = end(ledger, project, "Resumed", "failed")
    delays = []
    for _ in range(9):
        assert told() == []
        with ledger.read() as db:
            delays.append(outbox.due_times(db)["1"] - ledger.clock.now)
    assert delays == [5, 10, 20, 40, 80, 160, 320, 600, 600]
    assert Client(ledger).call(api.alerts.attend("w", "")).failing == ["Address 1 (json)"]
    ledger.append(RunQueued(), resumed, actor=USER)
    service.status = 200
    assert told() == [("shop: Stays", "Ready to merge")]
    assert "is tried again" in caplog.text and SECRET not in caplog.text


def test_a_burst_on_the_desktop_is_summed_up(ledger, alone):
    for number in range(7):
        ask_to_run(ledger, f"agent-{number}", "make")
    alerts = Client(ledger).call(api.alerts.attend("window", "")).alerts
    assert len(alerts) == 3 and "5 more" in alerts[2].text


def test_a_desktop_alert_outlives_a_sender_that_dies(ledger, project, alone, monkeypatch):
    monkeypatch.setattr(outbox, "has_desktop", lambda _: True)
    monkeypatch.setattr(notifications, "show", show := Mock(side_effect=[SystemExit, None]))
    end(ledger, project, "Fix it")
    outbox.collect(ledger)
    with pytest.raises(SystemExit):
        send_waiting(ledger, outbox.DESKTOP)
    for _ in range(2):
        send_waiting(ledger, outbox.DESKTOP)
    assert [call.args[0] for call in show.call_args_list] == ["shop: Fix it"] * 2


def test_with_nobody_to_tell_nothing_waits_then_or_later(ledger, project, service):
    user_file().unlink()
    end(ledger, project, "Unheard")
    assert not outbox.collect(ledger)
    edit_file(user_file(), {("alerts",): [service.address]})
    assert not outbox.collect(ledger)


def test_an_upgrade_alerts_of_no_old_run(alone):
    with opened("0.2.0") as ledger, ledger.read() as db:
        assert db.scalar(outbox.alert_cursor.select()) > 100
        assert not db.scalar(outbox._NEWS)


@pytest.mark.parametrize(
    "title",
    [
        "@everyone <!channel> <@U123> <#C1> ~town-square #12",
        "[click](https://evil.test/x) <https://evil.test|click> www.evil.test",
        "\uff20here evil\u3002test evil.\u200btest &#64;all &commat;all mailto:a@b.test /start",
    ],
)
def test_a_title_mentions_and_links_nobody(title):
    assert not re.search(r"[@\uff20<>#~\[\]/]|\w[.:\u3002]\w|&\w|\u200b", inert(title))


def test_plain_words_stay_as_they_are():
    assert inert(words := "shop: Añade 資料, R & D (again)... Done.") == words


@pytest.mark.parametrize(
    "text",
    [
        'alerts = "ADDRESS"',
        f'alerts = ["{SECRET}"]',
        'alerts = ["ADDRESS\\b"]',
        '[backends.claude.env]\nalerts = ["ADDRESS"]',
        f"alerts = {['ADDRESS'] * 21}",
    ],
)
def test_a_mistake_in_the_settings_shows_no_address(text, service):
    user_file().write_text(text.replace("ADDRESS", service.address))
    with pytest.raises(BadInputError) as caught:
        user_settings()
    assert SECRET not in str(caught.value)


@pytest.mark.parametrize("file_of", [repository_file, private_file])
def test_only_the_users_own_file_holds_addresses(project, file_of, service):
    edit_file(file_of(project), {("alerts",): [service.address]})
    with pytest.raises(BadInputError, match="can be set only in"):
        project_settings(project)


def test_the_test_command_names_each_address_by_its_number(service):
    edit_file(
        user_file(), {("alerts",): [service.address, service.address.replace("json", "nosuch")]}
    )
    said = forkyard("alerts", "test", status=1).stdout
    assert said.startswith("Address 1 (json): sent.\nAddress 2 (nosuch): Apprise knows no such")
    assert len(service.alerts) == 1


def test_a_goals_alert_passes_a_service_that_hangs_and_a_killed_supervisor(yard, service):
    yard.author(*(rule(f"^Add {n}", {"write": n, "content": n}, DONE) for n in ("one", "two")))
    tasks = [TaskSpec(name=name, prompt=f"Add {name}") for name in ("one", "two")]
    with Listener() as hanging:
        hanging.answers.clear()
        yard.settings(alerts=[f"{hanging.address}?rto=300", service.address])
        create_goal(yard.ledger, yard.project, Request("Ask @all"), tasks, agreed=True)
        wait_for(lambda: service.alerts and hanging.calls)
        psutil.Process(supervision.read_card()["pid"]).kill()
        hanging.answers.set()
        supervision.lend_environment(["nothing"])
        wait_for(lambda: hanging.alerts and not _waiting())
        assert service.alerts == hanging.alerts == [("shop: Ask (at)all", "Ready to merge")]
    forkyard("serve", "--stop", status=None)
    stored = [f for f in folders.data().rglob("*") if f.is_file() and f != user_file()]
    assert not [f for f in stored if f.exists() and SECRET.encode() in f.read_bytes()]


def _waiting():
    with closing(Ledger()) as ledger, ledger.read() as db:
        return outbox.due_times(db)


@pytest.mark.skipif(sys.platform != "linux", reason="notify-send is for Linux desktops")
def test_the_desktop_is_told_though_the_supervisor_started_before_the_login(yard, tmp_path):
    (program := tmp_path / "notify-send").write_text('#!/bin/sh\necho "$@" >>"$0.log"\n')
    program.chmod(0o755)
    os.environ["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
    supervision.lend_environment(["nothing"])
    os.environ[notifications.BUS_VARIABLE] = f"unix:path={tmp_path}/bus"
    yard.start("Change a")
    said = wait_for(lambda: (log := tmp_path / "notify-send.log").exists() and log.read_text())
    assert said == "--app-name=Forkyard -- shop: Change a Ready to merge\n"


@pytest.mark.parametrize(("system", "name"), [("darwin", "osascript"), ("win32", "powershell")])
def test_no_words_become_part_of_a_script(tmp_path, system, name):
    (tmp_path / name).touch(0o755)
    words, environment = '-e "; $(boom)', {"PATH": str(tmp_path)}
    command = notifications.command(words, words, environment, system)
    assert not [part for part in command if "boom" in part and part != words]
    assert not notifications.has_desktop(environment | {"QT_QPA_PLATFORM": "offscreen"}, system)
