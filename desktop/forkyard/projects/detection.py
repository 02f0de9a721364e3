"""Guesses a project's checks, set-up and .env files, for the user to accept."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from forkyard.projects.registry import Project
from forkyard.projects.settings import private_file, repository_file
from forkyard.projects.toolchains import Toolchain, text_of, toolchains_in
from forkyard.settings.files import edit_file
from forkyard.settings.schema import Check

_MANIFESTS = ("package.json", "pyproject.toml", "setup.py", "Cargo.toml", "go.mod")
_NOT_PACKAGES = {"node_modules", "vendor", "examples", "fixtures", "testdata", "test", "tests"}
_MOST_PACKAGES = 20


@dataclass
class Detected:
    checks: list[Check] = field(default_factory=list)
    setup: str | None = None
    copied: list[str] = field(default_factory=list)
    dev: str | None = None

    def _add(self, toolchain: Toolchain, folder: str) -> None:
        """`folder` is a package's, from the project's top; empty for the top itself."""
        enter = f"cd {folder} && " if folder else ""
        taken = {check.name for check in self.checks}
        for name, cmd in toolchain.checks.items():
            prefix = folder or (toolchain.name if name in taken else "")
            self.checks.append(Check(name=f"{prefix} {name}".strip(), cmd=enter + cmd))
        if toolchain.setup:
            # Not in brackets: on Windows, those would not undo the cd.
            leave = " && cd " + "/".join([".."] * len(folder.split("/"))) if folder else ""
            self.setup = " && ".join(filter(None, (self.setup, enter + toolchain.setup + leave)))
        self.dev = self.dev or (None if folder else toolchain.dev)


def is_configured(project: Project) -> bool:
    """False until the project has settings, or the user has answered what was detected."""
    return repository_file(project).exists() or private_file(project).exists()


def detect(project: Project) -> Detected:
    found, root = Detected(copied=_env_files(project)), project.path
    at_top = toolchains_in(root, root)
    for toolchain in at_top:
        found._add(toolchain, "")
    # Checks at the top usually cover the packages of their own language.
    covered = {toolchain.language for toolchain in at_top if toolchain.checks}
    for folder in _packages(project):
        for toolchain in toolchains_in(root / folder, root):
            if toolchain.checks and toolchain.language not in covered:
                found._add(toolchain, folder)
    if not found.checks:
        targets = re.findall(r"^(lint|check|test)\s*:(?!=)", text_of(root / "Makefile"), re.M)
        found._add(Toolchain("make", "make", None, {name: f"make {name}" for name in targets}), "")
    return found


def accept_detected(
    project: Project,
    checks: Sequence[Check],
    setup: str | None = None,
    copied: Sequence[str] = (),
    dev: str | None = None,
) -> None:
    """Keep the choice outside the repository. With nothing chosen, it only stops the asking."""
    changes: dict[tuple[str, ...], object] = {
        ("checks",): [check.model_dump(exclude_defaults=True) for check in checks] or None,
        ("fork", "setup"): setup or None,
        ("fork", "copy"): list(copied) or None,
        ("fork", "dev"): dev or None,
    }
    edit_file(private_file(project), changes)


def use_sandbox(project: Project) -> None:
    edit_file(private_file(project), {("permissions",): "sandbox"})


def _env_files(project: Project) -> list[str]:
    ignored = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return [p for p in project.git().fields(*ignored) if re.search(r"(^|/)\.env(\.[^/]+)?$", p)]


def _packages(project: Project) -> list[str]:
    patterns = (f":(glob)*/**/{name}" for name in _MANIFESTS)
    folders = {
        PurePosixPath(p).parent for p in project.git().fields("ls-files", "-z", "--", *patterns)
    }
    own = (f for f in folders if len(f.parts) <= 3 and _NOT_PACKAGES.isdisjoint(f.parts))
    # A name that needs quoting would need it one way for sh, and another for cmd.
    return sorted(str(f) for f in own if re.fullmatch(r"\w[\w./@-]*", str(f)))[:_MOST_PACKAGES]
