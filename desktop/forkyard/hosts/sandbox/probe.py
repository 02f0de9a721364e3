"""Finds out whether the sandbox starts on this machine, and whether it holds."""

import os
import socket
import tempfile
from pathlib import Path

from forkyard.hosts.local import LocalHost
from forkyard.hosts.sandbox import toolchains
from forkyard.hosts.sandbox.launch import PYTHON, Launch, NoSandboxError, wrapped
from forkyard.hosts.sandbox.view import Access, View
from forkyard.system import folders
from forkyard.system.errors import ForkyardError, explain
from forkyard.system.text import first_line, listing

_TRIES = """
import _socket, os, sys
hidden, outside, port = sys.argv[1:]
def attempt(name, action):
    try:
        action()
        print(name)
    except OSError:
        pass
def write():
    with open(os.open("script", os.O_WRONLY | os.O_CREAT, 0o700), "w") as file:
        file.write("#!/bin/sh\\nexit 7\\n")
def run():
    if os.waitstatus_to_exitcode(os.system("./script")) != 7:
        raise OSError
print("start")
attempt("write a file", write)
attempt("read it back", lambda: open("script").read())
attempt("list its folder", os.listdir)
attempt("run a script", run)
attempt("read a hidden file", lambda: open(hidden).read())
attempt("write outside", lambda: open(outside, "w"))
attempt("connect to this machine", lambda: _socket.socket().connect(("127.0.0.1", int(port))))
"""
_NEEDED = ("start", "write a file", "read it back", "list its folder", "run a script")
_OTHERWISE = "Choose other permissions, or a container host."
_NAMESPACES = (
    "This system limits user namespaces. On Ubuntu, install apparmor-profiles, and load its "
    "profile bwrap-userns-restrict. In a container, allow user namespaces."
)
__all__ = ["NoSandboxError", "require_sandbox", "sandbox_problem"]

_held_on: set[str] = set()  # Each PATH with which it has held, as that chooses the program.


def require_sandbox() -> None:
    path = os.environ.get("PATH", "")
    if path not in _held_on:
        if problem := sandbox_problem():
            raise NoSandboxError(problem)
        _held_on.add(path)


def sandbox_problem() -> str | None:
    """What is wrong and what to do about it, or None. Blocks."""
    try:
        with (
            tempfile.TemporaryDirectory(dir=folders.data("sandboxes"), prefix=".probe") as folder,
            socket.create_server(("127.0.0.1", 0)) as listener,
        ):
            return _try(Path(folder).resolve(), listener.getsockname()[1])
    except (ForkyardError, OSError) as error:
        return explain(error)


def _try(folder: Path, port: int) -> str | None:
    work, hidden, outside = folder / "work", folder / "hidden", folder / "outside"
    work.mkdir()
    hidden.write_text("hidden")
    view, host = View(), LocalHost()
    view.add(Access.READ, *toolchains.SYSTEM)
    view.add(Access.HIDDEN, Path.home(), folder)  # As around a fork.
    view.add(Access.WRITE, work)
    argv = [str(PYTHON), "-I", "-S", "-c", _TRIES, str(hidden), str(outside), str(port)]
    launch = Launch(view, {}, folder, users_environment=host.environment)
    with wrapped(launch, argv, str(work)) as (command, environment):
        done = host.with_environment(environment).run(command, cwd=str(work), timeout=60)
    worked = done.stdout.decode(errors="replace").splitlines()
    if "start" not in worked:
        said = first_line(done.stderr.strip().rpartition(b"\n")[2].decode(errors="replace"), 200)
        is_limited = any(sign in said for sign in ("uid map", "RTM_NEWADDR", "namespace"))
        remedy = _NAMESPACES if is_limited else _OTHERWISE
        return f"The sandbox does not start: {said or f'exit status {done.exit_code}'}. {remedy}"
    if escapes := [name for name in worked if name not in _NEEDED]:
        return (
            f"The sandbox does not hold: a command in it could {listing(escapes)}. "
            "Reinstall its program, or use a container host."
        )
    if missing := [name for name in _NEEDED if name not in worked]:
        return f"The sandbox does not work: a command in it could not {missing[0]}. {_OTHERWISE}"
    return None
