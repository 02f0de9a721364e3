"""Hands what a set-up on the user's own commit downloaded to later forks, as copies."""

import logging
import os
import shutil
from pathlib import Path

from forkyard.forks.providers.cloning import clone_or_copy
from forkyard.forks.records import Fork
from forkyard.forks.sandbox.hosts import caches_of
from forkyard.hosts.files import LocalFiles, walk
from forkyard.hosts.sandbox.caches import PORTABLE, folder_name
from forkyard.system import folders, locks

log = logging.getLogger(__name__)

# Left by `mvn install`: built from one commit's files, and so wrong for another.
_BUILT_HERE = "maven-metadata-local.xml"


def borrow_downloads(fork: Fork) -> None:
    """Before anything has run in the fork."""
    with locks.named_lock(f"downloads-{fork.project_id}"):
        for name in map(folder_name, PORTABLE):
            if (kept := _store(fork) / name).is_dir():
                _copy(kept, caches_of(fork) / name)


def keep_downloads(fork: Fork) -> None:
    """Only while nothing but the user's own code has run in the fork."""
    with locks.named_lock(f"downloads-{fork.project_id}"):
        for name in map(folder_name, PORTABLE):
            own, kept = caches_of(fork) / name, _store(fork) / name
            if not own.is_symlink() and _files(own) - _files(kept) - {".keep"}:
                _copy(own, kept)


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
