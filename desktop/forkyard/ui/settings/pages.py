"""All the settings of one file, a page for each table."""

import typing
from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QStackedWidget, QWidget

from forkyard.api.settings import REPOSITORY, USER, Changes, Layer
from forkyard.settings.schema import USER_ONLY, Section, Settings
from forkyard.system.errors import BadInputError
from forkyard.ui.context import Context
from forkyard.ui.settings.alerts import ABOUT, AlertTest
from forkyard.ui.settings.forms import OVERRIDDEN, CollectionForm, SectionForm, Surroundings
from forkyard.ui.settings.hosts import ConnectionTest
from forkyard.ui.settings.values import changes_between, title_of
from forkyard.ui.widgets import column, label, named, row, scrolling

GENERAL = "Runs"
ROW_HEIGHT = 30


class Pages(QWidget):
    def __init__(self, context: Context, layer: Layer) -> None:
        super().__init__()
        self.layer = layer
        self._context = context
        self._list, self._stack = named(QListWidget(), "Pages"), QStackedWidget()
        self._list.setProperty("pages", True)
        self._list.setFixedWidth(130)
        self._list.currentRowChanged.connect(self._stack.setCurrentIndex)
        self.setLayout(row(self._list, self._stack, spacing=20, margins=(0, 4, 0, 0)))
        is_users = layer.depth == USER
        self._keys = [key for key in Settings.model_fields if is_users or key not in USER_ONLY]
        tables = {key: shape for key in self._keys if (shape := _table_of(key))}
        single = [key for key in self._keys if key not in (*tables, "alerts")]
        around = Surroundings(layer.inherited, layer.overridden, layer.suggestions)
        self._add_page(GENERAL, general := SectionForm(Settings, layer.values, around, single))
        self._singles = [general]
        if is_users:
            self._singles.append(alerts := SectionForm(Settings, layer.values, around, ["alerts"]))
            about = label(ABOUT, "muted", wrap=True)
            self._add_page("Alerts", about, alerts, AlertTest(context, alerts.read))
        self._forms = {key: self._form(key, shape) for key, shape in tables.items()}
        self._list.setCurrentRow(0)

    @property
    def title(self) -> str:
        return self._list.currentItem().text()

    def turn_to(self, title: str) -> None:
        for item in self._list.findItems(title, Qt.MatchFlag.MatchExactly):
            self._list.setCurrentItem(item)

    def changes(self) -> Changes:
        old = {key: value for key, value in self.layer.values.items() if key in self._keys}
        new = {key: value for each in self._singles for key, value in each.read().items()}
        if self.layer.depth == REPOSITORY and new.get("permissions") in ("auto", "sandbox"):
            raise BadInputError(
                "A repository cannot loosen permissions. Choose that in the tab “only for me”."
            )
        for key, form in self._forms.items():
            # An emptied table stays, with the comments in it.
            if (value := form.read()) or (key in old and value is not None):
                new[key] = value
        return changes_between(old, new)

    def _form(self, key: str, shape: type[Section]) -> SectionForm | CollectionForm:
        info, layer = Settings.model_fields[key], self.layer
        values, inherited = layer.values.get(key), layer.inherited[key]
        if not (origin := typing.get_origin(info.annotation)):
            # A window on a server starts none of that machine's programs.
            hidden = ("editor", "terminal") if key == "window" and self._context.server else ()
            overridden = layer.overridden.get(key, {})
            around = Surroundings(inherited, overridden, layer.suggestions, hidden)
            section = SectionForm(shape, values or {}, around)
            self._add_page(title_of(key), section)
            return section
        extra = partial(ConnectionTest, self._context) if key == "hosts" else None
        noun, about = key.removesuffix("s"), info.description or ""
        form = CollectionForm(shape, values, noun, by_name=origin is dict, extra=extra)
        if origin is list and inherited:
            names = ", ".join(each["name"] for each in inherited)
            about += f" With none here, these apply: {names}."
        warning = [label(OVERRIDDEN, "warn")] if key in layer.overridden else []
        self._add_page(title_of(key), label(about, "muted", wrap=True), *warning, form)
        return form

    def _add_page(self, title: str, *parts: QWidget) -> None:
        page = scrolling(column(*parts, None, spacing=12, margins=(0, 0, 12, 0)))
        self._stack.addWidget(named(page, f"{title} settings"))
        QListWidgetItem(title, self._list).setSizeHint(QSize(0, ROW_HEIGHT))


def _table_of(key: str) -> type[Section] | None:
    annotation = Settings.model_fields[key].annotation
    shape = (typing.get_args(annotation) or (annotation,))[-1]
    return shape if isinstance(shape, type) and issubclass(shape, Section) else None
