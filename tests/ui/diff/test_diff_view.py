import shutil
from pathlib import Path

import psutil
import pytest
from PySide6.QtCore import QBuffer, QPoint
from PySide6.QtGui import QColor, QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QMenu

from forkyard.diffs.colour.syntax import Syntax
from forkyard.diffs.model import Kind, Side, Spot
from forkyard.ui.diff.painting.style import syntax_formats
from forkyard.ui.diff.viewer import DiffViewer
from forkyard.ui.theme import colours
from tests.support.clicks import (
    choose,
    click,
    click_row,
    press,
    settle,
    shown,
    texts,
    type_into,
    until,
)
from tests.support.diff_screens import LEFT, Screen, copied, drag
from tests.support.diffs import change, numbered, sketch
from tests.support.repos import commit_files, git

BEFORE = {"src/one.txt": numbered(120), "src/two.txt": "total = price * count\n", "z.txt": "go()\n"}
AFTER = {
    "src/one.txt": numbered(120, at50="fifty", at100="hundred"),
    "src/two.txt": "total = cost * count\n",
    "z.txt": "    go()\n",
}


@pytest.fixture
def open_diff(context, show, repo):
    def open_diff(before=BEFORE, after=AFTER, height=900):
        viewer = show(DiffViewer(context), 1100, height)
        viewer.show_trees(repo, *change(repo, before, after)[1:3])
        settle(context)
        return Screen(context, viewer)

    yield open_diff
    assert not context.errors


def png(colour, width):
    image, buffer = QImage(width, 40, QImage.Format.Format_RGB32), QBuffer()
    image.fill(QColor(colour))
    image.save(buffer, "PNG")
    return bytes(buffer.data().data())


def colours_along(screen, row, columns=range(60)):
    image = screen.canvas.viewport().grab().toImage()
    left, right = screen.at(row, columns.start).x(), screen.at(row, columns.stop).x()
    top = row.y - screen.canvas.top
    places = ((x, y) for x in range(left, right) for y in range(top, top + row.height))
    return {image.pixelColor(*place).name() for place in places}


def test_unified_and_split_views_mark_the_changed_words(open_diff):
    screen = open_diff()
    old, new = "total = price * count", "total = cost * count"

    def behind(text, column, pane=0):
        return screen.pixel(screen.at(screen.row(text), column, pane) - QPoint(0, 9))

    assert screen.lines()[-4:] == [f"-{old}", f"+{new}", "-go()", "+    go()"]
    assert (behind(old, 2), behind(new, 2)) == (colours().bad_fill, colours().good_fill)
    assert behind(old, 10) != colours().bad_fill and behind(new, 10) != colours().good_fill

    click(screen.viewer, "Split")
    assert screen.row(old) == screen.row(new)
    assert (behind(old, 2, 0), behind(new, 2, 1)) == (colours().bad_fill, colours().good_fill)
    assert behind(new, 10, 1) != colours().good_fill
    screen.keys("S")
    assert screen.row(old).new is None

    click(screen.viewer, "More diff actions")
    choose(shown(QMenu), "Ignore whitespace")
    assert screen.lines()[-1] == f"+{new}" and screen.rows()[-1].kind is Kind.NOTE
    click(screen.viewer, "Whitespace ignored")
    assert screen.lines()[-1] == "+    go()"
    screen.keys("W")
    assert screen.lines()[-1] == f"+{new}"


def test_a_hunk_that_starts_inside_a_docstring_is_coloured_as_one(open_diff):
    source = '"""Start.\n' + "\n" * 20 + "while {} return\n" + "\n" * 20 + '"""\nimport {}\n'
    screen = open_diff({"a.py": source.format(1, "os")}, {"a.py": source.format(2, "re")})
    formats = syntax_formats(colours().dark)
    keyword, string = (formats[s].foreground().color() for s in (Syntax.KEYWORD, Syntax.STRING))

    def ink(text):
        """Whichever of the two colours the line's first word comes nearest to."""
        seen = [QColor(name) for name in colours_along(screen, screen.row(text), range(5))]
        return min((keyword, string), key=lambda c: min(distance(c, each) for each in seen))

    def distance(first, second):
        return sum(abs(a - b) for a, b in zip(first.getRgb(), second.getRgb(), strict=True))

    assert screen.lines()[0] == "(18)"
    assert (ink("while 2 return"), ink("import re")) == (string, keyword)


