"""`forkyard usage`, as a real process."""

import csv
import random
import subprocess

import pytest

from forkyard.settings.files import edit_file
from forkyard.settings.toml_text import user_file
from forkyard.usage.export import as_csv
from forkyard.usage.transcripts import reader
from forkyard.usage.transcripts.discovery import Survey
from forkyard.usage.transcripts.reading import Reading
from forkyard.usage.transcripts.store import store_reading
from tests.support.commands import FORKYARD, forkyard, forkyard_json
from tests.support.make_history import make_history
from tests.usage.helpers import MODEL, PRICE, claude

COUNTS = ("input", "output", "cache_read", "cache_write")


def counts_in(rows):
    return {row["key"]: {name: row[name] for name in COUNTS} for row in rows}


def test_two_first_readings_at_once_give_exactly_the_generators_totals(home):
    truth = make_history(home, 30_000_000, random.Random(3))
    with subprocess.Popen([*FORKYARD, "usage"], stdout=subprocess.DEVNULL) as other:
        rows = forkyard_json("usage")
    assert other.returncode == 0
    assert counts_in(rows) == truth and all(row["cost_usd"] for row in rows)
    days = forkyard_json("usage", "--by", "day", "--timezone", "Asia/Kolkata")
    assert sum(day["output"] for day in days) == sum(each["output"] for each in truth.values())


def test_a_reading_that_is_stopped_goes_on_later_to_the_same_totals(history, monkeypatch):
    truth = make_history(history.home, 8_000_000, random.Random(5))
    monkeypatch.setattr(reader, "BATCH_REQUESTS", 100)
    first_batches = list(reader.read_jobs(Survey({}).jobs))[:3]
    with monkeypatch.context() as patch:
        patch.setattr(Reading, "__iter__", lambda _: iter(first_batches))
        history.read()
    progress = []
    with Reading() as reading:
        store_reading(history.ledger, reading, lambda *both: progress.append(both))
    assert 0 < progress[-1][0] == progress[-1][1] < 8_000_000
    assert counts_in(history.report().rows()) == truth


def test_the_table_explains_its_marks_and_keeps_names_as_text(history):
    edit_file(user_file(), {("prices", MODEL): PRICE})
    history.write("claude", claude("m1", 10**6), b"torn\n", claude("m2", 5, model="\x1b[31mred"))
    done = forkyard("usage", "--by", "model")
    assert [line.split() for line in done.stdout.splitlines()[1:4]] == [
        ["red", "0", "0", "5", "–", "–", "–", "–"],
        [MODEL, "0", "0", "1,000,000", "–", "–", "–", "~$10.00"],
        ["Total", "0", "0", "1,000,005", "–", "–", "–", "~$10.00+"],
    ]
    assert "estimate at list price" in done.stdout and "leaves out usage" in done.stdout
    assert "Skipped 1 unreadable line" in done.stderr


def test_csv_and_png_are_saved_for_a_range(history, tmp_path):
    history.reported("1", backend="=cmd", output=5, cost_usd=1)
    history.reported("2", at="2026-09-12T00:00:00Z", output=7, cost_usd=1)
    done = forkyard("usage", "--csv", "--until", "2026-09-11", "--png", tmp_path / "chart.png")
    [row] = csv.DictReader(done.stdout.splitlines())
    assert (row["key"], row["input"], row["output"]) == ("'=cmd", "", "5")
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@x", "\t=1", " =1", "\r=1", "＝1"])
def test_no_cell_is_a_formula(text):
    [_, [cell]] = csv.reader(as_csv([{"key": text}], ["key"]).splitlines())
    assert cell.startswith("'")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--timezone", "Asia/Tokio"], 'nearest valid one is "Asia/Tokyo"'),
        (["--timezone", "../../etc"], "no time zone"),
        (["--since", "2026-02-02", "--until", "2026-01-01"], "Swap them"),
        (["--csv", "--json"], "Choose one"),
    ],
)
def test_bad_arguments_are_explained(arguments, message):
    assert message in forkyard("usage", *arguments, status=2).stderr
