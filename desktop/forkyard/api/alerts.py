"""Alerts for an open window to show, and trying the addresses."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from forkyard.alerts import outbox, sending
from forkyard.alerts.message import TEST as TEST
from forkyard.alerts.message import Alert as Alert
from forkyard.alerts.message import summed_up
from forkyard.alerts.windows import note_window
from forkyard.api.requests import request
from forkyard.ledger.store import Ledger
from forkyard.settings.files import usable_settings
from forkyard.settings.schema import MOST_ADDRESSES
from forkyard.system import supervision
from forkyard.system.errors import BadInputError, ForkyardError


@dataclass(frozen=True)
class News:
    alerts: list[Alert]
    failing: list[str]  # The names of the addresses that take no alerts.


@dataclass(frozen=True)
class Tried:
    name: str
    problem: str | None

    def __str__(self) -> str:
        return f"{self.name}: {self.problem or 'sent.'}"


@request
def attend(ledger: Ledger, window: str, looking_at: str) -> News:
    """A window that calls this every few seconds shows the desktop's alerts itself."""
    note_window(window, looking_at)
    if outbox.collect(ledger) and usable_settings().alerts:
        supervision.start_soon()
    with ledger.read() as db:
        failing = outbox.failing_targets(db)
    names = [sending.name_of(usable_settings().alerts, int(target)) for target in failing]
    return News(summed_up(outbox.take_desktop_alerts(ledger)), names)


@request
def try_addresses(addresses: Sequence[str]) -> list[Tried]:
    if len(addresses) > MOST_ADDRESSES:
        raise BadInputError(f"There can be {MOST_ADDRESSES} addresses at most.")

    def tried(number: int, address: str) -> Tried:
        try:
            sending.send(address, TEST)
        except ForkyardError as error:
            return Tried(sending.name_of(addresses, number), str(error))
        return Tried(sending.name_of(addresses, number), None)

    with ThreadPoolExecutor(MOST_ADDRESSES) as pool:
        return list(pool.map(tried, range(1, len(addresses) + 1), addresses))
