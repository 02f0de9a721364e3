"""A hook as the user has it: its script, and the files of the checkout that say what it does."""

import json
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from forkyard.hosts.files import walk
from forkyard.hosts.git import Git

_CONFIG = re.compile(
    r"""\.pre-commit-config\.ya?ml|prek\.toml|\.overcommit\.yml|\.huskyrc[^/]*|husky\.config\.\w+
    |(\.|\.config/)?lefthook(-local)?\.\w+|\.lefthook(-local)?/.+|\.?simple-git-hooks\.\w+|\.gitlint
    |(.+/)?(\.(lintstaged|commitlint)rc(\.\w+)?|(lint-staged|commitlint)\.config\.\w+)""",
    re.VERBOSE,
)
# The rest of a package.json is the change's: its dependencies are what is installed.
PACKAGE_KEYS = ("lint-staged", "nano-staged", "husky", "simple-git-hooks", "pre-commit", "gitHooks")
_FOLDERS = (".config", ".lefthook", ".lefthook-local")
_ABOUT_HOOKS = re.compile(r"hook|husky|pre-commit|commit-msg|lint-?staged", re.IGNORECASE)
_PATH = re.compile(r"\.?\w[\w./-]*")
# What follows an interpreter or starts a command, without any way of saying "the checkout's".
_PROGRAM = re.compile(
    r"""(?:(?<![\w./-])(?:\.|source|(?:ba|z)?sh|python[\d.]*|node|ruby|perl)(?:[ \t]+-\w+)*[ \t]
    |^|[;&|]|["'](?=\./)|\b(?:entry|run|then|do|if|exec)\b"?:?)
    (?=[ \t"'!]*(?:\$\([^()\n]*\)"?/|\$\{?\w+\}?"?/)?(?:\.\.?/)*(\.?\w[\w./-]*))""",
    re.VERBOSE | re.MULTILINE,
)
_TEST = re.compile(r"(^|[/_.-])(tests?|spec)([/_.-]|$)")
_LONGEST_SCRIPT = 200_000


@dataclass(frozen=True)
class UsersFile:
    content: bytes
    is_executable: bool = False

    @classmethod
    def at(cls, path: Path) -> "UsersFile":
        return cls(path.read_bytes(), bool(path.stat().st_mode & stat.S_IXUSR))

    @property
    def text(self) -> str:
        return self.content[:_LONGEST_SCRIPT].decode(errors="replace")


@dataclass(frozen=True)
class Hook:
    checkout: Path
    script: Path  # Where git looks for it, with its folder's links resolved.

    @property
    def name(self) -> str:
        return self.script.name

    @cached_property
    def place_in_checkout(self) -> str | None:
        """None for one in the git folder, or outside the project."""
        real = self.script.resolve()
        for path in (self.script, *([real] if real.name.startswith(self.name) else [])):
            if path.is_relative_to(self.checkout):
                inside = path.relative_to(self.checkout)
                if ".git" not in inside.parts:
                    return inside.as_posix()
        return None

    @cached_property
    def outside_files(self) -> dict[str, UsersFile]:
        """Unless it is in the checkout: the script and its helpers, by their path in its folder."""
        folder = self.script.parent
        found = [] if self.place_in_checkout else list(_files_below(folder))
        found = [path for path in found if not path.endswith(".sample")]
        own = {p: UsersFile.at(folder / p) for p in found if p.startswith(self.name)}
        # Another hook, such as pre-push, may hold a token that is not for the fork's host.
        named = {part for file in own.values() for part in re.findall(r"[\w.-]+", file.text)}
        return own | {
            path: UsersFile.at(folder / path) for path in found if "/" in path or path in named
        }

    @cached_property
    def checkout_files(self) -> dict[str, UsersFile]:
        """Its folder, its manager's config, and the scripts that those start."""
        root = self.checkout
        tracked = set(Git(root).fields("ls-files", "-z"))
        present = {*os.listdir(root), *tracked}
        for folder in filter(None, (*_FOLDERS, self._folder)):
            present.update(f"{folder}/{path}" for path in _files_below(root / folder))
        found: dict[str, UsersFile] = {}
        waiting = [*filter(self.owns, present), *filter(None, [self.place_in_checkout])]
        texts = [file.text for file in self.outside_files.values()]
        for text in (*texts, json.dumps(self.package_settings("package.json"))):
            waiting += tracked.intersection(_scripts_named(text))
        while waiting:
            if (path := waiting.pop()) not in found and (root / path).is_file():
                found[path] = UsersFile.at(root / path)
                waiting += tracked.intersection(_scripts_named(found[path].text))
        return found

    def texts(self) -> list[str]:
        return [file.text for file in (self.outside_files | self.checkout_files).values()]

    def commands(self) -> list[str]:
        """Its files as shell scripts. A manager's config has a command after `run` or `entry`."""
        return [re.sub(r"(?m)^[ \t-]*(run|entry):", "", text) for text in self.texts()]

    def package_settings(self, path: str) -> dict[str, object]:
        """What the user's package.json at this path says about hooks."""
        with suppress(OSError, ValueError, TypeError, RecursionError):
            package = json.loads((self.checkout / path).read_bytes())
            return {key: package[key] for key in PACKAGE_KEYS if key in package}
        return {}

    def owns(self, path: str) -> bool:
        """Whether a file at this path of a checkout would steer the hook."""
        is_in_folder = self._folder and path.startswith(f"{self._folder}/")
        return bool(is_in_folder or _CONFIG.fullmatch(path))

    @cached_property
    def _folder(self) -> str | None:
        """The hook's folder, unless that holds other things too, as `scripts` does."""
        folder = (self.place_in_checkout or "").rpartition("/")[0].removesuffix("/_")
        return folder if _ABOUT_HOOKS.search(folder.rpartition("/")[2]) else None


def find_hook(source: Git, name: str) -> Hook | None:
    """None unless `git commit` in the user's checkout would run one."""
    named = source.maybe("rev-parse", "--git-path", "hooks") or os.devnull
    folder = Path(source.folder, named).resolve()
    script = folder / name
    # Husky installs every hook, and each does nothing without its namesake in the folder above.
    is_idle = folder.name == "_" and (folder / "h").exists() and not (folder.parent / name).exists()
    if is_idle or not (script.is_file() and os.access(script, os.X_OK)):
        return None
    return Hook(Path(source.folder).resolve(), script)


def _files_below(folder: Path) -> Iterator[str]:
    for path, _ in walk(str(folder), ["node_modules"]) if folder.is_dir() else ():
        if (folder / path).is_file():
            yield path


def _scripts_named(text: str) -> set[str]:
    """The scripts that it starts. Not tests or data files, which a change may alter."""
    programs = {path for path in _PROGRAM.findall(text) if not _TEST.search(path)}
    return programs | {path for path in _PATH.findall(text) if _ABOUT_HOOKS.search(path)}
