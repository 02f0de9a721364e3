import os
import sys

import pytest
from PySide6.QtWidgets import QWidget

from forkyard.alerts.windows import open_windows
from forkyard.presence.asks import Answer, answer
from forkyard.presence.attendance import Attendance
from forkyard.runs.events import RunEnded
from forkyard.settings.files import edit_file, user_settings
from forkyard.settings.toml_text import user_file
from forkyard.ui.settings.dialog import SettingsDialog
from forkyard.ui.settings.pages import Pages
from forkyard.ui.tray import Tray
from tests.support.clicks import click, find, settle, texts, until
from tests.support.listener import Listener
from tests.support.presence import add_run, ask_to_run


@pytest.fixture
def tray(context, show):
    return Tray(context, show(QWidget()))


@pytest.fixture
def opened(context):
    opened = []
    context.run_requested.connect(lambda run_id, tab: opened.append(run_id))
    return opened


@pytest.fixture
def messages(tray):
    """Offscreen there is no tray to show them."""
    messages = []
    tray.icon.showMessage = lambda title, text, icon: messages.append((title, text))
    return messages


def test_a_blocked_agent_is_counted_and_its_notification_opens_the_run(
    tray, messages, opened, ledger, project
):
    assert tray.icon.toolTip() == "Forkyard: nothing needs you"
    plain = tray.icon.icon().pixmap(64).toImage()
    run_id = add_run(ledger, project, "Upgrade")
    Attendance(ledger, "ada", backend="claude", run_id=run_id)
    ask_id = ask_to_run(ledger, "ada", "pip install <x>", run_id=run_id, project_id=project.id)
    until(lambda: messages and tray.icon.toolTip() == "Forkyard: 1 needs you")
    assert messages == [("shop: Upgrade", "Needs you · a permission")]
    assert tray.icon.icon().pixmap(64).toImage() != plain
    tray.icon.messageClicked.emit()
    assert opened == [run_id]
    answer(ledger, ask_id, Answer("allow"))
    until(lambda: tray.icon.toolTip() == "Forkyard: nothing needs you")


def test_only_a_finished_run_that_the_user_is_not_looking_at_is_announced(
    tray, messages, context, ledger, project, monkeypatch
):
    ends = {"Seen": "approved", "Stopped": "cancelled", "Limited": "waiting", "Done": "approved"}
    runs = {title: add_run(ledger, project, title) for title in ends}
    monkeypatch.setattr("forkyard.alerts.windows.SILENT_SECONDS", 600)
    context.run_selected.emit(runs["Seen"])
    until(lambda: open_windows() == [runs["Seen"]])
    for title, status in ends.items():
        ledger.append(RunEnded(status=status), runs[title])
    assert until(lambda: messages) == [("shop: Done", "Ready to merge")]


def test_an_active_window_that_nobody_touches_is_not_looked_at(
    tray, messages, context, ledger, project, monkeypatch
):
    monkeypatch.setattr("forkyard.ui.tray.AWAY_SECONDS", 0)
    context.run_selected.emit(run_id := add_run(ledger, project, "Left open"))
    until(tray.parent().isActiveWindow)
    ledger.append(RunEnded(status="approved"), run_id)
    assert until(lambda: messages) == [("shop: Left open", "Ready to merge")]


def test_the_settings_try_an_address_before_it_is_saved(tray, messages, context, show):
    dialog = show(SettingsDialog(None, context))
    dialog.findChild(Pages).turn_to("Alerts")
    with Listener() as service:
        find(dialog, "Addresses").setPlainText(service.address)
        click(dialog, "Test")
        until(lambda: "Address 1 (json): sent." in texts(dialog) and messages)
        assert service.alerts == messages
    click(dialog, "Save")
    until(lambda: user_settings().alerts == [service.address])


def test_the_settings_of_a_server_keep_its_editor_but_do_not_offer_it(context, show):
    edit_file(user_file(), {("window", "editor"): ["vim"]})
    context.server = "box"
    dialog = show(SettingsDialog(None, context, "Window"))
    until(lambda: "Theme" in texts(dialog))
    assert "Editor" not in texts(dialog) and not dialog.findChild(Pages).changes()


def test_the_setting_turns_notifications_off_but_not_the_count(tray, messages, context, ledger):
    edit_file(user_file(), {("window", "notifications"): False})
    for agent in ("ada", "bob"):
        ask_to_run(ledger, agent, "make")
    until(lambda: tray.icon.toolTip() == "Forkyard: 2 need you")
    settle(context)
    assert not messages


@pytest.mark.skipif(sys.platform != "linux", reason="notify-send is for Linux desktops")
def test_a_linux_desktop_gets_no_command_and_its_click_opens_the_run(
    tray, opened, ledger, project, tmp_path
):
    program = tmp_path / "notify-send"
    program.write_text('#!/bin/sh\nprintf "%s\\n" "$@" > "$0.log"\necho default\n')
    program.chmod(0o755)
    os.environ["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
    os.environ["DBUS_SESSION_BUS_ADDRESS"] = f"unix:path={tmp_path}/bus"
    run_id = add_run(ledger, project, "Upgrade")
    ask_to_run(ledger, "-ada", "echo <b> \\n", run_id=run_id)
    assert until(lambda: opened) == [run_id]
    arguments = (tmp_path / "notify-send.log").read_text().splitlines()
    assert arguments[-3:] == ["--", "Upgrade", "Needs you · a permission"]
