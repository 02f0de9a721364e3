"""Wraps one command in this system's sandbox, with a gateway for as long as it runs."""

import os
import shlex
import shutil
import socket
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from forkyard.hosts.access import OWN_PORT_VARIABLE, Referee
from forkyard.hosts.sandbox import bubblewrap, inside, seatbelt, toolchains, variables
from forkyard.hosts.sandbox.gateway import Gateway
from forkyard.hosts.sandbox.network import Network
from forkyard.hosts.sandbox.view import Access, View
from forkyard.system.errors import BadInputError
from forkyard.system.files import write_atomically

# Seatbelt cannot show one file in place of another, so git is told where its folder is.
_GIT_SHIM = """#!/bin/sh
at=$PWD; [ "$1" != -C ] || at=$(cd "$2" 2>/dev/null && pwd)
at=$(cd "$at" 2>/dev/null && pwd -P)
while [ -n "$at" ] && [ ! -e "$at/.git" ]; do at=${{at%/*}}; done
case $1 in init | clone) at= ;; esac
[ "$at" != {work} ] || export GIT_DIR={own} GIT_WORK_TREE={work}
exec {git} "$@"
"""


class NoSandboxError(BadInputError):
    pass


@dataclass(frozen=True)
class Launch:
    view: View
    environment: dict[str, str]
    private: Path  # A folder that no command can write to.
    network: Network = field(default_factory=Network)
    referee: Referee | None = None
    users_environment: Mapping[str, str] = field(default_factory=dict)
    port: int | None = None
    shares_servers: bool = False
    # The next two matter only on macOS.
    reads_preferences: bool = False
    all_ports: bool = False


Wrapped = tuple[list[str], dict[str, str]]  # The command, and its whole environment.
PYTHON = Path(os.path.realpath(sys.executable))
_INSIDE = Path(inside.__file__).read_bytes()  # Now, as an upgrade replaces the file.


@contextmanager
def wrapped(launch: Launch, argv: Sequence[str], cwd: str) -> Iterator[Wrapped]:
    launch.view.add(Access.READ, *toolchains.installation(PYTHON))
    with ExitStack() as stack:
        if sys.platform == "linux":
            yield _in_bubblewrap(launch, argv, cwd, stack)
        elif sys.platform == "darwin":
            yield in_seatbelt(launch, argv, cwd, stack)
        else:
            raise NoSandboxError(
                'There is no sandbox on this system. Use a host with kind = "container" instead.'
            )


if sys.platform == "linux":

    def _in_bubblewrap(launch: Launch, argv: Sequence[str], cwd: str, stack: ExitStack) -> Wrapped:
        if not (program := shutil.which("bwrap", path=launch.users_environment.get("PATH"))):
            raise NoSandboxError(
                "The sandbox needs bubblewrap. Install it, as with `sudo apt install bubblewrap`."
            )
        servers, name = launch.private / "servers", f"gateway-{os.urandom(4).hex()}"
        servers.mkdir(parents=True, exist_ok=True)
        # Through the folder's descriptor, since a socket's path is at most 107 bytes.
        stack.callback(os.close, folder := os.open(launch.private, os.O_RDONLY))
        listener = socket.create_server(f"/proc/self/fd/{folder}/{name}", family=socket.AF_UNIX)
        stack.callback((launch.private / name).unlink, missing_ok=True)
        _serve(launch, listener, launch.port, stack)
        script, copy = "/run/forkyard/inside.py", launch.private / f"{name}.py"
        copy.write_bytes(_INSIDE)
        stack.callback(copy.unlink, missing_ok=True)
        system = bubblewrap.system_files(launch.network, launch.environment.get("HOME"))
        for path, text in system.items():
            launch.view.covers[Path(path)] = shown = launch.private / f"{name}.{Path(path).name}"
            shown.write_bytes(os.fsencode(text))
            stack.callback(shown.unlink, missing_ok=True)
        places = " ".join(f"{host}:{port}" for host, port in launch.network.local_places)
        command = [
            *(*bubblewrap.start(program, launch.environment), "--ro-bind", str(copy), script),
            *("--bind", str(launch.private / name), inside.GATEWAY),
            *("--bind" if launch.shares_servers else "--ro-bind", str(servers), inside.SERVERS),
            *bubblewrap.arguments(launch.view, cwd),
            *(str(PYTHON), "-I", "-S", script, str(launch.port or 0)),
            *(str(int(launch.shares_servers)), places),
            *argv,
        ]
        proxy = variables.through_proxy(inside.PROXY_PORT, launch.environment)
        return command, {**launch.environment, **proxy, "TMPDIR": "/tmp"}


def in_seatbelt(launch: Launch, argv: Sequence[str], cwd: str, stack: ExitStack) -> Wrapped:
    listener = socket.create_server(("127.0.0.1", 0))
    _serve(launch, listener, None, stack)
    port = listener.getsockname()[1]
    environment = launch.environment | variables.through_proxy(port, launch.environment)
    environment |= _temporary_folder(launch, stack)
    environment["PATH"] = os.pathsep.join([*_git_shim(launch), environment.get("PATH", os.defpath)])
    own = [launch.port, int(environment.pop(OWN_PORT_VARIABLE, 0))]
    ports = None if launch.all_ports else [port, *launch.network.local_ports, *filter(None, own)]
    folder = Path(os.path.realpath(cwd))
    profile = seatbelt.arguments(launch.view, folder, ports, preferences=launch.reads_preferences)
    return ["/usr/bin/sandbox-exec", *profile, *argv], environment


def _temporary_folder(launch: Launch, stack: ExitStack) -> dict[str, str]:
    """Makes the command's temporary folder, and gives the variables that name it."""
    # Not in the data folder, whose path has a space and leaves no room for a socket's name.
    folder = os.path.realpath(tempfile.mkdtemp(prefix="fy-", dir="/tmp"))
    if not launch.shares_servers:  # Those may outlive the command.
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
    launch.view.add(Access.WRITE, Path(folder))
    java = f"{launch.environment.get('JAVA_TOOL_OPTIONS', '')} -Djava.io.tmpdir={folder}"
    # Claude, zsh, Apple's developer tools and Java each ignore TMPDIR.
    return {
        "TMPDIR": folder,
        "CLAUDE_CODE_TMPDIR": folder,
        "TMPPREFIX": f"{folder}/zsh",
        "xcrun_db": f"{folder}/xcrun_db",
        "JAVA_TOOL_OPTIONS": java.strip(),
    }


def _git_shim(launch: Launch) -> Iterator[str]:
    """Writes a wrapper for git, if the fork has a git folder of its own. Gives its folder."""
    git = shutil.which("git", path=launch.environment.get("PATH"))
    for covered, link in launch.view.covers.items():
        own = link.read_text().removeprefix("gitdir: ").strip()
        paths = {"work": os.path.realpath(covered.parent), "own": own, "git": git}
        script = _GIT_SHIM.format(**{name: shlex.quote(str(path)) for name, path in paths.items()})
        shim = launch.private / "bin" / "git"
        write_atomically(shim, os.fsencode(script))  # Another command may be running it.
        shim.chmod(0o700)
        launch.view.add(Access.READ, shim.parent)
        yield str(shim.parent)


def _serve(launch: Launch, listener: socket.socket, port: int | None, stack: ExitStack) -> None:
    gateway = Gateway(listener, launch.network, launch.referee, launch.users_environment, port)
    stack.enter_context(closing(gateway))
