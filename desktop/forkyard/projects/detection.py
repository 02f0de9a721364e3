"""Guesses a project's checks, set-up and .env files, for the user to accept."""

import posixpath
import re
from dataclasses import dataclass, field, replace

from forkyard.hosts.files import folders_of
from forkyard.projects.registry import Project
from forkyard.projects.settings import private_file, repository_file
from forkyard.projects.toolchains import make, serving
from forkyard.projects.toolchains.folder import PLAIN_NAME, Folder, Toolchain
from forkyard.projects.toolchains.registry import MANIFESTS, toolchains_in
from forkyard.settings.files import edit_file
from forkyard.settings.schema import Check

NO_CHECKS = (
    "No checks were detected in this project, so nothing tests a change before it is approved."
)
LIST_FILES = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
_NOT_PACKAGES = {
    *("node_modules", "vendor", "third_party", "external", "examples", "fixtures", "testdata"),
    *("test", "tests", "android"),
}
_MOST_PACKAGES = 20
_TOOL_VERSIONS = (".tool-versions", "*mise.toml")


@dataclass
class Detected:
    checks: list[Check] = field(default_factory=list)
    setup: str | None = None
    setup_inputs: list[str] | None = None
    copied: list[str] = field(default_factory=list)
    dev: str | None = None

    def _add(self, toolchain: Toolchain, folder: str) -> None:
        """`folder` is a package's, from the project's top; empty for the top itself."""
        enter = f"cd {folder} && " if folder else ""
        for name, cmd in toolchain.checks.items():
            if f"{folder} {name}".strip() in (check.name for check in self.checks):
                name = f"{toolchain.name} {name}"
            self.checks.append(Check(name=f"{folder} {name}".strip(), cmd=enter + cmd))
        if toolchain.setup:
            self._add_inputs(toolchain, folder)
            # Not in brackets: on Windows, those would not undo the cd.
            leave = " && cd " + "/".join([".."] * len(folder.split("/"))) if folder else ""
            self.setup = " && ".join(filter(None, (self.setup, enter + toolchain.setup + leave)))

    def _add_inputs(self, toolchain: Toolchain, folder: str) -> None:
        so_far = self.setup_inputs if self.setup else _TOOL_VERSIONS
        if so_far is None or toolchain.inputs is None:
            self.setup_inputs = None
            return
        own = (posixpath.join(folder, name) for name in (*_TOOL_VERSIONS, *toolchain.inputs))
        self.setup_inputs = list(dict.fromkeys([*so_far, *map(posixpath.normpath, own)]))


def is_configured(project: Project) -> bool:
    """False until the project has settings, or the user has answered what was detected."""
    return repository_file(project).exists() or private_file(project).exists()


def detect(project: Project) -> Detected:
    top = Folder(project.path, frozenset(project.git().fields(*LIST_FILES)))
    found = Detected(copied=_env_files(project), dev=serving.web_command(top))
    covered: set[tuple[str, str, str]] = set()  # Folder, language and check.
    for path in ("", *_packages(top)):
        above = ["", *folders_of(path)]
        for toolchain in toolchains_in(top.inside(path) if path else top, top):
            # A folder's checks usually cover the packages of their own language below it.
            done = {
                n for at, language, n in covered if at in above and language == toolchain.language
            }
            checks = {name: cmd for name, cmd in toolchain.checks.items() if name not in done}
            if not path or (checks and "test" not in done):
                found._add(replace(toolchain, checks=checks), path)
                covered |= {(path, toolchain.language, name) for name in checks}
    if not any(name == "test" for _, _, name in covered):
        targets = make.detect(top)
        checks = {n: cmd for n, cmd in targets.checks.items() if n != "lint" or not found.checks}
        found._add(replace(targets, checks=checks), "")
    return found


def accept_detected(project: Project, chosen: Detected) -> None:
    """Keep the choice outside the repository. With nothing chosen, it only stops the asking."""
    changes: dict[tuple[str, ...], object] = {
        ("checks",): [check.model_dump(exclude_defaults=True) for check in chosen.checks] or None,
        ("fork", "setup"): chosen.setup or None,
        ("fork", "setup_inputs"): chosen.setup_inputs,
        ("fork", "copy"): chosen.copied or None,
        ("fork", "dev"): chosen.dev or None,
    }
    edit_file(private_file(project), changes)


def use_sandbox(project: Project) -> None:
    edit_file(private_file(project), {("permissions",): "sandbox"})


def _env_files(project: Project) -> list[str]:
    ignored = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return [p for p in project.git().fields(*ignored) if re.search(r"(^|/)\.env(\.[^/]+)?$", p)]


def _packages(top: Folder) -> list[str]:
    """Each comes before those inside it."""
    folders = {posixpath.dirname(path) for path in top.anywhere(*MANIFESTS)}
    own = (f for f in folders if f.count("/") < 3 and _NOT_PACKAGES.isdisjoint(f.split("/")))
    shallow_first = sorted(filter(PLAIN_NAME.fullmatch, own), key=lambda f: (f.count("/"), f))
    return sorted(shallow_first[:_MOST_PACKAGES])
