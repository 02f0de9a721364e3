"""Files, rewind, search, saved prompts, schedules and alerts, in one window on a server."""

import os

import pytest
from PySide6.QtWidgets import QMenu

from forkyard.ui.conversation import composer
from forkyard.ui.conversation.tab import ConversationTab
from forkyard.ui.frame.palette import Palette
from forkyard.ui.servers import switching
from forkyard.ui.tray import Tray
from tests.support.clicks import cells, choose, click, closed, find, press, shown, type_into, until
from tests.support.remotes import Origin
from tests.support.repos import commit_files
from tests.support.windows import inline, listed, new_run, says
from tests.ui.conversation.test_conversation import click_on, red_image, sees
from tests.ui.conversation.test_workbench import WRITES
from tests.ui.files.test_files_tab import go_to


def go_by_palette(window, words):
    press(window, "Ctrl+K")
    type_into(find(palette := shown(Palette), "Command or search"), words)
    press(palette, "Return")


@pytest.mark.slow
def test_the_workbench_needs_no_data_of_this_machine(yard, box, launch, tmp_path, monkeypatch):
    commit_files(yard.repo, {"src/store.py": "import os\n"})
    Origin(yard.repo).gains({"c.txt": ""})
    yard.author(WRITES)
    red_image().save(str(sketch := tmp_path / "sketch.png"))
    run = yard.run("Write one")
    os.environ["FORKYARD_HOME"] = str(tmp_path / "laptop")
    monkeypatch.setattr(composer, "picture", lambda *_: None)  # A laptop has no such file.
    box.register()
    window = launch(yard.repo, "box")
    window.resize(1280, 720)
    errors, alerts = [], []
    window.context.error_shown.connect(lambda text, _: errors.append(text))
    window.findChild(Tray).icon.showMessage = lambda title, *_: alerts.append(title)
    for dialog in window.findChildren(switching.Dialog):
        dialog.reject()
    says(find(window, "Project"), "↓1")

    window.context.open_run(run.id, "conversation")
    tab = inline(window, ConversationTab)
    assert go_to(window, "stor", "src/store.py").editor.view.text() == "import os\n"
    tab.chat.composer.set_attachments([sketch])  # As a draft from an earlier window does.
    chip = until(lambda: find(tab, "Remove sketch.png"))
    until(lambda: chip.icon().pixmap(16).toImage().pixelColor(4, 4).name() == "#ff0000")
    click_on(tab, "Edit…")
    until(shown().submit_button.isEnabled)
    type_into(find(shown(), "Prompt"), "Write two")
    click(shown(), "Rewind and send")
    sees(tab, "Made two.")
    until(lambda: "Approved" in listed(window)[0])
    go_by_palette(window, "made")
    until(lambda: tab.chat.history.view.selected_text() == "Made")

    click(form := new_run(window, "Write three"), "Saved prompts")
    choose(shown(QMenu), "Save this prompt…")
    click(shown(), "Save")
    until(lambda: form._prompts._prompts)

    go_by_palette(window, "Schedules")
    click(window, "New schedule…")
    type_into(find(dialog := shown(), "Name"), "tidy")
    type_into(find(dialog, "Task"), "Write four")
    click(dialog, "Add")
    closed(dialog)
    click(window, "Run now")
    until(lambda: cells(find(window, "Schedules"))[0][-1] == "Waits for you")
    until(lambda: "shop: Write four" in alerts)
    assert not errors and not (tmp_path / "laptop" / "ledger.db").exists()
