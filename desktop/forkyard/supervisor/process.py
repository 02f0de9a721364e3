"""Becomes the data folder's one supervisor. It imports the core only once it is."""

import json
import os
import secrets
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from multiprocessing import connection
from typing import Any, NoReturn

from filelock import BaseFileLock, Timeout

from forkyard.supervisor.desk import Desk
from forkyard.system import folders, loaded_parent, locks, sockets, supervision
from forkyard.system.errors import ForkyardError
from forkyard.system.files import write_atomically

_STOP_SECONDS = 5
_WAITING_KINDS = ("follow", "spares")
Accept = Callable[[], "connection.Connection[Any, Any]"]


def supervise(
    loading: Iterator[object], main: Callable[[], None], announce: Callable[[], None], stays: bool
) -> None:
    """`main` is the command line, which a loaded parent forks after `loading`."""
    os.environ.update(folders.variables())
    os.chdir(sockets.private_folder().parent)
    lock = locks.named_lock(supervision.LOCK)
    if (inherited := _take_over(lock, stays)) is None:
        return
    next(loading)
    say_goodbye = _fork_loaded_parent(loading, main)
    # A successor may hold the database while it waits, so the loop is interrupted for it.
    desk = Desk(secrets.token_hex(16), inherited, lambda: signal.raise_signal(signal.SIGTERM))
    try:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)
        cause = "" if _serve(desk, announce, stays) else "Its data is gone"
    except KeyboardInterrupt:
        cause = "Another Forkyard took over" if desk.is_dismissed else ""
    finally:
        say_goodbye()
    if is_failure := bool(stays and cause):
        print(f"{cause}, so this supervisor stops. Start it again.", file=sys.stderr, flush=True)
    os._exit(is_failure)  # Closing the database would checkpoint it, maybe under another's name.


def stop_if_idle() -> None:
    deadline = time.monotonic() + _STOP_SECONDS
    with locks.named_lock(supervision.STOPPING):
        while (has_workers := _has_waiting_workers()) or locks.is_held(supervision.LOCK):
            if time.monotonic() > deadline:
                raise ForkyardError("The supervisor has work. Let that end, or cancel it, first.")
            if not has_workers:  # They leave first, or they would start another supervisor.
                supervision.send({"hurry": True}, supervision.read_card())
            time.sleep(0.2)


def _has_waiting_workers() -> bool:
    patterns = (f"{supervision.worker_lock(kind, '')}*.lock" for kind in _WAITING_KINDS)
    folder = folders.data("locks")
    return any(locks.is_held(file.stem) for pattern in patterns for file in folder.glob(pattern))


def _serve(desk: Desk, announce: Callable[[], None], stays: bool) -> bool:
    """False if the data folder was deleted."""
    from forkyard.api import wire
    from forkyard.api.client import Client
    from forkyard.ledger.store import Ledger
    from forkyard.supervisor.loop import Supervisor

    ledger = Ledger()
    supervision.rest_file().unlink(missing_ok=True)
    desk.answer_api = partial(wire.answer, Client(ledger))
    address, accept = _listen()
    threading.Thread(target=desk.serve, args=(accept,), daemon=True).start()
    card = {"pid": os.getpid(), "release": sockets.release(), "stays": stays}
    card |= {"address": address, "key": desk.key, "folder": os.path.realpath(folders.data_path())}
    write_atomically(supervision.card_file(), json.dumps(card).encode())
    announce()
    importing = threading.Timer(2, wire.requests)  # Once the first work has started.
    importing.daemon = True
    importing.start()
    if Supervisor(ledger, desk, stays=stays).run():
        for file in sockets.private_folder().iterdir():
            file.unlink()
        supervision.note_rest()
    return desk.is_closed


def _take_over(lock: BaseFileLock, stays: bool) -> supervision.Message | None:
    """Returns what the supervisor before has handed over, or None if that one stays."""
    for _ in range(int(supervision.START_SECONDS * 10)):
        with suppress(Timeout):
            lock.acquire(timeout=0.1)
            return {}
        if supervision.send({}, card := supervision.read_card()) is None:
            continue  # It is starting, or leaving.
        if card["release"] < sockets.release() or (stays and not card["stays"]):
            inherited = supervision.dismiss()
            with suppress(Timeout):
                lock.acquire(timeout=supervision.START_SECONDS)
                return inherited
        elif stays:
            raise ForkyardError(f"`forkyard serve` is running already, as process {card['pid']}.")
        else:
            return None
    raise ForkyardError(f"Another process keeps {lock.lock_file} locked. End it, and try again.")


if sys.platform == "win32":

    def _listen() -> tuple[str, Accept]:
        address = rf"\\.\pipe\forkyard-{secrets.token_hex(16)}"
        return address, connection.Listener(address, backlog=64).accept  # type: ignore[return-value]

else:

    def _listen() -> tuple[str, Accept]:
        listener = _bound(address := sockets.path("supervisor"))
        return address, lambda: connection.Connection(listener.accept()[0].detach())

    def _bound(address: str) -> socket.socket:
        listener = socket.socket(socket.AF_UNIX)
        try:
            with suppress(FileNotFoundError):
                os.unlink(address)  # The lock is ours, so it is stale.
            with sockets.short(address) as path:
                listener.bind(path)
        except OSError as error:
            raise ForkyardError(
                f"Cannot make the socket {address}: {error.strerror}. "
                f"Set {folders.HOME_VARIABLE} to a folder on a local disk with room."
            ) from None
        listener.listen(128)
        return listener


if sys.platform == "linux":

    def _fork_loaded_parent(
        loading: Iterator[object], main: Callable[[], None]
    ) -> Callable[[], None]:
        """Returns how to tell it that this process ends on purpose."""
        if loaded_parent.SOCKET_VARIABLE in os.environ:
            return lambda: None
        lifeline, goodbye = os.pipe()
        with _bound(sockets.path("parent")) as listener:
            if not os.fork():
                _be_loaded_parent(listener, lifeline, loading, main)
        os.close(lifeline)

        def say_goodbye() -> None:
            with suppress(OSError):
                os.write(goodbye, b"\0")

        return say_goodbye

    def _be_loaded_parent(
        listener: socket.socket, lifeline: int, loading: Iterator[object], main: Callable[[], None]
    ) -> NoReturn:
        try:
            os.setsid()
            nothing = os.open(os.devnull, os.O_RDWR)
            # The supervisor's lock is among these. They are not closed, as their owners may yet.
            for file in map(int, os.listdir("/proc/self/fd")):
                if file not in (listener.fileno(), lifeline, nothing):
                    os.dup2(nothing, file, inheritable=False)
            loaded_parent.serve(listener, lifeline, loading, main)
            listener.close()
            if not os.read(lifeline, 1):  # It was killed, and no other process may be there.
                supervision.check_on()  # A dying socket still connects, so this wants an answer.
        finally:
            os._exit(0)

else:

    def _fork_loaded_parent(
        loading: Iterator[object], main: Callable[[], None]
    ) -> Callable[[], None]:
        return lambda: None
