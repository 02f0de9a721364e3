"""Copies of settings files that have the allowed keys and nothing else, not even comments.

`keys` is a pattern for a key's whole path, with dots between its parts.
"""

import re
import tomllib
from collections.abc import Callable, Mapping
from typing import Any
from xml.etree import ElementTree

import tomlkit

from forkyard.hosts.sandbox.variables import without_sign_in

Keys = re.Pattern[str]
Filter = Callable[[str, Keys], str]

_COMMENT = re.compile(r"(^|\s)[#;].*")
_FLAT_KEY = re.compile(r"""\s*["']?([^\s="']+?)["']?(?:\s*=|:?\s|:$)""")
_YAML_KEY = re.compile(r"""(\s*(?:- +)?)["']?(:?[^\s"'{\[]+?)["']?:(?:\s+(.*))?""")
_NO_VALUE = re.compile(r"(?m)^.*(\$\{|\{\s*\S+\s*:).*\n?")  # From a variable, or a nested table.


def of_lines(text: str, keys: Keys) -> str:
    """`key = value` lines, perhaps in sections, and perhaps with more values below."""
    kept, is_allowed = [], False
    for line in _uncommented(text):
        if re.fullmatch(r"\[[\w:.-]+\]", line):
            is_allowed = True
        elif not re.fullmatch(r"\s+(\w+://\S+|[\w.:/-]+)", line):
            is_allowed = bool((key := _FLAT_KEY.match(line)) and keys.fullmatch(key[1]))
        kept += [line] if is_allowed else []
    return without_sign_in("".join(f"{line}\n" for line in kept))


def of_yaml(text: str, keys: Keys) -> str:
    """Block style only, in which the indents give a key's path."""
    kept: list[str] = []
    above: list[tuple[int, str, str]] = []  # Indent, key and line.
    written: set[tuple[int, str, str]] = set()
    for line in _uncommented(text):
        key = _YAML_KEY.fullmatch(line)
        indent = len(key[1]) if key else len(line) - len(line.lstrip(" -"))
        above = [each for each in above if each[0] < indent]
        written &= set(above)
        above.append((indent, key[2] if key else "", line))
        if keys.fullmatch(".".join(name for _, name, _ in above if name)):
            kept += [each[2] for each in above if each not in written]
            written.update(above)
    return without_sign_in(_NO_VALUE.sub("", "".join(f"{line}\n" for line in kept)))


def of_toml(text: str, keys: Keys) -> str:
    def kept(value: Any, path: str) -> Any:
        if isinstance(value, Mapping):
            inner = {name: kept(each, f"{path}.{name}") for name, each in value.items()}
            return {name: each for name, each in inner.items() if each is not None} or None
        if isinstance(value, list):
            return [one for each in value if (one := kept(each, path)) is not None] or None
        if not keys.fullmatch(path[1:]):
            return None
        return without_sign_in(value) if isinstance(value, str) else value

    return tomlkit.dumps(kept(tomllib.loads(text), "") or {})


def of_xml(text: str, keys: Keys) -> str:
    def kept(element: ElementTree.Element, path: str) -> ElementTree.Element | None:
        copy = ElementTree.Element(element.tag.rpartition("}")[2])
        path = f"{path}.{copy.tag}"
        copy.extend(one for each in element if (one := kept(each, path)) is not None)
        if not len(element) and keys.fullmatch(path[1:]):
            copy.text = without_sign_in((element.text or "").strip())
        return copy if len(copy) or copy.text else None

    root = kept(ElementTree.fromstring(text.strip()), "")
    return "" if root is None else ElementTree.tostring(root, "unicode")


def _uncommented(text: str) -> list[str]:
    lines = (_COMMENT.sub("", line).rstrip() for line in text.splitlines())
    return [line for line in lines if line]
