import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forkyard.diffs.logs import reader
from forkyard.diffs.logs.ansi import plain_text, styled_lines
from forkyard.diffs.logs.reader import PAGE_ROWS

CODES = [b"\x1b[31m", b"\x1b[0m", b"\x1b[m", b"\x1b[1;38;5;208m", b"\x1b[38;2;1;2m", b"\x1b[2K"]
CODES += [b"\x1b]8;;http://x\x07", b"\x1b(B", b"\x1b[4:3m", b"\x1b[?25l", b"\x1b", b"\x1b[", b"\r"]
PIECES = [*CODES, b"ok", b"m", b"\t", b"\x08", b"\x7f", "界".encode(), b"\xff", b"\xc2\x9b", b"[b]"]


def indexed(path):
    while not (extent := reader.refresh(str(path))).complete:
        pass
    return extent


def every_line(path):
    pages = reader.pages(str(path), range(-(-indexed(path).rows // PAGE_ROWS)))
    return [line for page in pages.values() for line in page]


def found(path, query, number=None, row=0):
    while not (match := reader.find(str(path), query, number, row)):
        pass
    return match


def test_colours_and_styles_are_kept_and_other_codes_vanish():
    raw = b"\x1b]0;title\x07\x1b[2K\x1b[1;31mFAIL\x1b[0m \x1b[38;2;1;2;3mtrue\x1b(B\x1b[m <b>"
    [line] = styled_lines(b"", [raw])
    assert line.text == "FAIL true <b>"
    assert [(line.text[s.start : s.end], s.colour, s.bold) for s in line.spans] == [
        ("FAIL", 1, True),
        ("true", "#010203", False),
    ]


def test_a_progress_bar_shows_its_last_state():
    lines = styled_lines(b"", [b"10%\r\x1b[32m50%\r100%\r", b"done\r\x1b[0m"])
    assert [(line.text, line.spans[0].colour) for line in lines] == [("100%", 2), ("done", 2)]


@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=3), max_size=12).map(b"".join))
def test_any_bytes_give_safe_text_that_search_and_copy_see_too(raw):
    for each in raw.split(b"\n"):
        [line] = styled_lines(b"", [each])
        assert line.text == plain_text(each)
        assert not set(line.text) & {*map(chr, range(32))} - {"\t"}
        assert all(0 <= span.start <= span.end <= len(line.text) for span in line.spans)


def test_a_colour_lasts_across_pages(tmp_path):
    (log := tmp_path / "log").write_bytes(b"\x1b[31m" + b"red\n" * 200)
    assert {line.spans[0].colour for line in every_line(log)} == {1}


@pytest.mark.parametrize("seed", range(2))
def test_a_log_that_grew_in_any_steps_reads_like_one_written_at_once(tmp_path, seed):
    chance = random.Random(seed)
    words = ["plain ", "界é😀", "\x1b[32mgreen\x1b[0m", "needle "]
    sizes = [chance.choice((0, 1, 3, 9, 400)) for _ in range(150)] + [7000]
    chance.shuffle(sizes)
    content = "".join("".join(chance.choices(words, k=size)) + "\n" for size in sizes).encode()
    (whole := tmp_path / "whole").write_bytes(content)
    with (grown := tmp_path / "grown").open("wb", buffering=0) as file:
        while file.tell() < len(content):
            file.write(content[file.tell() :][: chance.choice((1, 700, 30_000))])
            indexed(grown)
            found(grown, "needle")
    rows = [line.text for line in every_line(grown)]
    assert rows == [line.text for line in every_line(whole)]
    assert "".join(rows) == plain_text(content).replace("\n", "")
    total = content.count(b"needle")
    for number in chance.sample(range(total), 10):
        match = found(grown, "NEEDLE", number)
        row, character = match.point
        assert match.total == total and "".join(rows[row : row + 2])[character:][:6] == "needle"
    assert reader.copy(str(grown), (0, 0), (len(rows), 0)) == plain_text(content)


def test_a_log_that_was_replaced_or_is_missing_starts_again(tmp_path):
    log = tmp_path / "log"
    assert indexed(log).rows == 0 and found(log, "x").total == 0
    log.write_text("one\ntwo\n")
    first = indexed(log)
    log.write_text("other text\n")
    assert indexed(log).identity != first.identity
    assert [line.text for line in every_line(log)] == ["other text"]


def test_one_endless_line_is_cut_between_characters(tmp_path):
    (log := tmp_path / "log").write_text("界" * 50_000, encoding="utf-8")
    assert "".join(line.text for line in every_line(log)) == "界" * 50_000
