"""Between what is typed in the settings dialog and the values of a settings file."""

import typing
from contextlib import suppress
from types import NoneType, UnionType
from typing import Annotated, Any

from forkyard.api.settings import Changes
from forkyard.settings.toml_text import Values

_TITLES = {
    "alerts": "Addresses",
    "at_percent": "Hand off at (%)",
    "budget_usd": "Budget for a run ($)",
    "cmd": "Command",
    "copy": "Files to copy",
    "daily_budget_usd": "Budget for a day ($)",
    "cpu": "CPU",
    "fallback_at_percent": "Fall back at (%)",
    "dev": "Dev command",
    "env": "Environment",
    "max_parallel": "Parallel runs",
    "max_parallel_checks": "Parallel checks",
    "setup": "Set-up command",
    "setup_inputs": "Set-up inputs",
    "setup_timeout": "Set-up timeout",
    "timezone": "Time zone",
    "ssh_options": "SSH options",
}


def title_of(key: str) -> str:
    return _TITLES.get(key) or key.replace("_", " ").capitalize()


def bare_type(annotation: Any) -> Any:
    """A setting's type without its constraints, and without None."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated or (origin in (typing.Union, UnionType) and NoneType in arguments):
        return bare_type(arguments[0])
    return annotation


def parsed(text: str, kind: type) -> object:
    """What does not parse stays text, so that checking the file names the key and the fault."""
    for number in {int: (int,), float: (int, float)}.get(kind, ()):
        with suppress(ValueError):
            return number(text)
    return text


def shown(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, dict):
        return "\n".join(f"{key}={item}" for key, item in value.items())
    if isinstance(value, list):
        return "\n".join(map(str, value))
    return "" if value is None else str(value)


def changes_between(old: Values, new: Values, prefix: tuple[str, ...] = ()) -> Changes:
    """The fewest edits, so that comments and what others changed meanwhile stay."""
    changes: Changes = {}
    for key in dict.fromkeys([*old, *new]):
        before, after = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(after, dict):
            changes |= changes_between(before, after, (*prefix, key))
        elif before != after:
            changes[*prefix, key] = after
    return changes
