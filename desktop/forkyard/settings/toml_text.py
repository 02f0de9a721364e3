"""Reads a settings file as TOML, without checking its values."""

import re
import tomllib
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Any

from forkyard.system import folders
from forkyard.system.errors import BadInputError
from forkyard.system.files import decode_text

SIZE_LIMIT = 1024 * 1024
Values = dict[str, Any]
QUOTE_HINT = " Put a Windows path in 'single quotes'."

# What gh, glab, tea and release tools read.
_USUAL_TOKENS = {
    *("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"),
    *("GITHUB_PERSONAL_ACCESS_TOKEN", "GITHUB_PAT", "GL_TOKEN", "GITLAB_TOKEN"),
    *("GITLAB_ACCESS_TOKEN", "GITEA_TOKEN", "GITEA_SERVER_TOKEN", "FORGEJO_TOKEN"),
}


def user_file() -> Path:
    return folders.config() / "config.toml"


def token_variables() -> set[str]:
    """The variables that hold a forge's token: the usual ones, and each `token_env`."""
    own = []
    with suppress(BadInputError):  # Read as text, so that a fault elsewhere frees no token.
        pattern = r"""^[^#\n]*\btoken_env["']?\s*=\s*["']+(\w+)"""
        own = re.findall(pattern, read_text(user_file()), re.MULTILINE)
    return {*_USUAL_TOKENS, *map(str.upper, own)}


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
        hint = QUOTE_HINT if about_escapes else _odd_character(text, str(error))
        raise BadInputError(f"{path} is not valid TOML: {error}.{hint}") from None


def _odd_character(text: str, error: str) -> str:
    """Pasting brings no-break spaces and curly quotes, which look like the plain ones."""
    if not (place := re.search(r"line (\d+), column (\d+)", error)):
        return ""
    line = "".join(text.split("\n")[int(place[1]) - 1 :][:1])
    odd = line[int(place[2]) - 1 :][:1]
    if odd.isascii():
        return ""
    return (
        f" That is U+{ord(odd):04X} {unicodedata.name(odd, '')}. Type the plain character instead."
    )
