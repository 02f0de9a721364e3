"""Ctrl+P, the text search and the editor, in the whole window on a fork of 100,000 files."""

import subprocess
import time
from contextlib import closing
from itertools import pairwise

from PySide6.QtCore import Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from forkyard.ledger.store import Ledger
from forkyard.projects.opening import open_project
from forkyard.projects.settings import private_file
from forkyard.ui.boot.garbage import Collector
from forkyard.ui.boot.shell import Shell
from forkyard.ui.files.finder import Finder
from forkyard.ui.files.previews import LONGEST_MARKDOWN
from forkyard.ui.files.tab import FilesTab
from forkyard.ui.window import Window
from tests.benchmarks.figures import ROOT, note, private_home, ratio, seconds
from tests.benchmarks.probing import screen
from tests.support.clicks import find, press, settle, shown, texts, until
from tests.support.repos import git, make_repo, write_files
from tests.support.runs import Yard
from tests.support.windows import inline, make_context

FILES, FEW = 100_000, 1000
WORDS = ("user", "order", "cart", "price", "stock", "mail", "report", "search", "login", "tax")
KINDS = ("model", "view", "service", "controller", "store", "test", "schema")


def main():
    with private_home() as scratch, screen(), closing(Ledger()) as ledger:
        Collector(QApplication([]))
        _session(ledger, _project(scratch / "first", FEW))  # The imports are not measured.
        few = _session(ledger, _project(scratch / "few", FEW))
        many = _session(ledger, repo := _project(scratch / "many", FILES))
        for name, (took, _, _) in many.items():
            note(name, took, "s")
        for at, name in ((1, "longest stall"), (2, "most CPU time of the UI thread in one stall")):
            ours, base = (max(each[at] for each in side.values()) for side in (many, few))
            ratio(name, ours, base, at_most=2, of=f"with {FEW:,} files")
        grep = seconds(lambda: git(repo, "grep", "-iF", "haystack", "HEAD"))
        note("the same search by git grep alone", grep, "s")


def _project(folder, count):
    """The files go straight into a pack, and are checked out only in the fork."""
    manual = (ROOT / "docs" / "architecture.md").read_text() * 3
    large = "".join(f"value_{n} = compute({n}, 'needle')\n" for n in range(25_000))
    repo = make_repo(
        folder, {"a.txt": "a\n", "large.py": large, "manual.md": manual[:LONGEST_MARKDOWN]}
    )
    commands = ["commit refs/heads/main\ncommitter Dev <dev@example.com> 0 +0000\ndata 0\n"]
    commands.append("from refs/heads/main^0\n")
    for n in range(count):
        path = f"packages/part{n // 500}/{WORDS[n % 10]}/{WORDS[n // 10 % 10]}_{KINDS[n % 7]}{n}.py"
        body = f"def handle_{n}(request):\n    return {n}\n" + "# haystack\n" * (n == count - 1)
        commands.append(f"M 100644 inline {path}\ndata {len(body)}\n{body}\n")
    subprocess.run(["git", "fast-import", "--quiet"], cwd=repo, input="".join(commands).encode())
    return repo


def _session(ledger, repo):
    """For each step: its time, its longest stall, and the most CPU time in one."""
    yard = Yard(ledger, open_project(ledger, repo))
    write_files(private_file(yard.project).parent, {private_file(yard.project).name: ""})
    run, shell, figures, ticks = yard.run(), Shell(), {}, []
    context = make_context(ledger, shell.saved)
    shell.show()
    Window(shell, context)
    context.open_run(run.id, "files")
    tab = inline(shell, FilesTab)
    settle(context)
    timer = QTimer(interval=10, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: ticks.append((time.perf_counter(), time.thread_time())))
    timer.start()

    def step(name, act, is_done):
        ticks[:] = [began := (time.perf_counter(), time.thread_time())]
        act()
        until(is_done)
        took, count = time.perf_counter() - began[0], len(ticks)
        until(lambda: len(ticks) > count + 5)
        gaps = [(b[0] - a[0], b[1] - a[1]) for a, b in pairwise(ticks)]
        figures[name] = took, *map(max, zip(*gaps, strict=True))

    def first():
        return "".join(hit.path for hit in shown(Finder).table.rows.rows[:1])

    def enter(text, keys=None):
        if keys:
            press(shell, keys)
        shown(Finder).field.setText(text)

    def go_to(name):
        enter(name, "Ctrl+P")
        QTest.keyClick(shown(Finder).field, Qt.Key.Key_Return)

    step("first list", lambda: press(shell, "Ctrl+P"), first)
    step("a letter that most names have", lambda: enter("s"), lambda: "/s" in first())
    step("a fuzzy name", lambda: enter("crtctrl"), lambda: "cart_controller" in first())
    shown(Finder).close()
    step("text search", lambda: enter("haystack", "Ctrl+Shift+G"), first)
    shown(Finder).close()
    view = tab.editor.view
    step(
        "line 20,000 of 0.9 MB, coloured",
        lambda: go_to("large.py:20000"),
        lambda: (
            view.is_whole and view.line == 20_000 and view.textCursor().block().layout().formats()
        ),
    )
    step("typing there", lambda: QTest.keyClicks(view, "x"), lambda: "Save" in texts(tab))
    step("the longest Markdown", lambda: go_to("manual.md"), lambda: find(tab, "Preview"))
    timer.stop()
    context.close()
    shell.hide()
    return figures
