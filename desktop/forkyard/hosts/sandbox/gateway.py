"""The only way out of the sandbox: an HTTP proxy in this process, for one command."""

import base64
import re
import selectors
import socket
import threading
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from urllib.parse import SplitResult, unquote, urlsplit

from forkyard.hosts.access import Referee
from forkyard.hosts.sandbox.inside import (
    INCOMING,
    LOOK_UP,
    accept_each,
    allow_many_files,
    head_of,
    in_background,
    splice,
)
from forkyard.hosts.sandbox.network import LOOPBACK, Network, Verdict, canonical, entry_for

_CONNECT_SECONDS = 30
_HOP_HEADERS = re.compile(rb"(?im)^(proxy-[\w-]+|connection|keep-alive):.*\n")
_NAME = re.compile(r"[a-z0-9._:-]{1,253}")
_PRIVATE = "it is a private address. To reach it, list it in sandbox.hosts or sandbox.local_ports"


class _RefusedError(Exception):
    pass


class Gateway:
    """`environment` is the user's, for their own proxy. `port` is the fork's."""

    def __init__(
        self,
        listener: socket.socket,
        network: Network,
        referee: Referee | None,
        environment: Mapping[str, str],
        port: int | None,
    ) -> None:
        self._listener, self._network, self._referee = listener, network, referee
        self._proxies = {name.lower(): value for name, value in sorted(environment.items())}
        self._port = port
        self._browsers: socket.socket | None = None
        self._closed = threading.Event()
        allow_many_files()
        in_background(accept_each, listener, self._serve)

    def close(self) -> None:
        self._closed.set()
        for listener in filter(None, (self._listener, self._browsers)):
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)  # Wakes the thread that accepts.
            listener.close()

    def _serve(self, client: socket.socket) -> None:
        with client, ExitStack() as stack:
            head = head_of(client)
            if head == INCOMING:
                self._let_browser_in(client)
                return
            if head.startswith(LOOK_UP):
                name = canonical(head.removeprefix(LOOK_UP).strip().decode("ascii", "replace"))
                ports = self._network.direct_ports(name) if _NAME.fullmatch(name) else []
                client.sendall(b"%s\r\n\r\n" % " ".join(map(str, ports)).encode())
                return
            try:
                server = stack.enter_context(self._open(client, head))
            except _RefusedError as error:
                _answer(client, "403 Forbidden", f"Forkyard's sandbox refused {error}.")
            except (OSError, ValueError) as error:
                _answer(client, "502 Bad Gateway", f"Forkyard's proxy could not connect: {error}")
            else:
                splice(client, server)

    def _open(self, client: socket.socket, head: bytes) -> socket.socket:
        line, _, headers = head.partition(b"\r\n")
        method, target, version = line.decode("ascii").split()
        is_tunnel = method == "CONNECT"
        address = urlsplit(f"https://{target}" if is_tunnel else target)
        host, port = canonical(address.hostname or ""), address.port or (443 if is_tunnel else 80)
        if not _NAME.fullmatch(host):
            raise ValueError("the request names no host")
        self._require_permission(host, port)
        proxy = self._users_proxy(address.scheme, host, port)
        server = self._connect(host, port, proxy)
        if is_tunnel and not proxy:
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            return server
        # From what was checked, so that the user's proxy cannot read another host into it.
        checked = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        path = address._replace(scheme="", netloc="").geturl() or "/"
        target = checked if is_tunnel else f"http://{checked}{path}" if proxy else path
        # The next request on this connection could be for another host.
        more = "" if is_tunnel else "Connection: close\r\n"
        opening = f"{method} {target} {version}\r\n{more}{_sign_in(proxy)}"
        server.sendall(opening.encode() + _HOP_HEADERS.sub(b"", headers))
        if proxy and not is_tunnel:
            _send_body_only(client, server, headers)
        return server

    def _require_permission(self, host: str, port: int) -> None:
        entry = entry_for(host, port)
        match self._network.verdict(host, port):
            case Verdict.REFUSE_QUIETLY:
                raise _RefusedError(f"{entry}: it takes telemetry")
            case Verdict.REFUSE_PRIVATE:
                raise self._refusal(entry, _PRIVATE)
            case Verdict.ASK if self._is_own_registry(host, port):
                pass
            case Verdict.ASK if not (self._referee and self._referee.allows(entry, self._is_open)):
                raise self._refusal(entry, "it is not in sandbox.hosts, and nobody allowed it")

    def _is_own_registry(self, host: str, port: int) -> bool:
        """Whether it is a registry in the user's own network. A public one may take uploads."""
        with suppress(OSError):
            if self._network.may_be_private(host, port):
                return not Network().usable(host, port, _addresses(host, port))
        return False

    def _is_open(self) -> bool:
        return not self._closed.is_set()

    def _refusal(self, entry: str, why: str) -> _RefusedError:
        if self._referee:
            self._referee.refused(entry, why)
        return _RefusedError(f"{entry}: {why}")

    def _users_proxy(self, scheme: str, host: str, port: int) -> SplitResult | None:
        chosen = self._proxies.get(f"{scheme}_proxy") or self._proxies.get("all_proxy")
        exempt = [e.strip().lstrip("*.") for e in self._proxies.get("no_proxy", "").split(",")]
        names = (host, f"{host}:{port}")
        is_exempt = any(f".{name}".endswith(f".{e}") for e in exempt if e for name in names)
        if not chosen or is_exempt or host == LOOPBACK or self._proxies.get("no_proxy") == "*":
            return None
        proxy = urlsplit(chosen if "://" in chosen else f"http://{chosen}")
        if proxy.scheme != "http":
            raise ValueError(f"your own proxy speaks {proxy.scheme}, and only http is supported")
        return proxy

    def _connect(self, host: str, port: int, proxy: SplitResult | None) -> socket.socket:
        try:
            resolved = _addresses(host, port)
        except socket.gaierror:
            if not proxy:  # Behind a proxy, names often resolve only there.
                raise
            resolved = []
        usable = self._network.usable(host, port, resolved)
        if resolved and not usable:
            raise self._refusal(entry_for(host, port), _PRIVATE)
        # To the address that was checked: a second look-up could give another.
        places = [(proxy.hostname, proxy.port or 80)] if proxy else [(a, port) for a in usable]
        for place in places[:-1]:
            with suppress(OSError):
                return _connection(place)
        return _connection(places[-1])

    def _let_browser_in(self, inside: socket.socket) -> None:
        """A server in the sandbox listens on the fork's port, and waits for one connection."""
        if self._port and self._is_open():
            self._browsers = self._browsers or socket.create_server(("127.0.0.1", self._port))
            with selectors.DefaultSelector() as selector:  # `select` ends at 1,024 files.
                for each in (inside, self._browsers):
                    selector.register(each, selectors.EVENT_READ)
                ready = [key.fileobj for key, _ in selector.select()]
            if inside in ready:
                self._browsers.close()  # The server has ended.
                self._browsers = None
                return
            with self._browsers.accept()[0] as browser:
                inside.sendall(b"!")
                splice(browser, inside)


