"""The first program in a Linux sandbox. It links its loopback to the gateway, answers for names,
and then becomes the command. It runs by its path, so it imports nothing of Forkyard.

Arguments: FORK_PORT SHARES LOCAL_PLACES COMMAND...
"""

import errno
import os
import select
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

GATEWAY, SERVERS = "/run/forkyard/gateway", "/run/forkyard/servers"
PROXY_PORT = 47128
INCOMING = b"INCOMING\r\n\r\n"
LOOK_UP = b"LOOK-UP "
_POLL_SECONDS = 0.2
_EAGER_SECONDS = 60
_MANY_FILES = 10240  # The most that macOS gives.
_MOST_NAMES = 2000


def in_background(work: Callable[..., object], *arguments: object) -> None:
    def quietly() -> None:
        with suppress(OSError, ValueError):  # A connection or a listener was closed.
            work(*arguments)

    threading.Thread(target=quietly, daemon=True).start()


def accept_each(listener: socket.socket, serve: Callable[..., object], *more: object) -> None:
    """Accept connections until the listener is closed. Waits while files or threads are short."""
    while listener.fileno() >= 0:
        try:
            in_background(serve, listener.accept()[0], *more)
        except (OSError, RuntimeError) as error:
            if isinstance(error, OSError) and error.errno in (errno.EBADF, errno.EINVAL):
                return
            time.sleep(_POLL_SECONDS)


