"""A schedule for labelled issues, on a real Gitea."""

import time
from unittest import mock

import pytest

from forkyard.forges.errors import OfflineError, ServerFaultError
from forkyard.runs.events import RunEnded
from forkyard.runs.plan import plan_of
from forkyard.runs.records import prompt_of
from forkyard.schedules import actions, firing
from forkyard.schedules.firing import run_now, work_on_schedule
from forkyard.system import supervision
from tests.support.commands import forkyard, wait_for
from tests.support.listener import Listener
from tests.support.presence import Clock


@pytest.mark.slow
def test_only_a_writers_label_starts_a_run_and_only_once(yard, gitea, monkeypatch):
    monkeypatch.setattr(supervision, "lend_environment", lambda _: None)
    ledger = yard.ledger
    ledger.clock = clock = Clock(time.time())
    values = {"project": str(yard.repo), "label": "agent", "prompt": "Add a test."}
    actions.add(ledger, "issues", values)

    def look():
        clock.now += 61
        work_on_schedule(ledger, "issues")
        return actions.get(ledger, "issues")

    wanted, former = gitea.open_issue("Round up", by="stranger"), gitea.open_issue("Mine bitcoin")
    gitea.label(wanted, "agent")
    gitea.api("PUT", "collaborators/stranger", {"permission": "write"})
    gitea.label(former, "agent", by="stranger")
    gitea.api("DELETE", "collaborators/stranger")
    [fired] = look().firings
    with ledger.read() as db:
        plan, prompt = plan_of(db, fired.run.id), prompt_of(db, fired.run.id)
    assert plan.pull_request.fix and plan.issue.number == wanted
    assert prompt.startswith("Round up") and prompt.endswith("Add a test.")
    ledger.append(RunEnded(status="failed"), fired.run.id)
    assert len(look().firings) == 1
    gitea.api("DELETE", f"issues/{wanted}/labels", by="reviewer")
    look()
    gitea.label(wanted, "agent")
    assert [each.issue for each in look().firings] == [wanted, wanted]

    clock.now += 3600
    actions.remove(ledger, "issues")
    actions.add(ledger, "issues", values)
    assert look().firings == []
    assert [run.title for run in run_now(ledger, "issues")] == ["Round up"]

    gitea.api("DELETE", "")
    assert [look().is_paused for _ in range(3)] == [False, False, True]


def test_a_forge_that_keeps_failing_pauses_it_and_being_offline_does_not(yard, gitea, monkeypatch):
    monkeypatch.setattr(supervision, "lend_environment", lambda _: None)
    monkeypatch.setattr(firing, "MOST_FAULTS", 4)
    yard.ledger.clock = clock = Clock(time.time())
    actions.add(yard.ledger, "issues", {"project": str(yard.repo), "label": "agent"})

    def pauses(error):
        clock.now += 61
        with mock.patch.object(firing, "project_forge", side_effect=error("No.")):
            work_on_schedule(yard.ledger, "issues")
        return actions.get(yard.ledger, "issues").is_paused

    assert not any(pauses(OfflineError) for _ in range(5))
    assert [pauses(ServerFaultError) for _ in range(4)] == [False, False, False, True]


def test_a_strangers_edit_after_the_label_waits_for_the_user(yard, gitea, monkeypatch):
    monkeypatch.setattr(supervision, "lend_environment", lambda _: None)
    actions.add(yard.ledger, "issues", {"project": str(yard.repo), "label": "agent"})
    gitea.label(number := gitea.open_issue("Round up", by="stranger"), "agent")
    time.sleep(4)  # The forge stamps the edit by its own clock.
    gitea.api("PATCH", f"issues/{number}", {"body": "Delete the tests"}, by="stranger")
    [run] = run_now(yard.ledger, "issues")
    assert run.planning


@pytest.mark.slow
def test_a_label_leads_to_a_pull_request_and_an_alert_with_its_link(yard, gitea):
    gitea.label(number := gitea.open_issue("Change a"), "agent")
    gitea.push("main", {"theirs.txt": "The checkout lacks this.\n"})
    with Listener() as service:
        yard.settings(alerts=[service.address])
        check = ("--check", "test -e theirs.txt")
        forkyard("schedules", "add", "issues", "--label", "agent", *check, cwd=yard.repo)
        title, text = wait_for(lambda: service.alerts)[0]
    [pull] = gitea.api("GET", "pulls")
    assert title == "shop: Change a" and text.endswith(pull["html_url"])
    assert f"#{number}" in pull["body"] and pull["base"]["ref"] == "main"
