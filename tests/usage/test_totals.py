"""Sums, days and prices."""

from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest
from genai_prices import Usage, calc_price
from genai_prices.data import providers

from forkyard.catalog import rebuild_tables
from forkyard.settings.schema import Settings
from forkyard.usage.amounts import Cost, Tokens, short_count
from forkyard.usage.keys import PRICE_STEPS
from forkyard.usage.list_prices import _period
from forkyard.usage.totals import cost_today
from tests.usage.helpers import MODEL, PRICE, claude, codex_record, codex_start

SONNET = "claude-sonnet-4-5-20250929"


def test_what_is_not_reported_is_null_and_a_combined_figure_stays_apart(history):
    history.reported("1", backend="mybot", run="a")
    history.reported("2", backend="codex", run="a", total=3100, approximate=True)
    history.reported("3", backend="codex", run="b", input=10, output=0)
    codex, mybot = history.report().by_key().values()
    assert codex.tokens == Tokens(10, 0, None, None, 3100, approximate=True)
    assert codex.tokens.labels() == ["~10", "~0", "–", "–", "~3,100"]
    assert codex.cost.incomplete
    assert (mybot.tokens, mybot.cost.label()) == (Tokens(), "–")
    assert [(row["key"], row["runs"]) for row in history.report().rows()] == [
        ("codex", 2),
        ("mybot", 1),
    ]


def test_a_run_over_two_days_is_one_run_of_its_week(history):
    history.reported("1", run="a", at="2026-09-10T23:00:00Z", output=1)
    history.reported("2", run="a", at="2026-09-11T01:00:00Z", output=1)
    history.reported("3", run="b", at="2026-09-11T01:00:00Z", output=1)
    report = history.report()
    assert [row["runs"] for row in report.rows("day")] == [1, 2]
    assert [(row["key"], row["runs"]) for row in report.rows("week")] == [("2026-09-07", 2)]


@pytest.mark.parametrize(
    ("zone", "before", "after", "day"),
    [
        ("Asia/Kathmandu", "2026-09-10T18:14:59Z", "2026-09-10T18:15:00Z", date(2026, 9, 11)),
        ("America/New_York", "2026-11-02T04:59:59Z", "2026-11-02T05:00:00Z", date(2026, 11, 2)),
    ],
)
def test_days_begin_at_the_users_midnight(history, zone, before, after, day):
    early = claude("m0", 100, at="2026-07-01T12:00:00Z")
    history.write("claude", early, claude("m1", 1, at=before), claude("m2", 10, at=after))
    history.read()
    days = history.report(zone=ZoneInfo(zone)).by_step("day")
    assert [each.tokens.output for each in days.values()] == [100, 1, 10] and max(days) == day
    assert history.report(zone=ZoneInfo(zone), first=day, last=day).total().tokens.output == 10


def test_todays_cost_starts_at_the_users_midnight(history, ledger):
    history.reported("1", at="2026-09-10T14:59:00Z", cost_usd=5)
    history.reported("2", at="2026-09-10T15:01:00Z", cost_usd=2)
    now = datetime.fromisoformat("2026-09-10T20:00:00Z").timestamp()
    with ledger.read() as db:
        assert cost_today(db, Settings(usage={"timezone": "Asia/Tokyo"}), now) == Cost(2)


def test_a_folder_inside_a_project_counts_for_that_project(history, project):
    folders = [project.path, project.path / "src", f"{project.path}-two"]
    for number, folder in enumerate(folders):
        history.write("claude", claude(f"m{number}", 1, cwd=str(folder)), name=f"{number}.jsonl")
    history.reported("r", project=project.id, output=10)
    history.read()
    outputs = {key: each.tokens.output for key, each in history.report("project").by_key().items()}
    assert outputs == {str(project.path): 12, f"{project.path}-two": 1}


