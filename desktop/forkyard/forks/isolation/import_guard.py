"""Runs at the start of each Python that a check starts, and turns imports to the fork.

It is copied out as `sitecustomize.py`, with a call of `install` added. So it imports nothing of
Forkyard's, keeps to Python 3.7, and loads as little as it can.
"""

from __future__ import annotations

import atexit
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec, spec_from_file_location

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

MISSING = "Forkyard: not in this fork: "
_SITES = ("site-packages", "dist-packages")


class _Guard:
    def __init__(self, fork: str, roots: list[str], fork_folders: list[str]) -> None:
        self._fork, self._roots, self._fork_folders = fork, set(roots), fork_folders
        self._turned: dict[str, str] = {}  # The fork's folders, each with the one it stands for.
        self._installed: dict[str, str] = {}  # Top-level names, each with its folder in the fork.
        self._missing: set[str] = set()

    def own(self, path: str) -> str:
        """The same place in the fork, if the path leads to another copy's code."""
        if not os.path.isabs(path) or any(site in path for site in _SITES):
            return path
        real = os.path.realpath(path)
        root = real
        while root not in self._roots and not self._is_removed_fork(root):
            if root == self._fork or root == os.path.dirname(root):
                return path
            root = os.path.dirname(root)
        prefixes = map(os.path.realpath, (sys.prefix, sys.base_prefix))
        if any(_is_in(real, p) and not _is_in(root, p) for p in prefixes):
            return path  # Python's own library, in an environment inside the checkout.
        own = os.path.normpath(os.path.join(self._fork, os.path.relpath(real, root)))
        self._turned[own] = real
        return own

    def _is_removed_fork(self, folder: str) -> bool:
        return os.path.dirname(folder) in self._fork_folders and not os.path.exists(folder)

    def turn_paths(self) -> None:
        sys.path[:] = map(self.own, sys.path)
        for site in [each for each in sys.path if each.endswith(_SITES) and os.path.isdir(each)]:
            for name in sorted(os.listdir(site)):
                if name.endswith(".pth"):
                    # Python skipped the folders that are gone, or that the sandbox hides.
                    lines = _lines(site, name)
                    turned = (self.own(line) for line in lines if self.own(line) != line)
                    sys.path.extend(each for each in turned if each not in sys.path)
                elif name.endswith(".dist-info"):
                    self._note_copy(os.path.join(site, name))
        for name, module in list(sys.modules.items()):
            if name.startswith("__editable__"):  # The finder that setuptools generates.
                mapping, spaces = (getattr(module, n, {}) for n in ("MAPPING", "NAMESPACES"))
                mapping.update({key: self.own(path) for key, path in mapping.items()})
                spaces.update({key: list(map(self.own, paths)) for key, paths in spaces.items()})

    def _note_copy(self, about: str) -> None:
        """`pip install .` leaves a copy of the code, and a record of where it came from."""
        text = "".join(_lines(about, "direct_url.json"))
        if '"dir_info"' not in text or '"editable":true' in text.replace(" ", ""):
            return
        import json
        from urllib.parse import unquote

        origin = unquote(json.loads(text)["url"])[8 if os.name == "nt" else 7 :]
        own = self.own(origin)
        if own == origin:
            return
        for name in {line.split(",")[0].split("/")[0] for line in _lines(about, "RECORD")}:
            for folder in (os.path.join(own, each) for each in ("", "python", "lib", "src")):
                if name.strip(".") and os.path.exists(os.path.join(folder, name)):
                    self._installed[name.partition(".")[0]] = folder

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: None = None
    ) -> ModuleSpec | None:
        if name in self._installed:
            return PathFinder.find_spec(name, [self._installed[name]])
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]  # type: ignore[arg-type]
        specs = (f.find_spec(name, path, target) for f in later if hasattr(f, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec:
            return self._turn(spec)
        for folder in sys.path if path is None else path:
            for own, other in list(self._turned.items()):
                if _is_in(str(folder), own):
                    there = PathFinder.find_spec(name, [other + str(folder)[len(own) :]])
                    self._missing.update([there.origin] if there and there.origin else [])
        return None

    def _turn(self, spec: ModuleSpec) -> ModuleSpec | None:
        if not (spec.has_location and spec.origin):
            folders = list(spec.submodule_search_locations or ())
            turned = list(map(self.own, folders))
            if turned != folders:
                spec.submodule_search_locations = turned
            return spec
        # A package may be a link in site-packages, as `flit install --symlink` makes it.
        is_link = os.path.islink(spec.origin) or os.path.islink(os.path.dirname(spec.origin))
        origin = os.path.realpath(spec.origin) if is_link else spec.origin
        own = self.own(origin)
        if own == origin:
            return spec
        if not os.path.exists(own):
            self._missing.add(origin)
            raise ModuleNotFoundError(f"No module named {spec.name!r}", name=spec.name)
        return spec_from_file_location(spec.name, own)

    def report(self) -> None:
        """Forkyard can tell a file that the change deleted from one that was never built here."""
        for path in sorted(self._missing):
            os.write(2, os.fsencode(f"\n{MISSING}{path}\n"))


def install(fork: str, roots: list[str], fork_folders: list[str]) -> None:
    guard = _Guard(fork, roots, fork_folders)
    guard.turn_paths()
    sys.meta_path.insert(0, guard)  # type: ignore[arg-type]
    atexit.register(guard.report)
    if __name__ == "sitecustomize":  # The system or the project may have one too.
        later = sys.path[sys.path.index(os.path.dirname(__file__)) + 1 :]
        spec = PathFinder.find_spec(__name__, later)
        if spec and spec.loader:
            sys.modules[__name__] = module_from_spec(spec)
            spec.loader.exec_module(sys.modules[__name__])


def _is_in(path: str, folder: str) -> bool:
    return os.path.normcase(path + os.sep).startswith(os.path.normcase(os.path.join(folder, "")))


def _lines(folder: str, name: str) -> list[str]:
    try:
        with open(os.path.join(folder, name), "rb") as file:
            return os.fsdecode(file.read()).splitlines()
    except OSError:
        return []
