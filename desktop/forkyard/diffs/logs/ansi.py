"""A terminal's output as text and styles."""

import re
from typing import NamedTuple

from rich.ansi import AnsiDecoder
from rich.color import Color
from rich.style import Style

from forkyard.diffs.characters import decode

# Every escape but a style, and every control but tab, newline and return.
_NOISE = re.compile(
    r"\x1b(?!\[[0-9;]{0,60}m)(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~]|)"
    r"|[\x00-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f]"
)
_STYLE = re.compile(r"\x1b\[[0-9;]*m")
_STYLES_CARRIED = 200

# One of the terminal's 16 colours, which follow the theme, or "#rrggbb".
Colour = int | str | None


class Span(NamedTuple):
    start: int
    end: int
    colour: Colour
    background: Colour
    bold: bool
    dim: bool
    italic: bool
    underline: bool


class LogLine(NamedTuple):
    text: str
    spans: tuple[Span, ...]


def plain_text(raw: bytes) -> str:
    """The text that `styled_lines` shows for these lines."""
    text = decode(raw)
    if raw.translate(None, _ORDINARY):
        text = _STYLE.sub("", _NOISE.sub("", text))
    if "\r" in text:
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    return text


_ORDINARY = bytes([9, 10, 13, *range(32, 256)])


def styled_lines(before: bytes, lines: list[bytes]) -> list[LogLine]:
    """`before` is the output just above the lines: a colour set there may still be on."""
    decoder = AnsiDecoder()
    decoder.decode_line(_styles_in(_NOISE.sub("", decode(before))))
    result = []
    for raw in lines:
        # A progress bar redraws its line after a return. Only its last state shows.
        line = _NOISE.sub("", decode(raw))
        while line != (trimmed := re.sub(r"\r((?:\x1b\[[0-9;]*m)*)$", r"\1", line.rstrip("\r"))):
            line = trimmed
        overwritten, _, shown = line.rpartition("\r")
        text = decoder.decode_line(_styles_in(overwritten) + shown)
        spans = (_span(a, b, style) for a, b, style in text.spans if isinstance(style, Style))
        result.append(LogLine(text.plain, tuple(spans)))
    return result


def _styles_in(text: str) -> str:
    return "".join(_STYLE.findall(text)[-_STYLES_CARRIED:])


def _span(start: int, end: int, style: Style) -> Span:
    flags = map(bool, (style.bold, style.dim, style.italic, style.underline))
    return Span(start, end, _colour(style.color), _colour(style.bgcolor), *flags)


def _colour(colour: Color | None) -> Colour:
    if colour is None or colour.is_default:
        return None
    if colour.number is not None and colour.number < 16:
        return colour.number
    return colour.get_truecolor().hex
