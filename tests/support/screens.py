"""Typing into the window's terminal, and reading it."""

from PySide6.QtTest import QTest

from tests.support.clicks import find, until


def terminal_in(window):
    return until(lambda: find(window, "Terminal screen"))


def enter(view, line):
    QTest.keyClicks(view, line + "\r")


def shows(view, words):
    """Wait until the terminal has these words, and return all of its text."""
    try:
        until(lambda: words in view.emulator.all_text())
    except AssertionError:
        raise AssertionError(f"No {words!r} in:\n{view.emulator.all_text()[-3000:]}") from None
    return view.emulator.all_text()
