import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forkyard.diffs import reader
from forkyard.diffs.characters import decode, visible
from forkyard.diffs.layout.words import changed_words
from forkyard.diffs.model import BAND_COLUMNS, Card, Kind, Reveal, Side, Spot
from forkyard.diffs.patches import parse_files, parse_patch
from tests.support.diffs import all_rows, change, numbered, sketch, view_of
from tests.support.repos import git

PIECES = [b"", b"a", b"A b", b"  a", b"a ", b"\tx = 1", "界😀".encode(), b"caf\xe9", b"@@ -1 +1 @@"]
PIECES += [b"\\ No newline", b"+", b"--- a/x", b"\x0c", b"a\rb", "İ\u2028".encode()]


def random_pair(chance):
    def some(most):
        endings = (b"\n", b"\n", b"\n", b"\r\n")
        return [
            chance.choice(PIECES) + chance.choice(endings) for _ in range(chance.randint(0, most))
        ]

    old = some(40)
    new = list(old)
    for _ in range(chance.randint(1, 4)):
        at = chance.randint(0, len(new))
        new[at : at + chance.randint(0, 3)] = some(3)
    return [b"".join(lines)[: chance.choice((None, None, -1))] for lines in (old, new)]


def lines_in(content):
    return decode(content.replace(b"\r\n", b"\n").removesuffix(b"\n")).split("\n") * bool(content)


@pytest.fixture
def pairs():
    chance = random.Random(9)
    return {f"f{n:03}": random_pair(chance) for n in range(60)}


@pytest.fixture
def comparison(repo, pairs):
    return change(repo, *({name: pair[side] for name, pair in pairs.items()} for side in Side))


@pytest.mark.parametrize("ignore_whitespace", [False, True])
def test_any_layout_accounts_for_every_line_of_both_files(comparison, pairs, ignore_whitespace):
    comparison = comparison._replace(ignore_whitespace=ignore_whitespace)
    files, chance = reader.contents(comparison).files, random.Random(2)
    spots = [
        Spot(chance.choice(files).path, chance.choice(list(Side)), chance.randint(0, 45))
        for _ in range(100)
    ]
    reveals = tuple(Reveal(spot, chance.randint(1, 9)) for spot in spots[:50])
    cards = tuple(Card(str(at), spot, 33) for at, spot in enumerate(spots[50:]))
    for split in (False, True):
        rows = all_rows(view_of(comparison, split=split, reveals=reveals, cards=cards))
        assert [row.y for row in rows[1:]] == [row.y + row.height for row in rows[:-1]]
        assert sorted(row.card for row in rows if row.card) == sorted(card.key for card in cards)
        for card in cards:
            at = next(at for at, row in enumerate(rows) if row.card == card.key)
            file, side = files[rows[at].file], card.spot.side
            has_line = 0 < card.spot.line <= len(lines_in(pairs[file.path][side]))
            assert rows[at].is_stray != bool(has_line and (file.added or file.removed))
            above = next(row for row in rows[at::-1] if not row.card)
            assert rows[at].is_stray or above.line(side).number == card.spot.line
        for at, file in enumerate(files):
            its_rows = [row for row in rows if row.file == at]
            for side in Side if file.added or file.removed else ():
                expected, number = lines_in(pairs[file.path][side]), 0
                for row in its_rows:
                    number += row.gap.lines if row.gap else bool(line := row.line(side))
                    if not row.gap and line:
                        assert (line.number, line.text) == (number, visible(expected[number - 1]))
                assert number == len(expected)


def test_the_counts_are_gits_own(repo, comparison):
    counted = git(repo, "diff", "--numstat", "HEAD^", "HEAD").split("\n")
    files = reader.contents(comparison).files
    assert [f"{file.added}\t{file.removed}\t{file.path}" for file in files] == counted


def test_copying_a_side_gives_its_files_back(comparison, pairs):
    files = [file for file in reader.contents(comparison).files if file.added or file.removed]
    everything = tuple(Reveal(Spot(file.path, Side.NEW, 1), 99) for file in files)
    view = view_of(comparison, split=True, reveals=everything)
    for side in Side:
        expected = [line for file in files for line in lines_in(pairs[file.path][side])]
        assert reader.copy(view, (0, 0), (10**7, 0), side) == "\n".join(expected)


