"""The sandbox on macOS: a Seatbelt profile.

Of the rules that match, one that names the operation outranks a wildcard, and then the last one
wins. So a path's access is always given and taken away with the same operations.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from forkyard.hosts.sandbox.view import Access, View

_BASE = """
(version 1)
(deny default)
(allow process-exec process-fork sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow sysctl-write (sysctl-name "kern.grade_cputype"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow system-socket (socket-domain AF_UNIX))
(allow system-socket (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))
(allow network-bind network-inbound (local ip "localhost:*"))
"""
# Not the Keychain's: an agent's sign-in is read outside, and handed in as a file.
_SERVICES = (
    *("system.opendirectoryd.libinfo", "system.opendirectoryd.membership", "bsd.dirhelper"),
    *("system.notification_center", "system.logger", "logd", "trustd", "trustd.agent", "FSEvents"),
    *("SystemConfiguration.configd", "SystemConfiguration.DNSConfiguration"),
    "PowerManagement.control",
)
_PREFERENCES = ("cfprefsd.agent", "cfprefsd.daemon")
_DEVICES = r"^/dev/(null|zero|tty|ptmx|ttys[0-9]+|fd/.*|dtracehelper)$"
# Seatbelt takes the use of a Unix socket for a network operation, with a filter of its own.
_SOCKET_END = {"network-bind": "local", "network-inbound": "local", "network-outbound": "remote"}


@dataclass(frozen=True)
class Rule:
    allows: bool
    operation: str
    match: str  # "subpath", "literal" or "regex".
    path: str

    def __str__(self) -> str:
        escaped = self.path.replace("\\", "\\\\").replace('"', '\\"')
        where = f'({self.match} {"#" if self.match == "regex" else ""}"{escaped}")'
        if end := _SOCKET_END.get(self.operation):
            where = f"({end} unix-socket {where})"
        return f"({'allow' if self.allows else 'deny'} {self.operation} {where})"


def arguments(
    view: View, cwd: Path, ports: Collection[int] | None, *, preferences: bool
) -> list[str]:
    """For `sandbox-exec`, up to the command. `ports` are those of loopback; None is for all."""
    services = (*_SERVICES, *_PREFERENCES) if preferences else _SERVICES
    lines = [
        _BASE.strip(),
        *(["(allow user-preference-read)"] if preferences else []),
        *(f'(allow mach-lookup (global-name "com.apple.{name}"))' for name in services),
        *(
            f'(allow network-outbound (remote ip "localhost:{port}"))'
            for port in (["*"] if ports is None else ports)
        ),
        *map(str, path_rules(view, cwd)),
    ]
    return ["-p", "\n".join(lines), "--"]


def path_rules(view: View, cwd: Path) -> Iterator[Rule]:
    yield Rule(True, "file-read*", "subpath", "/dev")
    yield Rule(True, "file-write*", "regex", _DEVICES)
    yield Rule(True, "file-ioctl", "regex", _DEVICES)
    pinned = {*view.pinned, *view.covers}
    for path, access in view.outermost_first():
        given, above = _operations(access), _operations(view.access_above(path))
        for operation in sorted(given ^ above):
            yield Rule(operation in given, operation, "subpath", str(path))
        if access != Access.WRITE and view.access_above(path) == Access.WRITE:
            # Rules go by path, so renaming a folder above this one would lift its rule.
            pinned.update(at for at in path.parents if view.access_above(at) == Access.WRITE)
    for path in sorted(pinned):
        yield Rule(False, "file-write*", "literal", str(path))
    # Claude, Bun and esbuild list each folder above the one that they start in.
    for folder in (*cwd.parents, Path("/")):
        yield Rule(True, "file-read-data", "literal", str(folder))
    yield Rule(True, "file-read-metadata", "subpath", "/")  # To resolve any path.


def _operations(access: Access) -> set[str]:
    if access == Access.WRITE:
        return {"file-read*", "file-write*", *_SOCKET_END}
    return set() if access == Access.HIDDEN else {"file-read*"}
