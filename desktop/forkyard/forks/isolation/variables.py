"""The variables that turn a command to the fork, and the programs that they put on its PATH."""

import hashlib
import os
import sys
from pathlib import Path

from forkyard.forks.isolation import python
from forkyard.forks.isolation.checkouts import Checkouts, entries_of, is_environment
from forkyard.system.environment import caller_environment, command_environment, is_incidental


def turned_variables(checkouts: Checkouts, guard: Path | None) -> dict[str, str]:
    """`guard` is the import guard's folder."""
    usual = command_environment(checkouts.workspace.fork.source, checkouts.own)
    turned = {}
    for name, value in caller_environment().items():
        entries = value.split(os.pathsep)
        are_paths = all(map(os.path.isabs, filter(None, entries)))
        # Only paths, so that no secret is handed into the sandbox.
        is_wanted = name == "PATH" or (are_paths and not is_incidental(name))
        if is_wanted and any(checkouts.foreign(each) for each in entries if os.path.isabs(each)):
            kept = usual.get(name, "").split(os.pathsep)
            own = (_own(checkouts, each, is_kept=each in kept) for each in entries)
            if new := os.pathsep.join(filter(None, own)):
                turned[name] = new
    now = usual | turned
    if guard:
        turned["PYTHONPATH"] = os.pathsep.join(filter(None, (str(guard), now.get("PYTHONPATH"))))
    return {name: value for name, value in turned.items() if value != usual.get(name, "")}


def hidden_environment(checkouts: Checkouts) -> Path | None:
    """The user's active Python environment, if the sandbox hides it and the fork has none."""
    for entry in filter(os.path.isabs, caller_environment().get("PATH", "").split(os.pathsep)):
        found = checkouts.foreign(entry)
        if found and is_environment(found.path.parent) and not checkouts.has_own(found):
            return None if checkouts.can_see(entry) else found.path.parent
    return None


def _own(checkouts: Checkouts, entry: str, *, is_kept: bool) -> str | None:
    """An entry of a variable, as the fork should have it."""
    if not os.path.isabs(entry):
        return entry
    if not (found := checkouts.foreign(entry)):
        # It may be a link out of the checkout, as devenv makes.
        leaves = Path(entry).is_relative_to(checkouts.workspace.fork.source)
        return entry if is_kept else os.path.realpath(entry) if leaves else None
    if checkouts.has_own(found) or not found.is_dependency:
        return str(checkouts.own / found.inside)
    # The user's active environment, which gets a thin one laid over it.
    is_usable = sys.platform != "win32" and is_environment(found.path.parent)
    return entry if is_usable and checkouts.can_see(entry) else str(checkouts.own / found.inside)


def with_own_programs(
    checkouts: Checkouts, turned: dict[str, str], kept: Path, *, has_python: bool
) -> dict[str, str]:
    """Each folder of the PATH that leads to another copy gets one before it, made in `kept`."""
    if sys.platform == "win32":
        return turned
    usual = command_environment(checkouts.workspace.fork.source, checkouts.own)
    before, path = (usual | turned).get("PATH", "").split(os.pathsep), []
    for entry in before:
        folder, overlay = Path(entry), kept / hashlib.sha256(os.fsencode(entry)).hexdigest()[:8]
        if folder.is_absolute() and not folder.is_relative_to(checkouts.own):
            sites = _sites(folder) if has_python and (folder / "python3").exists() else []
            if sites and (checkouts.foreign(folder) or python.leads_elsewhere(checkouts, sites)):
                python.lay_over(checkouts, folder, sites, overlay)
            for program in _links_out(folder):  # As `npm link` leaves them.
                if found := checkouts.code_at(program):
                    (overlay / "bin").mkdir(parents=True, exist_ok=True)
                    own = checkouts.own / found.inside
                    python.write_launcher(overlay / "bin" / os.path.basename(program), own)
        path += [str(overlay / "bin"), entry] if overlay.exists() else [entry]
    return turned if path == before else turned | {"PATH": os.pathsep.join(path)}


def _links_out(folder: Path) -> list[str]:
    """Most links of /usr/bin only name a file beside them, and are not worth resolving."""
    targets = {each.name: os.readlink(each) for each in entries_of(folder) if each.is_symlink()}
    return [f"{folder}/{name}" for name, to in targets.items() if "/" in to or to in targets]


def _sites(programs: Path) -> list[Path]:
    sites = python.sites_of(programs.parent)
    if not is_environment(programs.parent):
        sites += python.sites_of(Path.home() / ".local")
    return sites
