"""Whether a shell command is covered by command prefixes. What is in doubt is not."""

import re
import shlex
from collections.abc import Collection

# With no expansion, escape, redirection, comment or group: these could run or write anything.
_WORD = r"""(?:[^\s'"\\;&|<>()`$#{}!\x00-\x1f]|'[^']*'|"[^"\\`$!]*")++"""
_SIMPLE = rf"[ \t]*+{_WORD}(?:[ \t]++(?:2>&1|{_WORD}))*+[ \t]*+"
_PART = re.compile(rf"({_SIMPLE})(?:(?:&&|\|\||[;|\n])\s*+|\Z)")
_SUBCOMMAND = re.compile(r"[a-z][a-z0-9:_-]*")
# A prefix that ended at one of these would allow any command.
_RUNNERS = {"run", "exec", "-m"}


def parts_of(command: str) -> list[list[str]] | None:
    """The words of each simple command, or None if the shell would do more than run those."""
    parts, at = [], 0
    while at < len(command):
        if not (found := _PART.match(command, at)):
            return None
        parts.append(shlex.split(found[1]))
        at = found.end()
    return parts or None


def is_prefix(text: str) -> bool:
    return bool(re.fullmatch(_SIMPLE, text))


def covers(prefixes: Collection[str], command: str) -> bool:
    """Every part of a compound command must start with the words of a prefix."""
    starts = [shlex.split(prefix) for prefix in prefixes if is_prefix(prefix)]
    parts = parts_of(command)
    return bool(parts) and all(
        any(part[: len(start)] == start for start in starts) for part in parts or ()
    )


def suggested_prefix(command: str) -> str | None:
    """The program with its subcommand, such as `npm run test` or `python -m pytest`."""
    if not (parts := parts_of(command)) or len(parts) > 1:
        return None
    words = parts[0]
    if len(words) > 2 and words[1] in _RUNNERS:
        return shlex.join(words[:3])
    has_subcommand = len(words) > 1 and _SUBCOMMAND.fullmatch(words[1])
    return shlex.join(words[:2] if has_subcommand else words)