def test_a_reported_request_is_not_counted_again_from_its_transcript(history, ledger):
    history.reported("turn-1", backend="codex", session="t1", run="a", input=100, output=0)
    history.write("codex", *codex_start("t1"), codex_record("r1", 100))
    assert history.total().input == 100
    history.append("codex", codex_record("later-in-a-terminal", 30))
    assert history.total().input == 130
    rebuild_tables(ledger)
    assert history.total().input == 130


def test_a_transcript_that_is_read_before_the_report_comes_is_not_counted_again(history):
    history.write("claude", claude("m1", 100))
    assert history.total().output == 100
    history.reported("m1", session="s1", run="a", output=100, cost_usd=3)
    assert history.total().output == 100 and history.report().total().cost == Cost(3)


def test_a_runs_request_in_a_forked_sessions_file_is_not_counted_again(history):
    own = "msg_01" + "a" * 22
    history.reported(own, session="s1", run="a", output=100)
    history.write("claude", claude(own, 100, session="s2"), claude("m2", 5, session="s2"))
    assert history.total().output == 105


def test_two_sessions_that_report_one_id_both_count(history):
    for session, output in (("s1", 1), ("s2", 1), ("s1", 10), ("s2", 20)):
        history.reported("relay", session=session, output=output)
    assert history.total().output == 30


def test_a_later_report_of_a_request_replaces_the_earlier(history):
    history.reported("m1", output=1)
    history.reported("m1", output=250)
    assert history.total().output == 250


def test_list_prices_equal_the_librarys_own_for_each_request(history):
    requests = [(1000, 200, 50_000, 3000), (10, 900, 250_000, 100), (5, 5, 0, 0)]
    expected = 0
    for number, (fresh, output, read, write) in enumerate(requests):
        cache = {"cache_read_input_tokens": read, "cache_creation_input_tokens": write}
        history.append("claude", claude(f"m{number}", output, fresh=fresh, model=SONNET, **cache))
        used = Usage(
            input_tokens=fresh + read + write,
            output_tokens=output,
            cache_read_tokens=read,
            cache_write_tokens=write,
        )
        expected += calc_price(used, SONNET).total_price
    history.read()
    assert history.report().total().cost == Cost(pytest.approx(float(expected)), estimated=True)


def test_a_price_that_changed_applies_from_its_day(history):
    for day in ("2025-06-09", "2025-06-11"):
        history.reported(day, at=f"{day}T12:00:00Z", model="o3", input=10**6, output=0)
    assert [row["cost_usd"] for row in history.report().rows("day")] == [10, 2]
    assert history.report().total().cost.usd == 12


def test_sums_are_kept_apart_at_every_size_at_which_a_list_price_rises():
    models = [model for provider in providers for model in provider.models]
    periods = [
        _period(getattr(each, "prices", each), None)
        for model in models
        for each in (model.prices if isinstance(model.prices, list) else [model.prices])
    ]
    sizes = {size for period in periods for rate in period["rates"] for size, _ in rate or ()}
    assert sizes - {-1} <= set(PRICE_STEPS)


def test_the_backends_cost_wins_then_the_users_price_then_the_list(history):
    million = dict.fromkeys(("input", "output", "cache_read", "cache_write"), 10**6)
    history.reported("1", backend="a", model=SONNET, cost_usd=0.5, **million)
    history.reported("2", backend="b", model=SONNET, **million)
    history.reported("3", backend="c", model="nobody-knows-me", **million)
    report = history.report(settings=Settings(prices={SONNET.upper(): PRICE, MODEL: PRICE}))
    assert [each.cost.label() for each in report.by_key().values()] == ["$0.50", "~$13.10", "–"]
    assert report.total().cost.label() == "~$13.60+"


def test_short_counts():
    counts = [0, 999, 1000, 9849, 999_499, 999_500, 12_000_000, None]
    assert list(map(short_count, counts)) == ["0", "999", "1K", "9.8K", "999K", "1M", "12M", "–"]
