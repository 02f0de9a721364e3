"""Answers other processes, and holds what they have told it. It never waits for the database."""

import json
import logging
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from multiprocessing import AuthenticationError, connection
from typing import Any, NamedTuple

from forkyard.system.notifications import BUS_VARIABLE
from forkyard.system.supervision import ANSWER_SECONDS, REQUEST_LIMIT, Message

log = logging.getLogger(__name__)

KEEP_SECONDS = 60.0  # A loan outlasts its job, as the next step may follow at once.
_NO_REQUEST = (ValueError, TypeError, RecursionError)


class Loan(NamedTuple):
    """A caller's environment. It is kept in memory only."""

    lent_at: float
    environment: dict[str, str]
    note: str = ""  # Set if it stands in for one that was lost.


class Desk:
    def __init__(self, key: str, inherited: Message, leave: Callable[[], None]) -> None:
        self.key, self._leave = key, leave
        self.news = threading.Event()
        self.problems: dict[str, str] = {}
        self.failures: dict[tuple[str, str], str] = {}  # What workers said as they failed.
        self.asked: dict[tuple[str, str], Loan] = {}  # Workers that the ledger does not call for.
        self.desktop: dict[str, str] = {}  # How the last caller that had a desktop reached it.
        self.answer_api: Callable[[bytes], bytes] | None = None
        self.is_dismissed = self.is_closed = False
        self.called_at = time.monotonic()
        self.hurried_at = 0.0  # When it was last asked to exit if it is idle.
        self.guard = threading.RLock()
        self._loans = {name: Loan(*loan) for name, loan in inherited.get("loans", {}).items()}
        self._needed_at: dict[str, float] = {}

    def serve(self, accept: "Callable[[], connection.Connection[Any, Any]]") -> None:
        while True:
            try:
                threading.Thread(target=self._talk, args=(accept(),), daemon=True).start()
            except (OSError, RuntimeError) as error:  # Out of files or threads, for now.
                log.warning("A connection was not taken: %s", error)
                time.sleep(1)

    def loan_for(self, subjects: Collection[str]) -> Loan | None:
        with self.guard:
            found = [self._loans[each] for each in subjects if each in self._loans]
        return max(found, key=lambda loan: loan.lent_at, default=None)

    def keep(self, subject: str, loan: Loan) -> None:
        with self.guard:
            self._loans[subject], self._needed_at[subject] = loan, time.monotonic()

    def forget_all_but(self, subjects: Collection[str]) -> None:
        now = time.monotonic()
        with self.guard:
            needed = {s: now if s in subjects else self._needed_at.get(s, now) for s in self._loans}
            self._needed_at = {s: at for s, at in needed.items() if now - at < KEEP_SECONDS}
            self._loans = {subject: self._loans[subject] for subject in self._needed_at}

    def _talk(self, link: "connection.Connection[Any, Any]") -> None:
        with link, suppress(OSError, EOFError, AuthenticationError, *_NO_REQUEST):
            connection.deliver_challenge(link, self.key.encode())
            connection.answer_challenge(link, self.key.encode())
            if not link.poll(ANSWER_SECONDS):
                return
            request = dict(json.loads(link.recv_bytes(REQUEST_LIMIT)))
            if "api" in request and self.answer_api:
                answer = self.answer_api(request["api"].encode()).decode()
                link.send_bytes(json.dumps({"answer": answer}).encode())
                return
            with self.guard:  # Once it is closed, the caller gets no answer and starts another.
                if not self.is_closed:
                    try:
                        link.send_bytes(json.dumps(self._reply(request)).encode())
                    finally:
                        if self.is_dismissed:
                            self._leave()
                            self.news.set()

    def _reply(self, request: Message) -> Message:
        loan = Loan(time.time(), request.get("environment", {}))
        if bus := loan.environment.get(BUS_VARIABLE):
            self.desktop = {BUS_VARIABLE: bus}
        match request:
            case {"leave": True}:
                self.is_dismissed = self.is_closed = True
                return {"loans": self._loans}
            case {"hurry": True}:
                self.hurried_at = time.monotonic()
                self.news.set()
            case {"borrow": subjects}:
                known = filter(self._loans.__contains__, subjects)
                return {"environments": {each: self._loans[each].environment for each in known}}
            case {"remind": subjects}:
                for subject in (each for each in subjects if each not in self._loans):
                    self.keep(subject, loan)
            case {"failed": [kind, key], "why": why}:
                self.failures[kind, key] = why
            case {"lend": subjects}:
                for subject in subjects:
                    self.keep(subject, loan)
            case {"start": [kind, key]}:
                self.asked[kind, key] = loan
        if "lend" in request or "start" in request:
            self.called_at = time.monotonic()
            self.news.set()
        return {"problems": list(self.problems.values())}
