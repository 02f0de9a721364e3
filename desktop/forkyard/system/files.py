"""Reading files that users write, and writing files without ever leaving half of one."""

import os
import secrets
import shutil
import sys
import time
from json import detect_encoding
from pathlib import Path

_PAUSES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.8)


def decode_text(raw: bytes, errors: str = "strict") -> str:
    """UTF-8, -16 or -32, with or without a byte-order mark. `errors` is as for bytes.decode."""
    return raw.decode(detect_encoding(raw), errors)


def replace_file(path: str | Path, to: str | Path) -> None:
    """Windows refuses for as long as a scanner or another process has either one open."""
    for pause in _PAUSES if sys.platform == "win32" else ():
        try:
            return os.replace(path, to)
        except PermissionError:
            time.sleep(pause)
    return os.replace(path, to)


def write_atomically(path: Path, content: bytes) -> None:
    path = path.resolve()  # A link to the user's dotfiles stays a link.
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with temporary.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, temporary)
        replace_file(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)
