"""Which hosts a command in the sandbox may reach. Pure rules."""

import ipaddress
import re
import socket
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from urllib.parse import urlsplit

LOOPBACK = "localhost"
_USUAL_PORTS = {"http": 80, "https": 443}
_TRANSLATED = ipaddress.ip_network("64:ff9b::/96")

# Clash, sing-box and Surge answer every name from this range, and route by the name.
_STAND_INS = ipaddress.ip_network("198.18.0.0/15")
_NEVER_PUBLIC = re.compile(r"[^.]*|.*\.(invalid|test|example|local|localhost)")
# Tools download from these in the middle of a check. None takes an upload, or fetches on demand.
DOWNLOAD_ONLY = (
    *("repo.maven.apache.org", "repo1.maven.org", "plugins-artifacts.gradle.org"),
    *("index.crates.io", "static.crates.io", "pypi.org", "files.pythonhosted.org"),
)
# A company's name server may lead these to its mirror. Nobody else can choose their address.
_USUAL_REGISTRIES = (
    *DOWNLOAD_ONLY,
    *("registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com", "rubygems.org"),
    *("proxy.golang.org", "sum.golang.org", "plugins.gradle.org", "services.gradle.org"),
    *("index.rubygems.org", "conda.anaconda.org", "api.nuget.org", "repo.packagist.org"),
)


class Verdict(Enum):
    ALLOW = auto()
    ASK = auto()
    REFUSE_QUIETLY = auto()
    REFUSE_PRIVATE = auto()


@dataclass(frozen=True)
class Network:
    """An entry is a host, with an optional `*.` before it and `:port` after it."""

    listed: Sequence[str] = ()
    registries: Sequence[str] = ()  # One at a public address is asked for, like any host.
    telemetry: Sequence[str] = ()

    def verdict(self, host: str, port: int) -> Verdict:
        if _matches(self.listed, host, port) or (host in DOWNLOAD_ONLY and port == 443):
            return Verdict.ALLOW
        if _matches(self.telemetry, host, port):
            return Verdict.REFUSE_QUIETLY
        if _is_private_name(host) and not self.may_be_private(host, port):
            return Verdict.REFUSE_PRIVATE
        return Verdict.ASK

    def may_be_private(self, host: str, port: int) -> bool:
        return _matches((*self.listed, *self.registries), host, port)

    def usable(self, host: str, port: int, addresses: Iterable[str]) -> list[str]:
        """The name's addresses that may be reached. A public name can have a private one."""
        if self.may_be_private(host, port) or (host in _USUAL_REGISTRIES and port == 443):
            return list(addresses)
        return [each for each in addresses if is_public(each) or _stands_in(each, host)]

    def direct_ports(self, name: str) -> list[int]:
        """Where a tool that ignores the proxy can reach it. With none, the name is not found."""
        if not (named := self.ports_of(name)) and _NEVER_PUBLIC.fullmatch(name):
            return []
        return sorted({*_USUAL_PORTS.values(), *filter(None, named)})

    def ports_of(self, name: str) -> list[int | None]:
        """The port of each entry that names the host. None stands for any port."""
        entries = map(_split, (*self.listed, *self.registries))
        return [port for pattern, port in entries if _is_like(pattern, name)]

    @property
    def local_ports(self) -> list[int]:
        return [port for host, port in self.local_places if host == LOOPBACK]

    @property
    def local_places(self) -> list[tuple[str, int]]:
        """The ports of this machine's loopback addresses that may be reached."""
        entries = map(_split, (*self.listed, *self.registries))
        is_local = re.compile(rf"{LOOPBACK}|127(\.\d+){{3}}").fullmatch
        return sorted({(host, port) for host, port in entries if port and is_local(host)})


def is_public(address: str) -> bool:
    parsed = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(parsed, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(parsed.packed[-4:]) if parsed in _TRANSLATED else None
        parsed = parsed.ipv4_mapped or parsed.sixtofour or translated or parsed
    return parsed.is_global and not parsed.is_multicast


def canonical(host: str) -> str:
    host = host.lower().strip("[]").removesuffix(".")
    return LOOPBACK if host in ("127.0.0.1", "::1") else host


def entry_for(host: str, port: int) -> str:
    """How a request names the host."""
    shown = f"[{host}]" if ":" in host else host
    is_usual = port in _USUAL_PORTS.values() and host != LOOPBACK
    return shown if is_usual else f"{shown}:{port}"


def hosts_in(text: str) -> list[str]:
    """An entry for each web address in the text."""
    found = []
    for address in re.findall(r"""https?://[^\s"'<>,|{}$]+""", text):
        with suppress(ValueError):
            if (parts := urlsplit(address)).hostname:
                port = parts.port or _USUAL_PORTS[parts.scheme]
                found.append(entry_for(canonical(parts.hostname), port))
    return list(dict.fromkeys(found))


def _stands_in(address: str, host: str) -> bool:
    with suppress(OSError):
        socket.inet_aton(host)  # It knows every way to write an address as a number.
        return False
    return ":" not in host + address and ipaddress.ip_address(address) in _STAND_INS


def _is_private_name(host: str) -> bool:
    try:
        return not is_public(host)
    except ValueError:
        return host == LOOPBACK or host.endswith(f".{LOOPBACK}")


def _split(entry: str) -> tuple[str, int | None]:
    found = re.fullmatch(r"(\[.*\]|[^:]*):(\d+)", entry)
    return (canonical(found[1]), int(found[2])) if found else (canonical(entry), None)


def _matches(entries: Iterable[str], host: str, port: int) -> bool:
    pairs = map(_split, entries)
    return any(_is_like(name, host) and only_port in (None, port) for name, only_port in pairs)


def _is_like(pattern: str, host: str) -> bool:
    return pattern == host or (pattern.startswith("*.") and host.endswith(pattern[1:]))
