"""A fork's tool caches start as copies of what a set-up on the user's own commit downloaded."""

import json
import logging
import os
import shutil
import stat
from pathlib import Path

from forkyard.forks.providers.cloning import clone_or_copy
from forkyard.forks.records import Fork
from forkyard.forks.sandbox.hosts import caches_of, private_folder
from forkyard.hosts.files import LocalFiles, walk
from forkyard.hosts.sandbox.caches import PORTABLE, folder_name
from forkyard.system import folders, locks

log = logging.getLogger(__name__)

# Left by `mvn install`: built from one commit's files, and so wrong for another.
_BUILT_HERE = "maven-metadata-local.xml"
_NOTED = "caches.json"


def borrow_downloads(fork: Fork) -> None:
    """Copy the kept downloads into the fork's caches, before anything has run in it."""
    with locks.named_lock(f"downloads-{fork.project_id}"):
        for name in map(folder_name, PORTABLE):
            if (kept := _store(fork) / name).is_dir():
                _copy(kept, caches_of(fork) / name)


def keep_downloads(fork: Fork) -> None:
    """Keep the fork's downloads for later forks. Only the user's own code may have run."""
    with locks.named_lock(f"downloads-{fork.project_id}"):
        for name in map(folder_name, PORTABLE):
            own, kept = caches_of(fork) / name, _store(fork) / name
            if not own.is_symlink() and _files(own) - _files(kept) - {".keep"}:
                _copy(own, kept)


def note_caches(fork: Fork) -> None:
    """For `undo_caches`, in a fork that checks one run after another."""
    if fork.is_sandboxed and private_folder(fork.id).is_dir():
        (private_folder(fork.id) / _NOTED).write_text(json.dumps(_changed_at(fork)))


def undo_caches(fork: Fork) -> bool:
    """Deletes what checks have added. False if they changed what the set-up had left."""
    private = private_folder(fork.id)
    if not (fork.is_sandboxed and private.is_dir()):
        return True
    noted = json.loads((private / _NOTED).read_bytes()) if (private / _NOTED).exists() else {}
    now = _changed_at(fork)
    if not noted.items() <= now.items():
        return False
    for path in sorted(now.keys() - noted.keys(), reverse=True):
        LocalFiles().delete(str(private / path))
    return True


def _changed_at(fork: Fork) -> dict[str, int]:
    found, private = {}, private_folder(fork.id)
    for part in ("caches", "homes/tools"):
        for path, mode in walk(str(private / part)) if (private / part).is_dir() else ():
            # The home's own files are written anew for each command.
            is_watched = part == "caches" and not stat.S_ISDIR(mode)
            changed = (private / part / path).lstat().st_ctime_ns if is_watched else 0
            found[f"{part}/{path}"] = changed
    return found


def _store(fork: Fork) -> Path:
    return folders.data("caches", fork.project_id, "downloads")


def _files(folder: Path) -> set[str]:
    return {path for path, _ in walk(str(folder))} if folder.is_dir() else set()


def _copy(source: Path, target: Path) -> None:
    """All or nothing. With nothing, the tools download it again."""
    files, part = LocalFiles(), target.with_name(f"{target.name}.part")
    try:
        files.delete(str(part))
        shutil.copytree(source, part, symlinks=True, ignore=_left_out, copy_function=clone_or_copy)
        files.delete(str(target))
        os.rename(part, target)
    except OSError as error:
        log.warning("The downloads in %s could not be copied: %s", source, error)
        files.delete(str(part))


def _left_out(folder: str, names: list[str]) -> list[str]:
    return names if _BUILT_HERE in names else []
