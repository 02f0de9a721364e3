"""An input for each type of single setting. An empty one leaves the setting out of the file."""

import tomllib
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import tomlkit
from PySide6.QtWidgets import QLineEdit, QWidget

from forkyard.settings.toml_text import SIZE_LIMIT
from forkyard.system.errors import BadInputError
from forkyard.ui.settings.values import bare_type, parsed, shown
from forkyard.ui.widgets.fields import choice, suggest, text_box


@dataclass(frozen=True)
class Editor:
    widget: QWidget
    read: Callable[[], object]
    hint: str = ""


def editor_for(kind: Any, value: Any, inherited: object, suggestions: list[str]) -> Editor:
    origin = typing.get_origin(kind)
    if kind is bool or origin is Literal:
        return _one_of(typing.get_args(kind) or (True, False), value, inherited)
    if origin is dict and typing.get_args(kind)[-1] is Any:
        return _document(value)
    if origin in (list, dict):
        return _lines(kind, value, inherited)
    if isinstance(value, str) and "\n" in value:
        box = text_box(4, code=True)
        box.setPlainText(value)
        return Editor(box, lambda: box.toPlainText() or None)
    if suggestions:
        listed = choice(placeholder=shown(inherited))
        listed.setEditText(shown(value))
        suggest(listed, suggestions)
        return Editor(listed, lambda: listed.currentText().strip() or None)
    line = QLineEdit(placeholderText=shown(inherited), maxLength=SIZE_LIMIT)
    line.setText(shown(value))
    line.setCursorPosition(0)

    def read() -> object:
        if line.text() == shown(value):
            return value
        return parsed(line.text().strip(), kind) if line.text().strip() else None

    return Editor(line, read)


def _one_of(options: tuple[object, ...], value: object, inherited: object) -> Editor:
    box = choice()
    box.addItems(["Not set" if inherited is None else f"Default: {shown(inherited)}"])
    box.addItems([shown(option) for option in options])
    everything = [None, *options]
    box.setCurrentIndex(everything.index(value))
    return Editor(box, lambda: everything[box.currentIndex()])


def _document(value: Any) -> Editor:
    box = text_box(6, code=True)
    box.setPlainText(tomlkit.dumps(value or {}))

    def read() -> object:
        try:
            return tomllib.loads(box.toPlainText()) or None
        except tomllib.TOMLDecodeError as error:
            raise BadInputError(f"{box.accessibleName()} is not TOML: {error}") from None

    return Editor(box, read, "As TOML.")


def _lines(kind: Any, value: Any, inherited: object) -> Editor:
    box = text_box(min(max(len(value or ()), 2), 6), code=True)
    box.setPlainText(shown(value))
    box.setPlaceholderText(shown(inherited))
    original, is_table = box.toPlainText(), typing.get_origin(kind) is dict
    item = bare_type(typing.get_args(kind)[-1])

    def read() -> object:
        if box.toPlainText() == original:
            return value
        lines = [line.strip() for line in box.toPlainText().split("\n") if line.strip()]
        pairs = (line.partition("=") for line in lines)
        table = {key.strip(): parsed(text.strip(), item) for key, _, text in pairs}
        return (table if is_table else [parsed(line, item) for line in lines]) or None

    return Editor(box, read, "One name=value per line." if is_table else "One per line.")
