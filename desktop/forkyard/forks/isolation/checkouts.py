"""The other copies of a fork's project: the user's checkout, their worktrees and other forks."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from forkyard.forks.workspace import Workspace
from forkyard.hosts.files import folders_of
from forkyard.system.errors import ForkyardError

CODE_SUFFIXES = (
    *(".py", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", ".rb", ".php", ".pl", ".pm", ".lua"),
    *(".go", ".rs", ".c", ".cc", ".cpp", ".h", ".java", ".kt", ".cs", ".swift", ".sh", ".wasm"),
    *(".o", ".a", ".so", ".dylib", ".dll", ".pyd", ".exe", ".node", ".class", ".jar", ".beam"),
)


class IsolationError(ForkyardError):
    """A fault of the set-up or the user's environment, and never of a change."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"The checks would not see this fork's own code: {cause}. {remedy}")


@dataclass(frozen=True)
class Foreign:
    """A path in another copy of the project."""

    root: Path
    inside: str  # From `root`, with slashes; "." for `root` itself.

    @property
    def path(self) -> Path:
        return self.root / self.inside

    @property
    def is_dependency(self) -> bool:
        """In a folder of installed packages, which are not the project's code."""
        parts = self.inside.split("/")
        above = (self.root / folder for folder in folders_of(f"{self.inside}/"))
        return "node_modules" in parts or any(map(is_environment, above))


class Checkouts:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.own = workspace, Path(workspace.path).resolve()
        listed = workspace.source.fields("worktree", "list", "--porcelain", "-z")
        named = (line.removeprefix("worktree ") for line in listed if line.startswith("worktree "))
        roots = {Path(path).resolve() for path in (str(workspace.fork.source), *named)}
        # A repository at or above the home folder holds the user's tools too.
        self.roots = roots - {self.own, (home := Path.home().resolve()), *home.parents}

    def foreign(self, path: str | Path) -> Foreign | None:
        """Where a path really leads, if that is another copy. It need not exist."""
        resolved = os.path.realpath(os.path.join(self.own, path))
        if not os.path.normcase(resolved).startswith(self._prefixes):
            return None  # Most paths end here, which spares them pathlib's cost.
        real = Path(resolved)
        # The nearest, since a worktree may lie inside the checkout.
        root = next((p for p in (real, *real.parents) if p in self.roots or p == self.own), None)
        if not root or root == self.own:
            return None
        inside = real.relative_to(root)
        return None if inside.parts[:1] == (".git",) else Foreign(root, inside.as_posix())

    def code_at(self, path: str | Path) -> Foreign | None:
        found = self.foreign(path)
        return found if found and not found.is_dependency else None

    def is_tracked(self, found: Foreign) -> bool:
        """A file of the project, or a folder that holds one."""
        return found.inside in self._tracked

    def has_own(self, found: Foreign) -> bool:
        """Whether the fork has a file or folder of its own at the same place."""
        own = self.own / found.inside
        return own.exists() and own.resolve().is_relative_to(self.own)

    def can_see(self, path: str | Path) -> bool:
        """False if the sandbox hides it from the fork's commands."""
        host, test = self.workspace.host, ["test", "-e", str(path)]
        return not (host.private_home and host.run(test, cwd=str(self.own)).exit_code)

    @cached_property
    def _prefixes(self) -> tuple[str, ...]:
        return tuple(os.path.normcase(root) for root in self.roots)

    @cached_property
    def _tracked(self) -> set[str]:
        files = self.workspace.source.fields("ls-files", "-z")
        return {".", *files, *(folder for file in files for folder in folders_of(file))}


def is_environment(folder: Path) -> bool:
    """A Python virtual environment, or one of conda's."""
    return os.path.exists(folder / "pyvenv.cfg") or os.path.exists(folder / "conda-meta")


def entries_of(folder: str | Path) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


def head_of(path: Path, size: int = 16_384) -> str:
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            return file.read(size).decode(errors="surrogateescape")
    except OSError:
        return ""
