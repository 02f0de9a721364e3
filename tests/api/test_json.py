"""The API's promise: nothing crosses it that JSON could not carry."""

import dataclasses
import enum
import importlib
import inspect
import json
import pkgutil
import subprocess
import sys
import types
import typing
from collections import abc
from datetime import date
from pathlib import Path

import pytest
from pydantic import BaseModel

from forkyard import api
from forkyard.api import values, wire
from forkyard.api.client import Client
from forkyard.api.encoding import dumps, loads, typed
from forkyard.projects.settings import UntrustedError
from forkyard.settings.schema import Check, ForkSettings, Section
from forkyard.system.errors import BadInputError, ForkyardError, Remedy, explain
from tests.support.api import through_json  # noqa: F401

PLAIN = {
    # A file's name that is not UTF-8 has a lone surrogate.
    str: 'é"\n\0\udcff',
    bytes: b"\xff\0",
    int: 2**62,
    float: 0.1,
    bool: True,
    type(None): None,
    Path: Path("/a b/\udcff"),
    date: date(2024, 2, 29),
    object: {"a": [1, None]},
    typing.Any: {"a": [1, None]},
    Check: Check(name="test", cmd="make test", required=False),
    ForkSettings: ForkSettings(copy=[".env"]),
}
CONTAINERS = {abc.Sequence: list, abc.Collection: list, list: list, set: set, frozenset: frozenset}


def example(kind, turn, plain=PLAIN):
    """A value with every field filled. `turn` picks among the members of each union."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if kind in plain:
        return plain[kind]
    if origin in (typing.Union, types.UnionType):
        return example(parts[turn % len(parts)], turn, plain)
    if origin is typing.Literal:
        return parts[turn % len(parts)]
    if origin in CONTAINERS:
        return CONTAINERS[origin]([example(parts[0], turn, plain)])
    if origin is tuple:
        return tuple(example(part, turn, plain) for part in parts if part is not ...)
    if origin in (dict, abc.Mapping):
        return {example(parts[0], turn, plain): example(parts[1], turn, plain)}
    assert isinstance(kind, type), f"{kind} is no plain value"
    if issubclass(kind, enum.Enum):
        return list(kind)[turn % len(kind)]
    if issubclass(kind, ForkyardError):
        return BadInputError("No.")
    if issubclass(kind, Section):
        return kind.model_validate(
            {"checks": [{"name": "a", "cmd": "b"}]} if "checks" in kind.model_fields else {}
        )
    if issubclass(kind, BaseModel):
        fields = {name: field.annotation for name, field in kind.model_fields.items()}
        return kind(
            **{name: example(each, turn, plain | {str: "é"}) for name, each in fields.items()}
        )
    assert dataclasses.is_dataclass(kind) or hasattr(kind, "_fields"), f"{kind} is no plain value"
    hints = typing.get_type_hints(kind)
    return kind(
        **{name: example(hints[name], turn, plain) for name in inspect.signature(kind).parameters}
    )


def test_every_argument_and_result_survives_json():
    assert len(wire.requests()) > 100
    for name, request in wire.requests().items():
        kinds = wire.types_of(request)
        assert kinds.keys() == {*request.signature.parameters, "return"}, name
        for part, kind in kinds.items():
            for turn in range(3):
                sent = example(kind, turn)
                # By repr, as a list would equal no tuple, but 1 would equal True and 1.0.
                assert repr(typed(loads(dumps(sent)), kind)) == repr(sent), f"{name}: {part}"


def test_shared_values_take_no_database_and_no_host():
    for module in pkgutil.iter_modules(values.__path__, f"{values.__name__}."):
        for name, value in vars(importlib.import_module(module.name)).items():
            if inspect.isfunction(value):
                assert not {"db", "ledger", "tx", "git", "host"} & {
                    *inspect.signature(value).parameters
                }, name
            assert name not in ("Ledger", "Git", "Repository")


def test_what_must_start_before_the_database_does_not_import_it():
    modules = "forkyard.cli.usage, forkyard.cli.mcp, forkyard.api.transcripts, forkyard.api.lines"
    script = f"import sys, {modules}; sys.exit('sqlalchemy' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_an_error_keeps_its_class_its_exit_status_and_its_remedies():
    sent = UntrustedError(Path("/shop/.forkyard.toml"), ["make"])
    back = typed(loads(dumps(sent)), ForkyardError)
    assert type(back) is UntrustedError
    assert (back.exit_status, back.remedies, explain(back)) == (2, [Remedy.TRUST], explain(sent))
    assert (back.file, back.commands) == (sent.file, ["make"])


def test_a_refusal_is_raised_in_the_client(ledger):
    with pytest.raises(BadInputError, match='There is no run "x"'):
        Client(ledger).call(api.runs.get("x"))


@pytest.mark.parametrize(
    "message",
    [
        b"",
        b"\xff",
        b"[]",
        b"[" * 100_000,
        b'{"request": "os.system", "arguments": {}}',
        b'{"request": "runs.get", "arguments": {}}',
        b'{"request": "runs.get", "arguments": {"prefix": 1}}',
        b'{"request": "runs.get", "arguments": {"prefix": "a", "db": null}}',
    ],
    ids=lambda message: repr(message[:60]),
)
def test_a_bad_message_is_answered_with_an_error(message):
    error = json.loads(wire.answer(Client(), message))["error"]
    assert error["exit_status"] == 2
    assert error["message"].startswith("This Forkyard does not understand the request")
