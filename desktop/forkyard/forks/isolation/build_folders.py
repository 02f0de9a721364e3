"""A build folder of its own for each fork, where the user has one for all their checkouts.

Build tools judge by modification times, so in a shared folder one fork passes on another's binary.
"""

import os
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from forkyard.hosts.files import is_behind_link
from forkyard.system import folders

BUILD_VARIABLE = re.compile(
    r"CARGO_\w*TARGET_DIR|\w*BUILD_?(DIR|PATH|ROOT|OUTPUT)|MAKEOBJDIR\w*|TOX_WORK_DIR"
    r"|UV_PROJECT_ENVIRONMENT|ArtifactsPath|Base\w*OutputPath"
)
_OWN = ".cache/forkyard"
_CARGO = {"target-dir": "CARGO_TARGET_DIR", "build-dir": "CARGO_BUILD_BUILD_DIR"}


def isolation_folder(fork_id: str) -> Path:
    """For what a fork's checks get from outside it. It goes with the fork."""
    return folders.data("isolation") / fork_id


def own_build_folders(fork: Path, environment: Mapping[str, str]) -> dict[str, str]:
    """The variables to set."""
    named = {name: value for name, value in environment.items() if BUILD_VARIABLE.fullmatch(name)}
    return {
        name: str(fork / _OWN / name.lower())
        for name, value in (_cargo_config(fork, environment) | named).items()
        if not Path(os.path.normpath(fork / value)).is_relative_to(fork)
    }


def ignore_build_folders(fork: Path, environment: Mapping[str, str]) -> None:
    """Have git ignore them, or an agent's build would become part of its change."""
    ignore = f"{_OWN}/.gitignore"
    if own_build_folders(fork, environment) and not is_behind_link(fork, ignore):
        with suppress(FileExistsError, NotADirectoryError):
            (fork / _OWN).mkdir(parents=True, exist_ok=True)
            with (fork / ignore).open("x") as file:
                file.write("*\n")


def _cargo_config(fork: Path, environment: Mapping[str, str]) -> dict[str, str]:
    """The nearest file wins. A relative path starts beside the file's folder."""
    home = Path(environment.get("CARGO_HOME") or Path.home() / ".cargo")
    found: dict[str, str] = {}
    for folder in (*(above / ".cargo" for above in (fork, *fork.parents)), home):
        for file in filter(os.path.isfile, (folder / "config", folder / "config.toml")):
            with suppress(OSError, ValueError, AttributeError):  # Cargo names the fault itself.
                build = tomllib.loads(file.read_text("utf-8-sig")).get("build", {})
                for key in _CARGO.keys() & build.keys():
                    found.setdefault(_CARGO[key], str(folder.parent / str(build[key])))
    return found
