"""Which probes a change gets, and in which order."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import TypeVar

from pygments.lexer import Lexer

from forkyard.diffs.patches import Edit
from forkyard.evidence.lines import DEFINITION, Line, comment_in, read_lines
from forkyard.evidence.spoiling import Spoil, spoils_of
from forkyard.system.text import plural

T = TypeVar("T")

PER_LINE = 2
_LONGEST_LINE = 400
_LARGEST_HUNK = 15
# Annotations and casts, then all that is only layout.
_TYPES = re.compile(r"(?<=\w): [\w.\[\]|<>, \"]+?(?= = )| as [\w.<>\[\]]+")
_LAYOUT = re.compile(r"[\s,;{}\"'`]|\b(const|let|var|pub|mut|final|export)\b")


@dataclass(frozen=True)
class Source:
    """A changed file of code."""

    path: str
    lexer: Lexer
    old: str
    new: str
    edits: Sequence[Edit]

    @cached_property
    def lines(self) -> list[Line]:
        return read_lines(self.lexer, self.new)

    @cached_property
    def old_lines(self) -> list[Line]:
        return read_lines(self.lexer, self.old)

    def added(self, edit: Edit) -> list[Line]:
        return self.lines[edit.new - 1 : edit.new - 1 + edit.added]

    def removed(self, edit: Edit) -> list[Line]:
        return self.old_lines[edit.old - 1 : edit.old - 1 + edit.removed] if edit.removed else []

    @property
    def changes_its_tests(self) -> bool:
        return any(line.is_test for edit in self.edits for line in self.added(edit))

    @property
    def changes_only_its_tests(self) -> bool:
        both = [line for e in self.edits for line in (*self.added(e), *self.removed(e))]
        return self.changes_its_tests and not any(line.matters for line in both)

    def spoiled(self, spoils: Iterable[Spoil]) -> str:
        """The file with these spoils, which do not overlap. Its line ends stay."""
        texts = self.new.split("\n")
        for spoil in sorted(spoils, key=lambda each: each.start, reverse=True):
            end = "\r" if texts[spoil.start].endswith("\r") else ""
            texts[spoil.start : spoil.start + spoil.count] = [text + end for text in spoil.texts]
        return "\n".join(texts)


@dataclass(frozen=True)
class Probe:
    source: Source
    spoil: Spoil
    line: int
    is_hunk: bool = False

    def overlaps(self, other: "Probe") -> bool:
        mine, theirs = self.spoil, other.spoil
        meet = mine.start < theirs.start + theirs.count and theirs.start < mine.start + mine.count
        return meet and self.source.path == other.source.path


def new_lines(sources: Sequence[Source]) -> dict[str, list[int]]:
    """The numbers of the added lines that matter. One that only moved is not new."""
    moved = {_essence([line]) for s in sources for edit in s.edits for line in s.removed(edit)}
    return {
        source.path: [
            number
            for edit in source.edits
            for number, line in enumerate(source.added(edit), edit.new)
            if line.matters and len(line.text) <= _LONGEST_LINE and _essence([line]) not in moved
        ]
        for source in sources
    }


def choose_probes(sources: Sequence[Source]) -> list[Probe]:
    """Each line's best probe, then the hunks, then each line's next.

    Each round goes through the files in turn, and through a file in ever finer steps, so that
    a short time still covers the whole change.
    """
    numbers = new_lines(sources)
    by_line = [[_on_line(source, n) for n in _spread(numbers[source.path])] for source in sources]
    rounds = [
        [[each[rank] for each in file if len(each) > rank] for file in by_line]
        for rank in range(PER_LINE)
    ]
    rounds.insert(1, [list(_hunks(source, numbers[source.path])) for source in sources])
    return [probe for files in rounds for turn in zip_longest(*files) for probe in turn if probe]


def harmless_edit(source: Source) -> Spoil | None:
    """A comment above a changed line. A check that fails on this fails for any edit."""
    comment = comment_in(source.lexer, "A harmless edit.")
    changed = (at for edit in source.edits for at in range(edit.new - 1, edit.new - 1 + edit.added))
    for at in changed if comment else ():
        line, before = source.lines[at], source.lines[at - 1] if at else None
        is_continued = before and before.text.endswith("\\")
        if line.matters and line.bare[0] not in '"<{' and not is_continued:
            return Spoil(at, 1, (f"{line.text[: line.indent]}{comment}", line.text), "")
    return None


def _on_line(source: Source, number: int) -> list[Probe]:
    spoils = spoils_of(source.lines, number - 1, is_python="python" in source.lexer.aliases)
    return [Probe(source, spoil, number) for spoil in spoils]


def _hunks(source: Source, numbers: Collection[int]) -> Iterator[Probe]:
    """The hunks that change what a statement does. Added lines have probes of their own."""
    for edit in source.edits:
        old, new = source.removed(edit), source.added(edit)
        first = next((n for n in range(edit.new, edit.new + edit.added) if n in numbers), None)
        before, after = (_essence(filter(_is_statement, lines)) for lines in (old, new))
        is_small = max(len(old), len(new)) <= _LARGEST_HUNK and not any(n.is_test for n in new)
        if first and is_small and before and after and before != after:
            what = "this line" if edit.added == 1 else f"these {plural(edit.added, 'line')}"
            texts = tuple(line.text for line in old)
            spoil = Spoil(
                edit.new - 1, edit.added, texts, f"Put back the code that {what} replaced"
            )
            yield Probe(source, spoil, first, is_hunk=True)


def _is_statement(line: Line) -> bool:
    return line.matters and not DEFINITION.match(line.bare)


def _essence(lines: Iterable[Line]) -> str:
    return "".join(_LAYOUT.sub("", _TYPES.sub("", line.text[: len(line.code)])) for line in lines)


def _spread(items: Sequence[T]) -> list[T]:
    """The first, the middle one, those at the quarters, and so on."""
    order = sorted(range(len(items)), key=lambda at: f"{at:020b}"[::-1])
    return [items[at] for at in order]
