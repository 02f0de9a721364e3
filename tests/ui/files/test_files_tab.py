"""Any file of a run, in the window."""

import codecs
import os
import shutil

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from forkyard.diffs.files.places import Names
from forkyard.ui.conversation.markdown import file_links, markdown_document
from forkyard.ui.files.finder import Finder
from forkyard.ui.files.links import link_paths
from forkyard.ui.files.tab import FilesTab
from forkyard.ui.gate.checks import ChecksTab
from forkyard.ui.run.tabs import Tabs
from tests.support.clicks import cells, click, find, press, settle, shown, texts, type_into, until
from tests.support.diffs import numbered
from tests.support.repos import commit_files, write_files
from tests.support.runs import DONE, EDIT
from tests.support.scripted import MARKER, rule
from tests.support.windows import inline, says

CODE = "import os\n" + "".join(f"value_{n} = {n}\n" for n in range(2, 6001))


@pytest.fixture
def opened(yard, window, context):
    def opened(files, *steps, **asked):
        commit_files(yard.repo, files)
        heard = {"write": "heard", "content": "{{all}}"}
        yard.author(rule("(?s)(?P<all>.*Rename.*)", heard, DONE), rule("", *steps, DONE))
        context.open_run((run := yard.run(**asked)).id)
        inline(window, Tabs)
        settle(context)
        return run

    yield opened
    assert not context.errors


def go_to(window, typed, path):
    """Enter follows the typing at once, as a quick typist's does."""
    press(window, "Ctrl+P")
    field = shown(Finder).field
    QTest.keyClicks(field, typed)
    QTest.keyClick(field, Qt.Key.Key_Return)
    tab = inline(window, FilesTab)
    until(lambda: path in texts(tab).split("\n"))
    return tab


def tabs_of(window):
    pane = inline(window, Tabs).work
    return [name for at, name in enumerate(pane.pages) if pane.bar.isTabVisible(at)]


def test_a_file_that_no_run_changed_is_found_read_and_commented_on(opened, yard, window):
    run = opened({"src/settings_store.py": CODE}, {"say": "Nothing needs to change."})
    assert "files" not in tabs_of(window)
    tab = go_to(window, "setst:5000", "src/settings_store.py")
    view = tab.editor.view
    until(lambda: view.line == 5000 and view.is_whole)
    bar = inline(window, Tabs).work.bar
    assert bar.tabRect(0).left() == 0 and bar.width() >= bar.sizeHint().width()
    assert view.textCursor().block() in view.blocks_in_sight() and view.hasFocus()
    until(lambda: view.textCursor().block().layout().formats())
    assert not tab.editor.is_modified and not view.document().availableUndoSteps()

    press(view, "Ctrl+F")
    type_into(find(tab, "Find in the file"), "VALUE_42 ")
    until(lambda: view.line == 42 and "1 of 1" in texts(tab) and view.takes_comments)
    press(view, "Ctrl+Return")
    type_into(find(tab, "Comment"), "Rename this")
    press(find(tab, "Comment"), "Ctrl+Return")
    until(lambda: view.marked == {42} and "Rename this" in texts(tab))
    assert view.hasFocus()
    click(tab, "Send 1 comment")
    heard = yard.folder(run) / "heard"
    until(lambda: heard.exists() and yard.now(run).status == "approved")
    assert "src/settings_store.py:42\n> value_42 = 42\nRename this" in heard.read_text()
    click(window, "Close Files")
    assert "files" not in tabs_of(window)


def test_an_edit_keeps_all_other_bytes_and_typing_is_never_lost(opened, yard, window):
    before = codecs.BOM_UTF8 + "one\r\nno\u00a0break 😀\nend".encode()
    (yard.repo / "old.txt").write_bytes(before)
    run = opened({"other.txt": "x\n"}, EDIT)
    file = yard.folder(run) / "old.txt"
    tab = go_to(window, "old", "old.txt")
    view = tab.editor.view
    until(lambda: not view.isReadOnly())
    QTest.keyClicks(view, "x")
    for keys in ("Backspace", "Ctrl+S"):
        press(view, keys)
    assert not tab.editor.is_modified and not find(tab, "Save")
    QTest.keyClicks(view, "my ")
    press(view, "Ctrl+S")
    until(lambda: not tab.editor.is_modified and find(window, "Check and merge"))
    assert file.read_bytes() == before.replace(b"one", b"my one")

    QTest.keyClicks(view, "own ")
    go_to(window, "other", "other.txt")
    write_files(yard.folder(run), {"old.txt": "by another program\n"})
    go_to(window, "old", "old.txt")
    says(tab, "Changed since you began")
    assert view.text().startswith("my own one\n")
    click(tab, "Save")
    click(shown(), "Cancel")
    click(tab, "Drop my changes")
    assert view.text() == file.read_text() == "by another program\n"


