"""A Windows made of Wine, with what a real one has and Wine lacks: git, and two DLLs."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from bootstrap import system_packages
from bootstrap.commands import CACHE, run, say
from bundle import conda

_PACKAGES = {
    "/usr/lib/wine/wine64": "wine64",
    "/usr/share/wine/fonts": "fonts-wine",
    "/usr/share/fonts/truetype/liberation": "fonts-liberation",
    "/usr/x86_64-w64-mingw32/lib/libz.a": "libz-mingw-w64-dev",
}
_GIT = CACHE / "build" / "windows-git"
_ICU = 78
_TOOLS = "x86_64-w64-mingw32"


def windows_path(path: Path) -> str:
    before, inside, after = str(path).partition("/drive_c/")
    return (f"C:/{after}" if inside else f"Z:{before}").replace("/", "\\")


@contextmanager
def started(prefix: Path, display: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """The environment of a new Wine prefix. All that still runs in it is ended afterwards."""
    system_packages.install(
        {path: pkg for path, pkg in _PACKAGES.items() if not Path(path).exists()}
    )
    if not (_GIT / "bin" / "git.exe").exists():
        say("Compiling git for Windows")
        run("bash", Path(__file__).with_name("build_git.sh"), _GIT)
    environment = {
        **display,
        "HOME": str(prefix.parent),
        "PATH": os.environ["PATH"],
        "LANG": "C.UTF-8",
        "WINEPREFIX": str(prefix),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree=;mshtml=;winemenubuilder.exe=;winedbg.exe=",
        "WINEPATH": windows_path(_GIT / "bin"),
    }
    say("Starting Wine")
    prefix.mkdir()
    # Wine's own services would hold a pipe open, so they start without one.
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    try:
        for command in ("wineserver -p", "wine wineboot -i", "wine winecfg -v win10"):
            subprocess.run(command.split(), env=environment, check=True, **quiet)
        # So would its desktop, which starts with the first window and ends after the last.
        subprocess.Popen(["wine", "notepad"], env=environment, **quiet)
        hide = ("search", "--sync", "--onlyvisible", "--name", "Notepad", "windowunmap")
        run("xdotool", *hide, env=display, timeout=300)
        yield environment
    finally:
        subprocess.run(["wineserver", "-k"], env=environment, **quiet)


def add_system_libraries(prefix: Path, qt_core: Path) -> None:
    """Stand in for two of Windows' own DLLs: Qt loads icuuc, and Rust code bcryptprimitives."""
    system = prefix / "drive_c" / "windows" / "system32"
    packages = conda.unpack([f"icu={_ICU}"], "win-64", without=("ucrt",))
    [icu] = (package.folder for package in packages if package.name == "icu")
    for name in ("icuuc", "icudt"):
        shutil.copy(icu / "Library" / "bin" / f"{name}{_ICU}.dll", system)
    names = re.findall(r"\bucnv_\w+", run(f"{_TOOLS}-objdump", "-p", qt_core), re.IGNORECASE)
    _forward(system / "icuuc.dll", {name: f"icuuc{_ICU}.{name}_{_ICU}" for name in names})
    _forward(system / "bcryptprimitives.dll", {"ProcessPrng": "advapi32.SystemFunction036"})


def _forward(library: Path, functions: Mapping[str, str]) -> None:
    exports = library.with_suffix(".def")
    exports.write_text("EXPORTS\n" + "".join(f"{a} = {b}\n" for a, b in functions.items()))
    run(f"{_TOOLS}-ld", "--shared", "-e", "0", "-o", library, exports)
