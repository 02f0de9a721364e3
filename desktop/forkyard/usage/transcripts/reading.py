"""Shares the changed files among helper processes.

Nothing here needs SQLAlchemy, so a command starts the reading and then loads its libraries.
"""

import os
import queue
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress

from forkyard.ledger import database
from forkyard.system.helper import Helper
from forkyard.usage.transcripts.batch import Batch, Cursor
from forkyard.usage.transcripts.discovery import Survey, UnreadFile
from forkyard.usage.transcripts.reader import read_in_helper, read_jobs

MOST_HELPERS = 4
# A few milliseconds' work, where starting a helper takes a tenth of a second.
IN_PLACE_BYTES = 1024 * 1024
SMALLEST_SHARE = 12 * 1024 * 1024
READ_AT_ONCE_BYTES = 50_000_000
_WEEK_SECONDS = 7 * 24 * 3600
_BATCHES_WAITING = 40  # Most of them only tell of progress.


class Reading:
    """Starts at once. Iterate for its batches; use it as a context manager to end its helpers."""

    def __init__(self, *, newest_only: bool = False) -> None:
        """With `newest_only`, a large reading takes just the files of its last week."""
        cursors = _stored_cursors()
        survey = Survey(cursors)
        self.problems = survey.problems
        self.gone = [path for path in cursors if path not in survey.present]
        jobs = _newest(survey.jobs) if newest_only else survey.jobs
        self.has_more = len(jobs) < len(survey.jobs)
        self.total_bytes = sum(job.unread for job in jobs)
        most = min(os.cpu_count() or 1, MOST_HELPERS)
        self._shares = deque(_shares(jobs, self.total_bytes, most))
        self._results: queue.Queue[Batch | Exception | None] = queue.Queue(_BATCHES_WAITING)
        self._stopped = threading.Event()
        wanted = min(len(self._shares), most)
        self._helpers = [Helper() for _ in range(wanted if self.is_large else 0)]
        for helper in self._helpers:
            helper.start()
            threading.Thread(target=self._feed, args=[helper], daemon=True).start()

    @property
    def is_large(self) -> bool:
        return self.total_bytes > IN_PLACE_BYTES

    def __enter__(self) -> "Reading":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __iter__(self) -> Iterator[Batch]:
        if not self._helpers:
            for share in self._shares:
                yield from read_jobs(share)
        working = len(self._helpers)
        while working and not self._stopped.is_set():
            with suppress(queue.Empty):
                result = self._results.get(timeout=0.1)
                if isinstance(result, Batch):
                    yield result
                elif result is None:
                    working -= 1
                elif not self._stopped.is_set():
                    raise result

    def stop(self) -> None:
        """From any thread. What was stored stays, and the next reading goes on from there."""
        self._stopped.set()
        for helper in self._helpers:
            helper.stop()

    def _feed(self, helper: Helper) -> None:
        try:
            while not self._stopped.is_set() and (share := self._next_share()):
                for batch in helper.stream(read_in_helper, share):
                    self._hand_over(batch)
        except Exception as error:
            self._hand_over(error)
        finally:
            helper.stop()
            self._hand_over(None)

    def _next_share(self) -> list[UnreadFile]:
        try:
            return self._shares.popleft()
        except IndexError:
            return []

    def _hand_over(self, result: Batch | Exception | None) -> None:
        while not self._stopped.is_set():
            with suppress(queue.Full):
                return self._results.put(result, timeout=0.1)
        return None


def _newest(jobs: list[UnreadFile]) -> list[UnreadFile]:
    if sum(job.unread for job in jobs) <= READ_AT_ONCE_BYTES:
        return jobs
    since = min(max(job.modified for job in jobs), time.time()) - _WEEK_SECONDS
    return [job for job in jobs if job.modified >= since]


def _shares(jobs: list[UnreadFile], left: int, helpers: int) -> Iterator[list[UnreadFile]]:
    """The helpers' shares of the files. They shrink, so that the helpers end together."""
    share: list[UnreadFile] = []
    size = 0
    for job in jobs:
        share.append(job)
        size += job.unread
        if size >= max(left / (2 * helpers), SMALLEST_SHARE):
            yield share
            share, size, left = [], 0, left - size
    if share:
        yield share


def _stored_cursors() -> dict[str, Cursor]:
    # Read-only, so closing cannot checkpoint. Opening the Ledger explains any failure.
    address = f"{database.default_path().as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(address, uri=True)) as db:
            rows = db.execute(f"SELECT {', '.join(Cursor._fields)} FROM transcript_files")
            return {row[0]: Cursor(*row) for row in rows}
    except sqlite3.Error:
        return {}
