"""Runs real commands in processes that kill themselves, with SIGKILL, at a given moment.

A moment is a step that changes something outside the process: a child started, a file renamed
or deleted, an event stored, a commit, either side of a write to a server. Counting those, not
seconds, spreads the kills over the places where they can do harm, however fast the machine is.
Victims are forked from processes that have done the imports: one for commands and windows, and
one for the supervisor and its workers.
"""

import importlib
import itertools
import json
import os
import pkgutil
import select
import signal
import subprocess
import sys
import threading
import time
import traceback
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from unittest import mock

from tests.support.loaded_parent import ROOT, loaded_parent, serve_callers

FUSES = "FORKYARD_TEST_FUSES"
CLOCK = "FORKYARD_TEST_CLOCK"  # Ledgers are as many seconds ahead as this file has bytes.
# On a busy machine, a process would else start without the loaded parent, and so with no fuse.
PATIENCE = mock.patch("forkyard.system.loaded_parent._ANSWER_SECONDS", 240)
STEPS = {"subprocess.Popen", "os.rename", "os.remove", "os.rmdir"}


@dataclass(frozen=True)
class Fuse:
    moment: int = 0  # Never, if 0.
    delay: float = 0  # Seconds after that moment, so that the kill can land inside the step.
    after: str = ""  # The kind of event, or a run's step, from which moments are counted.
    outward: bool = False  # Only the moments around a write to a forge or an alert's service count.
    window: str = ""  # The project of a window that performs the command. It always dies.
    lingers: float = 0  # How long a window lives once the command is done.
    worker: str = ""  # The kind of worker that takes this fuse, or "serve". Else the command does.
    kills: str = "itself"  # Or "supervisor", or "both".
    filler: str = ""  # Instead of dying, write to this file until the disk is full.


@dataclass(frozen=True)
class Fate:
    status: int
    moments: int  # Known only if it came to its end.
    output: str
    deaths: list  # Of workers and supervisors: who, and what the worker was doing.

    @property
    def killed(self):
        return self.status == -signal.SIGKILL