def test_a_file_that_git_ignores_is_read_only(opened, window):
    making = {"shell": "mkdir build; echo b >build/o; echo a >x.log"}
    opened({".gitignore": "*.log\nbuild\n"}, making)
    for typed, path, text in (("xlg", "x.log", "a\n"), ("build/o", "build/o", "b\n")):
        tab = go_to(window, typed, path)
        assert tab.editor.view.text() == text and "Git ignores it" in texts(tab)
        assert tab.editor.view.isReadOnly()


def test_text_is_found_and_shown_after_the_fork_is_gone(opened, yard, window):
    run = opened(
        {"b/long.txt": numbered(90, at70="the Needle")}, {"write": "n", "content": "needle"}
    )
    shutil.rmtree(yard.folder(run))
    press(window, "Ctrl+Shift+G")
    finder = shown(Finder)
    QTest.keyClicks(finder.field, "needle")
    until(
        lambda: cells(finder.table) == [["long.txt:70", "the Needle", "b"], ["n:1", "needle", ""]]
    )
    QTest.keyClick(finder.field, Qt.Key.Key_Return)
    view = inline(window, FilesTab).editor.view
    until(lambda: view.textCursor().block().text() == "the Needle")


def test_markdown_and_pictures_show_as_such_and_no_link_leads_out(
    opened, yard, window, context, home
):
    picture = QImage(30, 20, QImage.Format.Format_RGB32)
    picture.fill(Qt.GlobalColor.red)
    for folder in (yard.repo, home):
        picture.save(str(folder / "logo.png"))
    svg = '<svg xmlns="http://www.w3.org/2000/svg" width="8" height="9">{}</svg>'
    files = {
        "docs/guide.md": "[The logo](../logo.png)\n\n# Title\n",
        "plain.svg": svg.format('<rect width="8" height="9"/>'),
        "nosy.svg": svg.format(f'<image href="{home}/logo.png"/>'),
    }
    os.symlink("docs/guide.md", yard.repo / "inside")
    opened(files, {"shell": f"ln -s {home}/logo.png leak.png"})
    tab = go_to(window, "inside", "inside")
    click(tab, "Open that file")
    preview = until(lambda: find(tab, "Preview"))
    assert preview.toPlainText() == "The logo\nTitle"
    QTest.mouseClick(preview.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(10, 8))
    says(tab, "30 × 20")
    assert find(tab, "Picture").picture.pixelColor(1, 1) == Qt.GlobalColor.red
    go_to(window, "plain", "plain.svg")
    assert find(tab, "Picture")
    click(tab, "Source")
    assert find(tab, "File").text() == files["plain.svg"]
    go_to(window, "nosy", "nosy.svg")
    assert not find(tab, "Picture") and not find(tab, "Preview")
    go_to(window, "leak", "leak.png")
    assert "outside the fork" in texts(tab) and not find(tab, "Open that file")
    click(tab, "Open in editor")
    assert "leads out of the fork" in until(lambda: context.errors).pop()


def test_a_path_in_a_log_opens_in_files_or_in_the_diff_if_that_has_the_file(
    opened, yard, window, context
):
    check = 'echo "$PWD/b.txt:2: wrong"; echo "a.txt:1: too"'
    run = opened({"b.txt": "one\ntwo\n"}, EDIT, checks=[check])
    context.open_run(run.id, "checks")
    canvas = inline(window, ChecksTab).log.canvas
    until(lambda: canvas.names and canvas.line(1))
    at = QPoint(round(14 + canvas._shape(canvas.line(0)).x_of(len(canvas.line(0).text) - 11)), 12)
    QTest.mouseClick(canvas.viewport(), Qt.MouseButton.LeftButton, pos=at)
    view = inline(window, FilesTab).editor.view
    until(lambda: view.textCursor().block().text() == "two" and QApplication.focusWidget() is view)
    context.open_run(run.id, "checks")
    until(canvas.isVisible)
    press(canvas, "Return")
    until(lambda: inline(window, Tabs).current == "diff")


def test_a_finding_in_a_file_that_the_run_left_alone_opens_there(opened, yard, window, context):
    answer = "{{marker}} FINDING: b.txt:2 | major | It calls this.\n{{marker}} REJECT: No"
    yard.reviewer(rule(MARKER, {"say": answer}))
    context.open_run(opened({"b.txt": "one\ntwo\n"}, EDIT, attempts=1).id, "review")
    click(window, "b.txt:2")
    says(tab := inline(window, FilesTab), "It calls this.")
    assert tab.editor.view.line == 2


def test_a_message_links_to_files_however_it_names_them(qapp):
    names = Names(["Makefile", "web/[id].tsx", "src/a.py", "my notes.md", "src/b.py"], "/f")
    said = (
        "😀 See `Makefile`, `web/[id].tsx:3`, /f/src/a.py:7, [notes](/f/my%20notes.md#L2), "
        "[b.py](https://example.org/b.py) and `os.path`."
    )
    links = file_links(link_paths(markdown_document(said), names))
    assert links == ["Makefile", "web/[id].tsx:3", "src/a.py:7", "my notes.md:2"]
