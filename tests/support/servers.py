"""A server: Forkyard behind a real sshd, reached over a network that tests can slow down or cut."""

import os
import shlex
import socket
import sys
import threading
import time
from contextlib import contextmanager, suppress
from queue import SimpleQueue

from forkyard.settings.files import edit_file
from forkyard.settings.toml_text import user_file
from forkyard.system.loaded_parent import SOCKET_VARIABLE
from tests.support.sshd import Sshd


class Network:
    """Relays a port of loopback, with `delay` seconds each way."""

    def __init__(self, port, delay=0):
        self.delay, self.is_up, self.loses_answers = delay, True, False
        self._ends, self._listener = [], socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        _start(self._accept, port)

    def cut(self):
        self.is_up = False
        for end in self._ends:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def mend(self):
        self.is_up, self.loses_answers = True, False

    def close(self):
        self.cut()
        self._listener.shutdown(socket.SHUT_RDWR)
        for end in (*self._ends, self._listener):
            end.close()

    def _accept(self, port):
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                if not self.is_up:
                    near.close()
                    continue
                far = socket.create_connection(("127.0.0.1", port))
                self._ends += [near, far]
                for source, target in ((near, far), (far, near)):
                    target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    _start(self._receive, source, under_way := SimpleQueue(), source is far)
                    _start(self._deliver, under_way, target)

    def _receive(self, source, under_way, is_answer):
        with suppress(OSError):
            while piece := source.recv(65536):
                if not (is_answer and self.loses_answers):
                    under_way.put((time.monotonic() + self.delay, piece))
        under_way.put(None)

    def _deliver(self, under_way, target):
        with suppress(OSError):
            for due, piece in iter(under_way.get, None):
                time.sleep(max(due - time.monotonic(), 0))
                target.sendall(piece)
            target.shutdown(socket.SHUT_WR)


def _start(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


class Box:
    """The server "box". Its data is this process's, so that a test can set it up and look at it.

    As on a real one, the PATH that sshd gives has no Forkyard, and Qt cannot be loaded there.
    """

    def __init__(self, folder, delay=0):
        self.sshd = Sshd(folder, forwards=True)
        self.home, self.program = self.sshd.home, self.sshd.home / ".local" / "bin" / "forkyard"
        self.network = Network(self.sshd.port, delay)
        (self.home / ".gitconfig").write_text("[user]\nname = Dev\nemail = dev@example.com\n")
        (self.home / ".bashrc").write_text("printf 'No newline'\n")
        (broken := folder / "no-qt").mkdir()
        (broken / "PySide6.py").write_text("raise ImportError('libEGL.so.1: cannot open it')\n")
        kept = {n: os.environ[n] for n in ("FORKYARD_HOME", SOCKET_VARIABLE) if n in os.environ}
        with (self.home / ".profile").open("a") as profile:
            for name, value in (kept | {"FROM_PROFILE": "yes", "LANG": "C.UTF-8"}).items():
                profile.write(f"export {name}={shlex.quote(value)}\n")
        python = shlex.join(["env", f"PYTHONPATH={broken}", sys.executable, "-P", "-m", "forkyard"])
        self.install(f'cd; exec {python} "$@"')

    def install(self, script):
        self.program.parent.mkdir(parents=True, exist_ok=True)
        self.program.write_text(f"#!/bin/sh\n{script}\n")
        self.program.chmod(0o755)

    def register(self, name="box", **values):
        """Name it in the settings of this process's user."""
        options = ["-F", str(self.sshd.folder / "ssh_config"), f"-oPort={self.network.port}"]
        options.append(f"-oHostKeyAlias=[127.0.0.1]:{self.sshd.port}")
        values = {"ssh_options": options} | values
        edit_file(user_file(), {("servers", name, key): values[key] for key in values})


@contextmanager
def running_box(folder, delay=0):
    box = Box(folder, delay)
    box.sshd.start()
    box.register()
    try:
        yield box
    finally:
        box.network.close()
        box.sshd.stop()