class Victims:
    """One at a time, each with this process's environment."""

    def __init__(self, folder):
        self._output, self._fuses = folder / "output", folder / "fuses"
        self._fuses.mkdir()
        self._exits, self._numbers = ExitStack(), itertools.count()
        self._deaths = self._exits.enter_context((self._fuses / "deaths").open("a+"))
        self._exits.enter_context(PATIENCE)
        socket = self._exits.enter_context(loaded_parent(__name__))
        self.variables = {"FORKYARD_LOADED_PARENT": socket, FUSES: str(self._fuses)}
        self._parent = subprocess.Popen(
            [sys.executable, "-m", __name__],
            cwd=ROOT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def start(self, arguments, *fuses):
        self._output.write_bytes(b"")
        self.arm(*(each for each in fuses if each.worker))
        own = next((each for each in fuses if not each.worker), Fuse())
        self._counted = "worker" if fuses and fuses[0].worker else "command"
        order = [list(map(str, arguments)), asdict(own), dict(os.environ), str(self._output)]
        print(json.dumps(order), file=self._parent.stdin, flush=True)

    def arm(self, *fuses):
        """Workers take the fuses that are theirs in turn, as one replaces the other."""
        os.environ.update(self.variables)
        for fuse in fuses:
            (draft := self._fuses / "draft").write_text(json.dumps(asdict(fuse)))
            draft.rename(self._fuses / f"{fuse.worker}-{next(self._numbers):09}")

    def fuses_left(self, worker):
        return len(list(self._fuses.glob(f"{worker}-*")))

    def disarm(self):
        for file in self._fuses.iterdir():
            if file.name != "deaths":
                file.unlink(missing_ok=True)

    def new_deaths(self):
        return [tuple(json.loads(line)) for line in self._deaths.readlines()]

    def has_ended(self):
        return bool(select.select([self._parent.stdout], [], [], 0.01)[0])

    def output(self):
        return self._output.read_text(errors="replace")

    def fate(self, settle=lambda: None, *, disarms=True):
        """`settle` waits for the workers, which may outlive the command."""
        status = int(self._parent.stdout.readline())
        settle()
        counts = self._fuses / self._counted
        moments = max(map(int, counts.read_text().split() if counts.exists() else ()), default=0)
        if disarms:
            self.disarm()
        return Fate(status, moments, self.output(), self.new_deaths())

    def close(self):
        self._parent.kill()
        self._parent.communicate()
        self._exits.close()


class _Countdown:
    def __init__(self, fuse):
        import httpx2
        from sqlalchemy import Engine, event

        from forkyard.alerts import sending
        from forkyard.ledger import store
        from forkyard.publish import pull_request

        self.passed, self._doing = 0, "merge" if fuse.worker == "merge" else "start or end"
        self._fuse, self._is_lit, self._count = fuse, not fuse.after, itertools.count(1)
        sys.addaudithook(lambda name, _: name in STEPS and self._step())
        event.listen(Engine, "commit", lambda _: self._step())
        self._project, store.project = store.project, self._stored
        self._surround(httpx2.Client, "send", lambda _, request: request.method != "GET")
        self._surround(pull_request, "ask_remote", lambda _, verb, *__: verb == "push")
        self._surround(sending, "send", lambda *_: True)

    def _surround(self, owner, name, is_write):
        real = getattr(owner, name)

        def surrounded(*arguments, **options):
            if not is_write(*arguments):
                return real(*arguments, **options)
            self._step(outward=True)
            result = real(*arguments, **options)
            self._step(outward=True)
            return result

        setattr(owner, name, surrounded)

    def _stored(self, db, event, envelope):
        self._is_lit |= self._fuse.after in (event.kind, getattr(event, "step", None))
        if event.kind in ("run.step", "handoff.requested", "handoff.swapped"):
            self._doing = {"run.step": getattr(event, "step", ""), "handoff.swapped": "author"}.get(
                event.kind, "handoff"
            )
        self._step()
        return self._project(db, event, envelope)

    def _step(self, outward=False):
        if self._is_lit and (outward or not self._fuse.outward):
            self.passed = moment = next(self._count)
            if moment == self._fuse.moment and self._fuse.filler:
                _fill(self._fuse.filler)
            elif moment == self._fuse.moment:
                _after(self._fuse.delay, self._kill)

    def _kill(self):
        from forkyard.system.supervision import read_card

        fuse = self._fuse
        if fuse.kills != "itself":
            with suppress(KeyError, ProcessLookupError):
                os.kill(read_card()["pid"], signal.SIGKILL)
                _note("deaths", ["supervisor", self._doing])
        if fuse.kills != "supervisor":
            if fuse.worker:
                names = {"run": "worker", "merge": "worker", "serve": "supervisor"}
                _note("deaths", [names.get(fuse.worker, f"{fuse.worker} worker"), self._doing])
            _die()


def clock():
    return time.time() + (os.stat(os.environ[CLOCK]).st_size if CLOCK in os.environ else 0)


def _fill(path):
    with suppress(OSError), open(path, "wb", buffering=0) as file:
        while True:
            file.write(bytes(2**20))


def _after(seconds, action):
    threading.Timer(seconds, action).start() if seconds else action()


def _die():
    os.kill(os.getpid(), signal.SIGKILL)


def _note(name, value):
    with Path(os.environ[FUSES], name).open("a") as file:
        print(json.dumps(value), file=file)


def _command(arguments, fuse):
    from forkyard.cli.main import main

    countdown = _Countdown(fuse)
    sys.argv[1:] = arguments
    try:
        main()
    except SystemExit as end:
        sys.stdout.flush()
        _note("worker" if fuse.worker else "command", countdown.passed)
        return int(end.code or 0)


def _worker():
    """Anything that the supervisor or an agent starts."""
    from forkyard.cli.main import main

    kind = sys.argv[2] if sys.argv[1] == "worker" else "serve" if sys.argv[1] == "serve" else ""
    is_victim = kind and FUSES in os.environ
    for file in sorted(Path(os.environ[FUSES]).glob(f"{kind}-*")) if is_victim else ():
        try:
            fuse = Fuse(**json.loads(file.read_text()))
            file.unlink()
        except FileNotFoundError:  # Another took it.
            continue
        sys.exit(_command(sys.argv[1:], fuse))
    main()


def _in_a_window(arguments, fuse):
    """Commands and buttons call the same actions. Here the window's own threads run them."""
    from PySide6.QtCore import qInstallMessageHandler
    from PySide6.QtWidgets import QApplication

    from forkyard.ui.boot.garbage import Collector
    from forkyard.ui.boot.shell import Shell
    from forkyard.ui.boot.startup import Startup
    from tests.support.clicks import until

    qInstallMessageHandler(lambda *_: None)
    app = QApplication([])
    Collector(app)
    shell = Shell()
    shell.show()
    startup = Startup(shell, Path(fuse.window))

    def act():
        _command(arguments, fuse)
        _after(fuse.lingers, _die)

    until(lambda: startup.context).act("Working", act)
    return app.exec()


def _become_victim(arguments, fuse, environment, output):
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(Path(output).parent)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(output, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 1)
    os.dup2(1, 2)
    signal.alarm(240)  # A hang ends as a failure.
    try:
        os._exit((_in_a_window if fuse["window"] else _command)(arguments, Fuse(**fuse)))
    finally:
        traceback.print_exc()
        os._exit(99)


def _load_everything():
    from forkyard import cli
    from forkyard.ledger.events import Record

    names = [module.name for module in pkgutil.iter_modules(cli.__path__, "forkyard.cli.")]
    for name in (*names, "forkyard.ui.window"):
        importlib.import_module(name)
    models = [Record]
    for model in models:
        model.model_rebuild()
        models += model.__subclasses__()


if __name__ == "__main__":
    from forkyard.ledger.store import Ledger

    Ledger.__init__.__defaults__ = (clock,)
    PATIENCE.start()
    if sys.argv[1:]:
        sys.exit(serve_callers(_worker))
    _load_everything()
    for line in sys.stdin:
        if not (victim := os.fork()):
            _become_victim(*json.loads(line))
        print(os.waitstatus_to_exitcode(os.waitpid(victim, 0)[1]), flush=True)
