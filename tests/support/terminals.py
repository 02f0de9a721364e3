"""A program in a pseudo-terminal, and someone who types."""

import os
import re
import select
import subprocess
import termios
import time


class Terminal:
    def __init__(self, command, cwd):
        self._own, its = os.openpty()
        termios.tcsetwinsize(its, (40, 120))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), its)
        env = os.environ | {"TERM": "xterm-256color"}
        self.process = subprocess.Popen(["setsid", "-c", *command], cwd=cwd, env=env, **streams)
        os.close(its)
        self.shown = ""

    def read(self, seconds=0.1):
        while select.select([self._own], [], [], seconds)[0]:
            try:
                text = os.read(self._own, 65536).decode(errors="replace")
            except OSError:
                return
            if "\x1b[6n" in text:  # It asks where the cursor is.
                os.write(self._own, b"\x1b[1;1R")
            self.shown += re.sub(r"\x1b(\[[0-?]*[ -/]*[@-~]|\].*?(\x07|\x1b\\))|\s", "", text)
            seconds = 0

    def wait_for(self, words, seconds=60):
        """Spaces are left out, as programs often move the cursor instead."""
        deadline = time.monotonic() + seconds
        while words.replace(" ", "") not in self.shown:
            assert time.monotonic() < deadline, self.shown[-3000:]
            self.read()
        self.shown = self.shown.partition(words.replace(" ", ""))[2]

    def enter(self, text):
        for keys in (text, "\r"):
            until = time.monotonic() + 1  # Keys that come at once are taken for a paste.
            while time.monotonic() < until:
                self.read()
            os.write(self._own, keys.encode())

    def exit_status(self, seconds=90):
        deadline = time.monotonic() + seconds
        while self.process.poll() is None:
            assert time.monotonic() < deadline, self.shown[-3000:]
            self.read()
        self.read()
        os.close(self._own)
        return self.process.returncode
