"""The work of a helper process: from changed files to batches."""

import gc
import sqlite3
from collections.abc import Iterator
from typing import Any

from forkyard.usage.transcripts.batch import Batch, Collector, Cursor
from forkyard.usage.transcripts.claude import ClaudeParser
from forkyard.usage.transcripts.codex import CodexParser
from forkyard.usage.transcripts.discovery import UnreadFile, stored_path
from forkyard.usage.transcripts.gemini import GeminiParser
from forkyard.usage.transcripts.json_files import read_json_file
from forkyard.usage.transcripts.opencode import read_database
from forkyard.usage.transcripts.parser import Parser

PARSERS: dict[str, type[Parser[Any, Any]]] = {
    "claude": ClaudeParser,
    "codex": CodexParser,
    "gemini": GeminiParser,
}
BATCH_REQUESTS = 4_000  # So few stay in the processor's cache.
PROGRESS_BYTES = 16 * 1024 * 1024


def read_in_helper(jobs: list[UnreadFile]) -> Iterator[Batch]:
    gc.disable()  # It would search a million tuples for cycles that are not there.
    yield from read_jobs(jobs)


def read_jobs(jobs: list[UnreadFile]) -> Iterator[Batch]:
    collector = Collector()
    for job in jobs:
        path, counted = stored_path(job.cursor.path), 0
        try:
            for cursor in _read(job, collector):
                is_done = cursor.stamp == job.stamp
                read = min(max(cursor.position - job.cursor.position, counted), job.unread)
                collector.batch.bytes_read += (job.unread if is_done else read) - counted
                counted = read
                is_full = len(collector) >= BATCH_REQUESTS
                if is_done or is_full:
                    collector.batch.cursors.append(cursor._replace(path=path))
                if is_full:
                    yield collector.take()
                elif collector.batch.bytes_read > PROGRESS_BYTES:
                    yield Batch(bytes_read=collector.batch.bytes_read)
                    collector.batch.bytes_read = 0
        except FileNotFoundError:
            continue
        except (OSError, sqlite3.Error) as error:
            detail = error.strerror if isinstance(error, OSError) else error
            collector.batch.problems.append(f"Cannot read {path}: {detail}.")
    yield collector.take()


def _read(job: UnreadFile, collector: Collector) -> Iterator[Cursor]:
    if job.backend == "opencode":
        return read_database(job.cursor, job.stamp, collector)
    return read_json_file(PARSERS[job.backend], job.cursor, job.stamp, collector)
