"""Which keys the terminal gets, and what the emulator calls them."""

import sys

from PySide6.QtCore import Qt
from PySide6.QtGui import QInputEvent, QKeyEvent

from forkyard.ui.terminal.emulator import ALT, CONTROL, SHIFT, Emulator

Key, Modifier = Qt.Key, Qt.KeyboardModifier
IS_MAC = sys.platform == "darwin"
# On macOS, Qt calls the Command key Control, and the Control key Meta.
_CONTROL = Modifier.MetaModifier if IS_MAC else Modifier.ControlModifier
_NAMES: dict[int, str] = {
    **{getattr(Key, f"Key_F{n}"): f"F{n}" for n in range(1, 26)},
    **{getattr(Key, f"Key_{n}"): f"ARROW_{n.upper()}" for n in ("Up", "Down", "Left", "Right")},
    **{
        getattr(Key, f"Key_{name}"): name.upper()
        for name in ("Backspace", "Delete", "End", "Enter", "Escape", "Home", "Insert", "Tab")
    },
    Key.Key_Return: "ENTER",
    Key.Key_Backtab: "TAB",
    Key.Key_PageUp: "PAGE_UP",
    Key.Key_PageDown: "PAGE_DOWN",
}
# With Ctrl these are other keys to every shell and editor. Ghostty would give them codes.
_SAME_AS: dict[int, str] = {Key.Key_BracketLeft: "ESCAPE", Key.Key_I: "TAB", Key.Key_M: "ENTER"}
_WINDOWS_WITH_CONTROL = (*b"`=+-,", Key.Key_PageUp, Key.Key_PageDown)


def modifiers_of(event: QInputEvent) -> int:
    known = {Modifier.ShiftModifier: SHIFT, _CONTROL: CONTROL, Modifier.AltModifier: ALT}
    return sum(bit for modifier, bit in known.items() if event.modifiers() & modifier)


def is_the_windows(event: QKeyEvent) -> bool:
    """Whether a shortcut of the window may take it. Shells use none of these."""
    key, held = event.key(), modifiers_of(event)
    if IS_MAC:
        return _has_command_key(event) or (held == CONTROL and key == Key.Key_QuoteLeft)
    return (
        (held & CONTROL != 0 and key in _WINDOWS_WITH_CONTROL)
        or (held == CONTROL | SHIFT and Key.Key_A <= key <= Key.Key_Z)
        or (held in (CONTROL, ALT) and Key.Key_0 <= key <= Key.Key_9)
    )


def encode(emulator: Emulator, event: QKeyEvent) -> bytes:
    key, held, text = event.key(), modifiers_of(event), event.text()
    if _has_command_key(event):
        return b""
    if held == CONTROL and key in _SAME_AS:
        return emulator.key(_SAME_AS[key], "", 0)
    if name := _NAMES.get(key):
        code = emulator.key(name, "", held)
        # A shell would show Ghostty's own code for Shift+Enter as text.
        return b"\r" if name == "ENTER" and code.startswith(b"\x1b[27;") else code
    plain = chr(key).lower() if 0 < key < sys.maxunicode else ""
    if held & CONTROL and text and ord(text[0]) in range(1, 27):
        plain = chr(ord(text[0]) + 96)  # Ctrl+C on a layout that has no Latin letters.
    if held & CONTROL or not text.isprintable():
        text = plain
    elif IS_MAC:
        held &= ~ALT  # Option has made the character.
    name = plain.upper() if plain.isascii() and plain.isalpha() else "UNIDENTIFIED"
    return emulator.key(name, text, held, plain) if text else b""


def _has_command_key(event: QKeyEvent) -> bool:
    return IS_MAC and bool(event.modifiers() & Modifier.ControlModifier)
