import random

import pytest

from forkyard.runs import search
from forkyard.runs.records import list_runs
from tests.support.presence import add_run

LETTERS = 'xXzZéÉжЖ字🙂"*%_-'


def found(ledger, text, **options):
    with ledger.read() as db:
        return [run.id for run in list_runs(db, search=text, **options)]


@pytest.mark.parametrize("rare", [1, 8, search.RARE_PLACES])
def test_words_of_any_length_and_case_find_exactly_the_runs_that_hold_them(
    ledger, project, monkeypatch, rare
):
    monkeypatch.setattr(search, "RARE_PLACES", rare)
    rng = random.Random(1)

    def words(most, longest):
        lengths = rng.choices(range(1, longest + 1), k=rng.randint(1, most))
        return " ".join("".join(rng.choices(LETTERS, k=length)) for length in lengths)

    prompts = [f"{number} {words(4, 6)}" for number in range(40)]
    ids = [add_run(ledger, project, prompt) for prompt in prompts]
    hits = 0
    for text in [*(words(2, 3) for _ in range(150)), *(prompt[-2:] for prompt in prompts)]:
        expected = [
            run_id
            for run_id, prompt in zip(ids, prompts, strict=True)
            if all(word in f"{run_id} {prompt}".lower() for word in text.lower().split())
        ][::-1]
        assert found(ledger, text) == expected, text
        assert found(ledger, text, limit=2) == expected[:2], text
        hits += bool(expected)
    assert hits > 60


def test_a_search_is_paged_from_the_newest_run(ledger, project):
    ids = [add_run(ledger, project, f"Retry {number}") for number in range(5)][::-1]
    with ledger.read() as db:
        second = list_runs(db, search="retry", limit=2)[-1]
    assert found(ledger, "retry", before=second.position, limit=2) == ids[2:4]
