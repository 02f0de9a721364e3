"""Finding, searching, reading and rewriting the files of a tree."""

import asyncio
import codecs
import os

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from forkyard.diffs.files.finding import Index, best, find_files
from forkyard.diffs.files.places import Names, Place
from forkyard.diffs.files.reading import read_file
from forkyard.diffs.files.searching import MOST_HITS, Hit, search_files
from forkyard.diffs.files.text import text_of
from forkyard.hosts.git import Git, GitError
from forkyard.system.errors import BadInputError
from tests.support.fuzzing import made_of
from tests.support.repos import commit_files

PATHS = [
    "README.md",
    "app/models/user.py",
    "app/models/user_settings.py",
    "app/views/superuser.py",
    "app/views/index.js",
    "docs/my notes.md",
    "index.js",
    "lib/a/util.py",
    "lib/b/util.py",
    "test",
    "tests/test_user.py",
    "web/[id].tsx",
]


@pytest.mark.parametrize(
    ("typed", "first"),
    [
        ("user", ["app/models/user.py", "app/models/user_settings.py"]),
        ("usrset", ["app/models/user_settings.py"]),
        ("user test", ["tests/test_user.py"]),
        ("ReadMe", ["README.md"]),
        ("views\\index", ["app/views/index.js"]),
        ("./index.js", ["index.js", "app/views/index.js"]),
        ("[id]", ["web/[id].tsx"]),
    ],
)
def test_the_likeliest_file_comes_first(typed, first):
    assert best(Index(PATHS).ranks(typed))[: len(first)] == first


def test_a_changed_file_wins_a_tie_and_no_text_is_a_pattern():
    assert best(Index(PATHS, {"lib/b/util.py"}).ranks("util"))[0] == "lib/b/util.py"
    assert best(Index(PATHS, {"lib/b/util.py"}).ranks(""))[0] == "lib/b/util.py"
    assert best(Index(PATHS).ranks(".*^(")) == []


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("see app/models/user.py:12.", [("app/models/user.py:12", "app/models/user.py:12")]),
        ('File "/my forks/f/index.js", line 3, in x', [('index.js", line 3', "index.js:3")]),
        ("at f (file:///my forks/f/index.js:4:9)", [("index.js:4:9", "index.js:4")]),
        (
            "app\\views\\index.js(7,2): error",
            [("app\\views\\index.js(7,2", "app/views/index.js:7")],
        ),
        ("FAILED tests/test_user.py::test_a", [("tests/test_user.py", "tests/test_user.py")]),
        ("(superuser.py:5)", [("superuser.py:5", "app/views/superuser.py:5")]),
        ("util.py:1, /usr/lib/index.js:2, node_modules/x/index.js:3", []),
        ("../index.js /my forks/f/../g/index.js /my forks/f/user.py and a test", []),
    ],
)
def test_a_path_in_a_text_is_a_file_of_the_run_or_nothing(text, found):
    places = Names(PATHS, "/my forks/f").places_in(text)
    assert [(text[start:end], str(place)) for start, end, place in places] == found


def test_a_links_address_names_a_file():
    names = Names(PATHS, "/f")
    assert names.place("/f/docs/my notes.md#L4") == Place("docs/my notes.md", 4)
    assert names.place("file:///f/web/[id].tsx:2:1") == Place("web/[id].tsx", 2)
    assert names.place("https://example.org/index.js") is None


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (b"", "cp1252"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (codecs.BOM_UTF32_LE, "utf-32-le"),
    ],
)
@pytest.mark.parametrize("lines", ["café\r\n€\r\nend", "café\n€\r\nend\n", "café €"])
def test_an_edit_changes_no_other_byte(mark, encoding, lines):
    text = text_of(mark + lines.encode(encoding))
    assert text.shown.startswith("café") and not text.why_fixed
    assert text.edited(f"né {text.shown}") == mark + f"né {lines}".encode(encoding)


def test_with_mixed_endings_each_line_keeps_its_own_and_a_new_one_takes_its_neighbours():
    text = text_of(b"a\r\nb\nc\r\nd\ne")
    assert text.edited("a\nnew\nb\nC\ne\nf") == b"a\r\nnew\r\nb\nC\r\ne\nf"


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([b"a", b"\n", b"\r\n", b"\xe9", b"\x85"])), st.text("ab\n"))
def test_any_text_is_saved_as_typed_and_an_unedited_file_as_it_was(pieces, typed):
    text = text_of(content := b"".join(pieces))
    assert text.edited(text.shown) == content
    assert text_of(text.edited(typed)).shown == typed


def test_what_saving_would_spoil_is_refused():
    assert text_of(b"\x89PNG\0") is None
    assert "control characters" in text_of(b"a\rb\n").why_fixed
    assert "cut short" in text_of(b"x" * 10_001).why_fixed
    assert "over 1.0 MB" in text_of(b"x\n" * 500_001).why_fixed
    with pytest.raises(BadInputError, match="Line 2 has 日, which Latin-1 cannot hold"):
        text_of(b"caf\xe9\n").edited("café\n日")


def test_a_tree_is_searched_and_read_and_no_link_is_followed(repo, tmp_path):
    (tmp_path / "secret").write_text("needle")
    os.symlink(tmp_path / "secret", repo / "link")
    os.symlink(tmp_path, repo / "out")
    git = Git(repo)
    base = git.commit_of("HEAD")
    git.raw("config", "grep.column", "true")
    git.raw("config", "grep.patternType", "perl")
    files = {"odd:\nname": "x\n\t-e NEEDLE.*\n", "many": "hay\n" * 600, "blob": "\0needle"}
    commit_files(repo, files)
    tree = git.tree_of("HEAD")

    def search(text, tree=tree):
        return asyncio.run(search_files(str(repo), tree, text))

    assert search("needle") == search("-e needle.*") == [Hit("odd:\nname", 2, "-e NEEDLE.*")]
    assert len(search("hay")) == MOST_HITS + 1 and search("nowhere") == []
    with pytest.raises(GitError):
        search("hay", "0" * 40)
    assert find_files(str(repo), base, tree, "lnk", []) == ["link"]
    assert read_file(str(repo), tree, "link").content == os.fsencode(tmp_path / "secret")
    assert [read_file(str(repo), tree, path) for path in ("out/secret", "*")] == [None, None]
    for path in ("../secret", str(tmp_path / "secret"), ""):
        with pytest.raises(BadInputError, match="not a path inside"):
            read_file(str(repo), tree, path)


@given(
    made_of("a", "é", "\n", "\r\n", "\r", "\ufeff", "\x85", "😀", "\0"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"]),
)
@example("\ufeffa", "utf-8-sig")
def test_a_file_in_any_encoding_is_saved_as_it_was_or_cannot_be_edited(written, encoding):
    text = text_of(content := written.encode(encoding))
    assert not text or text.why_fixed or text.edited(text.shown) == content


@settings(max_examples=200)
@given(made_of("a", "b.py", "/f/", "./", "..", "#L", "file://", ", line ", *"/:1٣()\\ \n\0İ[^]"))
def test_any_text_names_only_files_that_there_are(text):
    names = Names(paths := ["a/b.py", "b.py"], "/f")
    assert (names.place(text) or Place("b.py")).path in paths
    for start, end, place in names.places_in(text):
        assert 0 <= start < end <= len(text) and place.path in paths
    assert {*best(Index(paths).ranks(text))} <= {*paths}
