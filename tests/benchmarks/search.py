"""What a search costs with 1,000,000 events, beside 100,000, and how fast they are indexed."""

import json
import os
import random
import time
from itertools import accumulate

from forkyard.ledger.store import Ledger, driver_of
from forkyard.projects.opening import open_project
from forkyard.search.finding import find
from forkyard.search.indexing import catch_up
from forkyard.seats.records import open_seat
from tests.benchmarks.figures import medians, note, private_home, ratio, seconds
from tests.support.repos import make_repo

PIECES = 5  # Of each streamed message.
EVENTS_A_SEAT = 1000
SEARCHES = {
    "the commonest word": "{0}",
    "the start of that word": "{start}",
    "two common words": "{0} {1}",
    "a word that occurs once, in the oldest message": "needle",
    "that and the commonest": "needle {0}",
    "a word that is not there": "absent",
}


def fill(ledger, project, count, words):
    """Words are as frequent as in prose: the nth commonest has 1/n of the first's share."""
    chance, weights = random.Random(1), list(accumulate(1 / n for n in range(1, len(words) + 1)))
    adding = (
        "INSERT INTO events (at, kind, actor, subject, payload) VALUES (1, 'seat.said', '', ?, ?)"
    )
    with ledger.write() as tx:
        for number in range(count // EVENTS_A_SEAT):
            seat = open_seat(tx, project, str(number), role="author", backend="x", agent="x")
            drawn = chance.choices(words, cum_weights=weights, k=4 * EVENTS_A_SEAT)
            drawn[0] = drawn[0] if number else f"needle {words[0]}"
            pieces = (
                {"message": str(n // PIECES), "text": " ".join(drawn[4 * n : 4 * n + 4]) + " "}
                for n in range(EVENTS_A_SEAT)
            )
            driver_of(tx.db).executemany(adding, ((seat, json.dumps(each)) for each in pieces))


def main():
    chance = random.Random(0)
    words = ["".join(chance.choices("bcdfghjklmnpqrstvwxz", k=7)) for _ in range(20_000)]
    with private_home() as scratch:
        ledgers, repo = [], make_repo(scratch / "shop")
        for count in (1_000_000, 100_000):
            os.environ["FORKYARD_HOME"] = str(scratch / str(count))
            ledgers.append(ledger := Ledger())
            fill(ledger, open_project(ledger, repo), count, words)
            began = time.process_time()
            catch_up(ledger)
            note(f"CPU to index {count:,} events", time.process_time() - began, "s")
        for name, pattern in SEARCHES.items():
            text = pattern.format(*words[:2], start=words[0][:3])
            times = medians(
                *(
                    lambda at=at, text=text: 1000 * seconds(lambda: find(at, text, 50))
                    for at in ledgers
                ),
                rounds=101,
            )
            ratio(name, *times, at_most=1.5, unit="ms", of="with a tenth")
