"""What the trials of all the installers share."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from PIL import ImageGrab

from bootstrap.commands import PACKAGING, SetupError, run, say
from bundle.outputs import BUILD, digest

SMOKE = PACKAGING / "smoke.py"
WHOLE_JOB = (
    *("doctor", "demo", "run", "supervisor", "goal"),
    *("mcp", "usage", "lexers", "terminal", "modules"),
)


def expect(holds: object, claim: str) -> None:
    if not holds:
        raise SetupError(f"This does not hold: {claim}")
    say(f"ok: {claim}")


def check_sum(path: Path) -> None:
    if not path.exists():
        raise SetupError(f"There is no {path}. Run packaging/build.py first.")
    written = path.with_name(f"{path.name}.sha256").read_text().split()
    expect(written == [digest(path), path.name], f"{path.name} matches its checksum.")


def contents(folder: Path) -> dict[str, str]:
    """Each file's digest and each link's target."""
    return {
        path.relative_to(folder).as_posix(): os.readlink(path)
        if path.is_symlink()
        else digest(path)
        for path in folder.rglob("*")
        if path.is_symlink() or path.is_file()
    }


def bare_environment(home: Path | str) -> dict[str, str]:
    return {"HOME": str(home), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}


@contextmanager
def screen() -> Iterator[dict[str, str]]:
    """The variables that lead to a screen: on Linux, a virtual one."""
    if sys.platform != "linux":
        yield {}
        return
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", "1600x1000x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            assert server.stdout
            yield {"DISPLAY": f":{int(server.stdout.readline())}"}
        finally:
            server.terminate()


@dataclass(frozen=True)
class Installed:
    """An installed copy. `python` starts its Python, and the paths are as that Python sees them."""

    python: Sequence[str | Path]
    command: str | Path
    scratch: str | Path
    environment: Mapping[str, str]
    script: str | Path = SMOKE

    def smoke(
        self, *steps: str, screenshot: str = "", upgrade: Callable[[], None] = lambda: None
    ) -> None:
        """Run these steps of smoke.py. `window` needs `screenshot`, and `upgrade` its namesake."""
        BUILD.mkdir(exist_ok=True)
        argv = [*self.python, "-I", "-B", self.script, self.command, self.scratch, *steps]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(argv, env=self.environment, cwd=BUILD, **pipes) as process:
            for line in process.stdout:
                if line.strip() == b"showing":
                    self._photograph(BUILD / f"{screenshot}.png")
                    process.stdin.close()
                elif line.strip() == b"upgrade now":
                    upgrade()
                    process.stdin.close()
                else:
                    say(line.decode(errors="replace").rstrip())
        if process.returncode:
            raise SetupError("The installed copy failed its smoke test.")

    def _photograph(self, path: Path) -> None:
        time.sleep(3)  # For the picture only: the window is about to show the outcome.
        if display := self.environment.get("DISPLAY"):
            search = ("search", "--sync", "--onlyvisible", "--name", "shop.*Forkyard")
            found = run("xdotool", *search, env=self.environment, timeout=60)
            expect(found, "The demo's window is on the screen.")
        ImageGrab.grab(xdisplay=display).save(path)
        say(f"Screenshot: {path}")
