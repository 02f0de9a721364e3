"""Files on a host that offers only a POSIX shell, with GNU, BSD or BusyBox tools."""

import itertools
import os
import stat
from collections.abc import Collection, Mapping

from forkyard.hosts.git import nul_joined
from forkyard.hosts.interface import Host
from forkyard.system.errors import ForkyardError

# The names and their modes come in two lists of the same order, as only the first can use NULs.
_MODES = """cd "$1" || exit
if stat -c %f . >/dev/null 2>&1; then xargs -0 stat -c %f; else xargs -0 stat -f %Xp; fi"""
# `rm -r` follows no link, but fails in a read-only folder.
_DELETE = """rm -rf -- "$1" 2>/dev/null || {
find "$1" -type d ! -perm -700 -exec chmod u+rwx {} \\; && rm -rf -- "$1"; }"""
_NAMES = """cd "$1" 2>/dev/null || exit 0; find . ! -name . -prune -print0"""
_PRUNED_AT_MOST = 200


class ShellFiles:
    def __init__(self, host: Host) -> None:
        self._host = host

    def exists(self, path: str) -> bool:
        return bool(self._run('if [ -e "$1" ] || [ -L "$1" ]; then echo yes; fi', path))

    def names_in(self, folder: str) -> list[str]:
        return _paths(self._run(_NAMES, folder))

    def walk(self, folder: str, closed: Collection[str] = ()) -> dict[str, int]:
        # Pruning only saves time, so it is left to names that are no pattern, and few of them.
        plain = sorted((path for path in closed if set(path).isdisjoint("*?[\\")), key=len)
        pruned = [part for path in plain[:_PRUNED_AT_MOST] for part in ("-o", "-path", f"./{path}")]
        script = 'cd "$1" && shift && find . ! -name . -print0 \\( -name .git "$@" \\) -prune'
        inside = tuple(f"{path}/" for path in closed)
        paths = [p for p in _paths(self._run(script, folder, *pruned)) if not p.startswith(inside)]
        if not paths:
            return {}
        modes = self._run(_MODES, folder, stdin=nul_joined(f"./{path}" for path in paths)).split()
        return {path: int(mode, 16) for path, mode in zip(paths, modes, strict=True)}

    def size(self, folder: str) -> int:
        return int(self._run('du -sk "$1" 2>/dev/null || test -d "$1"', folder).split()[0]) * 1024

    def write(self, path: str, content: bytes) -> None:
        self._run('mkdir -p "${1%/*}" && cat > "$1"', path, stdin=content)

    def copy(self, path: str, to: str) -> None:
        self._run('cp -p "$1" "$2"', path, to)

    def rename(self, path: str, to: str) -> None:
        # Onto a folder, mv would move into it.
        self._run(
            'mkdir -p "${2%/*}" && { [ ! -d "$2" ] || rmdir "$2"; } && mv -f "$1" "$2"', path, to
        )

    def set_modes(self, folder: str, modes: Mapping[str, int]) -> None:
        for mode, group in itertools.groupby(modes, key=modes.__getitem__):
            names = nul_joined(f"./{path}" for path in group)
            if stat.S_ISDIR(mode):
                self._run('cd "$1" && xargs -0 mkdir -p', folder, stdin=names)
            self._run(
                'cd "$1" && xargs -0 chmod "$2"', folder, f"{stat.S_IMODE(mode):o}", stdin=names
            )

    def delete(self, path: str) -> None:
        self._run(_DELETE, path)

    def _run(self, script: str, *arguments: str, stdin: bytes = b"") -> bytes:
        done = self._host.run(["sh", "-c", script, "sh", *arguments], cwd="/", stdin=stdin)
        if done.exit_code:
            detail = done.stderr.decode(errors="replace").strip() or f"exit status {done.exit_code}"
            raise ForkyardError(f"A file operation on {arguments[0]} failed: {detail}")
        return done.stdout


def _paths(printed: bytes) -> list[str]:
    return [os.fsdecode(path[2:]) for path in printed.split(b"\0") if path]
