"""The terminal that a command runs in: its keyboard, and lending it to another program."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

_LOOK_SECONDS = 0.2

if sys.platform == "win32":
    import msvcrt
    import time

    def discard_typed() -> None:
        while msvcrt.kbhit():
            msvcrt.getwch()

    def outlast_hang_up() -> None:
        """Windows ends a closed console's programs whatever they do."""

    def run_attached(
        command: Sequence[str], cwd: str, env: Mapping[str, str], stop: Callable[[], bool]
    ) -> int:
        with subprocess.Popen(command, cwd=cwd, env=env) as child:
            while child.poll() is None and not stop():
                with suppress(KeyboardInterrupt):  # It is meant for the child.
                    time.sleep(_LOOK_SECONDS)
            child.terminate()
        return child.returncode

else:
    import fcntl
    import select
    import signal
    import termios
    import tty

    def discard_typed() -> None:
        with suppress(termios.error):  # The terminal was closed.
            termios.tcflush(sys.stdin, termios.TCIFLUSH)

    def outlast_hang_up() -> None:
        """A closed terminal then ends only the program on it, and this process can clear up."""

        def go_quiet(*_: object) -> None:
            with open(os.devnull, "wb") as nothing:  # Printing would fail from now on.
                for stream in (1, 2):
                    os.dup2(nothing.fileno(), stream)

        signal.signal(signal.SIGHUP, go_quiet)

    def _take_terminal() -> None:
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        # A window started with `&` or nohup ignores these, and its shells would inherit that.
        for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)

    def start_on_terminal(
        command: Sequence[str], cwd: str, env: Mapping[str, str], size: tuple[int, int]
    ) -> tuple[subprocess.Popen[bytes], int]:
        """Gives the program, and the other end of its new terminal, which does not block."""
        own, its = os.openpty()
        try:
            termios.tcsetwinsize(own, size)
            os.set_blocking(own, False)
            return subprocess.Popen(
                command,
                stdin=its,
                stdout=its,
                stderr=its,
                cwd=cwd,
                env=env,
                start_new_session=True,
                preexec_fn=_take_terminal,
            ), own
        except BaseException:
            os.close(own)
            raise
        finally:
            os.close(its)

    def run_attached(
        command: Sequence[str], cwd: str, env: Mapping[str, str], stop: Callable[[], bool]
    ) -> int:
        """Run a program on a terminal of its own, so that it cannot type into the user's shell."""
        modes = termios.tcgetattr(0)
        child, own = start_on_terminal(command, cwd, env, termios.tcgetwinsize(0))
        try:
            tty.setraw(0, termios.TCSANOW)  # What was typed ahead is for the program.
            with suppress(OSError, termios.error):  # One of the two terminals was closed.
                _relay(own, lambda: child.poll() is not None, stop)
        finally:
            with suppress(termios.error):
                termios.tcsetattr(0, termios.TCSAFLUSH, modes)
            os.close(own)  # This hangs up on a program that is still there.
        with suppress(subprocess.TimeoutExpired):
            return child.wait(3)
        child.kill()
        return child.wait()

    def _relay(own: int, has_ended: Callable[[], bool], stop: Callable[[], bool]) -> None:
        typed = b""  # Waiting to write a long paste would block the program's own output.
        while not stop():
            termios.tcsetwinsize(own, termios.tcgetwinsize(0))
            ready, room, _ = select.select([0, own], [own] if typed else [], [], _LOOK_SECONDS)
            if not ready and has_ended():
                return
            if room:
                with suppress(BlockingIOError):
                    typed = typed[os.write(own, typed) :]
            for source in ready:
                if not (data := os.read(source, 65536)):
                    return
                if source == 0:
                    typed += data
                while data and source == own:
                    data = data[os.write(1, data) :]


def typed_lines() -> Iterator[str]:
    """Ends when the terminal is closed."""
    # Unbuffered, since a thread that holds the buffer's lock aborts the interpreter at exit.
    with suppress(OSError), open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as keyboard:
        for line in keyboard:
            yield line.decode(errors="replace").strip()
