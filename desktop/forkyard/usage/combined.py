"""Reported and transcript usage as one table, with each request in it once.

An agent that Forkyard starts writes a transcript too, and only Claude Code gives a request the
same id in both. So they are matched by session: what was reported counts, and of the transcript
only what goes beyond that, such as a cancelled turn or a later one in the user's terminal.
"""

import re
from collections import defaultdict
from functools import cache
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    Subquery,
    and_,
    case,
    false,
    func,
    null,
    or_,
    select,
    true,
)

from forkyard.projects.tables import projects
from forkyard.usage.tables import SPLIT_COUNTS, reported_usage, transcript_sums

_reported = reported_usage.c
_sums = transcript_sums.c
# Gemini may report its model as "auto". Where there is a transcript, that counts instead.
_HAS_REAL_MODEL = or_(
    func.coalesce(_reported.model, "").not_like("auto%"),
    func.coalesce(_reported.session, "").not_in(select(transcript_sums.alias().c.session)),
)


def all_usage(db: Connection) -> list[Subquery]:
    """The parts of the combined table. Each has at, backend, folder and the fields of Spent."""
    if db.scalar(select(_reported.session).where(_reported.session.is_not(None)).limit(1)) is None:
        return [_reported_rows(db).subquery(), _all_sums().subquery()]
    return [_reported_rows(db).subquery(), *_transcript_parts()]


def time_span(db: Connection) -> tuple[float, float] | None:
    """The times of the first and the last usage."""
    ends = [
        select(end(c.at)).scalar_subquery()
        for c in (_reported, _sums)
        for end in (func.min, func.max)
    ]
    times = [at for at in db.execute(select(*ends)).one() if at is not None]
    return (min(times), max(times)) if times else None


def _reported_rows(db: Connection) -> Select[*tuple[Any, ...]]:
    counts = [_reported[name] for name in SPLIT_COUNTS]
    return select(
        *(_reported.at, _reported.backend, _reported.model, _reported.band),
        _path_of(_reported.project).label("folder"),
        *counts,
        null().label("cache_write_1h"),
        *(_reported.total, _reported.approximate, _reported.cost_usd),
    ).where(_is_not_an_import_with_transcripts(db), _HAS_REAL_MODEL)


@cache
def _transcript_parts() -> tuple[Subquery, Subquery]:
    sessions = select(_reported.session).where(_reported.session == _sums.session, _HAS_REAL_MODEL)
    return _all_sums().where(~sessions.exists()).subquery(), _beyond_reported().subquery()


def _all_sums() -> Select[*tuple[Any, ...]]:
    return select(
        *(_sums.at, _sums.backend, _sums.model, _sums.band, _sums.folder),
        *(_sums[name] for name in SPLIT_COUNTS),
        *(
            _sums.cache_write_1h,
            null().label("total"),
            false().label("approximate"),
            _sums.cost_usd,
        ),
    )


def _beyond_reported() -> Select[*tuple[Any, ...]]:
    """The reported amounts are taken from a session's earliest sums. This is what is left."""
    amounts = (*SPLIT_COUNTS, "cost_usd")
    sessions = (
        select(
            _reported.session,
            func.min(_reported.backend).label("backend"),
            func.min(_reported.project).label("project"),
            *(func.sum(_reported[name]).label(name) for name in amounts),
        )
        .where(_reported.session.in_(select(_sums.session)), _HAS_REAL_MODEL)
        .group_by(_reported.session)
        .subquery()
    )

    def left_of(name: str) -> ColumnElement[Any]:
        in_order = (_sums.at, _sums.band, _sums.id)
        so_far = func.sum(_sums[name]).over(partition_by=_sums.session, order_by=in_order)
        beyond = so_far - func.coalesce(sessions.c[name], 0)
        return func.max(0, func.min(_sums[name], beyond))

    # With no reported cost to take away, the sum's own would count the reported requests again.
    cost = case((sessions.c.cost_usd.is_not(None), left_of("cost_usd")))
    left = (
        select(
            *(_sums.at, sessions.c.backend, _sums.model, _sums.band),
            func.coalesce(_path_of(sessions.c.project), _sums.folder).label("folder"),
            *(left_of(name).label(name) for name in SPLIT_COUNTS),
            _sums.cache_write_1h,
            null().label("total"),
            false().label("approximate"),
            cost.label("cost_usd"),
        )
        .join_from(sessions, transcript_sums, sessions.c.session == _sums.session)
        .subquery()
    )
    return select(left).where(or_(*(left.c[name] > 0 for name in SPLIT_COUNTS)))


def _path_of(project: ColumnElement[Any]) -> ColumnElement[Any]:
    return select(projects.c.path).where(projects.c.id == project).scalar_subquery()


def _is_not_an_import_with_transcripts(db: Connection) -> ColumnElement[bool]:
    """An ostraka run names no session, but its agents worked in a folder named after it.

    Where their transcripts were read, those count in its place, as they are more exact.
    """
    places = select(_sums.backend, _sums.folder).where(_sums.folder.op("GLOB")("*T??????Z"))
    runs = defaultdict(list)
    for backend, folder in db.execute(places.distinct()):
        runs[backend].append(re.split(r"[/\\]", folder)[-1])
    imported = _reported.session.is_(None) & _reported.run.is_not(None)
    covered = (
        and_(imported, _reported.backend.contains(backend), _reported.run.in_(names))
        for backend, names in runs.items()
    )
    return and_(true(), *(~each for each in covered))
