"""Merging on a disk that is nearly full. Git would stop part-way, and leave files cut short."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from forkyard.forks.git.checkout import Checkout, Difference
from forkyard.hosts.git import nul_joined
from forkyard.system.errors import ForkyardError
from forkyard.system.text import byte_size, listing

_BLOCK = 4096
_SPARE = 2**20


def require_room(checkout: Checkout, changes: Sequence[Difference]) -> None:
    blobs = "".join(f"{change.new.split()[1]}\n" for change in changes if change.new)
    sizes = checkout.git.text("cat-file", "--batch-check=%(objectsize)", stdin=blobs.encode())
    needed = _SPARE + sum(int(size) + _BLOCK for size in sizes.splitlines() if size.isdigit())
    with suppress(OSError):  # Git writes a whole new index beside the old one.
        needed += Path(checkout.git_folder, "index").stat().st_size
    disk = shutil.disk_usage(checkout.path)
    if disk.total and disk.free < needed:  # Some network disks report no size.
        raise ForkyardError(
            f"Nothing was merged: the disk that holds {checkout.path} is too full. "
            f"Free {byte_size(needed)}, then merge again."
        )


def undo_half_a_merge(checkout: Checkout, changes: Sequence[Difference]) -> None:
    """For a disk that filled up all the same. Only what git itself wrote is deleted."""
    git, by_path = checkout.git, {change.path: change for change in changes}
    touched = [by_path[entry.path] for entry in checkout.status() if entry.path in by_path]
    for change in touched:
        with suppress(OSError, ForkyardError):
            file = Path(checkout.path, change.path)
            whole = git.raw("cat-file", "blob", change.new.split()[1]) if change.new else None
            if whole is not None and whole.startswith(file.read_bytes()):
                file.unlink()
    # Without --force, this writes only the files that are missing.
    earlier = nul_joined(change.path for change in touched if change.old)
    git.attempt("checkout-index", "-q", "-z", "--stdin", stdin=earlier)
    if left := [entry.path for entry in checkout.status() if entry.path in by_path]:
        raise ForkyardError(
            f"The disk became full during the merge. The branch has not moved, but git left "
            f"{listing(left)} changed in {checkout.path}. They held no edits of yours: free some "
            "space, restore them with git, then merge again."
        )
