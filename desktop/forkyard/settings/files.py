"""Checks, layers and edits settings files."""

import difflib
import re
import typing
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import ValidationError
from pydantic_core import ErrorDetails
from tomlkit.exceptions import TOMLKitError

from forkyard.settings.schema import Section, Settings
from forkyard.settings.toml_text import QUOTE_HINT, SIZE_LIMIT, Values, parsed, read_text, user_file
from forkyard.system.errors import BadInputError
from forkyard.system.files import write_atomically

# "C:\tools" is valid TOML, with a tab in it.
_MANGLED_PATH = re.compile(r"^[A-Za-z]:[\t\n\r]|[\b\f]")


def user_settings() -> Settings:
    return layered(read_values(user_file()))


def usable_settings() -> Settings:
    """The defaults, if the user's are wrong. For what must show all the same."""
    try:
        return user_settings()
    except BadInputError:
        return Settings()


def read_values(path: Path) -> Values:
    """A file's checked values. A missing file has none."""
    return _checked(path, read_text(path))


def layered(*layers: Values) -> Settings:
    """Later layers win. Tables merge; lists are replaced."""
    merged: Values = {}
    for layer in layers:
        merged = _merge(merged, layer)
    return Settings.model_validate(merged)


def require_one_of(files: Sequence[Path], key: str, choices: Sequence[str]) -> None:
    """For a dotted key whose valid values are known only at run time. The last file wins."""
    for path in reversed(files):
        value: Any = read_values(path)
        for part in key.split("."):
            value = value and value.get(part)
        if value in choices:
            return
        if value:
            raise BadInputError(
                f'{path}: bad value {value!r} for "{key}". The nearest valid one is '
                f'"{_nearest(value, choices)}". All: {", ".join(choices)}.'
            )


def edit_file(path: Path, changes: Mapping[tuple[str, ...], object]) -> None:
    """Set keys, or delete those given None, and keep the user's comments.

    Nothing is written unless the result is valid.
    """
    text = read_text(path)
    parsed(path, text)
    try:
        text = _edited(text, changes)
    except (TOMLKitError, AttributeError, TypeError, ValueError) as error:
        _checked(path, text)  # Usually, a value stands where a table belongs.
        raise BadInputError(f"Cannot change {path}: {error}. Edit it yourself.") from None
    if len(text.encode(errors="replace")) > SIZE_LIMIT:
        raise BadInputError(f"That would take {path} over the limit of 1 MB for a settings file.")
    _checked(path, text)
    write_atomically(path, text.encode())


def _edited(text: str, changes: Mapping[tuple[str, ...], object]) -> str:
    document = tomlkit.parse(text)
    for (*tables, key), value in changes.items():
        table: Any = document
        for name in tables:
            table = table.get(name, {}) if value is None else table.setdefault(name, {})
        if value is None:
            table.pop(key, None)
        else:
            table[key] = value
    return tomlkit.dumps(document)


def _checked(path: Path, text: str) -> Values:
    values = parsed(path, text)
    if mangled := next(filter(_MANGLED_PATH.search, _strings(values)), None):
        raise BadInputError(f"{path}: {_shown(mangled)} lost a backslash to an escape.{QUOTE_HINT}")
    checked(values, f"{path}: ")
    return values


def checked(values: Values, where: str = "") -> Settings:
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        problems = sorted(error.errors(), key=lambda problem: problem["type"] == "missing")
        raise BadInputError("\n".join(where + _describe(p) for p in problems[:5])) from None


def _strings(value: object) -> Iterator[str]:
    waiting = [value]
    while waiting:
        if isinstance(item := waiting.pop(), str):
            yield item
        elif isinstance(item, dict | list):
            waiting += item.values() if isinstance(item, dict) else item


def _describe(problem: ErrorDetails) -> str:
    location = [part for part in problem["loc"] if part != "[key]"]
    key = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in location)[1:]
    if problem["type"] == "extra_forbidden":
        nearest = _nearest(str(location[-1]), _keys_at(location[:-1]))
        return f'unknown key "{key}". The nearest valid one is "{nearest}".'
    if problem["type"] == "missing":
        return f'"{key}" is missing.'
    if problem["type"] == "missing_key":
        return f'"{key}.{problem["msg"]}" is missing.'
    if problem["type"] == "one_of":
        return f'"{key}" {problem["msg"]}.'
    wanted = problem["msg"].replace("Input should", "It should").removeprefix("Value error, ")
    context = problem.get("ctx", {})
    if problem["type"] == "literal_error":
        choices = context["expected"].split("'")[1::2]
        wanted += f'; the nearest is "{_nearest(str(problem["input"]), choices)}"'
    elif problem["type"] == "string_pattern_mismatch":
        is_name = context["pattern"].startswith("^")
        wanted = "Use up to 40 letters, digits, dots and hyphens" if is_name else "It is blank"
    elif problem["type"] in ("int_type", "float_type", "bool_type") and _is_quoted(
        problem["input"]
    ):
        wanted += ": drop the quotes"
    elif problem["type"] == "list_type" and isinstance(problem["input"], str):
        wanted = "It should be a list: put it in [brackets]"
    elif problem["type"] in ("model_type", "dict_type"):
        wanted = "It should be a table"
    shown = "" if "alerts" in location else f" {_shown(problem['input'])}"
    return f'bad value{shown} for "{key}". {wanted}.'


def _shown(value: object) -> str:
    """An address may hold a secret."""
    return re.sub(r"://.*", "://…", repr(value))[:80]


def _is_quoted(value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"\s*([\d._]+|true|false)\s*", value, re.I))


def _nearest(word: str, choices: Sequence[str]) -> str:
    return difflib.get_close_matches(word[:100], choices, n=1, cutoff=0)[0]


def _keys_at(location: Sequence[str | int]) -> list[str]:
    shape: Any = Settings
    for part in location:
        if isinstance(shape, type) and issubclass(shape, Section):
            shape = shape.model_fields[str(part)].annotation
        else:
            shape = typing.get_args(shape)[-1]
    return [field.alias or name for name, field in shape.model_fields.items()]


def _merge(base: Values, over: Values) -> Values:
    merged = dict(base)
    for key, value in over.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if both_tables else value
    return merged