@pytest.mark.parametrize("query", ["A B", "i"])
def test_search_finds_each_match_on_screen_once_and_in_order(comparison, query):
    view, expected = view_of(comparison), []
    files = reader.contents(comparison).files
    for row in all_rows(view):
        side = Side.NEW if row.new else Side.OLD
        if line := row.line(side):
            at = line.text.replace("İ", "i").lower().find(query.lower())
            expected += [(row.y, Spot(files[row.file].path, side, line.number), at)] * (at >= 0)
    assert len(expected) > 20
    for number, (y, spot, at) in enumerate(expected):
        found = reader.find(view, query, None, y)
        assert (*found[:2], *found.place[:2]) == (len(expected), number, spot, at)
    folded = replace(view, folded=frozenset(file.path for file in files))
    assert reader.find(folded, query, -1, 0).place.spot == expected[-1][1]


def test_a_card_opens_the_context_around_its_line(repo):
    comparison = change(repo, {"a.txt": numbered(40)}, {"a.txt": numbered(40, at40="x")})
    cards = (Card("here", Spot("a.txt", Side.NEW, 10), 50), Card("gone", Spot("c.txt"), 50))
    rows = all_rows(view_of(comparison, cards=cards))
    assert (rows[0].card, rows[0].is_stray) == ("gone", True)
    assert sketch(rows)[:7] == ["(7)", *(f" line {n}" for n in range(8, 13)), "(24)"]
    assert [row.kind for row in rows[5:8]] == [Kind.SAME, Kind.CARD, Kind.SAME]


def test_a_line_of_megabytes_comes_a_slice_at_a_time(repo):
    line = "".join(f"{n:09} " for n in range(100)) * 5000
    comparison = change(repo, {"a.txt": line + "old\n"}, {"a.txt": line + "new\n"})
    view = view_of(comparison)
    place = reader.next_change(view, 0, 1)
    band = len(line) // BAND_COLUMNS - 1
    added = reader.tiles(view, [0], band)[0][-1].new
    assert place.column == len(line)
    assert added.text == line[-BAND_COLUMNS:] + "new"
    assert added.marks == ((len(line), len(line) + 3),)


@pytest.mark.parametrize(
    ("old", "new", "marked"),
    [
        ("post(url, timeout=1)", "post(url, timeout=10)", (["1"], ["10"])),
        ("total = price * count", "total = cost * count + tax", (["price"], ["cost", " + tax"])),
        ("return order_id", "return order_key", (["order_id"], ["order_key"])),
        ("  go()", "    go()", ([], ["  "])),
        ("今日は晴れです", "今日は雨です", (["晴れ"], ["雨"])),
        ("import os", "while True: pass", ([], [])),
    ],
)
def test_only_the_words_that_changed_are_marked(old, new, marked):
    found = zip((old, new), changed_words(old, new), strict=True)
    assert tuple([text[a:b] for a, b in marks] for text, marks in found) == marked


def test_a_line_is_set_beside_its_likeness_not_its_neighbour(repo):
    old = ["reply = client.post(url)", "return Delivery(event.id)"]
    new = ["for attempt in range(3):", "  reply = client.post(url, 10)", "return Delivery(event)"]
    comparison = change(repo, {"a.txt": "\n".join(old)}, {"a.txt": "\n".join(new)})
    rows = all_rows(view_of(comparison, split=True))[1:]
    assert [(row.old and row.old.text, row.new.text) for row in rows] == [
        *zip([None, *old], new, strict=True)
    ]
    assert [bool(row.new.marks) for row in rows] == [False, True, False]


@given(
    st.text("ab _(界", max_size=30), st.text("ab _(界", max_size=30), st.text("ab ", max_size=30)
)
def test_marks_are_in_order_and_leave_the_same_text_on_both_sides(old, new, shared):
    lines, rests = (shared + old + shared, shared + new + shared), []
    both = changed_words(*lines)
    for line, marks in zip(lines, both, strict=True):
        edges = [0, *(edge for mark in marks for edge in mark), len(line)]
        assert edges == sorted(edges)
        rests.append("".join(line[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True)))
    assert not any(both) or rests[0].replace(" ", "") == rests[1].replace(" ", "")


FRAGMENTS = [
    b"\nindex 0..1f",
    b"\n@@ -1,2 +3 @@",
    b"\nBinary files ",
    b":100644 000000 a 0 R9",
    b"\0",
]


@given(st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=6)).map(b"".join))
def test_the_parsers_take_any_bytes(output):
    assert len(parse_files(output)) <= output.count(b":100644")
    assert sum(map(len, parse_patch(output).edits.values())) <= output.count(b"\n@@ -")
