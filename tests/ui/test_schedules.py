from forkyard.schedules import actions
from forkyard.system import supervision
from forkyard.ui.schedules.dialog import NewScheduleDialog
from forkyard.ui.widgets import Dialog
from tests.support.clicks import cells, click, closed, find, shown, texts, type_into, until


def test_a_schedule_is_added_fired_paused_and_removed(yard, window, context, monkeypatch):
    monkeypatch.setattr(supervision, "lend_environment", lambda _: None)
    monkeypatch.setattr(supervision, "check_on", lambda *_: [])
    next(a for a in window.parts._menus.commands() if a.text() == "Schedules").trigger()
    until(lambda: "No schedules yet" in texts(window))
    click(window, "New schedule…")
    dialog = shown(NewScheduleDialog)
    for name, text in {"Name": "tidy", "Times": "0 25 * * *", "Task": "Tidy up"}.items():
        type_into(find(dialog, name), text)
    click(dialog, "Add")
    until(lambda: "Bad hour" in dialog.error.text())
    type_into(find(dialog, "Times"), "0 3 * * mon")
    click(dialog, "Add")
    closed(dialog)

    def line():
        return next(iter(cells(find(window, "Schedules"))), [""] * 5)

    until(lambda: line()[:3] == ["tidy", "shop", "At 03:00 on Monday (UTC)"])
    assert line()[3].startswith("Mon ") and line()[3].endswith(" 03:00")
    click(window, "Run now")
    until(lambda: line()[3:] == ["Its last run is going", "Going"])
    assert cells(find(window, "Results"))[0][1] == "Tidy up"
    click(window, "Pause")
    until(lambda: line()[3] == "Paused" and find(window, "Resume"))
    click(window, "Remove…")
    click(shown(Dialog), "Remove")
    until(lambda: "No schedules yet" in texts(window))
    assert not actions.defined() and not context.errors
