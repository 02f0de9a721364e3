"""What every command may read: the system, and the toolchains that the user's variables lead to."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from shutil import which

from forkyard.hosts.sandbox.installations import around, entries, installation, installations

__all__ = ["SYSTEM", "SYSTEM_SECRETS", "installation", "of_command", "toolchains"]

SYSTEM = tuple(
    map(
        Path,
        (
            *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/sys"),
            *("/nix/store", "/run/current-system", "/gnu/store", "/snap", "/var/cache/fontconfig"),
            *("/home/linuxbrew", "/System", "/Library", "/Applications", "/private/var/db"),
        ),
    )
)
# Root could read these.
SYSTEM_SECRETS = tuple(
    Path("/etc", name)
    for name in ("shadow", "shadow-", "gshadow", "gshadow-", "ssh", "ssl/private", "kubernetes")
)
# What a version manager finds by convention, so that no path or variable leads to it.
_STORES = (
    *(".rustup", ".nvm", ".asdf", ".volta", ".sdkman/candidates", ".jdks", ".julia/juliaup"),
    *(".local/share/uv/python", ".local/share/mise", ".local/share/fnm", ".config/mise"),
    *(".cache/ms-playwright", ".nix-profile", ".tool-versions"),
)
_NAMES_FILES = re.compile(
    r"(RUSTUP|ANDROID|VOLTA)_HOME|(DOTNET|ANDROID_SDK)_ROOT|NVM_DIR|(ASDF|MISE)_DATA_DIR"
    r"|UV_PYTHON_INSTALL_DIR|PLAYWRIGHT_BROWSERS_PATH|((DY)?LD_)?LIBRARY_PATH|PKG_CONFIG_PATH"
    r"|CPATH|C(PLUS)?_INCLUDE_PATH|\w*(CA_BUNDLE|CA_CERTS|CAINFO|CERT_FILE|CERT_DIR|_CERT)"
    r"|\w+_CA_?FILE(_PATH)?",
    re.IGNORECASE,
)
_NAMES_TOOL = re.compile(r"\w*(HOME|ROOT|PREFIX|PREFIX_PATH|SDK)|CC|CXX|FC|RUSTC(_WRAPPER)?")
_TRUST_STORE = re.compile(r"-Djavax\.net\.ssl\.trustStore=(\S+)")


def toolchains(environment: Mapping[str, str], home: Path, untrusted: Sequence[Path]) -> set[Path]:
    """Nothing in `untrusted` is followed: a command could have put a link there."""

    def paths(value: str) -> list[Path]:
        return _trusted(value.split(os.pathsep), untrusted)

    found = {home / name for name in _STORES}
    folders = list(paths(environment.get("PATH", "")))
    for name, value in environment.items():
        found.update(*map(paths, _TRUST_STORE.findall(value)))
        if _NAMES_FILES.fullmatch(name):
            found.update(paths(value))
        elif _NAMES_TOOL.fullmatch(name):
            folders += [path / "bin" for path in paths(value)]
            found |= installations([path for path in paths(value) if _is_program(path)])
    for folder in set(folders):
        with suppress(OSError):
            changed = folder.stat().st_mtime_ns, folder.parent.stat().st_mtime_ns
            found |= _of_folder(folder, home, changed)
    return found


def of_command(words: Sequence[str], path: str | None, untrusted: Sequence[Path]) -> set[Path]:
    """The program and the files that a command names, also after `=` or in a line for a shell."""
    named = list(words)
    for word in words:
        with suppress(ValueError):
            named += [part.rpartition("=")[2].rstrip(";") for part in (word, *shlex.split(word))]
    in_home = (os.path.expanduser(re.sub(r"^\$(HOME|\{HOME\})/", "~/", name)) for name in named)
    found = [which(name, path=path) or name for name in in_home]
    return installations(list(filter(os.path.isfile, _trusted(found, untrusted))))


def _trusted(names: Sequence[str], untrusted: Sequence[Path]) -> list[Path]:
    paths = map(Path, filter(os.path.isabs, names))
    return [path for path in paths if not any(map(path.is_relative_to, untrusted))]


@lru_cache(256)
def _of_folder(folder: Path, home: Path, changed: object) -> frozenset[Path]:
    """`home` and `changed` are there to renew the cache."""
    real = folder.resolve()
    if not _is_system(real):
        programs = list(filter(_is_program, entries(folder)))
        return _fewest(around(folder) | around(real) | installations(programs))
    # The system's own wrappers stay within it, and there are thousands.
    is_local = real.is_relative_to("/usr/local")
    others = (p for p in entries(folder) if is_local or _leads_out_of_system(p))
    return _fewest({folder} | installations(list(filter(_is_program, others))))


def _fewest(paths: set[Path]) -> frozenset[Path]:
    """Without those that are readable anyway, as each costs time at every command's start."""
    real = {path: Path(os.path.realpath(path)) for path in paths if os.path.exists(path)}
    shown = {*SYSTEM, *real.values()}

    def is_needless(path: Path) -> bool:
        if real[path] != path:  # It may lead through other links, which the view must have.
            return _is_system(path) and _is_system(real[path])
        return not shown.isdisjoint(path.parents)

    return frozenset(path for path in real if not is_needless(path))


def _is_system(path: Path) -> bool:
    return any(map(path.is_relative_to, SYSTEM))


def _leads_out_of_system(path: Path) -> bool:
    return path.is_symlink() and not _is_system(Path(os.path.realpath(path)))


def _is_program(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)
