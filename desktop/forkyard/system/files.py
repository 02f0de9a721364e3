"""Reading files that users write, and writing files without ever leaving half of one."""

import os
import secrets
import shutil
from json import detect_encoding
from pathlib import Path


def decode_text(raw: bytes) -> str:
    """UTF-8, -16 or -32, with or without a byte-order mark. Raises UnicodeDecodeError."""
    return raw.decode(detect_encoding(raw))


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
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
