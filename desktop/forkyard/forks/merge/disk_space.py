"""Merging on a disk that is nearly full. Git would stop part-way, and leave files cut short."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from forkyard.forks.git.checkout import Checkout, Difference
from forkyard.system.errors import ForkyardError
from forkyard.system.text import byte_size

_BLOCK = 4096
_SPARE = 2**20


def require_room(checkout: Checkout, changes: Sequence[Difference]) -> None:
    """For the new files, and for a copy of the old ones."""
    entries = (entry for change in changes for entry in (change.old, change.new) if entry)
    blobs = "".join(f"{entry.split()[1]}\n" for entry in entries)
    sizes = checkout.git.text("cat-file", "--batch-check=%(objectsize)", stdin=blobs.encode())
    needed = _SPARE + sum(int(size) + _BLOCK for size in sizes.splitlines() if size.isdigit())
    with suppress(OSError):  # Git writes a whole new index beside the old one.
        needed += 2 * Path(checkout.git_folder, "index").stat().st_size
    disk = shutil.disk_usage(checkout.path)
    if disk.total and disk.free < needed:  # Some network disks report no size.
        raise ForkyardError(
            f"Nothing was merged: the disk that holds {checkout.path} is too full. "
            f"Free {byte_size(needed)}, then merge again."
        )
