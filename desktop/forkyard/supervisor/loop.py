"""The supervisor's one loop: ask the services what is due, and see that it has a worker."""

import logging
import math
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from sqlalchemy import func, select

from forkyard.ledger import versions
from forkyard.ledger.store import Ledger, driver_of
from forkyard.presence.tick import tick
from forkyard.runs.events import RunWarned
from forkyard.runs.records import get_run
from forkyard.runs.status import RunStatus
from forkyard.runs.tables import runs
from forkyard.settings.toml_text import user_file
from forkyard.supervisor.desk import Desk, Loan
from forkyard.supervisor.services import SERVICES, Job
from forkyard.system import launcher, locks
from forkyard.system.errors import ForkyardError, explain
from forkyard.system.logs import rotate_logs
from forkyard.system.supervision import worker_lock
from forkyard.upkeep.logs import trim_logs

log = logging.getLogger(__name__)

IDLE_SECONDS = 50.0
REMINDER_SECONDS = 3.0  # A new supervisor gives those who wait this long to lend it their own.
LOST = (
    "The environment of the command that asked for this was lost when Forkyard's supervisor "
    "stopped. It goes on with that of the command or window that started the supervisor."
)
_FREE_STARTS = 3  # A worker that ends with its job still due is started this often without delay.
_ASKED_SECONDS = 10.0
_TRIM_SECONDS = 3600
# An agent's stream makes nothing due.
_NEWS = """
    SELECT max(seq), max(kind NOT LIKE 'seat.%' AND kind NOT LIKE 'usage.%')
    FROM events WHERE seq > ?
"""
_NEXT_RESUME = select(func.min(runs.c.resume_at)).where(runs.c.status == RunStatus.WAITING)


@dataclass
class Attempt:
    process: launcher.Started
    at: float
    number: int  # In a row, for a job that stayed due.

    def may_follow(self, now: float) -> bool:
        delay = 0 if self.number < _FREE_STARTS else min(2 ** (self.number - _FREE_STARTS), 60)
        return self.process.returncode is not None and now - self.at >= delay


