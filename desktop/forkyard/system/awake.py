"""Keeps the machine from idle sleep. A closed lid still puts it to sleep."""

import ctypes
import shutil
import subprocess
import sys
from contextlib import suppress

_CONTINUOUS, _SYSTEM_REQUIRED = 0x80000000, 0x1
# Each holds for as long as `cat` reads this process's pipe, so it ends with a kill too.
_INHIBITORS = (
    ["caffeinate", "-i", "cat"],
    ["systemd-inhibit", "--what=idle", "--who=Forkyard", "--why=A goal is running", "cat"],
)


class Wakefulness:
    def __init__(self) -> None:
        self._is_kept = False
        self._holder: subprocess.Popen[bytes] | None = None

    def keep(self, awake: bool) -> None:
        if awake == self._is_kept:
            return
        self._is_kept = awake
        if sys.platform == "win32":
            state = _CONTINUOUS | (_SYSTEM_REQUIRED if awake else 0)
            ctypes.windll.kernel32.SetThreadExecutionState(state)
        elif holder := self._holder:
            self._holder = None
            holder.communicate()
        elif awake and (command := next((c for c in _INHIBITORS if shutil.which(c[0])), None)):
            with suppress(OSError):
                self._holder = subprocess.Popen(command, stdin=subprocess.PIPE)

    def close(self) -> None:
        self.keep(False)
