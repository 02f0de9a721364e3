"""The server's end of a link: it carries out a window's requests, and sends it the changes.

It holds no work. When its link is gone, it finishes the requests that it has begun, and exits.
"""

import asyncio
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import astuple
from functools import partial
from typing import NoReturn

from forkyard.api import wire
from forkyard.api.client import Client
from forkyard.api.encoding import dumps
from forkyard.servers.channel import Channel, Header
from forkyard.servers.receipts import Receipts
from forkyard.system import environment, launcher
from forkyard.system.errors import ForkyardError, explain
from forkyard.system.helper import Helper
from forkyard.system.supervision import REQUEST_LIMIT, check_size

# sshd may never learn that a laptop was closed.
PATIENCE_SECONDS = 120


def serve_link(window: str, link: int) -> NoReturn:
    environment.use_login_shell()  # So that an agent which is installed later is found.
    receipts = Receipts(window, link)
    wire.requests()
    channel = Channel(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"), REQUEST_LIMIT)
    # No child may read the link, write to it or hold it open.
    with open(os.devnull, "rb") as nothing, launcher.log_file().open("ab") as log:
        for number, file in enumerate((nothing, log, log)):
            os.dup2(file.fileno(), number)
    Bridge(Client(), channel, receipts).run()
    os._exit(0)


class Bridge:
    def __init__(self, core: Client, channel: Channel, receipts: Receipts) -> None:
        self._core, self._channel, self._receipts = core, channel, receipts
        self._helpers: defaultdict[int, Helper] = defaultdict(Helper)
        self._working: list[threading.Thread] = []
        self._is_closed = False

    def run(self) -> None:
        self._channel.send({"is_new": self._receipts.is_new, **_clock()})
        for header, body in self._channel.messages(PATIENCE_SECONDS, _clock):
            self._take(header, body)
        for helper in self._helpers.values():
            helper.stop()
        for thread in self._working:
            thread.join()
        if self._is_closed:
            self._receipts.forget_all()

    def _take(self, header: Header, body: bytes) -> None:
        match header:
            case {"request": int(number), "once": once, "helper": key}:
                helper = None if key is None else self._helpers[key]
                thread = _started(partial(self._answer, number, body, once, helper))
                self._working = [*filter(threading.Thread.is_alive, self._working), thread]
            case {"cancel": int(number)}:
                self._receipts.cancel(number)
            case {"received": numbers}:
                for number in numbers:
                    self._receipts.forget(int(number))
            case {"stop": key} if key in self._helpers:
                self._helpers.pop(key).stop()
            case {"follow": int(after)}:
                _started(partial(self._follow, after))
            case {"close": True}:
                self._is_closed = True

    def _answer(self, number: int, request: bytes, once: bool, helper: Helper | None) -> None:
        told: object = None

        def progress(*step: object) -> None:
            nonlocal told
            if self._receipts.is_cancelled(number):
                raise ForkyardError("Cancelled.")
            if step != told:
                told = step
                self._channel.send({"progress": number}, dumps(step))

        carry_out = partial(wire.answer, self._core, request, progress, helper)
        try:
            check_size(request)
            answer = self._receipts.once(number, carry_out) if once else carry_out()
        except (ForkyardError, OSError) as error:
            answer = dumps({"error": ForkyardError(explain(error))})
        if answer:
            self._channel.send({"answer": number}, answer)

    def _follow(self, after: int) -> None:
        send = self._channel.send
        following = partial(
            self._core.follow,
            after,
            lambda batch: send({"events": [*map(astuple, batch)]}),
            lambda error: send({"trouble": explain(error)}),
        )
        try:
            asyncio.run(following())
        except Exception as error:
            send({"trouble": explain(error)})


def _clock() -> Header:
    return {"now": time.time()}


def _started(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread
