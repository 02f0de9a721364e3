"""Ghostty's terminal core behind plain values. No other module imports pyghostty."""

import json
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, Literal, NamedTuple

from pyghostty import Terminal, ffi, lib
from pyghostty._ffi import union_fn
from pyghostty.core import init_sized, read_buf

SCROLLBACK_LINES = 10_000
SHIFT, CONTROL, ALT = 1, 2, 4
Rgb = tuple[int, int, int]
Cell = tuple[int, int]  # Column and row, on the screen as it is scrolled.

_ALTERNATE_SCROLL, _FOCUS_REPORTS, _BRACKETED_PASTE, _SYNCHRONISED = 1007, 1004, 2004, 2026
_CURSORS = ("bar", "block", "underline", "hollow")
# A call for each cell would be too slow, so cells are unpacked as the library describes them.
_BITS = json.loads(ffi.string(lib.ghostty_type_json()))["types"]["GhosttyCell"]["bits"]
_TAG, _STYLE, _WIDE = (
    (2 ** _BITS[name]["width"] - 1) << _BITS[name]["lsb"]
    for name in ("content_tag", "style_id", "wide")
)
_CONTENT_AT, _CODE_POINT = _BITS["content"]["lsb"], 2**21 - 1
_NOT_PLAIN = _TAG | _WIDE
# cffi cannot pass a union by value. This has the layout of GhosttyTerminalScrollViewport.
ffi.cdef("typedef struct { int tag; uint64_t row; uint64_t padding; } ScrollToRow;")


class Style(NamedTuple):
    colour: Rgb
    background: Rgb | None = None
    bold: bool = False
    italic: bool = False
    faint: bool = False
    underline: bool = False
    struck: bool = False


class Span(NamedTuple):
    """Text of one style, with a character in each cell."""

    column: int
    width: int
    text: str
    style: Style
    is_single: bool = False  # Or else one character that is wide, or has combining marks.


class Frame(NamedTuple):
    lines: list[list[Span]]
    selected: dict[int, range]  # Columns, by row.
    background: Rgb
    cursor: Cell | None
    cursor_shape: str


