import psutil
from PySide6.QtCore import QPoint

from forkyard.ui.diff.painting.style import column_width
from forkyard.ui.gate.log_view import LogView
from tests.support.clicks import press, settle, texts, type_into, until
from tests.support.diff_screens import copied, drag, log_lines


def test_a_log_is_followed_until_the_user_scrolls_up(context, show, tmp_path):
    view, path = show(LogView(context), 700, 200), tmp_path / "check.log"
    view.show_file(path)
    until(lambda: "No output yet" in texts(view))
    with path.open("wb", buffering=0) as log:
        log.write(b"".join(b"\x1b[32mline\x1b[0m %d\n" % n for n in range(300)) + b"10%")
        until(lambda: log_lines(context, view)[-1:] == ["10%"])
        log.write(b"\r100%\n")
        until(lambda: log_lines(context, view)[-1] == "100%")
        press(view.canvas, "Home")
        log.write(b"more\n")
        until(lambda: view.canvas.rows == 302)
    assert log_lines(context, view)[0] == "line 0"
    start, end = QPoint(14 + round(2 * column_width()), 15), QPoint(400, 34)
    drag(view.canvas, start, end)
    assert copied(context, view.canvas) == "ne 0\nline 1"
    press(view.canvas, "Ctrl+A")
    assert copied(context, view.canvas).endswith("line 299\n100%\nmore\n")


def test_a_log_of_200_mb_is_shown_and_searched_in_little_memory(context, show, tmp_path):
    with (path := tmp_path / "check.log").open("wb") as log:
        log.writelines([b"the needle\n", *[(b"x" * 99 + b"\n") * 10_000] * 200, b"the end\n"])
    me = psutil.Process()
    others, view = set(me.children()), show(LogView(context))
    before = me.memory_info().rss
    view.show_file(path, live=False)
    assert log_lines(context, view)[-1] == "the end"
    press(view.canvas, "Ctrl+F")
    type_into(view.find_bar.field, "Needle")
    until(lambda: "1 of 1" in texts(view))
    assert log_lines(context, view)[0] == "the needle"
    press(view.canvas, "Ctrl+A")
    assert copied(context, view.canvas) == ""
    assert context.errors == ["That is over 20.0 MB to copy. Open the log's file instead."]
    assert sum(p.memory_info().rss for p in {me, *me.children()} - others) - before < 100 * 2**20

    view.show_file(tmp_path, live=False)
    settle(context)
    assert "The log cannot be read" in texts(view)
    path.unlink()