def test_a_stuck_lexer_holds_back_no_text_and_is_ended(open_diff):
    screen = open_diff()
    colourer = screen.canvas.feed.colourer
    lexer = psutil.Process(colourer._lane._helper.start().pid)
    lexer.suspend()
    screen.canvas.reveal(Spot("src/one.txt", Side.NEW, 40), 7)
    until(lambda: " line 40" in sketch(screen.canvas.feed.rows(0, 900)))
    until(colourer._watchdog.isActive)
    colourer._watchdog.start(0)
    assert " line 40" in screen.lines() and not lexer.is_running()


def test_context_opens_by_mouse_and_keyboard(open_diff):
    screen = open_diff({"a.txt": numbered(200)}, {"a.txt": numbered(200, at50="x")}, height=4600)

    def gaps():
        return [row for row in screen.rows() if row.gap]

    assert [row.gap.lines for row in gaps()] == [46, 147]
    screen.click(gaps()[0], x=45)
    assert screen.lines()[:2] == ["(26)", " line 27"]
    screen.click(gaps()[0], x=300)
    assert screen.lines()[0] == " line 1"
    screen.keys("End", "Return")
    assert screen.lines()[-2:] == [" line 73", "(127)"]
    screen.keys("End", "Shift+Return")
    assert not gaps() and screen.lines()[-1] == " line 200"


def test_keys_and_the_tree_move_between_changes_and_files(open_diff, context):
    screen = open_diff(height=260)
    tree, visited = screen.viewer.tree, []
    for key in "NNNPJKK":
        screen.keys(key)
        visited.append(screen.current())
    assert visited == [
        *("line 50", "line 100", "total = price * count", "line 100"),
        *("src/two.txt", "src/one.txt", "src/one.txt"),
    ]
    screen.keys("Down", "Down")
    assert screen.canvas.accessibleDescription() == "src/one.txt, line 47, line 47"

    def names():
        return [tree.model().index(at).data() for at in range(tree.model().rowCount())]

    assert names() == ["src", "one.txt", "two.txt", "z.txt"]
    assert tree.model().index(1).data(11) == "src/one.txt, 2 added, 2 removed"
    click_row(tree, 3)
    assert screen.current() == "z.txt" and "+    go()" in screen.lines()
    press(tree, "Up")
    assert screen.current() == "src/two.txt"
    click_row(tree, 0)
    assert names() == ["src", "z.txt"]
    press(tree, "Right")
    assert len(names()) == 4
    click(screen.viewer, "3 files")
    assert tree.isHidden()
    screen.keys("T")
    assert tree.isVisible()


def test_text_is_selected_and_copied_without_numbers_or_signs(open_diff, context):
    screen = open_diff()
    canvas = screen.canvas
    drag(canvas, screen.at(screen.row("line 49"), 5), screen.at(screen.row("fifty"), 3))
    assert copied(context, canvas) == "49\nline 50\nfif"
    QTest.mouseDClick(canvas.viewport(), LEFT, pos=screen.at(screen.row("total = cost * count"), 9))
    assert copied(context, canvas) == "cost"
    screen.click(screen.row("hundred"))
    assert copied(context, canvas) == "hundred"
    screen.keys("Shift+Down", "Shift+Down")
    assert copied(context, canvas) == "hundred\nline 101\n"

    screen.keys("S", "Right", "Ctrl+A")
    whole = copied(context, canvas)
    assert "line 49\nfifty\nline 51" in whole and whole.endswith("cost * count\n    go()")
    drag(canvas, screen.at(screen.row("line 49")), screen.at(screen.row("line 51"), 4))
    assert copied(context, canvas) == "line 49\nline 50\nline"
    screen.keys("Y")
    assert QApplication.clipboard().text() == "src/one.txt"


