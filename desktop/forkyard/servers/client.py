"""A client whose core is on a server. While the link is down its requests wait, and it redials."""

import asyncio
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Any
from urllib.parse import urlsplit

from forkyard import api
from forkyard.api import wire
from forkyard.api.client import Client
from forkyard.api.encoding import loads
from forkyard.api.requests import Progress, Request
from forkyard.ledger.envelope import Envelope
from forkyard.servers.channel import Header
from forkyard.servers.link import Link, free_port
from forkyard.servers.receipts import UNKNOWN_FATE
from forkyard.servers.server import LinkError, Server
from forkyard.system.errors import ForkyardError, explain
from forkyard.system.helper import Helper, HelperStoppedError
from forkyard.system.supervision import check_size

PATIENCE_SECONDS = 10.0
LONGEST_PAUSE_SECONDS = 10.0
_PROGRESS_SECONDS = 0.1


@dataclass
class _Pending:
    header: Header
    request: bytes
    is_sent: bool = False
    step: list[Any] | None = None
    stopped_by: Exception | None = None
    outcome: bytes | ForkyardError = b""
    ended: threading.Event = field(default_factory=threading.Event)


class ServerHelper(Helper):
    """Stands for a helper on the server. Its own process does what needs nothing from there."""

    def __init__(self, key: int, stop_there: Callable[[int], None]) -> None:
        super().__init__()
        self.key, self._stop_there = key, stop_there

    def stop(self) -> None:
        super().stop()
        self._stop_there(self.key)


