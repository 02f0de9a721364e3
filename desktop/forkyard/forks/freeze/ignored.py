"""Ignored files that an author made. They are in no change, though its checks may need them."""

import json
import stat
from pathlib import Path

from forkyard.forks.events import IgnoredFilesMade
from forkyard.forks.freeze.byproducts import decoded_path, encoded_paths
from forkyard.forks.freeze.caches import is_cache
from forkyard.forks.records import Fork, get_fork
from forkyard.forks.workspace import Workspace
from forkyard.hosts.files import folders_of
from forkyard.ledger.store import Ledger
from forkyard.system import folders
from forkyard.system.files import write_atomically

KEPT_BYTES = 50_000_000
_MOST_NAMED = 1000


def note_before_turn(fork: Fork) -> None:
    """List the ignored files. The list from before a turn that was cut off is kept."""
    if not (before := _before(fork)).exists():
        write_atomically(before, json.dumps(sorted(_ignored(Workspace(fork)))).encode())


def made_by_authors(ledger: Ledger, fork: Fork) -> list[str]:
    """The authors' ignored files that are still there. A folder ends with a slash."""
    with ledger.read() as db:
        known = made_ignored(get_fork(db, fork.id))
    before = _before(fork)
    if not known and not before.exists():
        return []
    now = _ignored(Workspace(fork))
    new = now.difference(json.loads(before.read_bytes())) if before.exists() else set()
    made = new | now.intersection(known)
    outermost = (p for p in made if not any(f"{f}/" in made for f in folders_of(p.rstrip("/"))))
    named = sorted(outermost)[:_MOST_NAMED]
    if set(named) != set(known):
        ledger.append(IgnoredFilesMade(made_ignored=encoded_paths(named)), fork.id)
    before.unlink(missing_ok=True)
    return named


def made_ignored(fork: Fork) -> list[str]:
    return [decoded_path(path) for path in fork.made_ignored]


def kept_in_snapshot(workspace: Workspace) -> list[str]:
    """As many of the authors' ignored files as fit in KEPT_BYTES, the smallest first."""
    paths = {path: f"{workspace.path}/{path}".rstrip("/") for path in made_ignored(workspace.fork)}
    sizes = {p: workspace.files.size(at) for p, at in paths.items() if workspace.files.exists(at)}
    kept, room = [], KEPT_BYTES
    for path in sorted(sizes, key=sizes.__getitem__):
        if (room := room - sizes[path]) >= 0:
            kept.append(path)
    return kept


def _ignored(workspace: Workspace) -> set[str]:
    """Every ignored file that is not in a cache, with the folders that hold one."""
    files = set()
    for path in workspace.ignored():
        if is_cache(path):
            continue
        if not path.endswith("/"):
            files.add(path)
            continue
        inside = workspace.files.walk(f"{workspace.path}/{path}".rstrip("/"))
        held = [path + name for name, mode in inside.items() if not stat.S_ISDIR(mode)]
        held = [name for name in held if not is_cache(name)]
        above = {f"{folder}/" for name in held for folder in folders_of(name)}
        files |= {*held, *(folder for folder in above if folder.startswith(path))}
    return files


def _before(fork: Fork) -> Path:
    return folders.data("ignored") / f"{fork.id}.json"
