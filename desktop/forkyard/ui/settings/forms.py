"""Forms for a table of settings, and for a collection of such tables."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit, QWidget

from forkyard.settings.schema import Section
from forkyard.settings.toml_text import Values
from forkyard.system.errors import BadInputError
from forkyard.ui.settings.editors import Editor, editor_for
from forkyard.ui.settings.values import bare_type, title_of
from forkyard.ui.theme import ui_font
from forkyard.ui.widgets import button, column, grid, label, row, set_tooltip, surface

CAPTION_WIDTH = 280
OVERRIDDEN = "Overridden for this project, in a later tab."
Extra = Callable[[Callable[[], tuple[str, Values]]], QWidget]


@dataclass(frozen=True)
class Surroundings:
    """What the other files say of a table's keys, and what can be picked for them."""

    inherited: Values = field(default_factory=dict)
    overridden: Values = field(default_factory=dict)
    suggestions: dict[str, list[str]] = field(default_factory=dict)
    hidden: Collection[str] = ()  # These keep their values.


class SectionForm(QWidget):
    def __init__(
        self,
        shape: type[Section],
        values: Values,
        around: Surroundings,
        only: Collection[str] | None = None,
        name: QLineEdit | None = None,
    ) -> None:
        """`name` is the input for the table's own name, if it has one."""
        super().__init__()
        self.editors: dict[str, Editor] = {}
        self._grid = grid(16, 12)
        self._grid.setColumnStretch(1, 1)
        self.setLayout(self._grid)
        if name:
            self._add_row("name", "", name)
        for attribute, info in shape.model_fields.items():
            key = info.alias or attribute
            if only is None or key in only:
                inherited = around.inherited.get(key, None if info.is_required() else info.default)
                self.editors[key] = editor = editor_for(
                    bare_type(info.annotation),
                    values.get(key),
                    inherited,
                    around.suggestions.get(key, []),
                )
                about = f"{info.description or ''} {editor.hint}".strip()
                if key not in around.hidden:
                    self._add_row(key, about, editor.widget, overridden=key in around.overridden)

    def _add_row(self, key: str, about: str, editor: QWidget, *, overridden: bool = False) -> None:
        editor.setAccessibleName(title_of(key))
        editor.setAccessibleDescription(about)
        words = column(label(title_of(key)), spacing=1)
        if about:
            words.addWidget(label(about, "muted", font=ui_font(12), wrap=True))
        if overridden:
            words.addWidget(label(OVERRIDDEN, "warn", font=ui_font(12), wrap=True))
        caption = surface(None, words)
        caption.setFixedWidth(CAPTION_WIDTH)
        set_tooltip(caption, f"In the file: {key}")
        line = self._grid.count() // 2
        self._grid.addWidget(caption, line, 0, Qt.AlignmentFlag.AlignVCenter)
        self._grid.addWidget(editor, line, 1)

    def read(self) -> Values:
        values = {key: editor.read() for key, editor in self.editors.items()}
        return {key: value for key, value in values.items() if value is not None}


@dataclass(frozen=True)
class _Entry:
    card: QWidget
    name: QLineEdit | None
    form: SectionForm

    def read(self) -> tuple[str, Values]:
        return self.name.text().strip() if self.name else "", self.form.read()


class CollectionForm(QWidget):
    """A card for each table: named ones, such as hosts, or a list of them, such as checks."""

    def __init__(
        self,
        shape: type[Section],
        values: Any,
        noun: str,
        *,
        by_name: bool,
        extra: Extra | None = None,
    ) -> None:
        super().__init__()
        self._shape, self._noun, self._by_name, self._extra = shape, noun, by_name, extra
        self._entries: list[_Entry] = []
        self._when_empty = values if not values else None
        self._cards = column(spacing=10)
        self.setLayout(
            column(self._cards, row(button(f"Add a {noun}", self._add_new), None), spacing=10)
        )
        tables = values.items() if isinstance(values, dict) else [("", v) for v in values or ()]
        for name, each in tables:
            self._add(name, each)

    def read(self) -> Any:
        entries = [each for each in map(_Entry.read, self._entries) if any(each)]
        if not self._by_name:
            return [values for _, values in entries] or self._when_empty
        names = [name for name, _ in entries]
        if "" in names or len(set(names)) < len(names):
            raise BadInputError(f"Give each {self._noun} a name of its own.")
        return dict(entries) or self._when_empty

    def _add_new(self) -> None:
        entry = self._add("", {})
        (entry.name or next(iter(entry.form.editors.values())).widget).setFocus()

    def _add(self, name: str, values: Values) -> _Entry:
        title = QLineEdit(name) if self._by_name else None
        form = SectionForm(self._shape, values, Surroundings(), name=title)
        buttons = row(None)
        card = surface("card", column(form, buttons, margins=12))
        entry = _Entry(card, title, form)
        if self._extra:
            buttons.insertWidget(0, self._extra(entry.read), 100)
        buttons.addWidget(
            button(f"Remove this {self._noun}", lambda: self._remove(entry), flat=True)
        )
        self._entries.append(entry)
        self._cards.addWidget(card)
        return entry

    def _remove(self, entry: _Entry) -> None:
        self._entries.remove(entry)
        entry.card.hide()
        entry.card.deleteLater()