class ServerClient(Client):
    def __init__(self, server: Server) -> None:
        super().__init__()
        self.server, self.server_name = server, server.name
        self.on_change: Callable[[], None] = lambda: None  # Of `problem`, on any thread.
        self._window = secrets.token_hex(8)
        self._numbers, self._links = count(1), count(1)
        self._guard = threading.Condition()
        self._link: Link | None = None
        self._dialling: Link | None = None
        self._keeper: threading.Thread | None = None
        self._pending: dict[int, _Pending] = {}
        self._received: list[int] = []
        self._forwards: dict[tuple[str, int], int] = {}
        self._after: int | None = None
        self._deliver: Callable[[list[Envelope]], None] = lambda _: None
        self._report: Callable[[Exception], None] = lambda _: None
        self._clock_offset = 0.0
        self._is_leaving = False
        self._hurry = threading.Event()

    def connect(self) -> None:
        """Blocks. Only this first link raises its failure: later ones are tried again."""
        link = self._dial()
        self._keeper = threading.Thread(target=self._keep, args=(link,), daemon=True)
        self._keeper.start()

    def perform(
        self,
        request: Request[..., Any],
        arguments: dict[str, Any],
        progress: Progress | None,
        helper: Helper | None,
    ) -> Any:
        if helper and request in (api.diffs.guess_colours, api.diffs.colour_snippets):
            return super().perform(request, arguments, progress, helper)
        number, key = next(self._numbers), helper.key if isinstance(helper, ServerHelper) else None
        once = not helper and "db" not in request.supplied  # The others only read.
        header = {"request": number, "once": once, "helper": key}
        pending = _Pending(header, wire.message_of(request, arguments))
        check_size(pending.request)
        with self._guard:
            if self._is_leaving and not self._link:
                raise self._closed()
            self._pending[number] = pending
            self._send_request(pending)
        while not pending.ended.wait(_PROGRESS_SECONDS if progress else None):
            try:
                if progress and pending.step is not None and not pending.stopped_by:
                    progress(*pending.step)
            except Exception as error:
                pending.stopped_by = error
                self._send({"cancel": number})
        if isinstance(pending.outcome, ForkyardError):
            raise pending.outcome
        try:
            return wire.result_of(request, pending.outcome)
        except ForkyardError as error:
            raise pending.stopped_by or error from None

    def helper(self) -> Helper:
        return ServerHelper(next(self._numbers), self._stop_helper)

    def now(self) -> float:
        return time.time() + self._clock_offset

    async def follow(
        self,
        after: int,
        deliver: Callable[[list[Envelope]], None],
        report: Callable[[Exception], None],
    ) -> None:
        with self._guard:
            self._after, self._deliver, self._report = after, deliver, report
            self._send({"follow": after})
        try:
            await asyncio.Event().wait()
        finally:
            with self._guard:
                self._after = None

    def reachable(self, address: str) -> str:
        """Its port is forwarded for as long as this client is open."""
        parts = urlsplit(address)
        target = parts.hostname or "localhost", parts.port or 80
        port = self._forwards.get(target) or free_port(target[1])
        with self._guard:
            if target not in self._forwards:
                self._forwards[target] = port
                # ssh takes its ports as it starts. A new link costs no request.
                if link := self._link:
                    self._link = None
                    link.channel.close()
            self._guard.wait_for(lambda: self._link or self.problem or self._is_leaving)
            if not self._link:
                raise LinkError(f"The link to {self.server.name} is down.")
        return parts._replace(netloc=f"localhost:{self._forwards[target]}").geturl()

    def retry_now(self) -> None:
        self._hurry.set()

    def stop_waiting(self) -> None:
        with self._guard:
            self._is_leaving = True
            self._guard.notify_all()
            if not self._link:
                self._end_all(lambda _: True, self._closed())
            if self._dialling:
                self._dialling.channel.close()
        self._hurry.set()

    def close(self) -> None:
        self.stop_waiting()
        with self._guard:
            self._send({"close": True})
            link, self._link = self._link, None
        if link:
            link.channel.close()
        if self._keeper:
            self._keeper.join()

    def _keep(self, link: Link | None) -> None:
        while link:
            for header, body in link.channel.messages(PATIENCE_SECONDS, self._acknowledge):
                with self._guard:
                    self._take(header, body)
            with self._guard:
                is_dropped, self._link = self._link is link, None
                if self._is_leaving:
                    self._end_all(lambda _: True, self._closed())
            if is_dropped:
                self._tell("The connection dropped.")
            link.close(patience=1 if self._is_leaving else 0)
            link = self._redial()

    def _redial(self) -> Link | None:
        pause = 0.5
        while not self._is_leaving:
            self._hurry.clear()
            try:
                return self._dial()
            except (ForkyardError, OSError) as error:
                self._tell(explain(error))
            self._hurry.wait(pause := min(2 * pause, LONGEST_PAUSE_SECONDS))
        return None

    def _dial(self) -> Link:
        forwards = dict(self._forwards)
        self._dialling = link = Link(self.server, self._window, next(self._links), forwards)
        try:
            wire.requests()  # They load while the bridge's do.
            if self._is_leaving:
                raise self._closed()
            greeting = link.greeting()
        except BaseException:
            self._dialling = None
            link.close()
            raise
        with self._guard:
            self._link, self._dialling = link, None
            self._take(greeting, b"")
            if greeting["is_new"]:  # The receipts are gone.
                self._end_all(lambda p: p.is_sent and p.header["once"], LinkError(UNKNOWN_FATE))
            if self._after is not None:
                self._send({"follow": self._after})
            for pending in self._pending.values():
                self._send_request(pending)
            if forwards != self._forwards or self._is_leaving:
                self._link = None
                link.channel.close()
        self._tell("")
        return link

    def _take(self, header: Header, body: bytes) -> None:
        match header:
            case {"answer": number} if number in self._pending:
                self._end(number, body)
            case {"progress": number} if number in self._pending:
                self._pending[number].step = loads(body)
            case {"events": rows} if self._after is not None:
                self._after = rows[-1][0]
                self._deliver([Envelope(*row) for row in rows])
            case {"trouble": words} if self._after is not None:
                self._report(ForkyardError(words))
            case {"now": now}:
                self._clock_offset = now - time.time()

    def _acknowledge(self) -> Header:
        with self._guard:
            received, self._received = self._received, []
        return {"received": received}

    def _send(self, header: Header, body: bytes = b"") -> None:
        with self._guard:
            if self._link:
                self._link.channel.send(header, body)

    def _send_request(self, pending: _Pending) -> None:
        pending.is_sent |= bool(self._link)
        if pending.stopped_by:
            self._send({"cancel": pending.header["request"]})
        self._send(pending.header, pending.request)

    def _stop_helper(self, key: int) -> None:
        with self._guard:
            self._send({"stop": key})
            self._end_all(lambda p: p.header["helper"] == key, HelperStoppedError("Stopped."))

    def _end(self, number: int, outcome: bytes | ForkyardError) -> None:
        pending = self._pending.pop(number)
        pending.outcome = outcome
        pending.ended.set()
        if pending.header["once"] or pending.stopped_by:
            self._received.append(number)

    def _end_all(self, which: Callable[[_Pending], bool], error: ForkyardError) -> None:
        for number in [n for n, pending in self._pending.items() if which(pending)]:
            self._end(number, error)

    def _tell(self, problem: str) -> None:
        with self._guard:
            is_news, self.problem = problem != self.problem, problem
            self._guard.notify_all()
            if is_news and not self._is_leaving:
                with suppress(RuntimeError):  # Its listener is gone.
                    self.on_change()

    def _closed(self) -> LinkError:
        return LinkError(f"The link to {self.server.name} is closed.")