def allow_many_files() -> None:
    """A package manager opens hundreds of connections, and each takes two files here."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _MANY_FILES:
            with suppress(OSError, ValueError):
                most = _MANY_FILES if hard < 0 else min(hard, _MANY_FILES)
                resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))


def head_of(connection: socket.socket) -> bytes:
    """An HTTP head, and not a byte more."""
    head = bytearray()
    while not head.endswith(b"\r\n\r\n") and len(head) < 65536 and (byte := connection.recv(1)):
        head += byte
    return bytes(head)


def splice(one: socket.socket, other: socket.socket) -> None:
    """Copy both ways, until both have ended."""

    def copy(source: socket.socket, sink: socket.socket) -> None:
        try:
            while chunk := source.recv(65536):
                sink.sendall(chunk)
            sink.shutdown(socket.SHUT_WR)
        except OSError:
            for each in (source, sink):
                with suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)

    back = threading.Thread(target=copy, args=(other, one), daemon=True)
    back.start()
    copy(one, other)
    back.join()


if sys.platform == "linux":

    def main() -> None:
        port, shares, local_places, *command = sys.argv[1:]
        routes = {("localhost", PROXY_PORT): (GATEWAY, b"")}
        routes |= {("localhost", n): (f"{SERVERS}/{n}", b"!") for n in _shared_servers()}
        for host, _, local in (place.partition(":") for place in local_places.split()):
            routes[host, int(local)] = GATEWAY, _tunnel_to(host, int(local))
        listeners = {_listen(*place): route for place, route in routes.items()}
        own = {number for _, number in routes}
        queries = socket.socket(type=socket.SOCK_DGRAM)
        with suppress(OSError):  # Then only the tools that use the proxy get out.
            queries.bind(("127.0.0.1", 53))
        # Not a pidfd: conda-forge's Python, which the installers carry, has none.
        ended, held_by_command = os.pipe()
        os.set_inheritable(held_by_command, True)
        # Twice, so that the command has no child that it does not know of.
        if not (child := os.fork()):
            os.close(held_by_command)
            if not os.fork():
                in_background(_serve_names, queries, own)
                _forward(listeners, own, int(port), shares == "1", ended)
            os._exit(0)
        os.waitpid(child, 0)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these.
            signal.signal(number, signal.SIG_DFL)
        try:
            os.execv(command[0], command)
        except OSError as error:
            sys.exit(f"{command[0]} cannot start in the sandbox: {error.strerror}.")

    def _tunnel_to(host: str, port: int) -> bytes:
        return f"CONNECT {host}:{port} HTTP/1.1\r\n\r\n".encode()

    def _serve_names(queries: socket.socket, own: set[int]) -> None:
        """Each name gets a loopback address, whose ports lead to it through the gateway."""
        addresses: dict[str, bytes] = {}
        while True:
            query, asker = queries.recvfrom(512)
            with suppress(OSError, IndexError, UnicodeError):
                labels, at = [], 12
                while length := query[at]:
                    labels.append(query[at + 1 : at + 1 + length].decode("ascii").lower())
                    at += 1 + length
                if (name := ".".join(labels)) not in addresses and len(addresses) < _MOST_NAMES:
                    addresses[name] = _stand_in_for(name, len(addresses), own)
                queries.sendto(_answer(query[: at + 5], addresses.get(name, b"")), asker)

    def _stand_in_for(name: str, number: int, own: set[int]) -> bytes:
        if name.endswith(".localhost"):
            return bytes([127, 0, 0, 1])
        address = bytes([127, 77, number // 250, number % 250 + 1])
        with _dial(GATEWAY) as gateway:
            gateway.sendall(LOOK_UP + name.encode() + b"\r\n\r\n")
            ports = list(map(int, head_of(gateway).split()))
        for port in ports:
            with suppress(OSError):  # The command's own server has that port on every address.
                listener = socket.create_server((socket.inet_ntoa(address), port))
                own.add(port)
                in_background(accept_each, listener, _go_out, GATEWAY, _tunnel_to(name, port))
        return address if ports else b""

    def _answer(query: bytes, address: bytes) -> bytes:
        """In the format of RFC 1035. Only a question for an IPv4 address gets a record."""
        has_record = bool(address) and query[-4:-2] == b"\0\1"
        flags = b"\x81\x80" if address else b"\x81\x83"  # The second says "no such name".
        counts = bytes([0, 1, 0, has_record, 0, 0, 0, 0])
        record = b"\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4" + address if has_record else b""
        return query[:2] + flags + counts + query[12:] + record

    def _listen(host: str, port: int) -> socket.socket:
        try:
            return socket.create_server(("127.0.0.1" if host == "localhost" else host, port))
        except OSError as error:
            sys.exit(f"The sandbox cannot forward the port {port}: {error.strerror}.")

    def _dial(path: str) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(path)
        return connection

    def _shared_servers() -> list[int]:
        """The ports of what the fork's set-up or dev command has left running."""
        found = []
        for name in os.listdir(SERVERS):
            with suppress(OSError, ValueError), _dial(f"{SERVERS}/{name}"):
                found.append(int(name))
        return found

    def _forward(
        listeners: dict[socket.socket, tuple[str, bytes]],
        own: set[int],
        port: int,
        shares: bool,
        ended: int,
    ) -> None:
        """Forward connections for as long as any other process is in the sandbox."""
        for number in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), number)
        allow_many_files()
        os.setsid()  # Ctrl+C in a terminal is for the command.
        for listener, route in listeners.items():
            in_background(accept_each, listener, _go_out, *route)
        shared: set[int] = set()
        admitting = threading.Lock()
        watched, pause, started = [ended], _POLL_SECONDS, time.monotonic()
        while _has_company():
            # The command's pipes stay open until this has ended too, so it must not linger.
            if select.select(watched, [], [], pause)[0]:
                watched, pause = [], 0.001  # A process closes its files just before it ends.
                continue
            # Listing the ports is slow, and a shell may stay open all day.
            is_old = watched and time.monotonic() - started > _EAGER_SECONDS
            pause = min(2 * pause, 1 if is_old else _POLL_SECONDS)
            listening = _listening() - own
            if port in listening and admitting.acquire(blocking=False):
                in_background(_admit_browsers, port, admitting)
            for new in listening - shared if shares else ():
                shared.add(new)
                in_background(_share, new)
        os._exit(0)

    def _has_company() -> bool:
        for pid in set(filter(str.isdigit, os.listdir("/proc"))) - {"1", str(os.getpid())}:
            with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as facts:
                if not facts.read().rpartition(b") ")[2].startswith((b"Z", b"X")):
                    return True
        return False

    def _listening() -> set[int]:
        found = set()
        for table in ("/proc/net/tcp", "/proc/net/tcp6"):
            with suppress(OSError), open(table) as lines:
                rows = [line.split() for line in lines]
                found |= {int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == "0A"}
        return found

    def _go_out(client: socket.socket, path: str, opening: bytes) -> None:
        with client, _dial(path) as outside:
            outside.sendall(opening)
            if not opening.startswith(b"CONNECT") or b" 200 " in head_of(outside):
                splice(client, outside)

    def _share(port: int) -> None:
        with suppress(FileNotFoundError):
            os.unlink(f"{SERVERS}/{port}")
        accept_each(socket.create_server(f"{SERVERS}/{port}", family=socket.AF_UNIX), _greet, port)

    def _greet(client: socket.socket, port: int) -> None:
        if client.recv(1):  # Else it only looked whether the server is there.
            _come_in(client, port)

    def _admit_browsers(port: int, admitting: threading.Lock) -> None:
        try:
            while port in _listening():
                outside = _dial(GATEWAY)
                outside.sendall(INCOMING)
                if not outside.recv(1):
                    return
                in_background(_come_in, outside, port)
        finally:
            admitting.release()

    def _come_in(client: socket.socket, port: int) -> None:
        for address in ("127.0.0.1", "::1"):
            with suppress(OSError), socket.create_connection((address, port)) as server:
                splice(client, server)
                break
        client.close()

    if __name__ == "__main__":
        main()
