"""A process that has done Forkyard's imports, and forks a child for each command that it is sent.

The child takes its caller's arguments, environment, folder, streams and limits. This is for Linux
only: forking is unsafe on macOS, and Windows has none. Every command imports this module first, so
it imports little.
"""

import atexit
import gc
import json
import os
import select
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any, NoReturn

from forkyard.system import sockets

SOCKET_VARIABLE = "FORKYARD_LOADED_PARENT"  # Names one to use, as the tests share one.
_ANSWER_SECONDS = 10

callers: set[int] = set()  # In a child that runs a command: the process that handed it over.


class Child:
    """A forked command, with as much of Popen as its starter needs."""

    def __init__(self, link: socket.socket, pid: int) -> None:
        self._link, self.pid = link, pid
        self.returncode: int | None = None

    def wait(self) -> int:
        """Its exit status. Any signal that ends it counts as a kill."""
        status = -9
        with self._link, suppress(ConnectionError):
            while said := self._link.recv(1):
                status = said[0]
        self.returncode = status
        return status


if sys.platform == "linux":
    import fcntl
    import resource
    import struct
    import termios

    _FORWARDED = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
    _RIGHTS = ("Uid", "Gid", "Groups", "CapEff", "CapBnd", "NoNewPrivs", "Seccomp")
    _LIMITS = [getattr(resource, name) for name in dir(resource) if name.startswith("RLIMIT_")]

    def fork_command(
        arguments: Sequence[str],
        environment: Mapping[str, str],
        folder: str,
        streams: Sequence[int],
        *,
        attached: bool = False,
    ) -> Child | None:
        """None if no loaded parent takes it. An `attached` child dies with this process."""
        if sockets.is_replaced():
            return None
        request = {
            "program": _program(),
            "arguments": arguments,
            "environment": dict(environment),
            "encodings": [stream and stream.encoding for stream in (sys.stdin, sys.stdout)],
            "attached": attached,
        }
        link = socket.socket(socket.AF_UNIX)
        try:
            link.settimeout(_ANSWER_SECONDS)
            with sockets.short(os.environ.get(SOCKET_VARIABLE) or sockets.path("parent")) as path:
                link.connect(path)
            place = os.open(folder, os.O_PATH)
            try:
                socket.send_fds(link, [b"\0"], [*streams, place])
            finally:
                os.close(place)
            link.sendall(json.dumps(request).encode() + b"\n")
            pid = int(link.recv(32))
            link.sendall(b"\0")  # Without this the child leaves, so that nothing is done twice.
        except (OSError, ValueError):
            link.close()
            return None
        link.settimeout(None)
        return Child(link, pid)

    def hand_over(arguments: Sequence[str]) -> None:
        """Have a loaded parent run this process's command, and exit as it does. Or else return."""
        # The child has no other open file of ours, and no job control to keep it off the keyboard.
        names_a_file = any("/dev/fd/" in each or "/proc/self/" in each for each in arguments)
        if names_a_file or not (sys.stdin and sys.stdout and sys.stderr) or _is_in_background():
            return
        if not (child := fork_command(arguments, os.environ, ".", (0, 1, 2), attached=True)):
            return
        last = signal.SIGKILL

        def forward(number: int, _frame: object = None) -> None:
            nonlocal last
            last = signal.Signals(number) if number in _FORWARDED else last
            with suppress(ProcessLookupError):
                os.kill(child.pid, number)

        def suspend(*_: object) -> None:
            forward(signal.SIGSTOP)
            os.kill(os.getpid(), signal.SIGSTOP)
            with suppress(termios.error):
                termios.tcdrain(0)  # After `bg`, this stops again until `fg`.
            forward(signal.SIGCONT)

        for number in (*_FORWARDED, signal.SIGTSTP):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, suspend if number == signal.SIGTSTP else forward)
        if (status := child.wait()) < 0:
            with suppress(OSError):
                signal.signal(last, signal.SIG_DFL)
            os.kill(os.getpid(), last)
        os._exit(status)

    def _is_in_background() -> bool:
        try:
            return os.tcgetpgrp(0) != os.getpgrp()
        except OSError:
            return False

    def serve(
        listener: socket.socket, lifeline: int, loading: Iterator[object], main: Callable[[], None]
    ) -> None:
        """Fork `main` for each caller, until `lifeline` can be read. Idle time goes to `loading`.

        Call this in a process with no other thread and no open database.
        """
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        own = _program(), _standing(os.getpid())
        while True:
            for _ in loading:
                if select.select([listener.fileno(), lifeline], [], [], 0)[0]:
                    break
            if lifeline in select.select([listener.fileno(), lifeline], [], [])[0]:
                return
            gc.freeze()  # A child's collector would copy every page that it looks at.
            with suppress(OSError), listener.accept()[0] as link:
                if not os.fork():
                    try:
                        listener.close()
                        os.close(lifeline)
                        if _become_caller(link, own):
                            _run(main, link)
                    finally:
                        os._exit(1)

    def _program() -> list[object]:
        return [sys.executable, __file__, sys.getfilesystemencoding(), *sockets.release()]

    def _standing(pid: int) -> list[object]:
        """A process's user, namespaces and confinement. A child could not take these over."""
        with open(f"/proc/{pid}/status") as status:
            rights = [line for line in status if line.partition(":")[0] in _RIGHTS]
        spaces = [os.readlink(f"/proc/{pid}/ns/{name}") for name in ("mnt", "net", "user")]
        # The parent's imports would count against a cap on memory.
        caps = [resource.prlimit(pid, cap) for cap in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
        return [*rights, *spaces, *caps]

    def _become_caller(link: socket.socket, own: object) -> bool:
        caller = struct.unpack("3i", link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
        *streams, folder = socket.recv_fds(link, 1, 4)[1]
        with link.makefile("rb") as lines:
            request: dict[str, Any] = json.loads(lines.readline())
        if (request["program"], _standing(caller)) != own:
            return False
        os.setsid()
        os.fchdir(folder)
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
        for received in (*streams, folder):
            os.close(received)
        for limit in _LIMITS:
            resource.setrlimit(limit, resource.prlimit(caller, limit))
        os.setpriority(os.PRIO_PROCESS, 0, os.getpriority(os.PRIO_PROCESS, caller))
        with open(f"/proc/{caller}/status") as status:
            os.umask(next(int(line.split()[1], 8) for line in status if line.startswith("Umask")))
        for number in (*_FORWARDED, signal.SIGCHLD):
            signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        _reset_interpreter(request)
        link.sendall(b"%d" % os.getpid())
        if not link.recv(1):
            return False
        if request["attached"]:
            callers.add(caller)
            # The kernel sends the signal once the link closes.
            fcntl.fcntl(link, fcntl.F_SETOWN, os.getpid())
            fcntl.fcntl(link, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(link, fcntl.F_SETFL, os.O_ASYNC)
            return not select.select([link], [], [], 0)[0]
        return True

    def _reset_interpreter(request: dict[str, Any]) -> None:
        """Renew what Python derived from the parent's environment and streams."""
        import tempfile

        os.environ.clear()
        os.environ.update(request["environment"])
        time.tzset()
        tempfile.tempdir = None
        sys.argv[1:] = request["arguments"]
        reads, writes = request["encodings"]
        sys.stdin = open(0, encoding=reads, closefd=False)  # noqa: SIM115
        sys.stdout = open(1, "w", encoding=writes, closefd=False)  # noqa: SIM115
        sys.stderr = open(2, "w", 1, encoding=writes, closefd=False)  # noqa: SIM115
        vars(sys).update(__stdin__=sys.stdin, __stdout__=sys.stdout, __stderr__=sys.stderr)
        with open("/proc/self/comm", "w", errors="replace") as name:  # For `ps` and `top`.
            name.write(" ".join(["fy", *takewhile(str.isalpha, request["arguments"][:2])])[:15])

    def _run(main: Callable[[], None], link: socket.socket) -> NoReturn:
        status = 1
        try:
            main()
            status = 0
        except SystemExit as end:
            status = int(end.code or 0)
        except BaseException:
            sys.excepthook(*sys.exc_info())
        finally:
            atexit._run_exitfuncs()
            for stream in (sys.stdout, sys.stderr):
                with suppress(OSError, ValueError):
                    stream.flush()
            with suppress(OSError):
                link.sendall(bytes([status & 0xFF]))
            os._exit(status)
