"""Finds which removed line became which added line, and the words that changed in it."""

import re
from collections import Counter
from difflib import SequenceMatcher
from itertools import accumulate

Marks = tuple[tuple[int, int], ...]

_TOKEN = re.compile(r"[^\W\u2e80-\ud7ff]+|\s+|.", re.S)
_ALIKE = 0.4
# Matching is quadratic. Past this, all that lies between the common ends is one mark.
_MATCHED_CHARACTERS = 600


def pair_lines(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """Indexes of lines that resemble each other, in order, with the most likeness in all."""
    old_words, new_words = ([_words(line) for line in lines] for lines in (old, new))
    best: list[tuple[float, tuple[tuple[int, int], ...]]] = [(0, ())] * (len(new) + 1)
    for i, before in enumerate(old_words):
        row = best[:1]
        for j, after in enumerate(new_words):
            choices = [best[j + 1], row[j]]
            if (likeness := _likeness(before, after)) >= _ALIKE:
                choices.append((best[j][0] + likeness, (*best[j][1], (i, j))))
            row.append(max(choices, key=lambda choice: choice[0]))
        best = row
    return list(best[-1][1])


def changed_words(old: str, new: str) -> tuple[Marks, Marks]:
    """Character ranges in each line. Lines with little in common get none: it would be noise."""
    start = _common_start(old, new)
    end = _common_start(old[start:][::-1], new[start:][::-1])
    start -= _word_part(old[max(start - 40, 0) : start][::-1], old[start:][:1], new[start:][:1])
    old_end, new_end = len(old) - end, len(new) - end
    grown = _word_part(
        old[old_end : old_end + 40], old[start:old_end][-1:], new[start:new_end][-1:]
    )
    middles = old[start : old_end + grown], new[start : new_end + grown]
    if max(map(len, middles)) > _MATCHED_CHARACTERS:
        found = [[(0, len(middle))] if middle else [] for middle in middles]
    else:
        found = _differing_tokens(*middles)
    marked = sum(last - first for ranges in found for first, last in ranges)
    only_spacing = not (middles[0].strip() or middles[1].strip())
    if marked > (len(old.strip()) + len(new.strip())) * (1 - _ALIKE) and not only_spacing:
        return (), ()
    before, after = (tuple((a + start, b + start) for a, b in ranges) for ranges in found)
    return before, after


def _differing_tokens(old: str, new: str) -> list[list[tuple[int, int]]]:
    tokens = _TOKEN.findall(old), _TOKEN.findall(new)
    offsets = [list(accumulate(map(len, side), initial=0)) for side in tokens]
    found: list[list[tuple[int, int]]] = [[], []]
    for tag, *bounds in SequenceMatcher(None, *tokens, autojunk=False).get_opcodes():
        for side, text in enumerate((old, new)):
            first, last = (offsets[side][at] for at in bounds[2 * side : 2 * side + 2])
            if tag == "equal" or first == last:
                continue
            if found[side] and text[found[side][-1][1] : first] in ("", " "):
                first = found[side].pop()[0]
            found[side].append((first, last))
    return found


def _word_part(common: str, *neighbours: str) -> int:
    """How much of the common text belongs to a word that goes on in the changed part."""
    if not any(re.match(r"\w", neighbour, re.A) for neighbour in neighbours):
        return 0
    word = re.match(r"\w*", common, re.A)
    return word.end() if word else 0


def _common_start(first: str, second: str) -> int:
    # Bisection compares in C, which matters for a line of megabytes.
    low, high = 0, min(len(first), len(second))
    while low < high:
        middle = (low + high + 1) // 2
        if first[low:middle] == second[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low


def _words(line: str) -> Counter[str]:
    return Counter(token for token in _TOKEN.findall(line[:300]) if not token.isspace())


def _likeness(first: Counter[str], second: Counter[str]) -> float:
    def weight(words: Counter[str]) -> int:
        return sum(len(word) * count for word, count in words.items())

    return 2 * weight(first & second) / (weight(first) + weight(second) or 1)
