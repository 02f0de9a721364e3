"""Libraries, fonts and programs that come from the system's own package manager."""

import ctypes
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Mapping
from pathlib import Path

from bootstrap.commands import SetupError, run, say

# What Qt loads on X11 and Wayland, and the Debian package of each. The .deb depends on these.
QT_LIBRARIES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libX11-xcb.so.1": "libx11-xcb1",
    "libX11.so.6": "libx11-6",
    "libbrotlidec.so.1": "libbrotli1",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libfreetype.so.6": "libfreetype6",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libgssapi_krb5.so.2": "libgssapi-krb5-2",
    "libwayland-client.so.0": "libwayland-client0",
    "libwayland-cursor.so.0": "libwayland-cursor0",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-render.so.0": "libxcb-render0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-shm.so.0": "libxcb-shm0",
    "libxcb-sync.so.1": "libxcb-sync1",
    "libxcb-util.so.1": "libxcb-util1",
    "libxcb-xfixes.so.0": "libxcb-xfixes0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    "libxkbcommon.so.0": "libxkbcommon0",
    "libzstd.so.1": "libzstd1",
}
SCREEN_PROGRAMS = {"Xvfb": "xvfb", "xvfb-run": "xvfb", "xauth": "xauth", "xdotool": "xdotool"}
_TEST_PROGRAMS = {
    "ssh": "openssh-client",
    "sshd": "openssh-server",
    "ps": "procps",
    "git-crypt": "git-crypt",
    "bwrap": "bubblewrap",
    "openssl": "openssl",
}
_one_at_a_time = threading.Lock()


def for_window() -> dict[str, str]:
    """What is missing, and the Debian package of each."""
    if sys.platform != "linux":
        return {}
    missing = {name: package for name, package in QT_LIBRARIES.items() if not _loads(name)}
    if not any(Path("/usr/share/fonts").rglob("*.[ot]t[fc]")):
        missing["a font"] = "fonts-dejavu-core"
    return missing


def for_tests() -> dict[str, str]:
    if sys.platform != "linux":
        return {}
    return for_window() | missing_programs(SCREEN_PROGRAMS | _TEST_PROGRAMS)


def for_slow_tests() -> dict[str, str]:
    is_linux = sys.platform == "linux"
    return missing_programs({"go": "golang-go", "cargo": "cargo"}) if is_linux else {}


def missing_programs(packages: Mapping[str, str]) -> dict[str, str]:
    path = os.pathsep.join((os.environ.get("PATH", ""), "/usr/sbin"))
    return {name: pkg for name, pkg in packages.items() if not shutil.which(name, path=path)}


def install(missing: Mapping[str, str], *, optional: bool = False) -> None:
    """Install on Debian or Ubuntu; elsewhere, or if the user declines, name what is missing."""
    if missing:
        try:
            with _one_at_a_time:
                _install(missing)
        except SetupError as error:
            if not optional:
                raise
            say(f"Warning: {error}")


def may_ask() -> bool:
    in_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
    return sys.platform != "win32" and os.geteuid() != 0 and not in_ci


def _install(missing: Mapping[str, str]) -> None:
    names, packages = ", ".join(missing), sorted(set(missing.values()))
    if sys.platform == "win32" or not shutil.which("apt-get"):
        raise SetupError(f"Install these with your system's package manager: {names}.")
    sudo = [] if os.geteuid() == 0 else ["sudo"]
    if sudo and not (shutil.which("sudo") and _may_use_sudo(packages)):
        raise SetupError(f"Missing: {names}. Run: sudo apt-get install {' '.join(packages)}")
    say(f"Installing {' '.join(packages)}")
    # Another apt may be at work: a desktop's updater, or a build beside the tests.
    apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-oDPkg::Lock::Timeout=600"]
    # One broken source fails the update, though the install may well succeed.
    subprocess.run([*apt, "update"], stdin=subprocess.DEVNULL, capture_output=True)
    run(*apt, "install", "--yes", "--no-install-recommends", *packages)


def _may_use_sudo(packages: list[str]) -> bool:
    if not may_ask():
        return True
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    say(f"These packages are missing: {' '.join(packages)}")
    if "openssh-server" in packages:
        say("Installing openssh-server also starts its service, which the tests do not need.")
    say("Install them with sudo apt-get? [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True
