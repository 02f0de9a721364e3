"""The sandbox on macOS: a Seatbelt profile. The last rule that matches applies."""

import json
from collections.abc import Collection
from pathlib import Path

from forkyard.hosts.sandbox.view import Access, View

_BASE = """
(version 1)
(deny default)
(allow process-exec process-fork sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow user-preference-read file-read-metadata)
(allow file-read* (literal "/") (subpath "/dev"))
(allow file-write* file-ioctl (regex #"^/dev/(null|zero|tty|ptmx|ttys[0-9]+|fd/.*|dtracehelper)$"))
(allow network-bind network-inbound (local ip "localhost:*"))
"""
_SERVICES = (
    *("com.apple.system.opendirectoryd.libinfo", "com.apple.system.notification_center"),
    *("com.apple.system.logger", "com.apple.logd", "com.apple.bsd.dirhelper"),
    *("com.apple.trustd", "com.apple.trustd.agent", "com.apple.FSEvents"),
)
_KEYCHAIN = ("com.apple.SecurityServer", "com.apple.securityd.xpc")
_RULES = {
    Access.HIDDEN: "(deny file-read-data file-write* {0})",
    Access.READ: "(allow file-read* {0}) (deny file-write* {0})",
    Access.WRITE: "(allow file-read* file-write* {0})",
    Access.LOCKED: "(allow file-read* {0}) (deny file-write* {0})",
}


def arguments(view: View, ports: Collection[int], *, keychain: bool) -> list[str]:
    """For `sandbox-exec`, up to the command. It can connect only to these ports of loopback."""
    services = (*_SERVICES, *_KEYCHAIN) if keychain else _SERVICES
    rules = [f'(allow mach-lookup (global-name "{name}"))' for name in services]
    rules += [f'(allow network-outbound (remote ip "localhost:{port}"))' for port in ports]
    rules += [
        _RULES[access].format(f"(subpath {_quoted(path)})")
        for path, access in view.outermost_first()
    ]
    rules += [f"(deny file-write* (literal {_quoted(p)}))" for p in (*view.pinned, *view.covers)]
    return ["-p", "\n".join([_BASE.strip(), *rules]), "--"]


def _quoted(path: Path) -> str:
    return json.dumps(str(path), ensure_ascii=False)
