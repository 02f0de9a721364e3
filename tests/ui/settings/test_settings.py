"""The settings dialog."""

import tomllib
import typing

from PySide6.QtWidgets import QComboBox, QPlainTextEdit, QTabBar

from forkyard.projects.settings import private_file, project_settings, repository_file
from forkyard.settings.files import user_settings
from forkyard.settings.schema import Section, Settings
from forkyard.settings.toml_text import user_file
from forkyard.ui.settings.dialog import SettingsDialog
from forkyard.ui.settings.values import bare_type, title_of
from forkyard.ui.theme import colours
from tests.support.clicks import (
    cells,
    click,
    click_row,
    click_tab,
    closed,
    find,
    pick,
    press,
    settle,
    shown,
    type_into,
    until,
)
from tests.support.listener import Listener
from tests.support.windows import says

PARTICULAR = {
    "project": ("~/shop", "~/shop"),
    "cron": ("0 3 * * *", "0 3 * * *"),
    "timezone": ("UTC", "UTC"),
    "fallback": ("codex", ["codex"]),
    "hosts": ("example.org", ["example.org"]),
    "local_ports": ("5432", [5432]),
    "url": ("https://git.example.org/", "https://git.example.org/"),
    **dict.fromkeys(("read", "write", "attach"), ("~/é", ["~/é"])),
}


def opened(context):
    dialog = SettingsDialog(None, context)
    dialog.open()
    settle(context)
    return dialog


def turn_to(dialog, title):
    pages = until(lambda: find(dialog, "Pages"))
    click_row(pages, cells(pages).index([title]))


def enter(dialog, name, text):
    editor = until(lambda: find(dialog, name))
    if isinstance(editor, QComboBox) and not editor.isEditable():
        pick(editor, text)
    else:
        type_into(editor.lineEdit() if isinstance(editor, QComboBox) else editor, text)


def table_of(annotation):
    shape = (typing.get_args(annotation) or (annotation,))[-1]
    return shape if isinstance(shape, type) and issubclass(shape, Section) else None


def example(annotation):
    """What to type for a setting of this type, and the value that it should save."""
    kind = bare_type(annotation)
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Literal:
        return arguments[-1], arguments[-1]
    if origin is dict and arguments[-1] is typing.Any:
        return 'spec.nodeName = "a"', {"spec": {"nodeName": "a"}}
    if origin is dict:
        typed, value = example(arguments[-1])
        return f"key={typed}", {"key": value}
    if origin is list:
        return "one\nC:\\two é", ["one", "C:\\two é"]
    return {bool: ("no", False), int: ("7", 7), float: ("2.5", 2.5), str: ("x", "x")}[kind]


def fill(dialog, shape):
    wanted = {}
    for name, info in shape.model_fields.items():
        if not table_of(info.annotation) and name != "label":  # It rules out cron.
            typed, wanted[info.alias or name] = PARTICULAR.get(name) or example(info.annotation)
            if shape is Settings:
                turn_to(dialog, "Alerts" if name == "alerts" else "Runs")
            enter(dialog, title_of(info.alias or name), typed)
    return wanted


def test_every_setting_can_be_set_and_saving_again_changes_nothing(context, monkeypatch):
    with Listener() as service:
        monkeypatch.setitem(PARTICULAR, "alerts", (service.address, [service.address]))
    dialog = opened(context)
    wanted = fill(dialog, Settings)
    for key, info in Settings.model_fields.items():
        if shape := table_of(info.annotation):
            turn_to(dialog, title_of(key))
            if origin := typing.get_origin(info.annotation):
                click(dialog, f"Add a {key[:-1]}")
            if origin is dict:
                enter(dialog, "Name", "mine")
            values = fill(dialog, shape)
            wanted[key] = {None: values, list: [values], dict: {"mine": values}}[origin]
    click(dialog, "Save")
    closed(dialog)
    saved = user_file().read_text(encoding="utf-8")
    assert tomllib.loads(saved) == wanted and set(wanted) == set(Settings.model_fields)

    click(dialog := opened(context), "Save")
    closed(dialog)
    assert user_file().read_text(encoding="utf-8") == saved


def test_the_keyboard_changes_the_theme_and_comments_are_kept(window):
    user_file().write_text("# Mine\nattempts = 3  # Thrice\nmax_parallel = 9\n")
    press(window, "Ctrl+,")
    dialog = shown(SettingsDialog)
    enter(dialog, "Parallel runs", "")
    pages = find(dialog, "Pages")
    while pages.currentItem().text() != "Window":
        press(pages, "Down")
    press(pages, "Tab")
    assert dialog.focusWidget().accessibleName() == "Theme"
    pick(dialog.focusWidget(), "dark")
    press(dialog, "Ctrl+Return")
    until(lambda: colours().dark)
    assert user_file().read_text().startswith("# Mine\nattempts = 3  # Thrice\n")
    assert user_settings().max_parallel == Settings().max_parallel


def test_a_bad_value_is_named_and_nothing_is_written(context):
    dialog = opened(context)
    enter(dialog, "Attempts", "many")
    click(dialog, "Save")
    says(dialog, "bad value 'many' for \"attempts\"")
    turn_to(dialog, "Hosts")
    click(dialog, "Add a host")
    enter(dialog, "Address", "build-box")
    click(dialog, "Save")
    says(dialog, "Give each host a name")
    assert not user_file().exists()


def test_a_project_has_a_shared_and_a_private_layer(context, project):
    dialog = opened(context)
    scope = find(dialog, "Settings for", QTabBar)
    click_tab(scope, "shop, shared in its repository")
    settle(context)
    assert not find(dialog, "Parallel runs")
    enter(dialog, "Allowed paths", "src")
    enter(dialog, "Permissions", "auto")
    click(dialog, "Save")
    says(dialog, "cannot loosen permissions")
    enter(dialog, "Permissions", "ask")
    click_tab(scope, "shop, only for me")
    settle(context)
    enter(dialog, "Permissions", "auto")
    click(dialog, "Save")
    closed(dialog)
    assert "src" in repository_file(project).read_text() and private_file(project).exists()
    assert project_settings(project).permissions == "auto" and not user_file().exists()

    dialog = opened(context)
    says(dialog, "Overridden for this project")
    assert find(dialog, "Allowed paths", QPlainTextEdit).toPlainText() == ""


def test_a_broken_file_is_not_overwritten(context):
    user_file().write_text("attempts = [")
    says(dialog := opened(context), "is not valid TOML")
    click(dialog, "Save")
    closed(dialog)
    assert user_file().read_text() == "attempts = ["
