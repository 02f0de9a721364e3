"""One seat's conversation, which follows the ledger and loads pages as they come into sight."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePath

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QCursor, QImage, QShowEvent
from PySide6.QtWidgets import QStackedWidget, QWidget

from forkyard import api
from forkyard.api.client import Client
from forkyard.api.conversations import Page
from forkyard.api.values.events import (
    Envelope,
    HandoffEvent,
    PresenceChanged,
    Rewound,
    SeatEvent,
    Stored,
    is_one_of,
)
from forkyard.api.values.projects import FailureKind
from forkyard.api.values.seats import (
    INSTRUCTIONS,
    MOST_EVENTS,
    Entry,
    Key,
    Move,
    Place,
    Seat,
    Stretch,
    fold,
    moved,
    with_activity,
    with_reads_joined,
)
from forkyard.diffs.files.places import Names
from forkyard.ui.context import Context
from forkyard.ui.conversation.blocks import Link
from forkyard.ui.conversation.code_colours import CodeColours
from forkyard.ui.conversation.dialogs import (
    ForkConversationDialog,
    show_log,
    show_picture,
    show_text,
)
from forkyard.ui.conversation.documents import opening_of
from forkyard.ui.conversation.handoff_menu import switch_menu
from forkyard.ui.conversation.pictures import attached
from forkyard.ui.conversation.places import places_of
from forkyard.ui.conversation.rewinding import EditMessageDialog, VersionsDialog
from forkyard.ui.conversation.view import ConversationView
from forkyard.ui.diff.find_bar import FindBar
from forkyard.ui.diff.jumps import open_file
from forkyard.ui.theme import colours, icon
from forkyard.ui.widgets import EmptyState, button, column, row

PICTURES_SHOWN = 4


@dataclass(frozen=True)
class _Loaded:
    seat: Seat | None = None
    stretch: Stretch = field(default_factory=Stretch)
    entries: Sequence[Entry] = ()
    waiting: int = 0
    pictures: Mapping[str, QImage | None] = field(default_factory=dict)


class History(QWidget):
    loaded = Signal()

    def __init__(self, context: Context, empty: EmptyState) -> None:
        super().__init__()
        self._context = context
        self.can_continue = self._can_rewind = False
        self._seat_id: str | None = None
        self._shown = _Loaded()
        self._moves: list[Move] = []  # Those of the load that is under way.
        self._missed = False
        self.view = ConversationView(self._links_of)
        self._latest = button("Latest", self.go_to_end, primary=True)
        self._latest.setIcon(icon("arrow-down", colours().on_primary))
        self._latest.hide()
        self.view.viewport().setLayout(column(None, row(None, self._latest), margins=10))
        self._match: tuple[Key, str] | None = None  # To show once its stretch is loaded.
        self._places = places_of(context)
        self._places.posted.connect(self._go_to_place)
        self.view.around.colours = code_colours = CodeColours(context, self)
        code_colours.arrived.connect(self.view.lay_out_again)
        self.view.file_wanted.connect(self._open_file)
        self.find_bar = FindBar(self, "Find in the conversation")
        self.find_bar.wanted.connect(self._find)
        self.find_bar.closed.connect(self.view.setFocus)
        self._pages = QStackedWidget()
        self.setLayout(column(self.find_bar, self._pages, spacing=0))
        for page in (self.view, empty):
            self._pages.addWidget(page)
        self.view.moved.connect(self._load_what_is_near)
        self.view.verticalScrollBar().sliderReleased.connect(self._load_what_is_near)
        self.view.start_wanted.connect(partial(self._load, "start"))
        self.view.end_wanted.connect(self.go_to_end)
        context.theme_changed.connect(self.view.lay_out_again)
        context.watch(self, (SeatEvent, HandoffEvent, PresenceChanged), self._on_events)

    @property
    def seat(self) -> Seat | None:
        return self._shown.seat

    @property
    def waiting(self) -> int:
        """How many of the user's messages no session has been given yet."""
        return self._shown.waiting

    def show_seat(self, seat_id: str | None) -> None:
        if seat_id is None or seat_id != self._seat_id:
            self._context.drop(self, "page")
            self._seat_id, self._shown, self._moves = seat_id, _Loaded(), []
            self.view.reset()
            self.find_bar.forget()
            self._pages.setCurrentIndex(0 if seat_id else 1)
            self._load("end")
        self._go_to_place()

    def allow_rewinds(self, allowed: bool) -> None:
        if allowed != self._can_rewind:
            self._can_rewind = allowed
            self.view.lay_out_again()

    def set_files(self, files: Names) -> None:
        self.view.around.files = files
        self.view.lay_out_again()

    def go_to_end(self) -> None:
        self.view.follows = True
        self._load("later" if self._shown.stretch.at_end else "end")

    def showEvent(self, event: QShowEvent) -> None:
        self._catch_up()

    def _go_to(self, key: Key, words: str) -> None:
        self._match, self.view.follows = (key, words), False
        self._load(key[0])

    def _go_to_place(self) -> None:
        if (hit := self._places.waiting) and hit.seat == self._seat_id:
            self._places.waiting = None
            self._go_to((hit.seq, 0), hit.match)

    def _find(self, query: str, number: int | None) -> None:
        def show(keys: list[Key]) -> None:
            at = (-1 if number is None else number) % len(keys) if keys else 0
            self.find_bar.show_result(at, len(keys))
            if keys:
                self._go_to(keys[at], query)

        if query and self._seat_id:
            self._context.query(self, "find", api.conversations.find(self._seat_id, query), show)

    def _open_file(self, written: str) -> None:
        # An agent can write any link.
        if self.seat and self.seat.run_id and (place := self.view.around.files.place(written)):
            open_file(self._context, self.seat.run_id, *place)

    def _on_events(self, envelopes: list[Envelope]) -> None:
        subjects = (self._seat_id, self.seat.agent if self.seat else None)
        mine = [envelope for envelope in envelopes if envelope.subject in subjects]
        self._missed |= bool(mine)
        if any(is_one_of(envelope, Rewound) for envelope in mine):
            self.view.reset()
            self.find_bar.forget()
            self._load("end")
        self._catch_up()

    def _catch_up(self) -> None:
        # After the load under way: superseding each one would starve the view of a fast stream.
        if self._missed and self.isVisible() and not self._moves:
            self._missed = False
            self._load("later" if self.view.follows else "new")

    def _load_what_is_near(self) -> None:
        view, stretch = self.view, self._shown.stretch
        self._latest.setVisible(not view.follows)
        if self._moves:
            return
        # Else a stretch that is too short to fill the view would slide to and fro for ever.
        has_room = len(stretch.events) < MOST_EVENTS or not view.is_near(end=True)
        if not stretch.at_start and view.is_near(end=False) and has_room:
            self._load("earlier")
        elif not stretch.at_end and view.is_near(end=True):
            self._load("end" if view.follows else "later")

    def _load(self, move: Move) -> None:
        if seat := self._seat_id:
            # This load supersedes the one under way, so it makes that one's moves too.
            self._moves = [*(each for each in self._moves if each != move), move]
            read = partial(_read, self._context.core, seat, self._shown, self._moves)
            self._context.load(self, "page", read, self._show, self._failed)

    def _show(self, loaded: _Loaded) -> None:
        jumps = [move for move in self._moves if move in ("start", "end")]
        to_start = jumps[-1:] == ["start"]
        self._shown = loaded
        self._pages.setCurrentIndex(0 if loaded.stretch.events else 1)
        self.view.set_entries(loaded.entries, has_end=loaded.stretch.at_end)
        if to_start and loaded.entries:
            self.view.reveal(0)
        if self._match and any(isinstance(move, int) for move in self._moves):
            self.view.show_match(*self._match)
            self._match = None
        self._moves = []
        self._load_what_is_near()
        self._catch_up()
        self.loaded.emit()

    def _failed(self, error: Exception) -> None:
        self._moves = []
        self._context.report(error)

    def _links_of(self, entry: Entry) -> list[Link]:
        context, seat = self._context, self.seat
        links = [
            Link(f"Open {PurePath(path).name}", partial(show_picture, context, self, path), image)
            for path in entry.attachments
            if (image := self._shown.pictures.get(path)) is not None
        ]
        if entry.kind == "handoff":
            links.append(Link("Open the brief", partial(show_text, self, "Brief", entry.detail)))
        if entry.kind in ("prompt", "failure") and opening_of(entry) != entry.text:
            links.append(Link("Show all", partial(show_text, self, entry.title, entry.text)))
        if entry.log:
            show = partial(show_log, context, self, entry.log, run_id=seat.run_id if seat else None)
            links.append(Link("Open the whole output", show))
        if entry.run_id:
            links.append(Link("Open the run", partial(context.open_run, entry.run_id)))
        if seat and seat.role != "reviewer" and self.can_continue:
            if entry.kind == "turn" and seat.run_id:
                links.append(Link("Fork from here", partial(self._fork, seat.run_id, entry.key[0])))
            if entry.state == FailureKind.RATE_LIMITED:
                links.append(Link("Switch backend…", partial(self._offer_backends, seat.id)))
        if seat and seat.run_id and seat.role == "author" and self._can_rewind:
            if entry.is_message:
                editing = partial(self._edit, seat.run_id, entry.key[0])
                links.append(Link("Edit…", editing, in_corner=True))
            if entry.kind == "rewind":
                links.append(Link("Dropped versions…", partial(self._offer_versions, seat.run_id)))
        return links

    def _edit(self, run_id: str, seq: int) -> None:
        EditMessageDialog(self._context, self, run_id, seq).open()

    def _offer_versions(self, run_id: str) -> None:
        VersionsDialog(self._context, self, run_id).open()

    def _fork(self, run_id: str, seq: int) -> None:
        ForkConversationDialog(self._context, self, run_id, seq).open()

    def _offer_backends(self, seat_id: str) -> None:
        menu = switch_menu(self._context, seat_id)
        menu.setParent(self, menu.windowFlags())
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.popup(QCursor.pos() if self.underMouse() else self.mapToGlobal(self.rect().center()))


def _read(core: Client, seat: str, before: _Loaded, moves: list[Move]) -> _Loaded:
    stretch, pages = before.stretch, list[Page]()

    def read(place: Place) -> list[Stored]:
        pages.append(core.call(api.conversations.page(seat, place)))
        return pages[-1].events

    for move in moves:
        stretch = moved(read, stretch, move)
    if not pages:
        read(Place(before=0))  # No event is wanted, but the seat may have changed.
    last = pages[-1]
    entries = [each for each in fold(stretch.events, last.undelivered) if each.text != INSTRUCTIONS]
    entries = with_reads_joined(entries)
    if last.seat and stretch.at_end:
        entries = with_activity(entries, last.activity)
    pictures = {
        path: before.pictures[path] if path in before.pictures else core.call(attached(path))
        for entry in entries
        for path in entry.attachments[:PICTURES_SHOWN]
    }
    return _Loaded(last.seat, stretch, entries, last.waiting, pictures)
