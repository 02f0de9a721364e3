"""A budget holds, or the work stops and asks for a price."""

import pytest

from forkyard.goals import actions
from forkyard.goals.progress import why_blocked
from forkyard.lead import seat
from forkyard.lead.actions import ask_lead, serve_lead
from forkyard.lead.planning import planning_seat, split_into_tasks
from forkyard.runs.start.request import Request
from forkyard.seats.events import TurnFinished
from forkyard.seats.history import past
from forkyard.settings.schema import Price, Settings
from forkyard.usage.budgets import budget_stop
from forkyard.usage.events import UsageRecorded
from forkyard.usage.tables import reported_usage
from tests.goals.conftest import Goals, task
from tests.support.runs import DONE, EDIT
from tests.support.scripted import python_backend, rule, verdict

PRICE = {"input": 1, "output": 1}
SLOW = rule("Change", EDIT, {"sleep": 600})


@pytest.mark.parametrize("setting", ["budget_usd", "daily_budget_usd"])
def test_a_model_with_no_price_stops_the_run_until_it_has_one(yard, setting):
    yard.author(SLOW, model="my.deployment")
    yard.reviewer(verdict(), model="other")
    yard.settings(**{setting: 1})
    run = yard.run()
    assert (run.status, run.reason) == ("failed", "no_price")
    assert '[prices."my.deployment"]' in run.detail
    assert yard.resume(run).reason == "no_price"
    yard.author(rule("", EDIT, DONE), model="my.deployment")
    yard.settings(prices={"My.Deployment": PRICE})
    run = yard.resume(run)
    assert run.reason == "no_price" and '[prices."other"]' in run.detail  # The reviewer's.
    yard.settings(prices={"My.Deployment": PRICE, "other": PRICE})
    assert yard.resume(run).status == "approved"


def test_an_answer_in_one_request_asks_for_the_price_too(yard):
    yard.author(rule("", {"say": "It is 4."}), model="own")
    assert (run := yard.run(budget_usd=1)).reason == "no_price"
    yard.settings(prices={"own": PRICE})
    assert yard.resume(run).status == "answered"


def test_a_program_that_reports_no_usage_goes_on_unless_it_is_given_a_model(yard):
    bot = python_backend("bot", "open('a.txt', 'w').write('new')")
    yard.settings(author=bot, budget_usd=1)
    run = yard.run()
    assert run.status == "approved"
    assert yard.history(run).warnings == ["The budget does not cover bot, which reports no usage."]
    run = yard.run(model="gpt-5.4")
    assert run.reason == "no_price" and '[prices."bot"]' in run.detail
    yard.settings(prices={"bot": {"input": 0, "output": 0}})
    assert yard.resume(run).status == "approved" and not yard.history(run).warnings


def test_usage_that_names_no_model_is_priced_under_its_backends_name(ledger):
    ledger.append(
        UsageRecorded(request="1", backend="bot", role="author", input=10**6, output=0), "s"
    )
    everything, priced = reported_usage.c.at > 0, Settings(prices={"bot": Price(**PRICE)})
    with ledger.read() as db:
        assert budget_stop(db, Settings(), everything, 5).unpriced == "bot"
        assert budget_stop(db, priced, everything, 5) is None
        assert "passed its budget" in budget_stop(db, priced, everything, 0.5).text


def test_a_goal_starts_no_more_tasks_until_the_price_is_given(yard):
    goals = Goals(yard)
    yard.author(rule("", EDIT, DONE), model="own")
    goal = goals.start(task("a"), budget_usd=3)
    assert goals.statuses(goal) == ("blocked", {"a": "failed"})
    assert "own has no price" in why_blocked(goals.now(goal))
    assert not goals.now(goal).may_go_on
    yard.settings(prices={"own": PRICE})
    actions.resume(yard.ledger, goal.id)
    assert goals.statuses(goal) == ("approved", {"a": "merged"})


@pytest.mark.parametrize("of_goal", [True, False])
def test_a_lead_with_no_price_stops_and_says_why(yard, ledger, of_goal, monkeypatch):
    monkeypatch.setattr("forkyard.system.supervision.lend_environment", lambda _: None)
    yard.author(rule("", {"read": "a.txt"}, {"sleep": 600}), model="own")
    if of_goal:
        goal = split_into_tasks(ledger, yard.project, Request("Build", budget_usd=1))
        with ledger.read() as db:
            lead = planning_seat(db, goal)
    else:
        yard.settings(daily_budget_usd=1)
        ask_lead(ledger, yard.project, "Hello")
        lead = seat.lead_seat(yard.project)
    serve_lead(ledger, lead, idle_seconds=5)
    with ledger.read() as db:
        _, last = next(past(db, lead, TurnFinished, newest_first=True))
    assert "own has no price" in last.message
