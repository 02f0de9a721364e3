from forkyard.runs.queue.schedule import schedule
from forkyard.settings.schema import Settings
from tests.support.rows import a_run

TWO = Settings(max_parallel=2)


def test_runs_start_in_order_while_there_is_room():
    planned = schedule([a_run("a", "running"), a_run("b"), a_run("c")], TWO, 0)
    assert list(planned.start) == ["b"] and planned.held == {"c": "max_parallel is 2"}


def test_a_run_that_waits_for_the_user_takes_no_room():
    active = [a_run("a", "running"), a_run("b"), a_run("c")]
    assert list(schedule(active, TWO, 0, needing_user={"a"}).start) == ["b", "c"]


def test_a_rate_limit_holds_that_backend_alone_until_it_ends():
    limited = a_run("a", "waiting", limited_backend="claude", updated_at=10, resume_at=100)
    active = [limited, a_run("b"), a_run("c", author="codex")]
    assert list(schedule(active, TWO, 50).start) == ["c"]
    assert list(schedule(active, TWO, 100).start) == ["a", "b"]
    assert "a" in schedule(active, TWO, 5).start  # The clock was set back.


def test_a_run_waits_for_the_approval_of_the_one_before_it():
    active = [a_run("b", after_run="a")]
    assert schedule(active, TWO, 0, predecessors={"a": a_run("a", "rejected")}).held
    assert schedule(active, TWO, 0, predecessors={"a": a_run("a", "approved")}).start


def test_nothing_starts_once_the_day_is_spent():
    planned = schedule([a_run("a")], Settings(daily_budget_usd=5), 0, spent_today=5)
    assert "budget" in planned.held["a"]


def test_remote_runs_fill_the_emptiest_host_and_then_wait():
    hosts = {name: {"address": name, "slots": 1} for name in ("x", "y")}
    settings = Settings.model_validate({"max_parallel": 9, "hosts": hosts})
    planned = schedule([a_run(name, remote=True) for name in "abc"], settings, 0)
    assert planned.start == {"a": "x", "b": "y"} and "no slot" in planned.held["c"]


def test_a_limit_for_one_model_holds_only_the_runs_of_that_model():
    limited = a_run("a", "waiting", limited_backend="claude:opus", updated_at=10, resume_at=100)
    active = [limited, a_run("b", model="claude-opus-5"), a_run("c", model="sonnet"), a_run("d")]
    planned = schedule(active, TWO, 50)
    assert list(planned.start) == ["c", "d"] and planned.held["b"] == "claude:opus is rate limited"
