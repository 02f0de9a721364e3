"""Installs, tries, upgrades and uninstalls the Windows installer, under Wine or on Windows."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from bootstrap.commands import PINS, ROOT, SetupError, run_script, say
from bundle import payload, runtime
from bundle.outputs import SETUP_EXE, VERSION, empty_folder
from bundle.trial import SMOKE, WHOLE_JOB, Installed, check_sum, contents, expect, screen
from windows import wine

_ENTRY = r"HKCU\Software\Microsoft\Windows\CurrentVersion\Uninstall\Forkyard"
_STILL_RUNNING = 3


class Windows:
    def __init__(self, environment: Mapping[str, str], local: Path, work: Path) -> None:
        self.environment, self.work = environment, work
        self.is_wine = "WINEPREFIX" in environment
        self.launcher = ["wine"] if self.is_wine else []
        self.name: Callable[[Path], str] = wine.windows_path if self.is_wine else str
        self.app, self.data = local / "Programs" / "Forkyard", local / "forkyard"
        self.python = self.app / "python" / "python.exe"
        self.shortcut = local.parent / "Roaming/Microsoft/Windows/Start Menu/Programs/Forkyard.lnk"

    def start(self, *command: str | Path) -> subprocess.Popen[str]:
        words = [self.name(word) if isinstance(word, Path) else word for word in command]
        return subprocess.Popen(
            [*self.launcher, *words],
            cwd=ROOT,
            env=self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,  # Under Wine, Python cannot start with a file here.
            stderr=subprocess.STDOUT,
            errors="replace",
        )

    def call(self, *command: str | Path) -> int:
        """Its output is not read: under Wine, a supervisor that it starts holds the pipe open."""
        with self.start(*command) as process:
            return process.wait()

    def registry(self, key: str) -> str:
        return self.start("reg", "query", key).communicate()[0]

    def supervisor(self) -> str:
        return (self.data / "sockets" / "supervisor.json").read_text()

    def smoke(self, launcher: str, *steps: str, screenshot: str = "") -> None:
        command, scratch, script = map(self.name, (self.app / launcher, self.work, SMOKE))
        copy = Installed([*self.launcher, self.python], command, scratch, self.environment, script)
        copy.smoke(*steps, screenshot=screenshot)


def verify() -> None:
    check_sum(SETUP_EXE)
    work = empty_folder("verify-windows")
    if sys.platform == "win32":
        if not os.environ.get("CI"):
            raise SetupError("This replaces your Forkyard and its settings. It runs only in CI.")
        _try(Windows(os.environ, Path(os.environ["LOCALAPPDATA"]), work))
        return
    with screen() as display, wine.started(work / "prefix", display) as environment:
        [local] = work.glob("prefix/drive_c/users/*/AppData/Local")
        (scratch := local / "scratch").mkdir()
        _try(Windows(environment, local, scratch))


def _try(windows: Windows) -> None:
    app, bin_folder = windows.app, windows.name(windows.app / "bin")
    expect(windows.call(SETUP_EXE, "/S") == 0, "It installs silently.")
    expect(windows.shortcut.exists(), "It is in the Start menu.")
    expect(VERSION in windows.registry(_ENTRY), "It is in Installed apps.")
    if windows.is_wine:
        [qt_core] = app.rglob("Qt6Core.dll")
        wine.add_system_libraries(Path(windows.environment["WINEPREFIX"]), qt_core)
    installed = contents(app)
    steps = WHOLE_JOB
    if windows.is_wine:
        # Wine starts programs slowly, and keeps a descriptor for each look at a locked file until
        # that is unlocked. So it gets one demo, the window's, and that without probes.
        steps = tuple(step for step in steps if step != "demo")
        (demo := windows.work / "window" / "demo").mkdir(parents=True)
        (demo / "config.toml").write_text("evidence.seconds = 0\n")
    windows.smoke("bin/forkyard.exe", *steps)
    windows.smoke("Forkyard.exe", "window", screenshot="windows")
    _run_system_tests(windows)
    expect(contents(app) == installed, "It wrote nothing into its own folder.")

    busy = windows.start(windows.python, "-I", "-B", "-c", "print(flush=True); input()")
    busy.stdout.readline()
    expect(windows.call(SETUP_EXE, "/S") == _STILL_RUNNING, "A running copy is not replaced.")
    busy.communicate("\n")
    (app / "python" / "mine.txt").write_text("The user's own file")
    forkyard = app / "bin" / "forkyard.exe"
    project = windows.work / "my project é"
    yearly = ("yearly", "--cron=0 0 1 1 *", "--author=own", "--reviewer=own", "--check=git status")
    added = windows.call(
        forkyard, "schedules", "add", "-C", project, *yearly, "--permissions=auto", "Go"
    )
    expect(added == 0, "A schedule keeps the supervisor up.")
    before = windows.supervisor()
    expect(windows.call(SETUP_EXE, "/S") == 0, "It installs over itself, and that supervisor.")
    _wait_until(lambda: windows.supervisor() != before)
    expect(windows.supervisor() != before, "The new supervisor has started.")
    expect(windows.registry(r"HKCU\Environment").count(bin_folder) == 1, "It is on the PATH once.")
    windows.smoke("bin/forkyard.exe", "kept")

    windows.call(forkyard, "serve", "--stop")
    data = contents(windows.data)
    windows.call(app / "Uninstall.exe", "/S")
    # The uninstaller goes on in a copy of itself, and deletes the original last.
    _wait_until(lambda: not (app / "Uninstall.exe").exists())
    expect(list(contents(app)) == ["python/mine.txt"], "Uninstalling removes only its own files.")
    listed = VERSION in windows.registry(_ENTRY) or windows.shortcut.exists()
    expect(not listed, "It is out of Installed apps and the Start menu.")
    expect(bin_folder not in windows.registry(r"HKCU\Environment"), "It is off the PATH.")
    expect(data and contents(windows.data) == data, "The user's data and forks are as they were.")


def _wait_until(holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 300
    while not holds() and time.monotonic() < deadline:
        time.sleep(1)


def _run_system_tests(windows: Windows) -> None:
    """On the installed copy's Python and code."""
    site = empty_folder("verify-windows-pytest")
    wanted = ("--constraints", PINS / "test.txt", "pytest", "pytest-timeout", "hypothesis")
    payload.install_wheels(runtime.WINDOWS, site, *wanted)
    main = "import sys; sys.path.append(sys.argv.pop(1)); import pytest; sys.exit(pytest.main())"
    options = ("-q", "-rsx", "--tb=short", "-pno:cacheprovider", "-Wignore:Unknown config option")
    tests = windows.start(
        windows.python,
        "-I",
        "-B",
        "-c",
        main,
        site,
        *options,
        "tests/system",
        "tests/hosts",
        "--ignore=tests/hosts/remote",
    )
    say(tests.communicate()[0])
    expect(tests.returncode == 0, "The tests of system/ and hosts/ pass.")


if __name__ == "__main__":
    run_script(verify)
