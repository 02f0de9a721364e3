"""Takes away what a set-up made, so that the next one finds the folder as the first did.

Installers leave a dropped package in place, and many scripts cannot run twice in one folder.
"""

import stat
from pathlib import Path

from forkyard.forks.create.copies import changed_at
from forkyard.forks.events import ForkWarned, SetupEnded
from forkyard.forks.freeze import byproducts
from forkyard.forks.freeze.caches import changes_by_itself, is_cache
from forkyard.forks.freeze.ignored import made_ignored
from forkyard.forks.freeze.scan import Scan
from forkyard.forks.workspace import Workspace
from forkyard.hosts.files import folders_of
from forkyard.hosts.git import nul_joined
from forkyard.ledger.store import Ledger

_ASIDE = "set-up"


def passed_over(workspace: Workspace) -> list[str]:
    """What no change can hold: ignored paths, and folders with no other file."""
    untracked = ("ls-files", "-z", "--others", "--directory", "--exclude-standard")
    with_files = workspace.git.fields(*untracked, "--no-empty-directory")
    return [*workspace.ignored(), *set(workspace.git.fields(*untracked)).difference(with_files)]


def undo_set_up(ledger: Ledger, workspace: Workspace, last: SetupEnded, copies: list[str]) -> None:
    """What authors put into its folders waits beside the fork, for `put_back_authors_files`."""
    if not (last.tree or (last.succeeded and not last.recipe)):
        return
    files, scan = workspace.files, Scan(ledger, workspace)
    scan.note_adopted()
    made = {byproducts.decoded_path(path).rstrip("/") for path in last.made}
    others = made_ignored(scan.fork)
    if not last.tree:  # Release 0.2 recorded nothing, so any ignored folder may be anyone's.
        made = {each.rstrip("/") for each in passed_over(workspace) if each.endswith("/")}
        made -= {folder for path in copies for folder in folders_of(path)}
        held = ((each, f"{workspace.path}/{each}") for each in made if not is_cache(f"{each}/"))
        others = [f"{each}/{name}" for each, full in held for name in files.names_in(full)]
    for path in (each.rstrip("/") for each in others):
        if made.intersection(folders_of(path)) and files.exists(f"{workspace.path}/{path}"):
            _move(workspace, f"{workspace.path}/{path}", f"{workspace.beside(_ASIDE)}/{path}")
    left_out = scan.left_out()
    new = [path for path in left_out if path in scan.byproducts.made]
    with scan.index() as index:
        altered = set(left_out).difference(new)
        index.run("checkout-index", "--force", "-z", "--stdin", stdin=nul_joined(altered))
    # A path that git no longer passes over is part of the change, or lies behind a link.
    going = made.intersection(each.rstrip("/") for each in passed_over(workspace)).union(new)
    _save_edited(ledger, workspace, going.difference(new), last.ended_ns)
    for path in going:
        files.delete(f"{workspace.path}/{path}".rstrip("/"))
    for folder in sorted({each for path in going for each in folders_of(path)}, reverse=True):
        if not files.names_in(f"{workspace.path}/{folder}"):
            files.delete(f"{workspace.path}/{folder}")
    byproducts.note(ledger, workspace.fork.id, forgotten=left_out)


def _save_edited(ledger: Ledger, workspace: Workspace, paths: set[str], since_ns: int) -> None:
    """Save the edited files, such as a .env that the set-up made and the user filled in."""
    for path in sorted(paths) if workspace.fork.is_on_disk else ():
        file = Path(workspace.path, path)
        if file.is_file() and not changes_by_itself(path) and changed_at(file.lstat()) > since_ns:
            _move(workspace, str(file), to := f"{workspace.beside('edited')}/{since_ns}/{path}")
            text = f"The set-up ran again, and replaced {path}. The edited file is now {to}"
            ledger.append(ForkWarned(warnings=[text]), workspace.fork.id)


def put_back_authors_files(workspace: Workspace) -> None:
    """Where the set-up has made a file of the same name, the set-up's stays."""
    files, aside = workspace.files, workspace.beside(_ASIDE)
    if not files.exists(aside):
        return
    there = files.walk(workspace.path)
    for path, mode in files.walk(aside).items():
        has_room = all(stat.S_ISDIR(there.get(each, stat.S_IFDIR)) for each in folders_of(path))
        if has_room and not (stat.S_ISDIR(mode) or path in there):
            _move(workspace, f"{aside}/{path}", f"{workspace.path}/{path}")
    files.delete(aside)


def _move(workspace: Workspace, path: str, to: str) -> None:
    workspace.files.write(to, b"")  # Makes its folders.
    workspace.files.delete(to)
    workspace.files.rename(path, to)
