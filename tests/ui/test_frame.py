"""The docks, and rules that hold for the whole window."""

import json

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QTextDocument
from PySide6.QtWidgets import (
    QAbstractButton,
    QDockWidget,
    QLabel,
    QMainWindow,
    QMenu,
    QTabBar,
    QWidget,
)

from forkyard.projects.opening import open_project
from forkyard.system import folders
from forkyard.ui.run.tabs import TABS
from forkyard.ui.theme import _colours
from tests.support.clicks import choose, click, click_tab, find, press, settle, shown, texts, until
from tests.support.repos import make_repo
from tests.support.runs import EDIT, Yard
from tests.support.scripted import rule, verdict
from tests.support.windows import new_run, says

MARKUP = "<b>x</b> &amp; <img src=x> [*]"


def dock(window, name):
    return window.findChild(QDockWidget, name)


def test_the_layout_is_kept_and_can_be_reset(launch, project):
    window = launch()
    assert [each.objectName() for each in window.findChildren(QDockWidget) if each.isVisible()] == [
        "Runs"
    ]
    press(window, "Alt+V")
    choose(shown(QMenu), "Overview")
    until(lambda: find(window, "Forks tabs", QTabBar).count() == 4)
    click_tab(find(window, "Forks tabs", QTabBar), "Ledger")
    until(dock(window, "Ledger").is_in_front)
    dock(window, "Agents").close()
    dock(window, "Usage").setFloating(True)
    press(window, "Ctrl+B")
    assert not any(each.isVisible() for each in window.findChildren(QDockWidget))
    window.close()

    window = launch()
    assert dock(window, "Ledger").is_in_front() and dock(window, "Usage").isFloating()
    assert not dock(window, "Agents").isVisible()
    press(window, "Ctrl+B")
    press(window, "Alt+2")
    assert dock(window, "Agents").isVisible() and dock(window, "Runs").isVisible()
    press(window, "Alt+V")
    choose(shown(QMenu), "Reset Layout")
    until(lambda: not dock(window, "Ledger").isVisible() and not dock(window, "Usage").isFloating())


def everything_in_turn(window, context, run):
    """Bring each tab, dock and main dialog to the front, and yield what holds it."""
    for tab in TABS:
        context.open_run(run.id, tab)
        settle(context)
        yield window
    for name in window.parts.docks.named:
        context.show_dock(name)
        until(lambda: dock(window, name).content.widget)  # noqa: B023
        settle(context)
        yield window
    for show_page in (window.parts.ask_lead, window.parts.centre.show_welcome):
        show_page()
        settle(context)
        yield window
    click(dialog := new_run(window), "More options")
    yield dialog
    parts = window.parts
    for open_dialog in (parts.open_settings, parts.projects.detect_checks, parts.open_palette):
        open_dialog()
        dialog = shown()
        settle(context)
        yield dialog
        dialog.close()


def is_nameless(widget):
    is_part = widget.parentWidget().focusProxy() is widget or widget.focusProxy()
    says = isinstance(widget, QAbstractButton) and widget.text()
    takes_keys = widget.focusPolicy() & Qt.FocusPolicy.TabFocus
    return takes_keys and not (is_part or says or widget.accessibleName())


def test_everywhere_markup_stays_text_controls_have_names_and_1280_by_720_is_enough(
    no_strays, context, window, ledger, tmp_path
):
    yard = Yard(ledger, open_project(ledger, make_repo(tmp_path / "<i>&shop")))
    yard.author(rule("", EDIT, {"say": MARKUP}))
    yard.reviewer(verdict(f"REJECT: {MARKUP}"))
    run = yard.run(f"{MARKUP}\x1b[31m", checks=[f"echo '{MARKUP}'"], attempts=1)
    window.resize(1280, 720)
    window.parts.docks.reset()
    seen, nameless = "", set()
    for holder in everything_in_turn(window, context, run):
        seen += texts(holder)
        assert holder.width() <= 1280 and holder.height() <= 720
        for widget in filter(QWidget.isVisible, holder.findChildren(QWidget)):
            if is_nameless(widget):
                nameless.add(f"{type(widget).__name__} in {type(widget.parent()).__name__}")
            if isinstance(widget, QLabel) and "<" in widget.text():
                assert widget.textFormat() == Qt.TextFormat.PlainText, widget.text()
            (tip := QTextDocument()).setHtml(widget.toolTip())
            assert "<b>" not in widget.toolTip() and "\x1b" not in tip.toPlainText()
    assert not nameless
    assert MARKUP in seen and "\x1b" not in seen and not context.errors


def test_no_two_commands_share_a_shortcut(window):
    everywhere = Qt.ShortcutContext.WindowShortcut
    actions = [a for a in window.findChildren(QAction) if a.shortcutContext() == everywhere]
    keys = [key.toString() for action in actions for key in action.shortcuts()]
    assert len(keys) > 20 and len(keys) == len(set(keys))


def test_text_has_enough_contrast_in_both_themes():
    def luminance(colour):
        parts = (colour.redF(), colour.greenF(), colour.blueF())
        linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in parts]
        return sum(w * c for w, c in zip((0.2126, 0.7152, 0.0722), linear, strict=True)) + 0.05

    tones = ("text", "muted", "accent", "good", "warn", "bad")
    pairs = [(tone, behind) for tone in tones for behind in ("panel", "canvas", "raised")]
    pairs += [("muted", "selected"), ("on_primary", "primary"), ("on_primary", "danger")]
    for theme in map(_colours, ("light", "dark")):
        for pair in pairs:
            darker, lighter = sorted(luminance(getattr(theme, name)) for name in pair)
            assert lighter / darker >= 4.5, (theme.dark, pair)


def test_a_layout_from_before_the_merge_queue_opens(launch, project):
    old = QMainWindow()
    for name in ("Runs", "Agents", "Forks", "Handoffs", "Ledger", "Usage"):
        old.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, QDockWidget(objectName=name))
    old.show()
    state = bytes(old.saveState(1).toBase64().data()).decode()
    (folders.data("window") / "layout.json").write_text(json.dumps(state))
    window = launch()
    assert window.dockWidgetArea(dock(window, "Usage")) == Qt.DockWidgetArea.RightDockWidgetArea
    assert dock(window, "Agents").isVisible() and not dock(window, "Merge queue").isVisible()
    click(window, "Show Merge queue")
    says(window, "Nothing is being merged")