def _addresses(host: str, port: int) -> list[str]:
    return [str(each[4][0]) for each in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]


def _connection(place: tuple[str | None, int]) -> socket.socket:
    made = socket.create_connection(place, _CONNECT_SECONDS)
    made.settimeout(None)
    return made


def _sign_in(proxy: SplitResult | None) -> str:
    if not (proxy and proxy.username):
        return ""
    pair = unquote(f"{proxy.username}:{proxy.password or ''}").encode()
    return f"Proxy-Authorization: Basic {base64.b64encode(pair).decode()}\r\n"


def _send_body_only(client: socket.socket, server: socket.socket, headers: bytes) -> None:
    """The user's proxy might serve a second request, which nobody has checked."""
    if re.search(rb"(?im)^transfer-encoding:", headers):
        raise ValueError("a request in chunks cannot go through your own proxy; use https")
    length = re.search(rb"(?im)^content-length:\s*(\d+)", headers)
    left = int(length[1]) if length else 0
    while left and (chunk := client.recv(min(left, 65536))):
        server.sendall(chunk)
        left -= len(chunk)
    while chunk := server.recv(65536):
        client.sendall(chunk)
    server.shutdown(socket.SHUT_RDWR)


def _answer(client: socket.socket, status: str, text: str) -> None:
    body = f"{text}\n".encode()
    head = f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    client.sendall(head.encode() + body)
