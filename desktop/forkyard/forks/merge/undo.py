"""Takes back a fast-forward that git gave up on, or that was killed, half-way.

The files are put back from copies, since the filter or the full disk that stopped git would stop
a checkout too.
"""

import filecmp
import json
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from forkyard.forks.git.checkout import GITLINK, Checkout, Difference, Index
from forkyard.hosts.files import folders_of, is_behind_link
from forkyard.system.errors import ForkyardError
from forkyard.system.files import write_atomically
from forkyard.system.processes import working_in


class Backup:
    """Copies of the files and index entries that `changes` touch. They outlive the process."""

    def __init__(self, checkout: Checkout, changes: Sequence[Difference]) -> None:
        self._checkout, self._changes = checkout, changes
        self._folder = Path(checkout.git_folder, "forkyard-merge")
        self._entries = self._folder / "index.json"  # Written last, so it marks a whole backup.
        self._index = Index(checkout.git, f"{checkout.git_folder}/index")

    def save(self) -> None:
        self.discard()
        for change in self._changes:
            if self._is_file(change.path):
                self._copy(change.path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(
                    self._file(change.path), self._copy(change.path), follow_symlinks=False
                )
        staged = self._index.entries()
        entries = {change.path: staged.get(change.path) for change in self._changes}
        needed = {folder for change in self._changes for folder in folders_of(change.path)}
        absent = [folder for folder in needed if not _is_folder(self._file(folder))]
        write_atomically(self._entries, json.dumps([entries, absent]).encode())

    def discard(self) -> None:
        self._entries.unlink(missing_ok=True)
        self._checkout.files.delete(str(self._folder))

    def restore(self, branch: str) -> list[str]:
        """Returns the files that hold neither what they did nor what git wrote. Those stay."""
        if not self._entries.exists():
            return []
        self._remove_stale_locks(branch)
        entries, absent_folders = json.loads(self._entries.read_bytes())
        touched = [change for change in self._changes if not self._is_as_before(change.path)]
        ours = [change.path for change in touched if self._was_written_by_git(change)]
        left = {change.path for change in touched}.difference(ours)
        for path in filter(self._is_file, ours):
            with suppress(OSError):
                self._file(path).unlink()
        for folder in sorted(absent_folders, reverse=True):
            with suppress(OSError):  # It holds something of the user's.
                self._file(folder).rmdir()
        for path in filter(lambda path: os.path.lexists(self._copy(path)), ours):
            with suppress(OSError):
                if not os.path.lexists(self._file(path)):
                    self._file(path).parent.mkdir(parents=True, exist_ok=True)
                    # A copy that stays lets a restore that is killed start again.
                    shutil.copy2(self._copy(path), self._file(path), follow_symlinks=False)
        self._restore_index(entries)
        return sorted(left.union(path for path in ours if not self._is_as_before(path)))

    def _restore_index(self, before: dict[str, str | None]) -> None:
        now = self._index.entries()
        written = [c.path for c in self._changes if now.get(c.path) == c.new != before[c.path]]
        self._index.drop(written)
        self._index.put(f"{before[path]}\t{path}" for path in written if before[path])

    def _remove_stale_locks(self, branch: str) -> None:
        """Remove the locks of a git that died with the machine, unless a git is at work there."""
        git = self._checkout.git
        with suppress(psutil.Error):
            if any(each.name().startswith("git") for each in working_in(Path(git.folder))):
                return
        for name in ("index", "HEAD", "ORIG_HEAD", f"refs/heads/{branch}"):
            lock = Path(git.folder, git.text("rev-parse", "--git-path", f"{name}.lock"))
            with suppress(OSError):
                if lock.stat().st_mtime_ns > self._entries.stat().st_mtime_ns:
                    lock.unlink()

    def _is_as_before(self, path: str) -> bool:
        file, copy = self._file(path), self._copy(path)
        was_file = os.path.lexists(copy) and not _is_folder(copy)
        if not (was_file and self._is_file(path)):
            return was_file == self._is_file(path)
        if file.is_symlink() or copy.is_symlink():
            return file.is_symlink() and copy.is_symlink() and file.readlink() == copy.readlink()
        filecmp.clear_cache()
        return file.stat().st_mode == copy.stat().st_mode and filecmp.cmp(file, copy, shallow=False)

    def _was_written_by_git(self, change: Difference) -> bool:
        if not self._is_file(change.path):
            return True  # Git deletes a file before it writes it.
        if not change.new or change.new.startswith(GITLINK):
            return False
        blob, file = change.new.split()[1], self._file(change.path)
        with suppress(ForkyardError):
            if self._checkout.entries_on_disk([change.path])[change.path].endswith(blob):
                return True
        content = os.fsencode(file.readlink()) if file.is_symlink() else file.read_bytes()
        whole = self._checkout.git.raw("cat-file", "blob", blob)
        # A write is cut short at the end of a block. A file that ends elsewhere was edited.
        return content == whole or (whole.startswith(content) and len(content) % 512 == 0)

    def _is_file(self, path: str) -> bool:
        file = self._file(path)
        is_there = os.path.lexists(file) and not is_behind_link(self._checkout.path, path)
        return is_there and not _is_folder(file)

    def _file(self, path: str) -> Path:
        return Path(self._checkout.path, path)

    def _copy(self, path: str) -> Path:
        return self._folder / "files" / path


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
