"""Which of the user's files stand in for a change's while a hook judges it."""

import json
import os
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from forkyard.forks.git import raw_files
from forkyard.forks.git.checkout import differences, entries_in
from forkyard.forks.hooks.users import PACKAGE_KEYS, Hook, UsersFile
from forkyard.forks.workspace import Workspace
from forkyard.hosts.files import folders_of
from forkyard.hosts.git import Git

Entries = Mapping[str, str | None]  # Each path's "<mode> <object>", or None for no file.


@dataclass(frozen=True)
class StandIns:
    own: Entries  # What the fork has at each path where the user has something else.
    users: Entries


def stand_ins(workspace: Workspace, hook: Hook, base: str, tree: str) -> StandIns:
    source = workspace.source
    in_tree = entries_in(source, tree)
    wanted = hook.checkout_files | _packages(source, hook, base, tree)
    # The change may have put a file where the user has a folder, or the reverse.
    above = {folder for path in wanted for folder in folders_of(path)}
    below = tuple(f"{path}/" for path in wanted)
    paths = {path for path in in_tree if path in above or path.startswith(below)}
    paths.update(filter(hook.owns, (*in_tree, *workspace.files.names_in(workspace.path))), wanted)
    own = raw_files.stored_entries(workspace, paths)
    users = _stored(source, wanted)
    differing = [path for path in sorted(paths) if own.get(path) != users.get(path)]
    return StandIns({p: own.get(p) for p in differing}, {p: users.get(p) for p in differing})


def _packages(source: Git, hook: Hook, base: str, tree: str) -> dict[str, UsersFile]:
    """Each package.json whose settings for hooks are not the user's, with those put in."""
    changed = {each.path for each in differences(source, base, tree) if each.new}
    found = {}
    for path in {"package.json"} | {p for p in changed if p.endswith("/package.json")}:
        with suppress(ValueError, TypeError, RecursionError):
            theirs = json.loads(source.attempt("cat-file", "blob", f"{tree}:{path}").stdout)
            merged = {key: theirs[key] for key in theirs if key not in PACKAGE_KEYS}
            merged |= hook.package_settings(path)
            if merged != theirs:
                found[path] = UsersFile(json.dumps(merged, indent=2).encode() + b"\n")
    return found


def _stored(source: Git, files: Mapping[str, UsersFile]) -> dict[str, str]:
    if not files:
        return {}
    with tempfile.TemporaryDirectory() as folder:
        names = [Path(folder, str(number)) for number in range(len(files))]
        for name, file in zip(names, files.values(), strict=True):
            name.write_bytes(file.content)
        listed = b"".join(os.fsencode(name) + b"\n" for name in names)
        ids = source.text("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=listed)
    return {
        path: f"{'100755' if file.is_executable else '100644'} {object_id}"
        for (path, file), object_id in zip(files.items(), ids.split(), strict=True)
    }
