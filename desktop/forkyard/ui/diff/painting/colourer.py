"""Gets syntax colours for the rows near the screen: a guess at once, then the exact ones."""

from collections.abc import Iterator

from PySide6.QtCore import QObject, QTimer, Signal

from forkyard import api
from forkyard.diffs.colour.syntax import Colouring, Passage, Spans
from forkyard.diffs.model import Comparison, FileChange, Line, Row, Side, Version
from forkyard.ui.context import Context
from forkyard.ui.diff.lane import Lane

_SLICE_SECONDS = 0.03
_SERVER_SLICE_SECONDS = 0.1  # Each slice there costs a round trip too.
_STUCK_MS = 10_000
_KEPT_LINES = 3000

_Key = tuple[str, int, int]


class Colourer(QObject):
    changed = Signal()

    def __init__(self, context: Context, parent: QObject) -> None:
        super().__init__(parent)
        self._lane = Lane(context, self)
        self._slice = _SERVER_SLICE_SECONDS if context.server else _SLICE_SECONDS
        self._is_far = bool(context.server)
        self._spans: dict[_Key, Spans] = {}
        self._exact: set[_Key] = set()
        self._repo = ""
        self._wanted: list[list[tuple[Passage, list[_Key]]]] = []
        self._asked: list[Passage] = []
        self._asked_exact = False
        # Some lexers take for ever on some text. Such a file makes do with guesses, or with none.
        self._given_up: set[tuple[str, bool]] = set()
        self._watchdog = QTimer(self, singleShot=True, interval=_STUCK_MS)
        self._watchdog.timeout.connect(self._give_up)

    def warm_up(self, comparison: Comparison | None = None) -> None:
        if self._is_far:  # The first colours are guessed on this machine.
            self._lane.ask("warm", api.diffs.guess_colours([]), lambda _: None, lambda _: None)
            return
        self._lane.ask(
            "warm",
            api.diffs.warm_up_lexer(comparison),
            lambda _: None,
            lambda _: None,  # The reader meets the same fault, and reports it.
        )

    def spans(self, version: Version, line: Line) -> Spans | None:
        return self._spans.get((version.blob, line.number, line.start))

    def want(self, repo: str, files: list[FileChange], *rows: list[Row]) -> None:
        """Each list of rows is less urgent than the one before."""
        self._repo = repo
        self._wanted = [[(p, _keys(p)) for p in _passages(files, each)] for each in rows]
        self._pump()

    def _pump(self) -> None:
        if self._lane.has("colours"):
            return
        if len(self._spans) > _KEPT_LINES:
            near = {key for passages in self._wanted for _, keys in passages for key in keys}
            self._spans = {key: self._spans[key] for key in near if key in self._spans}
            self._exact &= near
        repo = self._repo
        for exact, known in ((False, self._spans), (True, self._exact)):
            for passages in self._wanted:
                lacking = [
                    passage
                    for passage, keys in passages
                    if (passage.version.blob, exact) not in self._given_up
                    and not all(map(known.__contains__, keys))
                ]
                if lacking:
                    self._ask(repo, lacking, exact)
                    return

    def _ask(self, repo: str, passages: list[Passage], exact: bool) -> None:
        self._asked, self._asked_exact = passages, exact
        self._watchdog.start()
        self._lane.ask(
            "colours",
            api.diffs.colour(repo, passages, self._slice)
            if exact
            else api.diffs.guess_colours(passages),
            self._take,
            lambda _: self._give_up(),
        )

    def _take(self, results: list[Colouring | None]) -> None:
        self._watchdog.stop()
        for passage, result in zip(self._asked, results, strict=True):
            for key, spans in zip(_keys(passage), result.spans if result else (), strict=False):
                if key not in self._exact:
                    self._spans[key] = spans
                if result and result.exact:
                    self._exact.add(key)
        if any(results):
            self.changed.emit()
        self._pump()

    def _give_up(self) -> None:
        self._watchdog.stop()
        self._lane.abort()
        blobs = [passage.version.blob for passage in self._asked]
        self._given_up |= {(blob, exact) for blob in blobs for exact in (True, self._asked_exact)}
        self._pump()


def _passages(files: list[FileChange], rows: list[Row]) -> Iterator[Passage]:
    """Runs of lines that follow each other in one file."""
    for side in (Side.NEW, Side.OLD):
        passage, expected = None, (-1, 0)
        for row in rows:
            if line := row.line(side):
                if not passage or (row.file, line.number) != expected:
                    if passage:
                        yield passage
                    passage = Passage(files[row.file].version(side), [])
                passage.lines.append((line.number, line.start, line.text))
                expected = row.file, line.number + 1
        if passage:
            yield passage


def _keys(passage: Passage) -> list[_Key]:
    blob = passage.version.blob
    return [(blob, number, start) for number, start, _ in passage.lines]
