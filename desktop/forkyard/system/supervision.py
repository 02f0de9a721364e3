"""What other processes say to the supervisor, and how they start one.

A request is one JSON object on a connection of its own. The supervisor learns of work from the
ledger. From here it gets only what must not be stored: its callers' environments.
"""

import json
import os
import re
import socket
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from multiprocessing import AuthenticationError, connection
from pathlib import Path
from typing import Any

from forkyard.system import folders, launcher, sockets
from forkyard.system.environment import DETACHED_VARIABLE
from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.system.files import decode_text

Message = dict[str, Any]
LOCK = "supervisor"
STOPPING = "stopping"  # The lock of `forkyard serve --stop`.
START_SECONDS = 45.0
ANSWER_SECONDS = 15.0
WATCH_SECONDS = 1.0
REQUEST_LIMIT = 16_000_000  # Also of one to another machine.
_GONE = (OSError, EOFError, ValueError, AuthenticationError)

_started: dict[Path, launcher.Started] = {}


def check_size(request: bytes) -> None:
    if len(request) > REQUEST_LIMIT:
        raise BadInputError(f"That is too much to send: the limit is {REQUEST_LIMIT // 10**6} MB.")


def card_file() -> Path:
    """Has the supervisor's pid, release and address, and the key that both sides must know."""
    return Path(sockets.path("supervisor.json"))


def rest_file() -> Path:
    """A file that exists in a new data folder, and after a supervisor left for want of work."""
    return Path(sockets.path("at-rest"))


def worker_lock(kind: str, key: str) -> str:
    """The name of the lock that a worker holds for as long as it lives."""
    return re.sub(r"[^\w.-]", "_", f"worker-{kind}-{key}")


def lend_environment(subjects: Collection[str]) -> None:
    """Have the work on these runs, goals or seats done with this process's environment."""
    try:
        _insist({"lend": list(subjects), "environment": launcher.own_environment()})
    except (ForkyardError, OSError):
        if DETACHED_VARIABLE not in os.environ:  # A worker's outcome matters more.
            raise


def start_worker(kind: str, key: str) -> None:
    """For a worker that the ledger does not call for. It is not started again if it dies."""
    _insist({"start": [kind, key], "environment": launcher.own_environment()})


def environments_of(subjects: Collection[str]) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = _insist({"borrow": list(subjects)})["environments"]
    return found


class Watch:
    """For whoever waits for work: it replaces a supervisor that died."""

    def __init__(self) -> None:
        self._began = time.monotonic()
        self._due, self._problems = self._began + WATCH_SECONDS, list[str]()

    def pause(self) -> None:
        """Until the next look at the ledger. A long wait needs no quick ones."""
        time.sleep(min(0.03 + (time.monotonic() - self._began) / 50, 0.25))

    def problems(self, subjects: Collection[str] = ()) -> list[str]:
        """What the supervisor cannot do. Call this as often as is handy."""
        if time.monotonic() >= self._due:
            self._problems, self._due = check_on(subjects), time.monotonic() + WATCH_SECONDS
        return self._problems


def check_on(subjects: Collection[str] = ()) -> list[str]:
    """Returns the supervisor's problems. A new one is lent this environment for `subjects`."""
    if not os.path.exists(folders.data_path() / "ledger.db"):
        raise ForkyardError(f"The data in {folders.data_path()} was deleted.")
    if subjects:
        reply = _insist({"remind": list(subjects), "environment": launcher.own_environment()})
    else:
        reply = send({}) or (_insist({}) if _is_missed() else {})
    return list(reply.get("problems", []))


def revive() -> None:
    """Start a supervisor, and do not wait, if the last one may have left work standing."""
    if _is_missed():
        start_soon()


def start_soon() -> None:
    """Start a supervisor without waiting. The caller that needs it reports any failure."""
    with suppress(ForkyardError, OSError):
        if link := _connect(_current_card()):
            link.close()
        else:
            _start()


