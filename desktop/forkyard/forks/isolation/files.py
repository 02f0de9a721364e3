"""Finds the links, environments and build folders in a fork that lead out of it, and fixes them."""

import os
import re
import sys
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

from forkyard.forks.isolation import python
from forkyard.forks.isolation.checkouts import (
    CODE_SUFFIXES,
    Checkouts,
    Foreign,
    IsolationError,
    entries_of,
    head_of,
    is_environment,
)
from forkyard.hosts.files import LocalFiles, is_behind_link, is_link
from forkyard.system.environment import caller_environment

_BUILD_FOLDERS = {
    *("target", "build", "_build", ".build", "obj", "dist", "out"),
    *(".next", ".gradle", ".tox", ".nox"),
}
_OWN_COPY = "Have fork.setup make it in the fork, or bring it with fork.copy."
_GROUP = re.compile(r"@.+|\.bin")  # In node_modules.
_MOST_LOOKED_AT = 2000


class ForkFiles:
    """One look at a fork. `tree` has the files that are being checked, which are never altered."""

    def __init__(self, checkouts: Checkouts, tree: str) -> None:
        self._checkouts, self._tree, self._own = checkouts, tree, checkouts.own
        self.has_python = False
        self.fixed: list[Path] = []

    def fix(self) -> None:
        links = [link for link in self._walk() if self._leads_out(link)]
        # One link may lead out only through another, which is then fixed first.
        for link in sorted(links, key=lambda each: (self._is_checked(each), len(each.parts))):
            self._fix_link(link)
        if (self._own / "package.json").exists():
            self._shadow_outer_packages()

    def _shadow_outer_packages(self) -> None:
        """Node goes on to look above the fork and in NODE_PATH, where `npm link` may have been."""
        named = caller_environment().get("NODE_PATH", "").split(os.pathsep)
        outer = [*(f / "node_modules" for f in self._own.parents), *map(Path, filter(None, named))]
        for folder in filter(Path.is_absolute, outer):
            for path in filter(is_link, _packages_in(folder)):
                name, found = (
                    "node_modules" / path.relative_to(folder),
                    self._checkouts.code_at(path),
                )
                is_free = not (
                    os.path.lexists(self._own / name) or is_behind_link(self._own, str(name))
                )
                if found and is_free:
                    (self._own / name).parent.mkdir(parents=True, exist_ok=True)
                    _link(self._own / name, self._own / found.inside, path.is_dir())

    def _walk(self) -> Iterator[Path]:
        """Yields links. Of installed packages, only those at the top can be the project's."""
        pending = [self._own]
        while pending:
            entries = entries_of(folder := pending.pop())
            names = {entry.name for entry in entries}
            if folder.name == "node_modules":
                self._fix_scripts(folder / ".bin")
                yield from (path for path in _packages_in(folder) if is_link(path))
            elif folder != self._own and is_environment(folder):
                self._fix_environment(folder)
            elif "CMakeCache.txt" in names and folder != self._own:
                self._require_own_build(folder)
            elif "CACHEDIR.TAG" not in names:
                self.has_python = self.has_python or any(name.endswith(".py") for name in names)
                for entry in entries:
                    if entry.is_symlink() or (sys.platform == "win32" and is_link(entry.path)):
                        yield Path(entry)
                    elif entry.is_dir() and entry.name not in (".git", "__pycache__"):
                        pending.append(Path(entry))

    def _fix_link(self, link: Path) -> None:
        checkouts, real = self._checkouts, Path(os.path.realpath(link))
        if not self._leads_out(link):
            return
        found = checkouts.code_at(link)
        if is_environment(real):
            self._fix_linked_environment(link, real)
        elif "node_modules" in (link.name, real.name) or _is_group(real):
            self._fix_linked_packages(link, real)
        elif found and (checkouts.is_tracked(found) or checkouts.has_own(found)):
            self._turn(link, found)
        elif link.name in _BUILD_FOLDERS and not real.is_file():
            if found or not self._is_checked(link):
                self._remove(link)
                link.mkdir()
        elif found and _holds_code(real):
            raise IsolationError(f"{self._name(link)} is a link to {real}", _OWN_COPY)

    def _turn(self, link: Path, found: Foreign) -> None:
        own = self._own / found.inside
        if own.is_relative_to(link):
            raise IsolationError(f"{self._name(link)} is a link to {found.path}", _OWN_COPY)
        self._remove(link)
        _link(link, own, found.path.is_dir())

    def _fix_linked_environment(self, link: Path, real: Path) -> None:
        self._require_visible(link, real)
        sites = python.sites_of(real)
        can_replace = sys.platform != "win32" and not self._is_checked(link)
        if can_replace and python.leads_elsewhere(self._checkouts, sites):
            self._remove(link)
            python.lay_over(self._checkouts, real / "bin", sites, link)

    def _fix_linked_packages(self, link: Path, real: Path) -> None:
        """A workspace's members are links in it. The other packages stay where they are."""
        self._require_visible(link, real)
        members = {path: self._checkouts.code_at(path) for path in _packages_in(real)}
        if not any(members.values()):
            return
        self._remove(link)
        for path, found in members.items():
            (new := link / path.relative_to(real)).parent.mkdir(parents=True, exist_ok=True)
            _link(new, self._own / found.inside if found else path, path.is_dir())

    def _fix_environment(self, folder: Path) -> None:
        if (folder / python.OVERLAY_SIGN).exists():
            return
        self._fix_scripts(folder / "bin")
        sites = [site for site in python.sites_of(folder) if site.resolve() == site]
        if python.leads_elsewhere(self._checkouts, sites):
            self.fixed += [site for site in sites if python.add_guard(self._checkouts, site)]

    def _fix_scripts(self, folder: Path) -> None:
        """An installer writes its own folder's path into the scripts that it generates."""
        roots = map(str, {self._checkouts.workspace.fork.source, *self._checkouts.roots})
        other = "|".join(map(re.escape, sorted(roots, reverse=True)))
        pattern = re.compile(rf"(?<![\w.-])(?:{other})/([^\s:\"']*)")

        def turned(match: re.Match[str]) -> str:
            return f"{self._own}/{match[1]}" if os.path.exists(self._own / match[1]) else match[0]

        for entry in [] if is_link(folder) else entries_of(folder):
            text = "" if entry.is_symlink() else head_of(Path(entry))
            is_whole = text and len(text.encode(errors="surrogateescape")) == entry.stat().st_size
            if is_whole and "\0" not in text and (new := pattern.sub(turned, text)) != text:
                self._require_unchecked(Path(entry), "names another copy of the project")
                content = new.encode(errors="surrogateescape")
                python.replace_file(Path(entry), content, entry.stat().st_mode)
                self.fixed.append(Path(entry))

    def _require_own_build(self, folder: Path) -> None:
        cache = head_of(folder / "CMakeCache.txt", 10_000_000)
        home = re.search(r"(?m)^CMAKE_HOME_DIRECTORY:INTERNAL=([^\r\n]+)", cache)
        if home and (found := self._checkouts.code_at(home[1])):
            raise IsolationError(
                f"CMake's folder {self._name(folder)} builds {found.path}",
                "Do not copy it into forks.",
            )

    def _require_visible(self, link: Path, real: Path) -> None:
        """What the sandbox hides is not read for it either, as an agent can make such a link."""
        if not self._checkouts.can_see(link):
            raise IsolationError(
                f"{self._name(link)} is a link to {real}, which the sandbox hides", _OWN_COPY
            )

    def _remove(self, link: Path) -> None:
        self._require_unchecked(link, f"is a link to {os.path.realpath(link)}")
        LocalFiles().delete(str(link))
        self.fixed.append(link)

    def _require_unchecked(self, path: Path, fault: str) -> None:
        if self._is_checked(path):
            raise IsolationError(
                f"{self._name(path)} {fault}",
                "It is one of the files being checked. Give it a relative path, or ignore it.",
            )

    def _leads_out(self, link: Path) -> bool:
        return not Path(os.path.realpath(link)).is_relative_to(self._own)

    def _is_checked(self, path: Path) -> bool:
        return self._name(path) in self._checked

    @cached_property
    def _checked(self) -> set[str]:
        git = self._checkouts.workspace.git
        return set(git.fields("ls-tree", "-r", "-z", "--name-only", self._tree))

    def _name(self, path: Path) -> str:
        return path.relative_to(self._own).as_posix()


def _packages_in(modules: Path) -> Iterator[Path]:
    for entry in entries_of(modules):
        # A link is not entered: a change behind it would reach the user's files.
        is_group = _GROUP.fullmatch(entry.name) and not is_link(entry.path)
        yield from map(Path, entries_of(entry.path) if is_group else [entry])


def _is_group(path: Path) -> bool:
    return path.parent.name == "node_modules" and bool(_GROUP.fullmatch(path.name))


def _link(link: Path, target: Path, is_folder: bool) -> None:
    try:
        link.symlink_to(os.path.relpath(target, link.parent), is_folder)
    except (OSError, ValueError) as error:  # Windows may allow no links.
        raise IsolationError(f"{link} cannot be linked to {target} ({error})", _OWN_COPY) from None


def _holds_code(path: Path) -> bool:
    """Whether it holds code. Forks may share data, such as a .env file or a database."""
    inside = (name for _, _, names in os.walk(path) for name in names)
    names = [path.name, *islice(inside, _MOST_LOOKED_AT)]
    is_program = head_of(path).startswith(("#!", "\x7fELF"))
    return is_program or any(name.endswith(CODE_SUFFIXES) for name in names)
