"""Searching all conversations, and the names of changed files."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forkyard import catalog
from forkyard.runs.rewind.actions import return_to, rewind
from forkyard.search import finding, indexing
from forkyard.search.finding import find
from forkyard.search.tables import places, texts
from forkyard.seats import events
from forkyard.system.errors import BadInputError
from forkyard.upkeep.events import RunDeleted
from tests.seats.bench import Bench
from tests.support.commands import forkyard, forkyard_json, wait_for
from tests.support.scripted import rule


@pytest.fixture
def bench(yard):
    """The seat of a run that no worker drives."""
    run = yard.start("The task", here=True)
    bench = Bench.of_run(yard, run)
    bench.run = run
    return bench


def found(ledger, words):
    return [hit.text for hit in find(ledger, words, 50).hits]


def say(bench, *messages):
    for text in messages:
        bench.append(events.AgentSaid(message=text, text=text))


def test_a_streamed_message_and_a_calls_output_are_each_one_place(ledger, bench):
    bench.append(events.AgentSaid(message="m", text="First line\nThe flamin"))
    bench.append(events.CallStarted(call="c", name="Bash", tool_kind="command", summary="make"))
    assert found(ledger, "flamingo") == []
    bench.append(events.AgentSaid(message="m", text="go stands."))
    bench.append(events.CallFinished(call="c", output="No rule for flamingo"))
    assert found(ledger, "flamingo") == ["No rule for flamingo", "The flamingo stands."]
    assert found(ledger, "make flamingo") == ["make"]


def test_words_match_in_any_case_accent_order_and_script_and_by_their_start(
    ledger, bench, monkeypatch
):
    say(
        bench,
        "Añade el café",
        "日本語の資料です",
        "see src/cart_total.py",
        "новый файл",
        "cafeteria",
    )
    assert found(ledger, "CAFE anade") == ["Añade el café"]
    assert found(ledger, "資料") == ["日本語の資料です"]
    assert found(ledger, "料資") == found(ledger, "total_cart") == []
    assert found(ledger, "cart_tot") == ["see src/cart_total.py"]
    assert found(ledger, "ФАЙ") == ["новый файл"]
    assert found(ledger, "caf") == ["cafeteria", "Añade el café"]
    monkeypatch.setattr(finding, "MOST_COMPLETIONS", 1)
    assert found(ledger, "caf") == ["cafeteria", "Añade el café"]


def test_the_users_words_are_never_query_syntax(ledger, bench):
    say(bench, "cats NOT dogs", "cats", 'say "hi" to text:me')
    assert found(ledger, "cats NOT dogs") == found(ledger, "-dogs* (cats") == ["cats NOT dogs"]
    assert found(ledger, "cats OR hi") == found(ledger, '" * ^') == []
    assert found(ledger, '"hi text:me') == ['say "hi" to text:me']
    with pytest.raises(BadInputError, match="500"):
        found(ledger, "a" * 501)

    @given(st.text(st.sampled_from([*"\"'*^:()-+{},\\ \0\ud800é_"])))
    def any_text(words):
        assert found(ledger, f"{words} zzz") == []

    any_text()


def test_the_command_finds_words_and_files_until_they_are_dropped_or_pruned(yard, ledger):
    yard.author(rule("", {"write": "src/Pelican.py", "content": "x\n"}, {"say": "A pelican."}))
    run = yard.run("Draw a bird")
    hits = forkyard_json("search", "pelican")
    assert {tuple(hit) for hit in hits} == {("run", "at", "text")}
    assert [(hit["run"], hit["text"]) for hit in hits[:2]] == [
        (run.id, "src/Pelican.py"),
        (run.id, "A pelican."),
    ]
    assert "newest 1." in forkyard("search", "pelican", "--limit", "1").stderr
    assert "Only letters and digits" in forkyard("search", "", "=>", status=2).stderr
    catalog.rebuild_tables(ledger)
    assert found(ledger, "pelican") == [hit["text"] for hit in hits]

    yard.author(rule("", {"say": "A heron."}))
    yard.do(rewind, run.id, find(ledger, "bird", 1).hits[0].seq)
    assert (found(ledger, "pelican"), found(ledger, "heron")) == ([], ["A heron."])
    yard.do(return_to, run.id, 1)
    assert (len(found(ledger, "pelican")), found(ledger, "heron")) == (len(hits), [])

    ledger.append(RunDeleted(), run.id)
    with ledger.read() as db:
        assert db.execute(texts.select()).all() == db.execute(places.select()).all() == []
    catalog.rebuild_tables(ledger)
    assert found(ledger, "pelican") == []


def test_a_worker_indexes_what_was_stored_before(ledger, bench):
    with ledger.write() as tx:
        for number in range(2 * indexing.BATCH + 1):
            tx.append(events.AgentSaid(message=str(number), text=f"word{number}"), bench.seat.id)
    find(ledger, "word0", 1)

    def is_indexed():
        with ledger.read() as db:
            return not indexing.backlog(db)

    wait_for(is_indexed)
    assert found(ledger, "word4000") == ["word4000"]
