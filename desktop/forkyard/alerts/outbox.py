"""Turns new events into alerts that wait for each target, so that a kill loses none."""

import os
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from forkyard.alerts.causes import KINDS, alert_about, topic_of
from forkyard.alerts.message import Alert
from forkyard.alerts.tables import alert_cursor, alerted, outbox
from forkyard.alerts.windows import open_windows
from forkyard.ledger.queries import read_events
from forkyard.ledger.schema import events
from forkyard.ledger.store import Ledger, Transaction
from forkyard.settings.files import user_settings
from forkyard.system.errors import BadInputError
from forkyard.system.notifications import has_desktop

DESKTOP = "desktop"
KEEP_SECONDS = 24 * 3600
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 5, 600
_MOST_EVENTS = 1000
_NEWS = select(events.c.seq).where(
    events.c.kind.in_(KINDS), events.c.seq > select(alert_cursor.c.seq).scalar_subquery()
)


@dataclass(frozen=True)
class Waiting:
    topic: str
    cause: str
    tries: int
    alert: Alert | None  # None if it is no longer true, or too old.


def collect(ledger: Ledger) -> bool:
    """Returns whether an alert now waits. While the settings are invalid, the events wait."""
    with ledger.read() as db:
        if not db.scalar(_NEWS.limit(1)):
            return False
    try:
        settings = user_settings()
    except BadInputError:
        return False
    windows, targets = open_windows(), [str(n + 1) for n in range(len(settings.alerts))]
    if settings.window.notifications and (windows or has_desktop(os.environ)):
        targets.append(DESKTOP)
    with ledger.write() as tx:
        topics = _new_topics(tx) if targets else []
        tx.db.execute(update(alert_cursor).values(seq=select(func.max(events.c.seq)).label("seq")))
        return any([_post(tx, topic, targets, windows) for topic in topics])  # noqa: C419


def _new_topics(tx: Transaction) -> list[str]:
    after = tx.db.scalar(select(alert_cursor.c.seq)) or 0
    news = read_events(tx.db, after=after, kinds=KINDS, newest_first=True, limit=_MOST_EVENTS)
    recent = (each for each in reversed(news) if each.envelope.at > tx.now - KEEP_SECONDS)
    return [*filter(None, dict.fromkeys(topic_of(tx.db, each) for each in recent))]


def _post(tx: Transaction, topic: str, targets: list[str], looked_at: list[str]) -> bool:
    told = tx.db.scalar(select(alerted.c.cause).where(alerted.c.topic == topic))
    if not (alert := _standing(tx.db, topic)) or alert.cause == told:
        return False
    row = {"topic": topic, "cause": alert.cause}
    tx.db.execute(insert(alerted).prefix_with("OR REPLACE"), row)
    if alert.run_id in looked_at or alert.goal_id in looked_at:
        return False
    rows = [row | {"target": each, "at": tx.now, "due_at": tx.now, "tries": 0} for each in targets]
    tx.db.execute(insert(outbox).prefix_with("OR REPLACE"), rows)
    return True


def _standing(db: Connection, topic: str) -> Alert | None:
    with suppress(BadInputError):  # Its run or goal is gone.
        return alert_about(db, topic)
    return None


def due_times(db: Connection) -> dict[str, float]:
    """By target. A new alert tries a service again at once, and takes the older ones along."""
    times = select(outbox.c.target, func.min(outbox.c.due_at)).group_by(outbox.c.target)
    return {row[0]: row[1] for row in db.execute(times)}


def failing_targets(db: Connection) -> list[str]:
    return list(db.scalars(select(outbox.c.target).where(outbox.c.tries > 0).distinct()))


def waiting_for(db: Connection, target: str, now: float) -> list[Waiting]:
    """Oldest first."""
    found = []
    for row in db.execute(select(outbox).filter_by(target=target).order_by(outbox.c.at)).all():
        alert = _standing(db, row.topic) if now - row.at < KEEP_SECONDS else None
        is_true = alert and alert.cause == row.cause
        found.append(Waiting(row.topic, row.cause, row.tries, alert if is_true else None))
    return found


def take_desktop_alerts(ledger: Ledger) -> list[Alert]:
    """For a window, which shows them itself."""
    with ledger.read() as db:
        if DESKTOP not in due_times(db):
            return []
    with ledger.write() as tx:
        waiting = waiting_for(tx.db, DESKTOP, tx.now)
        tx.db.execute(delete(outbox).filter_by(target=DESKTOP))
    return [each.alert for each in waiting if each.alert]


def remove(ledger: Ledger, target: str, *sent: Waiting) -> None:
    with ledger.write(durable=True) as tx:
        for each in sent:
            tx.db.execute(delete(outbox).where(_is(target, each)))


def put_off(ledger: Ledger, target: str, unsent: list[Waiting]) -> None:
    delay = min(FIRST_RETRY_SECONDS * 2 ** min(unsent[0].tries, 10), LONGEST_RETRY_SECONDS)
    with ledger.write() as tx:
        later = update(outbox).values(due_at=tx.now + delay, tries=outbox.c.tries + 1)
        for each in unsent:
            tx.db.execute(later.where(_is(target, each)))


def _is(target: str, waiting: Waiting) -> ColumnElement[bool]:
    is_same = (outbox.c.topic == waiting.topic) & (outbox.c.cause == waiting.cause)
    return is_same & (outbox.c.target == target)
