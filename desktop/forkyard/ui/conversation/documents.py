"""The text of each kind of entry."""

from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import PurePath

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QTextBlockFormat, QTextCursor, QTextDocument

from forkyard.api.values.seats import WAITS, Entry
from forkyard.diffs.characters import TAB_COLUMNS
from forkyard.diffs.files.places import Names
from forkyard.system.text import first_line, printable
from forkyard.ui.conversation.code_colours import CodeColours
from forkyard.ui.conversation.markdown import (
    DONE,
    TO_DO,
    as_code,
    link_to_file,
    markdown_document,
    new_document,
    text_format,
)
from forkyard.ui.files.links import link_paths
from forkyard.ui.theme import Tone, code_font, colours, ui_font, zoomed
from forkyard.ui.widgets.wording import for_the_window

PREVIEW_CHARACTERS = 1_500
PREVIEW_LINES = 12
CALL_CHARACTERS = 4_000
RESULT_LINES = 3
_CALL_TONES: dict[str, Tone] = {
    "failed": "bad",
    "denied": "bad",
    "running": "accent",
    WAITS: "warn",
}
_STATES = {"waiting": "waiting to be delivered", "discarded": "not delivered"}
_TODO_MARKS: dict[str, tuple[str, Tone]] = {
    "completed": (DONE, "good"),
    "in_progress": ("●  ", "accent"),
}


@dataclass
class Surroundings:
    """What an entry's text needs beyond the entry."""

    colours: CodeColours | None = None
    files: Names = field(default_factory=Names)


def preview(text: str) -> str:
    head = "\n".join(text[:PREVIEW_CHARACTERS].split("\n")[:PREVIEW_LINES])
    return text if head == text else f"{head.rstrip()} …"


def opening_of(entry: Entry) -> str:
    """Forkyard's own prompts go on with check output and diffs, which have tabs of their own."""
    if (
        entry.kind == "prompt"
        and not entry.by_user
        and (head := first_line(entry.text, 300)) != entry.text.strip()
    ):
        return for_the_window(head)
    return preview(entry.text)


def clock_time(at: float) -> str:
    moment = datetime.fromtimestamp(at)
    return (
        f"{moment:%H:%M}" if moment.date() == date.today() else f"{moment.day} {moment:%b, %H:%M}"
    )


def document_of(entry: Entry, room: int, is_open: bool, around: Surroundings) -> QTextDocument:
    if entry.kind == "said":
        return link_paths(markdown_document(entry.text, around.colours), around.files)
    page, theme = _Page(), colours()
    if entry.kind in ("prompt", "failure"):
        _write_prompt(page, entry)
    elif entry.kind == "call":
        _write_call(page, entry, room, is_open, around)
    elif entry.kind == "todos":
        done = sum(state == "completed" for _, state in entry.todos)
        page.write(f"Steps · {done} of {len(entry.todos)}", ui_font(12), theme.muted)
        for text, state in entry.todos:
            mark, tone = _TODO_MARKS.get(state, (TO_DO, "muted"))
            page.paragraph(mark, ui_font(), theme.of(tone))
            page.write(first_line(text, 300), ui_font(), theme.text)
    elif entry.kind == "turn":
        page.write(f"Turn finished at {clock_time(entry.at)}", ui_font(12), theme.muted)
    else:
        page.write(
            for_the_window(preview(entry.text)),
            ui_font(12),
            theme.text if entry.kind == "handoff" else theme.muted,
        )
    return page.document if entry.patch else link_paths(page.document, around.files)


class _Page:
    def __init__(self) -> None:
        self.document = new_document()
        self.cursor = QTextCursor(self.document)

    def write(self, text: str, font: QFont, colour: QColor) -> None:
        self.cursor.insertText(printable(text), text_format(font, colour))

    def paragraph(self, text: str, font: QFont, colour: QColor) -> None:
        style = QTextBlockFormat()
        style.setTopMargin(4)
        self.cursor.insertBlock(style)
        self.write(text.strip("\n").replace("\n", "\u2028"), font, colour)

    def code(self, text: str, colour: QColor) -> None:
        self.paragraph(text, code_font(), colour)
        self.cursor.setBlockFormat(as_code(self.cursor.blockFormat(), is_first=True))


def _write_prompt(page: _Page, entry: Entry) -> None:
    theme, small = colours(), ui_font(12)
    page.write(entry.title, ui_font(12, bold=True), theme.text)
    page.write(f"  {clock_time(entry.at)}", small, theme.muted)
    if entry.kind == "prompt" and entry.state:
        page.write(f" · {_STATES[entry.state]}", small, theme.warn)
    page.paragraph(opening_of(entry), ui_font(), theme.text)
    if names := ", ".join(PurePath(path).name for path in entry.attachments):
        page.paragraph(f"Attached: {first_line(names, 300)}", small, theme.muted)


def _write_call(page: _Page, entry: Entry, room: int, is_open: bool, around: Surroundings) -> None:
    theme, small = colours(), ui_font(12)
    whole = entry.text[:CALL_CHARACTERS]
    whole = whole.replace(f"{around.files.folder}/", "") if around.files.folder else whole
    title, state = f"{first_line(entry.title, 60)}  ", f"  {entry.state}" if entry.state else ""
    summary = whole
    if not is_open:
        left = room - QFontMetrics(zoomed(ui_font(12))).horizontalAdvance(title + state) - 8
        is_raw = whole.startswith("{")  # A tool's arguments.
        line = "" if is_raw else " ".join(whole[:600].split())
        summary = QFontMetrics(zoomed(code_font())).elidedText(
            line, Qt.TextElideMode.ElideRight, left
        )
    page.write(title, small, theme.muted)
    style = text_format(code_font(), theme.text if is_open else theme.muted)
    is_file = entry.tool_kind in ("read", "edit") and around.files.place(whole)
    page.cursor.insertText(
        printable(summary).replace("\n", "\u2028"), link_to_file(style, whole) if is_file else style
    )
    page.write(state, small, theme.of(_CALL_TONES.get(entry.state, "muted")))
    if entry.patch and entry.state not in ("failed", "denied"):
        _write_patch(page, whole, entry.patch if is_open else preview(entry.patch), around.colours)
    elif is_open and entry.state not in ("running", WAITS):
        page.code(entry.detail or "No output", theme.text)
    elif entry.tool_kind == "command" and (result := entry.detail.strip()):
        lines = result[-600:].split("\n")[-RESULT_LINES:]
        page.code("\n".join(first_line(line, 160) for line in lines), theme.muted)


def _write_patch(page: _Page, path: str, patch: str, colour: CodeColours | None) -> None:
    theme, blocks = colours(), []
    fills = {"+": theme.good_fill, "-": theme.bad_fill}
    for number, line in enumerate(patch.split("\n")):
        style = QTextBlockFormat()
        style.setTopMargin(0 if number else 6)
        style.setBackground(fills.get(line[:1], theme.raised))
        page.cursor.insertBlock(style)
        code = line[1:].expandtabs(TAB_COLUMNS)  # Qt's tab stops would count the sign.
        page.write(f" {line[:1] or ' '} {code}", code_font(), theme.text)
        blocks.append(page.cursor.block())
    if colour:
        colour.apply(path, blocks, skip=3)
