"""The sandbox on Linux: namespaces of its own, with only the view's files mounted."""

import os
import re
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from forkyard.hosts.sandbox.network import Network
from forkyard.hosts.sandbox.view import Access, View

_TMP = Path("/tmp")

_NAMESPACES = ("--unshare-all", "--unshare-user", "--cap-drop", "ALL")
_SYSTEM_MOUNTS = ("--dev", "/dev", "--proc", "/proc")
# The sandbox's own network lets anyone listen on 53, 80 and 443. bwrap writes that from a pipe.
_LOW_PORTS = ("--file", "9", "/proc/sys/net/ipv4/ip_unprivileged_port_start")
_WITH_PIPE = ("/bin/sh", "-c", 'exec /usr/bin/env "$@" 9<<END\n0\nEND', "sh")


def start(program: str, environment: Mapping[str, str]) -> list[str]:
    """`bwrap` with its namespaces, and with low ports where the system allows that."""
    plain = [program, *_NAMESPACES, *_SYSTEM_MOUNTS]
    # The shell drops these, such as npm_config_@scope:registry.
    odd = [f"{name}={value}" for name, value in environment.items() if not name.isidentifier()]
    return [*_WITH_PIPE, "--", *odd, *plain, *_LOW_PORTS] if _has_low_ports(program) else plain


@cache
def _has_low_ports(program: str) -> bool:
    trial = [
        *_WITH_PIPE,
        program,
        *_NAMESPACES,
        "--ro-bind",
        "/",
        "/",
        *_SYSTEM_MOUNTS,
        *_LOW_PORTS,
    ]
    with suppress(OSError, subprocess.SubprocessError):
        command = [*trial, "/bin/sh", "-c", ":"]
        subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60, check=True
        )
        return True
    return False


def system_files(network: Network, home: str | None) -> dict[str, str]:
    """What the sandbox has in place of the system's files, by their path."""
    own = socket.gethostname()
    local = re.findall(r"(?m)^[ \t]*127\.0\.[01]\.1\s([^#\n]*)", _text("/etc/hosts"))
    # A listed name must reach the name server, which leads it out through the gateway.
    names = [name for line in local for name in line.split() if not network.ports_of(name)]
    files = {
        "/etc/hosts": f"127.0.0.1 localhost {own} {' '.join(names)}\n::1 localhost\n",
        "/etc/resolv.conf": "nameserver 127.0.0.1\n",
    }
    if home and sys.platform != "win32":
        import pwd

        with suppress(KeyError):  # Java and ssh take the home folder from here, not from HOME.
            user = pwd.getpwuid(os.getuid())
            line = ":".join(map(str, (user.pw_name, "x", *user[2:5], home, user.pw_shell)))
            files["/etc/passwd"] = f"{line}\n{_text('/etc/passwd')}"
    return {os.path.realpath(path): text for path, text in files.items() if os.path.exists(path)}


def _text(path: str) -> str:
    with suppress(OSError):
        return os.fsdecode(Path(path).read_bytes())
    return ""


def arguments(view: View, cwd: str) -> list[str]:
    """What follows `start`, up to the command."""
    # Not --die-with-parent: a server that a set-up started outlives its worker.
    words = ["--tmpfs", str(_TMP)]
    masks: list[str] = []
    for path, access in view.outermost_first():
        above = view.access_above(path)
        if access == Access.HIDDEN:
            # Under /tmp, a write to a hidden folder would seem to work.
            if above != Access.HIDDEN or _TMP in path.parents:
                words += _mask(path, masks)
        elif access != above:
            words += ["--bind" if access == Access.WRITE else "--ro-bind", str(path), str(path)]
            if access == Access.WRITE:
                words += _pins(view, path)
    for link, target in view.links.items():
        if view.access_above(link) == Access.HIDDEN:
            words += ["--symlink", target, str(link)]
    for path, shown in view.covers.items():
        words += ["--ro-bind", str(shown), str(path)]
    for folder in (*masks, "/"):
        words += ["--remount-ro", folder]
    return [*words, "--chdir", cwd, "--"]


def _mask(path: Path, masks: list[str]) -> list[str]:
    if not path.is_dir():
        return ["--ro-bind", "/dev/null", str(path)]
    masks.append(str(path))
    return ["--tmpfs", str(path)]


def _pins(view: View, folder: Path) -> Iterator[str]:
    """A mount point cannot be renamed or deleted."""
    for path in sorted(view.pinned):
        if folder in path.parents:
            yield from ("--bind", str(path), str(path))