class Emulator:
    """It has no callback for the clipboard, files or notifications, so output reaches none."""

    def __init__(self, columns: int, rows: int, on_reply: Callable[[bytes], object]) -> None:
        def reply(data: bytes) -> None:
            on_reply(data)  # cffi refuses a callback that returns anything.

        self._core = Terminal(columns, rows, SCROLLBACK_LINES)
        self._core.on_reply(reply)
        self._handle = self._core._t[0]
        self._set("SCROLLBACK_MAX_BYTES", ffi.NULL)
        self._set("KITTY_IMAGE_STORAGE_LIMIT", ffi.new("uint64_t*", 0))
        for medium in ("FILE", "SHARED_MEM"):
            self._set(f"KITTY_IMAGE_MEDIUM_{medium}", ffi.new("bool*", False))
        self._state = _new("render_state", "RenderState")
        self._rows = _new("render_state_row_iterator", "RenderStateRowIterator")
        self._cells = _new("render_state_row_cells", "RenderStateRowCells")
        self._keys, self._key = _new("key_encoder", "KeyEncoder"), _new("key_event", "KeyEvent")
        self._mice = _new("mouse_encoder", "MouseEncoder")
        self._mouse = _new("mouse_event", "MouseEvent")
        self._colours = init_sized("GhosttyRenderStateColors")
        self._lines: dict[int, list[Span]] = {}

    def feed(self, output: bytes) -> None:
        self._core.feed(output)

    def resize(self, columns: int, rows: int) -> None:
        self._core.resize(columns, rows)

    def set_colours(self, text: Rgb, background: Rgb, named: Sequence[Rgb]) -> None:
        """`named` are the first of the 256."""
        palette = ffi.new("GhosttyColorRgb[256]")
        lib.ghostty_color_palette_default(palette)
        palette[0 : len(named)] = named
        self._set("COLOR_PALETTE", palette)
        self._set("COLOR_FOREGROUND", ffi.new("GhosttyColorRgb*", text))
        self._set("COLOR_BACKGROUND", ffi.new("GhosttyColorRgb*", background))
        self._lines.clear()

    @property
    def size(self) -> tuple[int, int]:
        columns, rows = self._core.size
        return columns, rows

    @property
    def is_full_screen(self) -> bool:
        """Whether a program such as an editor has the alternate screen."""
        return bool(self._core.get("active_screen", "int"))

    @property
    def wheel_sends_arrows(self) -> bool:
        return self.is_full_screen and self._core.mode(_ALTERNATE_SCROLL)

    @property
    def wants_mouse(self) -> bool:
        return bool(self._core.get("mouse_tracking", "bool"))

    @property
    def is_mid_frame(self) -> bool:
        """Whether the program has asked that its half-drawn screen is not shown."""
        return bool(self._core.mode(_SYNCHRONISED))

    def screen_text(self) -> str:
        return str(self._core.text())

    def all_text(self) -> str:
        return str(self._core.contents())

    def scroll_range(self) -> tuple[int, int]:
        """The first row that is shown, and the last that could be first."""
        bar = ffi.new("GhosttyTerminalScrollbar*")
        lib.ghostty_terminal_get(self._handle, lib.GHOSTTY_TERMINAL_DATA_SCROLLBAR, bar)
        return bar.offset, bar.total - bar.len

    def scroll_to(self, row: int | None) -> None:
        """With None, to the end, which is then followed."""
        scroll = union_fn(
            "ghostty_terminal_scroll_viewport", "void(*)(GhosttyTerminal, ScrollToRow)"
        )
        tag = lib.GHOSTTY_SCROLL_VIEWPORT_BOTTOM if row is None else lib.GHOSTTY_SCROLL_VIEWPORT_ROW
        scroll(self._handle, ffi.new("ScrollToRow*", (tag, row or 0))[0])

    def select(self, start: Cell | None, end: Cell) -> None:
        """With no `start`, the selection keeps its own, wherever that has scrolled to."""
        selection = init_sized("GhosttySelection") if start else self._selection()
        if selection is not None:
            if start:
                selection.start = self._ref(start)
            selection.end = self._ref(end)
            self._set("SELECTION", selection)

    def select_around(self, cell: Cell, unit: Literal["word", "line"]) -> None:
        self._set("SELECTION", self._around(cell, unit) or ffi.NULL)

    def select_all(self) -> None:
        selection = init_sized("GhosttySelection")
        if not lib.ghostty_terminal_select_all(self._handle, selection):
            self._set("SELECTION", selection)

    def select_nothing(self) -> None:
        self._set("SELECTION", ffi.NULL)

    def selected_text(self) -> str:
        return self._text_of(self._selection())

    def word_at(self, cell: Cell) -> str:
        return self._text_of(self._around(cell, "word"))

    def key(self, name: str, text: str, modifiers: int, unshifted: str = "") -> bytes:
        """What the program gets for a key. `name` is Ghostty's, such as ARROW_UP."""
        event, typed = self._key[0], text.encode(errors="replace")
        lib.ghostty_key_encoder_setopt_from_terminal(self._keys[0], self._handle)
        lib.ghostty_key_event_set_action(event, lib.GHOSTTY_KEY_ACTION_PRESS)
        lib.ghostty_key_event_set_key(event, getattr(lib, f"GHOSTTY_KEY_{name}"))
        lib.ghostty_key_event_set_mods(event, modifiers)
        lib.ghostty_key_event_set_consumed_mods(event, modifiers & SHIFT if text else 0)
        lib.ghostty_key_event_set_utf8(event, typed, len(typed))
        lib.ghostty_key_event_set_unshifted_codepoint(event, ord(unshifted[:1] or "\0"))
        return _encoded(lib.ghostty_key_encoder_encode, self._keys[0], event)

    def mouse(self, action: str, button: int, cell: Cell, modifiers: int) -> bytes:
        """`action` is PRESS, RELEASE or MOTION. Buttons count from 1; 4 and 5 are the wheel."""
        encoder, event = self._mice[0], self._mouse[0]
        size = init_sized("GhosttyMouseEncoderSize")
        size.screen_width, size.screen_height = self.size
        size.cell_width = size.cell_height = 1
        lib.ghostty_mouse_encoder_setopt_from_terminal(encoder, self._handle)
        lib.ghostty_mouse_encoder_setopt(encoder, lib.GHOSTTY_MOUSE_ENCODER_OPT_SIZE, size)
        lib.ghostty_mouse_event_set_action(event, getattr(lib, f"GHOSTTY_MOUSE_ACTION_{action}"))
        if button:
            lib.ghostty_mouse_event_set_button(event, button)
        else:
            lib.ghostty_mouse_event_clear_button(event)
        lib.ghostty_mouse_event_set_mods(event, modifiers)
        lib.ghostty_mouse_event_set_position(event, ffi.new("GhosttyMousePosition*", cell)[0])
        return _encoded(lib.ghostty_mouse_encoder_encode, encoder, event)

    def paste(self, text: str) -> bytes:
        """Control characters become spaces, so that a paste cannot end its own brackets."""
        given = text.replace("\r\n", "\n").encode(errors="replace")
        data, is_bracketed = ffi.new("char[]", given), self._core.mode(_BRACKETED_PASTE)
        room = len(given) + 16
        return _encoded(lib.ghostty_paste_encode, data, len(given), is_bracketed, room=room)

    def focus(self, gained: bool) -> bytes:
        if not self._core.mode(_FOCUS_REPORTS):
            return b""
        return _encoded(lib.ghostty_focus_encode, int(not gained))

    def frame(self) -> Frame:
        state, cursor = self._state[0], init_sized("GhosttyRenderStateCursor")
        lib.ghostty_render_state_update(state, self._handle)
        level, is_dirty = ffi.new("int*"), ffi.new("bool*")
        wanted = {"COLORS": self._colours, "CURSOR": cursor, "DIRTY": level}
        for name, place in (wanted | {"ROW_ITERATOR": self._rows}).items():
            lib.ghostty_render_state_get(
                state, getattr(lib, f"GHOSTTY_RENDER_STATE_DATA_{name}"), place
            )
        if level[0] == lib.GHOSTTY_RENDER_STATE_DIRTY_FULL:
            self._lines.clear()
        lines: list[list[Span]] = []
        selected, ends = {}, init_sized("GhosttyRenderStateRowSelection")
        while lib.ghostty_render_state_row_iterator_next(self._rows[0]):
            self._read_row("DIRTY", is_dirty)
            if (row := len(lines)) not in self._lines or is_dirty[0]:
                self._lines[row] = list(self._spans())
            if self._read_row("SELECTION", ends):
                selected[row] = range(ends.start_x, ends.end_x + 1)
            lines.append(self._lines[row])
        lib.ghostty_render_state_clean(state)
        is_shown = cursor.visible and cursor.viewport_has_value
        return Frame(
            lines,
            selected,
            _rgb(self._colours.background),
            (cursor.viewport_x, cursor.viewport_y) if is_shown else None,
            _CURSORS[cursor.visual_style],
        )

    def _spans(self) -> Iterator[Span]:
        view = ffi.new("GhosttyCellsView*")
        self._read_row("CELLS_RAW", view)
        self._read_row("CELLS", self._cells)
        styles: dict[int, Style] = {}
        column = 0
        for key, group in groupby(ffi.unpack(view.ptr, view.len), _span_key):
            cells = list(group)
            # A cell that was erased with a colour holds that colour in place of a character.
            is_erased = key & _TAG > lib.GHOSTTY_CELL_CONTENT_CODEPOINT_GRAPHEME
            if (look := key if is_erased else key & _STYLE) not in styles:
                styles[look] = self._style_at(column)
            if is_erased:
                yield Span(column, len(cells), "", styles[look])
            elif not key & _NOT_PLAIN:
                text = "".join([chr(cell >> _CONTENT_AT & _CODE_POINT or 32) for cell in cells])
                yield Span(column, len(cells), text, styles[look])
            elif (wide := (key & _WIDE) >> _BITS["wide"]["lsb"]) <= lib.GHOSTTY_CELL_WIDE_WIDE:
                for at in range(column, column + len(cells)):
                    text = (
                        self._cluster(at) if key & _TAG else chr(key >> _CONTENT_AT & _CODE_POINT)
                    )
                    yield Span(at, 1 + wide, text, styles[look], is_single=True)
            column += len(cells)

    def _style_at(self, column: int) -> Style:
        found, rgb = ffi.new("GhosttyStyle*", [ffi.sizeof("GhosttyStyle")]), ffi.new("uint8_t[3]")
        lib.ghostty_render_state_row_cells_select(self._cells[0], column)
        self._read_cell("STYLE", found)
        colours = self._colours
        colour = tuple(rgb) if self._read_cell("FG_COLOR", rgb) else _rgb(colours.foreground)
        background = tuple(rgb) if self._read_cell("BG_COLOR", rgb) else None
        if found.inverse:
            colour, background = background or _rgb(colours.background), colour
        if found.invisible:
            colour = background or _rgb(colours.background)
        marks = found.bold, found.italic, found.faint, bool(found.underline), found.strikethrough
        return Style(colour, background, *marks)

    def _cluster(self, column: int) -> str:
        """A character with its combining marks."""
        lib.ghostty_render_state_row_cells_select(self._cells[0], column)
        self._read_cell("GRAPHEMES_LEN", count := ffi.new("uint32_t*"))
        self._read_cell("GRAPHEMES_BUF", points := ffi.new("uint32_t[]", count[0]))
        return "".join(map(chr, points))

    def _read_row(self, name: str, place: Any) -> bool:
        what = getattr(lib, f"GHOSTTY_RENDER_STATE_ROW_DATA_{name}")
        return not lib.ghostty_render_state_row_get(self._rows[0], what, place)

    def _read_cell(self, name: str, place: Any) -> bool:
        what = getattr(lib, f"GHOSTTY_RENDER_STATE_ROW_CELLS_DATA_{name}")
        return not lib.ghostty_render_state_row_cells_get(self._cells[0], what, place)

    def _set(self, name: str, value: Any) -> None:
        lib.ghostty_terminal_set(self._handle, getattr(lib, f"GHOSTTY_TERMINAL_OPT_{name}"), value)

    def _ref(self, cell: Cell) -> Any:
        return self._core.ref(*cell, "viewport")[0]

    def _selection(self) -> Any:
        found, what = init_sized("GhosttySelection"), lib.GHOSTTY_TERMINAL_DATA_SELECTION
        return None if lib.ghostty_terminal_get(self._handle, what, found) else found

    def _around(self, cell: Cell, unit: str) -> Any:
        options = init_sized(f"GhosttyTerminalSelect{unit.capitalize()}Options")
        options.ref, found = self._ref(cell), init_sized("GhosttySelection")
        if unit == "word":  # A path or an address is one word.
            ends = ffi.new("uint32_t[]", [*b"\0 \t\"'`<>()[]{},;|"])
            options.boundary_codepoints, options.boundary_codepoints_len = ends, len(ends)
        select = getattr(lib, f"ghostty_terminal_select_{unit}")
        return None if select(self._handle, options, found) else found

    def _text_of(self, selection: Any) -> str:
        if selection is None:
            return ""
        options = init_sized("GhosttyTerminalSelectionFormatOptions")
        options.unwrap, options.trim, options.selection = True, True, selection
        write = lib.ghostty_terminal_selection_format_buf
        return str(read_buf(lambda *buffer: write(self._handle, options[0], *buffer)))


def _span_key(cell: int) -> int:
    return cell if cell & _NOT_PLAIN else cell & _STYLE


def _new(name: str, kind: str) -> Any:
    """A pointer to one of the library's objects, which is freed with it."""
    made = ffi.new(f"Ghostty{kind}*")
    getattr(lib, f"ghostty_{name}_new")(ffi.NULL, made)
    return ffi.gc(made, lambda pointer: getattr(lib, f"ghostty_{name}_free")(pointer[0]))


def _encoded(encode: Callable[..., int], *arguments: Any, room: int = 256) -> bytes:
    buffer, length = ffi.new("char[]", room), ffi.new("size_t*")
    return b"" if encode(*arguments, buffer, room, length) else bytes(ffi.buffer(buffer, length[0]))


def _rgb(colour: Any) -> Rgb:
    return colour.r, colour.g, colour.b
