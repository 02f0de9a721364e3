import os
import sys

import pytest
from PySide6.QtWidgets import QWidget

from forkyard import api
from forkyard.ledger.queries import read_events
from forkyard.presence.asks import Answer, answer
from forkyard.presence.attendance import Attendance
from forkyard.runs.events import RunEnded
from forkyard.settings.schema import Settings, WindowSettings
from forkyard.ui.tray import Tray
from tests.support.clicks import settle, until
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
    ask_id = ask_to_run(ledger, "ada", "pip install <x>", run_id=run_id)
    until(lambda: messages and tray.icon.toolTip() == "Forkyard: 1 needs you")
    assert messages == [("claude wants to run pip", "pip install ‹x›")]
    assert tray.icon.icon().pixmap(64).toImage() != plain
    tray.icon.messageClicked.emit()
    assert opened == [run_id]
    answer(ledger, ask_id, Answer("allow"))
    until(lambda: tray.icon.toolTip() == "Forkyard: nothing needs you")


def test_only_a_finished_run_that_the_user_is_not_looking_at_is_announced(
    tray, messages, context, ledger, project
):
    ends = {"Seen": "approved", "Stopped": "cancelled", "Limited": "waiting", "Done": "approved"}
    runs = {title: add_run(ledger, project, title) for title in ends}
    context.run_selected.emit(runs["Seen"])
    until(tray.parent().isActiveWindow)
    for title, status in ends.items():
        ledger.append(RunEnded(status=status), runs[title])
    assert until(lambda: messages) == [("Done", "Approved · claude → codex")]


def test_the_setting_turns_notifications_off_but_not_the_count(tray, messages, context, ledger):
    context.set_settings(Settings(window=WindowSettings(notifications=False)))
    for agent in ("ada", "bob"):
        ask_to_run(ledger, agent, "make")
    until(lambda: tray.icon.toolTip() == "Forkyard: 2 need you")
    settle(context)
    assert not messages


def test_a_burst_is_summed_up_without_what_was_answered_meanwhile(ledger):
    asks = [ask_to_run(ledger, f"agent-{number}", f"make {number}") for number in range(8)]
    answer(ledger, asks[0], Answer("deny"))
    with ledger.read() as db:
        found = api.overview.notifications.handler(
            db, [stored.envelope for stored in read_events(db)]
        )
    assert [each.text for each in found[:2]] == ["make 1", "make 2"]
    assert len(found) == 3 and "5 more" in found[2].text


@pytest.mark.skipif(sys.platform != "linux", reason="notify-send is for Linux desktops")
def test_a_linux_desktop_gets_plain_text_and_its_click_opens_the_run(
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
    assert arguments[-3:] == ["--", "-ada wants to run echo", "echo &lt;b&gt; \\\\n"]
