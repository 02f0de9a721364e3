"""Reads a settings file as TOML, without checking its values."""

import tomllib
from pathlib import Path
from typing import Any

from forkyard.system import folders
from forkyard.system.errors import BadInputError
from forkyard.system.files import decode_text

SIZE_LIMIT = 1024 * 1024
Values = dict[str, Any]
QUOTE_HINT = " Put a Windows path in 'single quotes'."


def user_file() -> Path:
    return folders.config() / "config.toml"


def read_text(path: Path) -> str:
    if path.exists() and not path.is_file():
        raise BadInputError(f"{path} is not a regular file.")
    try:
        with path.open("rb") as file:
            raw = file.read(SIZE_LIMIT + 1)
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise BadInputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(raw) > SIZE_LIMIT:
        raise BadInputError(f"{path} is over the limit of 1 MB for a settings file.")
    try:
        text = decode_text(raw)
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise BadInputError(f"{path} is not UTF-8 text. Save it with the UTF-8 encoding.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parsed(path: Path, text: str) -> Values:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        about_escapes = "\\" in str(error) or "hex value" in str(error)
        hint = QUOTE_HINT if about_escapes else ""
        raise BadInputError(f"{path} is not valid TOML: {error}.{hint}") from None
