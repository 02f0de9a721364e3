"""Codex writes a record of each request. Older versions wrote only running totals."""

from contextlib import suppress
from functools import cached_property
from operator import sub
from pathlib import Path
from typing import Any

from forkyard.system.model_names import in_tier
from forkyard.usage.transcripts.batch import Collector, Counts, Cursor
from forkyard.usage.transcripts.json_files import read_json_file
from forkyard.usage.transcripts.parser import Count, Parser, Shape


class _Usage(Shape):
    input_tokens: Count | None = None  # With both kinds of cached tokens.
    output_tokens: Count | None = None  # With reasoning.
    cached_input_tokens: Count | None = None
    cache_write_input_tokens: Count | None = None

    def figures(self) -> tuple[int, ...]:
        return (
            self.input_tokens or 0,
            self.output_tokens or 0,
            self.cached_input_tokens or 0,
            self.cache_write_input_tokens or 0,
        )


class _Info(Shape):
    total_token_usage: _Usage | None = None
    last_token_usage: _Usage | None = None


class _Settings(Shape):
    service_tier: str | None = None


class _Payload(Shape):
    type: str | None = None
    id: str | None = None
    forked_from_id: str | None = None
    thread_id: str | None = None
    response_id: str | None = None
    model: str | None = None
    cwd: str | None = None
    usage: _Usage | None = None
    thread_token_usage: _Usage | None = None
    info: _Info | None = None
    source: Any = None
    service_tier: str | None = None
    thread_settings: _Settings | None = None


class _Row(Shape):
    type: str | None = None
    timestamp: str | float | None = None
    payload: _Payload | None = None


class _State(Shape):
    session: str | None = None
    ancestor: str | None = None  # The oldest session whose totals this one carries on.
    model: str | None = None
    folder: str | None = None
    totals: tuple[int, ...] | None = None
    has_records: bool = False
    has_turns: bool = False
    tier: str | None = None
    parent: str | None = None  # Set for as long as its rows may be copies of that session's.
    replayed: int = 0  # How far into the parent's totals the copies have come.


class CodexParser(Parser[_Row, _State]):
    row_shape = _Row
    state_shape = _State
    usage_kinds = ("token_usage_record", "token_count")

    def take(self, rows: list[_Row]) -> None:
        state = self.state
        for row in rows:
            if not (payload := row.payload):
                continue
            if payload.type == "token_count":
                if payload.info and not state.has_records:
                    self._take_totals(payload.info, row.timestamp)
            elif payload.thread_settings:
                state.tier = payload.thread_settings.service_tier
            elif row.type == "token_usage_record":
                self._take_record(payload, row.timestamp)
            elif row.type == "turn_context":
                state.model = payload.model or state.model
                state.folder = state.folder or payload.cwd
                state.tier = payload.service_tier or state.tier
                state.has_turns = True
            elif row.type == "session_meta":
                # A fork's own row is followed by copies of those of its ancestors.
                parent = payload.forked_from_id or _spawned_by(payload.source)
                if not state.session:
                    state.session, state.parent = payload.id, parent
                state.ancestor = parent or payload.id
                self.collector.batch.sessions.add(state.session or self.path.stem)
                state.folder = state.folder or payload.cwd

    def _take_record(self, record: _Payload, time: str | float | None) -> None:
        state = self.state
        if not record.usage:
            self.collector.skipped += 1
            return
        used = record.usage.figures()
        is_first, state.has_records = not state.has_records, True
        totals = (record.thread_token_usage or record.usage).figures()
        if is_first and totals == state.totals:
            return  # Its running total came first, and was counted.
        if self._is_replayed(record.response_id, time):
            return
        session = record.thread_id or state.session or self.path.stem
        origin = "codex", session, self._model(record), state.folder
        # Some gateways give every response the same id.
        request_id = f"{record.response_id or f'{session}:{time}'}:{totals}"
        self.collector.add(request_id, origin, time, _counts(used))

    def _take_totals(self, info: _Info, time: str | float | None) -> None:
        state = self.state
        last = info.last_token_usage
        if not info.total_token_usage:
            self.collector.skipped += last is not None
            return
        before, totals = state.totals, info.total_token_usage.figures()
        if totals == before:
            return
        state.totals = totals
        if self._is_replayed(totals, time):
            return
        if before and totals[0] >= before[0] and totals[1] >= before[1]:
            used = tuple(map(sub, totals, before))
            if min(used) < 0:
                used = tuple(max(count, 0) for count in used)
        elif state.ancestor != state.session and not state.has_turns:
            return  # What a fork inherits.
        else:
            # The totals may be a parent's too, or have started again.
            used = last.figures() if last else totals
        if any(used):
            session = state.session or self.path.stem
            origin = "codex", session, self._model(), state.folder
            # With the parent's file gone, copies are told by sharing their ancestor's key.
            owner = (state.ancestor if state.parent else None) or session
            self.collector.add(f"{owner}:{totals}", origin, time, _counts(used))

    def _model(self, record: _Payload | None = None) -> str | None:
        model = (record and record.model) or self.state.model
        return model and in_tier(model, (record and record.service_tier) or self.state.tier)

    def _is_replayed(self, mark: object, time: str | float | None) -> bool:
        """A subagent or a fork starts with copies of its parent's rows, stamped with a new time."""
        state = self.state
        if not state.parent or self._parents_rows is None:
            return False
        rest = enumerate(self._parents_rows[state.replayed :], state.replayed)
        # What the parent did after this row was written cannot have been copied.
        copies = (n for n, (known, at) in rest if known == mark and str(at) <= str(time))
        if (number := next(copies, None)) is None:
            state.parent = None
            return False
        state.replayed = number
        return True

    @cached_property
    def _parents_rows(self) -> list[tuple[object, object]] | None:
        """The response ids and running totals in the parent's file, with their times."""
        names = ("sessions", "archived_sessions")
        home = next((each.parent for each in self.path.parents if each.name in names), None)
        if not (
            home and (path := self.collector.file_ending(home, names, f"-{self.state.parent}"))
        ):
            return None
        marks = _Marks(path, "{}", Collector())
        with suppress(OSError):
            list(read_json_file(lambda *_: marks, Cursor(str(path)), "", marks.collector))
        return marks.found


class _Marks(CodexParser):
    def __init__(self, path: Path, state: str, collector: Collector) -> None:
        super().__init__(path, state, collector)
        self.found: list[tuple[object, object]] = []

    def take(self, rows: list[_Row]) -> None:
        for row in rows:
            if row.payload and row.payload.response_id:
                self.found.append((row.payload.response_id, row.timestamp))
            elif row.payload and row.payload.info and (used := row.payload.info.total_token_usage):
                self.found.append((used.figures(), row.timestamp))


def _spawned_by(source: Any) -> str | None:
    for key in ("subagent", "thread_spawn", "parent_thread_id"):
        source = source.get(key) if isinstance(source, dict) else None
    return source if isinstance(source, str) else None


def _counts(used: tuple[int, ...]) -> Counts:
    # Before Codex had a count of cache writes they were plain input, so none is missing.
    whole_input, output, cache_read, cache_write = used
    return max(whole_input - cache_read - cache_write, 0), output, cache_read, cache_write, None