class Supervisor:
    def __init__(self, ledger: Ledger, desk: Desk, *, stays: bool) -> None:
        self._ledger, self._desk, self._stays = ledger, desk, stays
        self._attempts: dict[tuple[str, str], Attempt] = {}
        self._began = self._needed_at = self._next_look = time.monotonic()
        self._next_trim = self._began + 15  # After the work that it was started for has begun.
        self._seq, self._settings_at = ledger.last_seq(), 0
        self._has_jobs = self._has_work = False  # A job that only waits for a time is no work.
        # Seconds between looks. The ledger is asked for news ten times as often.
        self._rhythm = 1.0
        self._problems: dict[str, str] = {}

    def run(self) -> bool:
        """True if it ended because nothing was to be done."""
        desk = self._desk
        while not self._ledger.was_deleted():
            is_called, hurried_at = desk.news.is_set(), desk.hurried_at
            desk.news.clear()
            with self._isolated("The ledger"):
                if is_called:  # A caller lends its environment before it commits.
                    with self._ledger.write():
                        pass
                if self._has_news() or is_called or time.monotonic() >= self._next_look:
                    self.look()
            with desk.guard:
                idle = time.monotonic() - max(self._needed_at, desk.called_at)
                is_hurried = is_called and hurried_at > max(desk.called_at, time.monotonic() - 2)
                is_idle = idle > IDLE_SECONDS and not (self._stays or self._has_jobs)
                if (is_idle or (is_hurried and not self._has_work)) and not desk.is_closed:
                    desk.is_closed = True
                    return not (self._problems or self._has_jobs)
            desk.news.wait(self._rhythm / 10)
        return False

    def _has_news(self) -> bool:
        with self._ledger.read() as db:
            seq, matters = driver_of(db).execute(_NEWS, (self._seq,)).fetchone()
        self._seq, before = seq or self._seq, self._settings_at
        with suppress(OSError):
            self._settings_at = os.stat(user_file()).st_mtime_ns
        return bool(matters) or self._settings_at != before

    def look(self) -> None:
        began, jobs = time.monotonic(), defaultdict[tuple[str, str], list[Job]](list)
        os.environ.update(self._desk.desktop)  # This process may have started before the login.
        with self._ledger.read() as db:
            versions.require_current(driver_of(db).execute(versions.QUERY).fetchone()[0])
            for name, service in SERVICES.items():
                with self._isolated(name):
                    for job in service(self._ledger, db):
                        jobs[job.kind, job.key].append(job)
            resume_at = db.scalar(_NEXT_RESUME.where(runs.c.resume_at > self._ledger.clock()))
        needed = {key: {s for job in parts for s in job.subjects} for key, parts in jobs.items()}
        due = [key for key, parts in jobs.items() if any(job.is_due for job in parts)]
        with self._isolated("Starting a worker"):
            for key in due:
                self._attend(key, needed[key])
            self._start_asked()
        rotate_logs()
        if began >= self._next_trim:
            self._next_trim = began + _TRIM_SECONDS
            with self._isolated("Logs"):
                trim_logs(self._ledger)
        with self._isolated("Presence"):
            tick(self._ledger)
        self._desk.forget_all_but(set[str]().union(*needed.values()))
        for key in self._attempts.keys() - set(due):
            if self._attempts[key].process.returncode is not None:
                del self._attempts[key]
                self._desk.failures.pop(key, None)
                self._show(" ".join(key), None)
        is_busy = bool(due or self._desk.asked) or any(
            locks.is_held(worker_lock(*key)) for key in jobs if not jobs[key][0].is_quiet
        )
        if jobs or self._has_jobs:
            self._needed_at, self._has_jobs = time.monotonic(), bool(jobs)
        times = [job.due_at for parts in jobs.values() for job in parts]
        self._has_work = None in times
        self._rhythm = 1 if is_busy else 10 if jobs else 30
        soonest = min(filter(None, (resume_at, *times)), default=math.inf)
        pause = min(self._rhythm, soonest - self._ledger.clock())
        self._next_look = began + pause

    def _attend(self, key: tuple[str, str], subjects: set[str]) -> None:
        now, last = time.monotonic(), self._attempts.get(key)
        if key[0] == "merge":  # Its worker borrows each entry's environment in turn.
            self._stand_in_for_merges(subjects)
        if last and last.process.returncode and last.number >= _FREE_STARTS:
            why = self._desk.failures.get(key) or f"See {launcher.log_file()}."
            self._show(
                " ".join(key), f"The worker for {key[1]} keeps failing, and is retried. {why}"
            )
        if (last and not last.may_follow(now)) or locks.is_held(worker_lock(*key)):
            return
        if loan := self._desk.loan_for(subjects) or self._stand_in():
            is_again = last and now - last.at < 120
            self._start(key, loan, last.number + 1 if last and is_again else 1)

    def _stand_in(self) -> Loan | None:
        if time.monotonic() - self._began < REMINDER_SECONDS:
            return None
        return Loan(0, launcher.own_environment(), LOST)

    def _stand_in_for_merges(self, run_ids: set[str]) -> None:
        for run_id in run_ids:
            if self._desk.loan_for([run_id]):
                continue
            with self._ledger.read() as db:
                goal_id = get_run(db, run_id).goal_id
            if loan := self._desk.loan_for([goal_id or ""]) or self._stand_in():
                if loan.note:
                    self._ledger.append(RunWarned(text=loan.note), run_id)
                self._desk.keep(run_id, loan)

    def _start_asked(self) -> None:
        """The worker before it may be just ending, so each waits a moment for its turn."""
        with self._desk.guard:
            for key, loan in list(self._desk.asked.items()):
                last = self._attempts.get(key)
                is_starting = last and last.process.returncode is None
                is_free = not (is_starting or locks.is_held(worker_lock(*key)))
                if is_free or abs(time.time() - loan.lent_at) > _ASKED_SECONDS:
                    del self._desk.asked[key]
                if is_free:
                    self._start(key, loan, 1)

    def _start(self, key: tuple[str, str], loan: Loan, number: int) -> None:
        note = ("--note", loan.note) if loan.note else ()
        process = launcher.start_detached(
            *("worker", key[0], *note, "--", key[1]),
            environment=loan.environment,
            on_exit=self._desk.news.set,
        )
        self._attempts[key] = Attempt(process, time.monotonic(), number)

    @contextmanager
    def _isolated(self, name: str) -> Iterator[None]:
        """Log and show what fails in this block, so that the other services go on."""
        try:
            yield
        except Exception as error:
            if name not in self._problems:
                log.warning("%s failed.", name, exc_info=not isinstance(error, ForkyardError))
            self._show(name, f"{name}: {explain(error)}")
        else:
            self._show(name, None)

    def _show(self, name: str, problem: str | None) -> None:
        self._problems = {n: text for n, text in self._problems.items() if n != name}
        self._problems |= {name: problem} if problem else {}
        self._desk.problems = self._problems
