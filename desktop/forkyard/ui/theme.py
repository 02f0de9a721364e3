"""Colours, fonts and icons, in light and dark."""

import json
import zlib
from dataclasses import dataclass
from functools import cache
from string import Template

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QIcon, QPainter, QPalette, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication

from forkyard.api.lines import Tone as Tone
from forkyard.system import folders

ICON_SIZE = 16
_BUILT_IN_BACKENDS = ("claude", "codex", "gemini", "opencode")


@dataclass(frozen=True)
class Colours:
    dark: bool
    panel: QColor  # Docks, bars and dialogs.
    canvas: QColor  # The centre, code and inputs.
    raised: QColor  # Cards and headers.
    popup: QColor  # Menus, tooltips and the palette.
    hover: QColor
    selected: QColor
    line: QColor
    border: QColor
    text: QColor
    muted: QColor
    faint: QColor
    accent: QColor
    primary: QColor
    primary_hover: QColor
    on_primary: QColor
    good: QColor
    warn: QColor
    bad: QColor
    danger: QColor
    good_fill: QColor
    warn_fill: QColor
    bad_fill: QColor
    series: tuple[QColor, ...]

    def of(self, tone: Tone) -> QColor:
        colour: QColor = getattr(self, tone)
        return colour


_applied: str | None = None
_zoom = 0


def colours() -> Colours:
    """The current theme's. Ask at each paint, as the theme can change."""
    return _colours(_applied or "dark")


def apply_theme(choice: str) -> bool:
    """Use "light", "dark" or the "system" theme. True if that changed anything."""
    global _applied
    app = QApplication.instance()
    assert isinstance(app, QApplication)
    if choice == "system":
        choice = "dark" if app.styleHints().colorScheme() == Qt.ColorScheme.Dark else "light"
    if choice == _applied:
        return False
    if _applied is None:
        app.setStyle("Fusion")
        for file in folders.resource("fonts").glob("*.?tf"):
            QFontDatabase.addApplicationFont(str(file))
    _applied = choice
    app.setPalette(_palette(colours()))
    sheet = Template(folders.resource("themes", "style.qss").read_text(encoding="utf-8"))
    names = {key: c.name() for key, c in vars(colours()).items() if isinstance(c, QColor)}
    app.setStyleSheet(sheet.substitute(names, folder=folders.resource("themes").as_posix()))
    # Last: a new style sheet brings back Windows' and macOS's own fonts for menus and tables.
    app.setFont(ui_font())
    return True


def ui_font(size: int = 13, *, bold: bool = False) -> QFont:
    return _font("Inter", size, QFont.Weight.DemiBold if bold else QFont.Weight.Normal)


def code_font(size: int = 12) -> QFont:
    font = _font("JetBrains Mono", size, QFont.Weight.Normal)
    font.setStyleHint(QFont.StyleHint.Monospace)
    return font


def set_zoom(steps: int) -> None:
    global _zoom
    _zoom = max(-3, min(steps, 12))


def zoom_steps() -> int:
    return _zoom


def zoomed(font: QFont) -> QFont:
    """For what the user reads at length: the diff and the conversation."""
    font.setPixelSize(font.pixelSize() + _zoom)
    return font


def icon(name: str, colour: QColor | None = None) -> QIcon:
    """An icon of resources/icons. The default grey suits both themes."""
    return _icon(name, colour.name() if colour else "#7f8796")


def backend_colour(backend: str) -> QColor:
    series, fixed = colours().series, len(_BUILT_IN_BACKENDS)
    if backend in _BUILT_IN_BACKENDS:
        return series[_BUILT_IN_BACKENDS.index(backend)]
    return series[fixed + zlib.crc32(backend.encode(errors="replace")) % (len(series) - fixed)]


def _font(family: str, size: int, weight: QFont.Weight) -> QFont:
    font = QFont(family)
    font.setPixelSize(size)
    font.setWeight(weight)
    font.setHintingPreference(QFont.HintingPreference.PreferVerticalHinting)
    # No ligatures: code and ids must show the characters that are there, as in 24x9 or ->.
    font.setFeature(QFont.Tag("calt"), 0)
    return font


@cache
def _colours(name: str) -> Colours:
    values = json.loads(folders.resource("themes", f"{name}.json").read_bytes())
    series = tuple(QColor(value) for value in values.pop("series"))
    named = {key: QColor(value) for key, value in values.items()}
    return Colours(dark=name == "dark", series=series, **named)


@cache
def _icon(name: str, colour: str) -> QIcon:
    drawing = folders.resource("icons", f"{name}.svg").read_bytes()
    renderer = QSvgRenderer(QByteArray(drawing.replace(b"currentColor", colour.encode())))
    result = QIcon()
    for scale in (1, 2, 4):
        pixmap = QPixmap(ICON_SIZE * scale, ICON_SIZE * scale)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            renderer.render(painter)
        result.addPixmap(pixmap)
        result.addPixmap(pixmap, QIcon.Mode.Selected)
    return result


def _palette(theme: Colours) -> QPalette:
    palette, role = QPalette(theme.raised, theme.panel), QPalette.ColorRole
    for each, colour in {
        role.Base: theme.canvas,
        role.AlternateBase: theme.raised,
        role.Highlight: theme.primary,
        role.HighlightedText: theme.on_primary,
        role.PlaceholderText: theme.muted,
        role.Link: theme.accent,
        role.LinkVisited: theme.accent,
        role.Accent: theme.primary,
        role.Mid: theme.border,
    }.items():
        palette.setColor(each, colour)
    for each in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(each, theme.text)
        palette.setColor(QPalette.ColorGroup.Disabled, each, theme.faint)
    return palette
