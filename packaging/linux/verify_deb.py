"""Installs, upgrades and purges the .deb in a minimal Debian root, and tries it as a plain user."""

import os
import shutil
from pathlib import Path

from bootstrap.commands import CACHE, SetupError, run, run_script, say
from bundle import runtime
from bundle.outputs import APP_ID, DEB, VERSION, empty_folder, remove
from bundle.trial import (
    SMOKE,
    WHOLE_JOB,
    Installed,
    bare_environment,
    check_sum,
    contents,
    expect,
    screen,
)

_SUITE = "bookworm"
_OLD_FILE = "opt/forkyard/python/only-in-the-old-version"
# Not chroot: inside one, Linux allows no user namespace, and so no sandbox.
_ENTER = """mount --bind "$0" "$0"; cd "$0"; mount -t proc proc proc
mount -t devpts -o newinstance devpts dev/pts
/sbin/pivot_root . mnt; cd /; umount --lazy /mnt; exec "$@"
"""


def verify() -> None:
    check_sum(DEB)
    if os.geteuid():
        raise SetupError("debootstrap and pivot_root need root.")
    work = empty_folder("verify-deb")
    root, home = work / "root", work / "root/home/dev"
    run("cp", "--archive", _minimal_debian(), root)
    shutil.copy(DEB, root / "new.deb")
    shutil.copy(SMOKE, root)
    _write_older_version(work / "old", root / "old.deb")
    # The namespaces take /proc and any process that is left with them when the command ends.
    enter = ["unshare", "--mount", "--pid", "--fork", "sh", "-ec", _ENTER, str(root)]

    def as_root(*command: str) -> str:
        return run(*enter, *command, env={"DEBIAN_FRONTEND": "noninteractive", "LC_ALL": "C"})

    def install(package: str) -> None:
        say(f"Installing {package}")
        as_root("apt-get", "install", "--yes", "--no-install-recommends", package)

    as_root("useradd", "--create-home", "--uid=1000", "dev")
    as_root("apt-get", "update")
    install("/old.deb")
    expect(not list(root.glob("usr/bin/python*")), "The system has no Python.")
    run("desktop-file-validate", root / "usr/share/applications/forkyard.desktop")
    _validate_appstream(root / f"usr/share/metainfo/{APP_ID}.metainfo.xml")
    with screen() as display:
        python = f"/opt/forkyard/python/{runtime.LINUX.interpreter}"
        as_user = [*enter, "setpriv", "--reuid=1000", "--regid=1000", "--clear-groups", python]
        environment = bare_environment("/home/dev") | display
        copy = Installed(as_user, "forkyard", "/home/dev", environment, "/smoke.py")
        copy.smoke("run", "upgrade", upgrade=lambda: install("/new.deb"))
        expect(not (root / _OLD_FILE).exists(), "The upgrade leaves no file of the old version.")
        copy.smoke("kept", *(step for step in WHOLE_JOB if step != "run"))
        copy.smoke("window", screenshot="deb")

    data = contents(home)
    as_root("apt-get", "purge", "--yes", "forkyard")
    left = [path for top in ("opt", "usr") for path in (root / top).rglob("*[Ff]orkyard*")]
    expect(not left, "Purging removes every file of the package.")
    expect(contents(home) == data, "Purging changes nothing in the user's home.")


def _minimal_debian() -> Path:
    folder = CACHE / "build" / f"debian-{_SUITE}"
    if not folder.exists():
        say(f"Making a minimal Debian {_SUITE}")
        remove(partial := folder.with_suffix(".partial"))
        # debootstrap's own mounts stay in this namespace, even if it is interrupted.
        run("unshare", "--mount", "debootstrap", "--variant=minbase", _SUITE, partial)
        partial.rename(folder)
    return folder


def _write_older_version(folder: Path, package: Path) -> None:
    run("dpkg-deb", "--raw-extract", DEB, folder)
    control = folder / "DEBIAN" / "control"
    control.write_text(control.read_text().replace(f"Version: {VERSION}", f"Version: {VERSION}~0"))
    (folder / _OLD_FILE).touch()
    [package_file] = folder.rglob("site-packages/forkyard/__init__.py")
    os.utime(package_file, (0, package_file.stat().st_mtime - 3600))  # It dates a release.
    run("dpkg-deb", "--root-owner-group", "-Znone", "--build", folder, package)


def _validate_appstream(path: Path) -> None:
    run("appstreamcli", "validate", "--no-net", path)
    say("ok: The desktop entry and the AppStream data are valid.")


if __name__ == "__main__":
    run_script(verify)
