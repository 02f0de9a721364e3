"""A copy of a file that shares its blocks until either is written, where the disk can do that."""

import os
import secrets
import shutil
import sys
from functools import cache
from pathlib import Path

if sys.platform == "linux":
    import fcntl

    _FICLONE = 0x40049409  # From linux/fs.h; Python names it only from 3.12.

    def _clone(source: str, target: str) -> bool:
        with open(source, "rb") as old, open(target, "xb") as new:
            try:
                fcntl.ioctl(new.fileno(), _FICLONE, old.fileno())
            except OSError:
                return False
        return True

elif sys.platform == "darwin":
    import ctypes

    _clonefile = ctypes.CDLL(None).clonefile
    _clonefile.argtypes = (ctypes.c_char_p, ctypes.c_char_p, ctypes.c_uint32)

    def _clone(source: str, target: str) -> bool:
        return bool(_clonefile(os.fsencode(source), os.fsencode(target), 0) == 0)

else:

    def _clone(source: str, target: str) -> bool:
        return False


def clone_or_copy(source: str, target: str) -> bool:
    """True if it was cloned. Times are kept, as build tools go by them."""
    if not (cloned := _clone(source, target)):
        shutil.copyfile(source, target)
    shutil.copystat(source, target)
    return cloned


@cache
def can_clone(file: Path, into: Path) -> bool:
    """Try a clone: it needs one file system for both folders, and one that has the feature."""
    trial = into / f".trial-{secrets.token_hex(4)}"
    try:
        return _clone(os.fspath(file), os.fspath(trial))
    except OSError:
        return False
    finally:
        trial.unlink(missing_ok=True)
