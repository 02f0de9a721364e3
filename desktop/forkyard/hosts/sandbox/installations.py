"""How far a program's installation reaches, read from the shape of the folders around it."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from forkyard.hosts.sandbox.variables import looks_secret

_LIBRARIES = ("lib", "lib64", "libexec", "include")
_BESIDE_BIN = (*_LIBRARIES, "pyvenv.cfg", "conda-meta", "ssl")
# They belong to no one program, and neither does any folder above them.
_COMMON = ("", ".config", ".cache", ".local/share", ".local/state", "Library/Application Support")
_SETTINGS_FILE = re.compile(r"(config|settings)\b.*|.*\.(json|ya?ml|toml|db|sqlite3?)")
_PATH_IN_SCRIPT = re.compile(r"""(?<![\w.})/])(~|\$HOME|\$\{HOME\}|)"?(/[^\s"'`$;:|&()<>]+)""")
_RELATIVE_IN_SCRIPT = re.compile(r"""(?<!\.\./)(?:\.\./)+\w[\w.+/-]*""")
_LARGEST_WRAPPER = 8192


def installation(program: Path) -> set[Path]:
    """A program and what it was installed with, through links, wrappers and interpreters."""
    return installations([program])


def installations(programs: list[Path]) -> set[Path]:
    found: set[Path] = set()
    waiting, folders = list(programs), set()
    while waiting:
        if (program := waiting.pop()) in found:
            continue
        found.add(program)
        real = Path(os.path.realpath(program))
        folders |= {path.parent for path in (program, real) if _holds_programs(path.parent)}
        # A program that was merely put among other files does not bring them.
        if (real != program or program not in programs) and not _holds_programs(real.parent):
            found.update(_whole(real.parent) if _is_own(real.parent, {real.stem}) else ())
        script = _script(real)
        waiting += _programs_in(script)
        found.update(_reached_upwards(real.parent, script))
        with suppress(OSError):  # A virtual environment may hold a copy of its Python.
            about = (real.parent.parent / "pyvenv.cfg").read_text(errors="replace")
            folders.update(map(Path, re.findall(r"(?m)^home = (/.+)", about)))
    return found.union(*map(around, folders))


def around(folder: Path) -> set[Path]:
    """A folder of programs, and the installation that it is part of."""
    if "node_modules" in folder.parts:
        return {Path(*folder.parts[: folder.parts.index("node_modules") + 1])}
    if not _holds_programs(folder):
        return {folder}
    prefix, names = folder.parent, {path.stem for path in entries(folder)}
    if _is_own(prefix, names):
        return {folder, *_whole(prefix)}
    found = {folder, *(prefix / name for name in _BESIDE_BIN)}
    # Data with a version in its name was installed. Without, it may be the user's own.
    shared = entries(prefix / "share")
    found.update(path for path in shared if re.split(r"-\d", path.name)[0] in names - {path.name})
    if not _is_common(prefix):
        for part in filter(Path.is_dir, _installed(prefix)):
            is_store = _is_dot_folder(prefix) and any((*part.glob("*/bin"), *part.glob("*/*/bin")))
            found.update([part] if is_store or _is_named_for(part, names) else ())
    return found


def entries(folder: Path) -> list[Path]:
    with suppress(OSError):
        return list(folder.iterdir())
    return []


def _holds_programs(folder: Path) -> bool:
    return folder.name in ("bin", "sbin", "condabin", "shims") or "node_modules" in folder.parts


def _is_own(prefix: Path, programs: set[str]) -> bool:
    """Whether the folder is one toolchain's, and not one of the user's with programs in it."""
    if _is_common(prefix):
        return False
    has_libraries = any(os.path.isdir(prefix / name) for name in (*_LIBRARIES, "shims"))
    if _is_dot_folder(prefix):  # Such as ~/.cargo or ~/.docker, named for a tool in any case.
        return has_libraries
    is_named = _is_named_for(prefix, programs)
    if os.path.lexists(prefix / ".git"):  # A project of the user's has `bin` and `lib` too.
        return is_named
    return has_libraries or is_named or bool(re.search(r"\d\.\d", prefix.name))


def _is_named_for(path: Path, programs: set[str]) -> bool:
    return not programs.isdisjoint({path.name, *re.findall(r"[a-z]{2,}", path.name.lower())})


def _is_common(folder: Path) -> bool:
    if folder.name == ".local" or folder.parent in (Path("/home"), Path("/Users")):
        return True  # Whoever's it is.
    common = (Path("/tmp"), Path("/var/tmp"), *(Path.home() / name for name in _COMMON))
    return any(Path(os.path.realpath(each)).is_relative_to(folder.resolve()) for each in common)


def _is_dot_folder(folder: Path) -> bool:
    """Where a tool keeps the user's settings and sign-in, perhaps beside its programs."""
    home = Path.home()
    is_in_home = folder.parent == home and folder.name.startswith(".")
    return is_in_home or folder.parent in (home / name for name in _COMMON if name)


def _whole(prefix: Path) -> list[Path]:
    parts = list(_installed(prefix))
    return [prefix] if len(parts) == len(entries(prefix)) else parts


def _installed(prefix: Path) -> Iterator[Path]:
    """All that it holds, but for what its user has put there since."""
    keeps_settings = _is_dot_folder(prefix)
    for path in entries(prefix):
        with suppress(OSError):
            is_private = prefix.stat().st_mode & ~path.stat().st_mode & stat.S_IROTH
            is_setting = keeps_settings and path.is_file() and _SETTINGS_FILE.fullmatch(path.name)
            is_dot_file = path.name == ".git" or (path.name.startswith(".") and path.is_file())
            if not (is_private or is_setting or is_dot_file or _is_secret(path)):
                yield path


def _is_secret(path: Path) -> bool:
    return looks_secret(re.sub(r"\W", "_", path.name))


def _script(program: Path) -> str:
    with suppress(OSError), program.open("rb") as file:
        if file.read(2) == b"#!":
            return re.sub(r"(?m)^[ \t]*#.*", "", os.fsdecode(file.read(_LARGEST_WRAPPER)))
    return ""


def _programs_in(script: str) -> Iterator[Path]:
    """Its interpreter, and what it starts. Never a data file: a wrapper may read a key."""
    for in_home, name in _PATH_IN_SCRIPT.findall(script):
        path = Path(f"{Path.home() if in_home else ''}{name}")
        is_code = path.suffix in (".jar", ".js", ".mjs", ".cjs", ".py", ".rb", ".pl", ".phar")
        if os.path.isfile(path) and (is_code or os.access(path, os.X_OK)) and not _is_secret(path):
            yield path


def _reached_upwards(folder: Path, script: str) -> Iterator[Path]:
    """What a script in `bin` finds from its own place, such as ../share/tool."""
    for name in _RELATIVE_IN_SCRIPT.findall(script) if _holds_programs(folder) else ():
        path = Path(os.path.normpath(folder / name))
        is_within = folder.parent in path.parents and os.path.exists(path)
        if is_within and not _is_common(path) and not _is_secret(path):
            yield path
