"""Python environments in which another copy of the project is installed.

The import guard reaches most Pythons through PYTHONPATH. A check may set that variable itself, or
run `python -I`, so an environment that is known to lead elsewhere gets the guard in a .pth file.
The user's own environments are never changed: a thin one is laid over them.
"""

import os
import re
import shlex
import sys
from pathlib import Path
from urllib.parse import unquote

from forkyard.forks.isolation import import_guard
from forkyard.forks.isolation.checkouts import Checkouts, entries_of, head_of
from forkyard.system import folders

OVERLAY_SIGN = "forkyard-overlay"
_GUARD = "zz_forkyard_guard"  # Python reads .pth files in the order of their names.
_SITES = ("lib/python*/*-packages", "local/lib/python*/*-packages", "Lib/site-packages")


def guard_source(checkouts: Checkouts) -> bytes:
    places = (list(map(str, paths)) for paths in (checkouts.roots, folders.forks()))
    arguments = ", ".join(map(ascii, (str(checkouts.own), *places)))
    return Path(import_guard.__file__).read_bytes() + f"\n\ninstall({arguments})\n".encode()


def sites_of(prefix: Path) -> list[Path]:
    return [site for pattern in _SITES for site in prefix.glob(pattern)]


def leads_elsewhere(checkouts: Checkouts, sites: list[Path]) -> bool:
    named: list[str] = []
    for entry in (entry for site in sites for entry in entries_of(site)):
        if entry.is_symlink():
            named.append(entry.path)
        elif entry.name.endswith((".pth", ".egg-link")):
            named += filter(os.path.isabs, head_of(Path(entry)).splitlines())
        elif entry.name.endswith(".dist-info"):
            urls = re.findall(r'"file://([^"]+)"', head_of(Path(entry, "direct_url.json")))
            named += (unquote(url[1:] if sys.platform == "win32" else url) for url in urls)
    return any(map(checkouts.code_at, named))


def add_guard(checkouts: Checkouts, site: Path, below: list[Path] | None = None) -> bool:
    """`below` has the packages that `site` lies over. Returns whether the guard is new."""
    start = site / f"{_GUARD}.pth"
    is_new = not start.exists()
    replace_file(site / f"{_GUARD}.py", guard_source(checkouts))
    if is_new:
        added = "".join(f"site.addsitedir({str(each)!a}); " for each in below or ())
        replace_file(start, f"import site; {added}import {_GUARD}\n".encode())
    return is_new


def lay_over(checkouts: Checkouts, programs: Path, sites: list[Path], overlay: Path) -> None:
    """Make an environment with the programs and packages of another. Not for Windows.

    One that is there already keeps what an earlier check installed in it.
    """
    (overlay / "bin").mkdir(parents=True, exist_ok=True)
    (overlay / OVERLAY_SIGN).touch()
    (overlay / ".gitignore").write_text("*\n")
    config = programs.parent / "pyvenv.cfg"
    is_virtual = config.is_file() and not config.is_symlink()
    plain = f"home = {programs}\ninclude-system-site-packages = true\n"
    (overlay / config.name).write_bytes(config.read_bytes() if is_virtual else os.fsencode(plain))
    for version in {site.parent.name for site in sites}:
        (site := overlay / "lib" / version / "site-packages").mkdir(parents=True, exist_ok=True)
        add_guard(checkouts, site, sites if is_virtual else None)
    for entry in entries_of(programs):
        new, head = overlay / "bin" / entry.name, "" if entry.is_symlink() else head_of(Path(entry))
        if os.path.lexists(new):
            continue
        if entry.name.startswith("activate") and head:
            new.write_bytes(os.fsencode(head.replace(str(programs.parent), str(overlay))))
        elif re.match(r"#!(.*python|/bin/sh\n'''exec')", head):
            write_launcher(new, overlay / "bin/python3", entry.path)
        elif is_virtual or entry.name.startswith("python"):
            new.symlink_to(entry.path)


def write_launcher(path: Path, *command: str | Path) -> None:
    replace_file(
        path, os.fsencode(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n'), 0o755
    )


def replace_file(path: Path, content: bytes, mode: int = 0o644) -> None:
    """Never written in place: it may be a link, hard or symbolic, to a file of the user's."""
    path.unlink(missing_ok=True)
    with path.open("xb") as file:
        file.write(content)
    path.chmod(mode)