def test_a_long_lock_file_is_folded_and_can_be_opened_and_searched(open_diff, context):
    lock = "".join(f"package {n}\n" for n in range(100_000))
    screen = open_diff({}, {"a.txt": "Package 99999\n", "yarn.lock": lock}, height=400)
    viewer, field = screen.viewer, screen.viewer.find_bar.field
    assert screen.headers() == {"a.txt": "", "yarn.lock": "new · generated, folded"}
    screen.click(screen.row("yarn.lock"))
    assert "+package 0" in screen.lines()
    screen.keys("End")
    assert screen.lines()[-1] == "+package 99999"
    screen.keys("X")
    assert screen.lines() == ["-a", "+Package 99999"]

    screen.keys("Ctrl+F")
    type_into(field, "package 9999")
    until(lambda: "1 of 12" in texts(viewer))
    press(field, "Return")
    assert screen.current() == "package 9999" and "2 of 12" in texts(viewer)
    for _ in range(2):
        click(viewer, "Previous match")
        settle(context)
    assert screen.current() == "package 99999" and "12 of 12" in texts(viewer)
    type_into(field, "[a-z]+")
    until(lambda: "No matches" in texts(viewer))
    press(field, "Escape")
    assert not field.isVisible() and screen.canvas.hasFocus()


def test_renames_modes_binaries_and_pictures(open_diff, repo, context):
    screen = open_diff({"p.png": png("red", 60), "old.txt": numbered(9), "run.sh": "go\n"}, {})
    assert "No changes" in texts(screen.viewer)
    commit_files(repo, {"p.png": png("blue", 80), "bad.png": b"\0no", "資料/é x.bin": b"\0\1"})
    git(repo, "mv", "old.txt", "<b>new.txt")
    git(repo, "update-index", "--chmod=+x", "run.sh")
    screen.viewer.show_trees(repo, git(repo, "rev-parse", "HEAD^"), git(repo, "write-tree"))
    assert screen.headers() == {
        "資料/é x.bin": "new · binary",
        "old.txt → <b>new.txt": "renamed",
        "bad.png": "new",
        "p.png": "",
        "run.sh": "now executable, mode 100644 → 100755",
    }
    row = [row for row in screen.rows() if row.kind is Kind.IMAGE][-1]
    y, middle = row.y - screen.canvas.top + 50, screen.canvas.viewport().width() // 2
    until(lambda: screen.pixel(QPoint(50, y)) == QColor("red"))
    until(lambda: screen.pixel(QPoint(middle + 50, y)) == QColor("blue"))


def test_wide_text_and_a_line_of_megabytes_are_painted(open_diff):
    line = "界x" * 100 + "word " * 1_000_000
    before = {"long.txt": f"{line}old\n"}
    after = {"cjk.txt": "界\r\n" * 100_000, "latin.txt": b"caf\xe9\n", "long.txt": f"{line}new\n"}
    screen = open_diff(before, after, height=300)
    assert set(screen.lines()) == {"+界"}
    screen.keys("J")
    assert screen.lines()[-3] == r"+caf\xe9"
    screen.keys("N", "N")
    row = screen.rows()[-1]
    assert row.new.text.endswith("word new") and len(row.new.text) < 1000
    assert len(colours_along(screen, row)) > 5


def test_the_view_outlives_its_helpers_and_names_a_missing_repository(open_diff, repo, context):
    others = set(psutil.Process().children())
    screen = open_diff()
    helpers = set(psutil.Process().children()) - others
    for helper in helpers:
        helper.kill()
    until(lambda: all(helper.status() == psutil.STATUS_ZOMBIE for helper in helpers))
    screen.keys("S")
    assert len(helpers) == 2 and screen.row("fifty").old.text == "line 50"

    moved = Path(shutil.move(repo, repo.with_name("moved")))
    screen.keys("W")
    assert f"The folder {repo} no longer exists" in texts(screen.viewer)
    shutil.move(moved, repo)
    click(screen.viewer, "Try again")
    assert screen.row("fifty")
