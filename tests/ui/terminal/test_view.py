"""The terminal itself, with real programs on a real pseudo-terminal."""

import signal

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QGuiApplication, QInputMethodEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from forkyard.ui.terminal.emulator import SCROLLBACK_LINES, Emulator
from forkyard.ui.terminal.painting import Grid
from forkyard.ui.terminal.program import INPUT_LIMIT
from forkyard.ui.terminal.sending import OUTPUT_LIMIT, quoted, shortened
from forkyard.ui.terminal.view import TerminalView
from tests.support.clicks import press, until
from tests.support.screens import enter, shows

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def running(context, show):
    return lambda script: show(TerminalView(context, ["/bin/sh", "-c", script]), 800, 300)


def at(column, row):
    return Grid().area(column, row).center()


def test_cells_keep_their_columns_and_colours():
    emulator = Emulator(20, 2, print)
    emulator.set_colours((200, 200, 200), (0, 0, 0), [(n, 0, 0) for n in range(16)])
    emulator.feed("a\x1b[1;32mok\x1b[0m漢e\u0301!\r\n\x1b[44m\x1b[K".encode())
    first, second = emulator.frame().lines
    spans = [(span.column, span.width, span.text.rstrip()) for span in first]
    assert spans == [(0, 1, "a"), (1, 2, "ok"), (3, 2, "漢"), (5, 1, "e\u0301"), (6, 14, "!")]
    assert (first[1].style.colour, first[1].style.bold) == ((2, 0, 0), True)
    assert [(span.width, span.style.background) for span in second] == [(20, (4, 0, 0))]


def test_the_scrollback_is_limited():
    emulator = Emulator(80, 24, print)
    emulator.feed(b"line\r\n" * 3 * SCROLLBACK_LINES)
    assert 0.9 < emulator.scroll_range()[1] / SCROLLBACK_LINES < 1.1


def test_keys_reach_the_program_as_a_shell_expects(running, tmp_path):
    view = running(f"stty raw -echo; echo ready; exec cat >{tmp_path}/keys")
    shows(view, "ready")
    for keys in ("Ctrl+R", "Ctrl+K", "Ctrl+[", "Tab", "Up", "Alt+B", "Shift+Return", "Backspace"):
        press(view, keys)
    QApplication.sendEvent(view, QInputMethodEvent("´", []))  # A dead key, and then its letter.
    (composed := QInputMethodEvent()).setCommitString("é")
    QApplication.sendEvent(view, composed)
    QTest.keyClicks(view, "A.")
    typed = tmp_path / "keys"
    until(lambda: typed.exists() and b"." in typed.read_bytes())
    assert typed.read_bytes() == "\x12\x0b\x1b\t\x1b[A\x1bb\r\x7féA.".encode()


def test_the_program_is_told_of_a_resize(running):
    view = running("while read _; do stty size; done")
    before = view.emulator.size
    view.resize(500, 200)
    columns, rows = until(lambda: view.emulator.size != before and view.emulator.size)
    enter(view, "")
    shows(view, f"{rows} {columns}")


def test_a_question_to_the_terminal_is_answered(running):
    shows(running(r"stty raw -echo; printf 'ab\033[6n'; exec cat -v"), "ab^[[1;3R")


def test_ctrl_c_ends_a_flood_also_if_the_window_ignores_it(running):
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        view = running("exec yes flood")
    finally:
        signal.signal(signal.SIGINT, before)
    shows(view, "flood")
    press(view, "Ctrl+C")
    until(lambda: view.has_ended)


def test_output_reaches_no_clipboard_and_a_link_opens_only_on_a_click(running, opened_urls):
    QGuiApplication.clipboard().setText("mine")
    view = running(r"printf '\033]52;c;dGhlaXJz\007see http://localhost/a?b. file:///x'; read _")
    shows(view, "file:")
    assert (QGuiApplication.clipboard().text(), opened_urls) == ("mine", [])
    for column in (8, 30):
        QTest.mouseClick(view.viewport(), LEFT, Qt.KeyboardModifier.ControlModifier, at(column, 0))
    assert opened_urls == ["http://localhost/a?b"]


def test_a_selection_is_copied_and_a_paste_is_bracketed(running, context):
    view = running(r"printf 'one two\nthree\n\033[?2004h'; stty -echo; echo ready; exec cat -v")
    shows(view, "ready")
    QTest.mousePress(view.viewport(), LEFT, pos=at(4, 0))
    for place in (at(5, 0), at(2, 1)):
        QTest.mouseMove(view.viewport(), place)
    QTest.mouseRelease(view.viewport(), LEFT, pos=at(2, 1))
    press(view, "Ctrl+Shift+C")
    assert QGuiApplication.clipboard().text() == "two\nthr"
    press(view, "Ctrl+Shift+V")
    enter(view, "")
    shows(view, "^[[200~two\nthr^[[201~")
    QGuiApplication.clipboard().setText("x" * (INPUT_LIMIT + 1))
    press(view, "Ctrl+Shift+V")
    assert "Nothing was typed" in context.errors[0]


def test_a_program_that_asks_for_the_mouse_gets_it(running):
    view = running(r"stty raw -echo; printf '\033[?1000h\033[?1006hready'; exec cat -v")
    shows(view, "ready")
    QTest.mouseClick(view.viewport(), LEFT, pos=at(2, 1) + QPoint(1, 1))
    shows(view, "^[[<0;3;2M^[[<0;3;2m")


def test_output_for_the_author_stays_in_its_fence_and_its_limit():
    assert quoted("a\n```\nb") == "````\na\n```\nb\n````"
    assert shortened("x" * OUTPUT_LIMIT + "end").startswith("[the first 3 characters are left")
