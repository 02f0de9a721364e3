"""A program on a pseudo-terminal, which is read and written without ever blocking the window."""

import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from io import FileIO

from PySide6.QtCore import QObject, QSocketNotifier, QTimer, Signal

from forkyard.system import folders
from forkyard.system.launcher import own_environment

INPUT_LIMIT = 1_000_000  # Bytes that the program has not read yet.
_TURN_SECONDS = 0.008  # Of reading, before the window has its turn.
_SLICE = 512  # Even this much can take milliseconds, as when each sequence fills the screen.
# They describe the terminal that the window was started from.
_OUTER = ("TERM_", "TMUX", "STY", "VTE_", "KITTY_", "GHOSTTY_", "ITERM_", "COLUMNS", "LINES")

Started = tuple[subprocess.Popen[bytes], FileIO]

if sys.platform == "win32":

    def start(command: Sequence[str], columns: int, rows: int) -> Started:
        raise OSError("Windows has no pseudo-terminal of this kind.")

else:
    from forkyard.system.terminal import start_on_terminal

    def start(command: Sequence[str], columns: int, rows: int) -> Started:
        """Slow the first time, as it may ask the login shell for its variables."""
        kept = {n: value for n, value in own_environment().items() if not n.startswith(_OUTER)}
        own = {"TERM": "xterm-256color", "COLORTERM": "truecolor", **folders.variables()}
        process, end = start_on_terminal(command, str(folders.data()), kept | own, (rows, columns))
        threading.Thread(target=process.wait, daemon=True).start()
        return process, FileIO(end, "r+")  # If its tab has gone, dropping this hangs up.


class Program(QObject):
    ended = Signal(int)

    def __init__(
        self, parent: QObject, started: Started, on_output: Callable[[bytes], None]
    ) -> None:
        super().__init__(parent)
        self._on_output = on_output
        self._process, self._file = started
        self._unread, own = b"", self._file.fileno()
        self._reader = QSocketNotifier(own, QSocketNotifier.Type.Read, self)
        self._reader.activated.connect(self._read)
        self._writer = QSocketNotifier(own, QSocketNotifier.Type.Write, self)
        self._writer.activated.connect(self._flush)
        self._writer.setEnabled(False)
        self._looking = QTimer(self, interval=250)
        self._looking.timeout.connect(self._look_for_end)
        self._looking.start()
        self.destroyed.connect(lambda _=None, file=self._file: file.close())

    def write(self, data: bytes) -> bool:
        """False if too much is waiting already."""
        if len(self._unread) + len(data) > INPUT_LIMIT:
            return False
        self._unread += data
        self._flush()
        return True

    def resize(self, columns: int, rows: int) -> None:
        if sys.platform != "win32" and not self._file.closed:
            import termios

            with suppress(termios.error):  # The program has just ended.
                termios.tcsetwinsize(self._file, (rows, columns))

    def hang_up(self) -> None:
        self._looking.stop()
        self._reader.setEnabled(False)
        self._writer.setEnabled(False)
        self._file.close()

    def _read(self) -> bool:
        """Whether there may be more. Until it is read, a flood waits in the program."""
        deadline = time.monotonic() + _TURN_SECONDS
        while time.monotonic() < deadline:
            try:
                output = self._file.read(_SLICE)
            except OSError:  # Linux's way to say that the other end is closed.
                output = b""
            if output == b"":
                self._reader.setEnabled(False)
            if not output:
                return False
            self._on_output(output)
        return True

    def _flush(self) -> None:
        if self._file.closed:
            return
        try:
            self._unread = self._unread[self._file.write(self._unread) or 0 :]
        except OSError:
            self._unread = b""
        self._writer.setEnabled(bool(self._unread))

    def _look_for_end(self) -> None:
        if (status := self._process.returncode) is not None and not self._read():
            self.hang_up()
            self.ended.emit(status)
