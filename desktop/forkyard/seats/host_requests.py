"""Asks the user about a host that a command in the sandbox wants, once for each run."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

from forkyard.ledger.envelope import FORKYARD
from forkyard.ledger.store import Ledger
from forkyard.presence import asks, rules
from forkyard.seats.events import Noticed
from forkyard.system.errors import ForkyardError

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 60.0


class HostRequests:
    """A Referee. Refusals show in the conversation of `seat`."""

    def __init__(
        self, ledger: Ledger, project_id: str, agent: str, run_id: str | None, seat: str | None
    ) -> None:
        self._ledger, self._project_id, self._agent = ledger, project_id, agent
        self._run_id, self._seat = run_id, seat
        self._turns: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._decided: dict[str, bool] = {}
        self._told: set[str] = set()

    def allows(self, host: str, still_wanted: Callable[[], bool]) -> bool:
        with self._turns[host]:  # A tool opens many connections at once.
            try:
                if not self._decided.get(host):
                    self._decided[host] = self._decide(host, still_wanted)
            except ForkyardError as error:
                log.warning("Nobody could be asked about %s: %s", host, error)
            return self._decided.get(host, False)

    def refused(self, host: str, why: str) -> None:
        if self._seat and host not in self._told:
            self._told.add(host)
            with suppress(ForkyardError):
                notice = Noticed(text=f"The sandbox refused {host}: {why}.")
                self._ledger.append(notice, self._seat)

    def _decide(self, host: str, still_wanted: Callable[[], bool]) -> bool:
        with self._ledger.read() as db:
            if rules.is_allowed(db, self._project_id, asks.NETWORK, host, self._run_id):
                return True
            earlier = self._run_id and asks.earlier_ask(db, self._run_id, asks.NETWORK, host)
        if host in self._decided:
            return False
        request = asks.Ask("permission", asks.NETWORK, host)
        ask = earlier or asks.ask(
            self._ledger, self._agent, request, project_id=self._project_id, run_id=self._run_id
        )
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self._answer(ask) and still_wanted() and time.monotonic() < deadline:
            time.sleep(0.1)
        if not self._answer(ask):
            with suppress(ForkyardError):  # The user has just answered.
                asks.answer(self._ledger, ask, asks.Answer("deny"), actor=FORKYARD)
        return bool((answer := self._answer(ask)) and answer.decision != "deny")

    def _answer(self, ask: str) -> asks.Answer | None:
        with self._ledger.read() as db:
            return asks.answer_of(db, ask)