def ask(message: bytes) -> bytes | None:
    """The answer to a request of the API, if a supervisor of this release is up."""
    with suppress(ForkyardError):
        if read_card().get("release") == sockets.release():
            reply = send({"api": message.decode()}, patience=3)
            return str(reply["answer"]).encode() if reply and "answer" in reply else None
    return None


def dismiss() -> Message:
    """Have the supervisor leave. Its workers go on. Returns what a successor takes over."""
    return send({"leave": True}, read_card()) or {}


@contextmanager
def kept_away() -> Iterator[None]:
    """No supervisor runs meanwhile, and the next command starts one."""
    from forkyard.system.locks import named_lock

    dismiss()
    with named_lock(LOCK).acquire(timeout=START_SECONDS):
        rest_file().unlink(missing_ok=True)
        yield


def should_leave() -> bool:
    """For a worker that mostly waits. It makes way for an upgrade, and for `serve --stop`."""
    from forkyard.system.locks import is_held

    return sockets.is_replaced() or is_held(STOPPING)


def note_rest() -> None:
    (sockets.private_folder() / rest_file().name).touch()


def read_card() -> Message:
    with suppress(OSError, ValueError):
        card = dict(json.loads(card_file().read_bytes()))
        if card.get("folder") == os.path.realpath(folders.data_path()):  # It may be a copy.
            return card
    return {}


def send(
    request: Message, card: Message | None = None, patience: float | None = None
) -> Message | None:
    """None if no supervisor is up, or only one of an older release."""
    card, patience = card or _current_card(), patience or ANSWER_SECONDS
    check_size(message := json.dumps(request).encode())
    if not (link := _connect(card)):
        return None

    def wait() -> None:
        if not link.poll(patience):
            raise ForkyardError(
                f"Forkyard's supervisor (process {card['pid']}) does not answer. "
                "End it, and try again: no work is lost."
            )

    with link, suppress(*_GONE):
        wait()
        connection.answer_challenge(link, key := card["key"].encode())
        connection.deliver_challenge(link, key)
        link.send_bytes(message)
        wait()
        return dict(json.loads(link.recv_bytes()))
    return None


def _current_card() -> Message:
    card = read_card()
    return card if card.get("release", []) >= sockets.release() else {}


def _connect(card: Message) -> "connection.Connection[Any, Any] | None":
    with suppress(KeyError, *_GONE):
        address = card["address"]
        if sys.platform == "win32":
            return connection.Client(address)  # type: ignore[return-value]
        with socket.socket(socket.AF_UNIX) as link, sockets.short(address) as path:
            link.settimeout(ANSWER_SECONDS)
            link.connect(path)
            link.settimeout(None)
            return connection.Connection(link.detach())
    return None


def _is_missed() -> bool:
    if not os.path.exists(folders.data_path() / "ledger.db"):
        return False
    return not os.path.exists(rest_file()) or _may_have_a_new_schedule()


def _may_have_a_new_schedule() -> bool:
    """One that was written into the settings while no supervisor was up."""
    with suppress(OSError):
        if (file := folders.config() / "config.toml").stat().st_mtime > rest_file().stat().st_mtime:
            return file.is_file() and "schedules" in decode_text(file.read_bytes(), "replace")
    return False


def _insist(request: Message) -> Message:
    deadline, started = time.monotonic() + START_SECONDS, None
    while (reply := send(request)) is None:
        if started and (started.returncode or 0) > 0:
            last = launcher.log_file().read_bytes()[-1000:].decode(errors="replace").strip()
            cause = last.rpartition("\n")[2].removeprefix("Error: ")
            raise ForkyardError(f"Forkyard's supervisor did not start. {cause}")
        if time.monotonic() > deadline:
            raise ForkyardError(f"Forkyard's supervisor did not start. See {launcher.log_file()}.")
        if started and started.returncode is not None:
            time.sleep(0.2)  # It gave way to another, which is still starting.
        started = _start()
        time.sleep(0.01)
    return reply


def _start() -> launcher.Started:
    sockets.private_folder()
    started = _started.get(home := folders.data_path())
    if not started or started.returncode is not None:
        started = _started[home] = launcher.start_detached("serve", "--on-demand")
    return started
