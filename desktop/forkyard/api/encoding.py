"""Plain values to JSON and back, by their type annotations. It imports nothing of the core."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_type_hints

import msgspec

from forkyard.system.errors import ForkyardError, Remedy

_PAIRS = "\0pairs"  # Stands for a dict whose keys are not all text.


def dumps(value: object) -> bytes:
    # The standard library writes it, as msgspec refuses a file name that is not UTF-8.
    return json.dumps(_with_pairs(msgspec.to_builtins(value, enc_hook=_plain))).encode()


def loads(text: bytes) -> Any:
    return json.loads(text, object_hook=_without_pairs)


def typed(loaded: object, kind: Any) -> Any:
    """Raises ValueError if it is not of this type."""
    return msgspec.convert(loaded, kind, dec_hook=_rebuilt)


def _plain(value: Any) -> object:
    """For the types that msgspec does not know."""
    if isinstance(value, Path):  # Every system reads this form, and Windows must not spoil it.
        return value.as_posix()
    if isinstance(value, str):
        return str(value)
    if isinstance(value, Sequence):
        return list(value)
    if isinstance(value, ForkyardError):
        kind = type(value)
        return {
            "class": [kind.__module__, kind.__name__],
            "message": str(value),
            "exit_status": value.exit_status,
            "remedies": [remedy.name for remedy in value.remedies],
            "fields": {name: getattr(value, name) for name in _fields(kind) if name in vars(value)},
        }
    return value.model_dump(by_alias=True, exclude_unset=True)


def _rebuilt(kind: Any, plain: Any) -> object:
    if issubclass(kind, ForkyardError):
        return _error(plain)
    if issubclass(kind, Path):
        return Path(plain)
    return plain if kind is object else kind.model_validate(plain)


def _error(plain: dict[str, Any]) -> ForkyardError:
    """A class that this process has not imported is one that nothing here catches."""
    module, name = plain["class"]
    kind = getattr(sys.modules.get(module), name, None)
    kind = kind if isinstance(kind, type) and issubclass(kind, ForkyardError) else ForkyardError
    error: ForkyardError = kind.__new__(kind, plain["message"])
    error.exit_status = plain["exit_status"]
    error.remedies = [Remedy[each] for each in plain["remedies"]]
    for field, shape in _fields(kind).items():
        if field in plain["fields"]:
            setattr(error, field, typed(plain["fields"][field], shape))
    return error


def _fields(kind: type[ForkyardError]) -> dict[str, Any]:
    """An error keeps those of its arguments that it has stored under their own names."""
    hints = get_type_hints(kind.__init__)
    return {name: shape for name, shape in hints.items() if name != "remedies"}


def _with_pairs(value: Any) -> Any:
    if isinstance(value, dict):
        items = {key: _with_pairs(item) for key, item in value.items()}
        return items if all(isinstance(key, str) for key in items) else {_PAIRS: [*items.items()]}
    return [*map(_with_pairs, value)] if isinstance(value, list | tuple) else value


def _without_pairs(table: dict[str, Any]) -> dict[Any, Any]:
    if _PAIRS not in table:
        return table
    return {tuple(key) if isinstance(key, list) else key: item for key, item in table[_PAIRS]}
