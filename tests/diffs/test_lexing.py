import pytest

from forkyard.diffs import reader
from forkyard.diffs.colour import lexing
from forkyard.diffs.colour.languages import lexer_for
from forkyard.diffs.colour.syntax import Passage, Syntax
from tests.support.diffs import change


def passage_of(repo, name, content, number):
    [file] = reader.contents(change(repo, {}, {name: content})).files
    return Passage(file.new, [(number, 0, content.splitlines()[number - 1])])


def coloured(passage, colouring):
    [(_, _, text)], [flat] = passage.lines, colouring.spans
    return {text[flat[at] : flat[at + 1]]: flat[at + 2] for at in range(0, len(flat), 3)}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_line_inside_a_docstring_is_a_string_once_the_file_is_lexed(repo, ending):
    content = '\ufeff"""Start 😀\n\nreturn 1 if ready\n"""\n'.replace("\n", ending)
    passage = passage_of(repo, f"a{len(ending)}.py", content, 3)
    [guess], [exact] = lexing.guess([passage]), lexing.settle(str(repo), [passage], 60)
    assert coloured(passage, guess)["return"] == Syntax.KEYWORD and not guess.exact
    assert coloured(passage, exact) == {"return 1 if ready": Syntax.STRING} and exact.exact


def test_lexing_stops_at_its_deadline_and_goes_on_from_there(repo):
    passage = passage_of(repo, "long.py", "x = 1\n" * 500, 500)
    assert lexing.settle(str(repo), [passage], 0) == [None]
    assert coloured(passage, *lexing.settle(str(repo), [passage], 60))["1"] == Syntax.CONSTANT


@pytest.mark.parametrize(
    ("path", "language"),
    [
        ("lib/tool.pl", "Perl"),
        ("App.fs", "F#"),
        ("schema.sql", "SQL"),
        ("SETUP.PY", "Python"),
        ("types.d.ts", "TypeScript"),
        ("ops/Dockerfile.dev", "Docker"),
        ("CMakeLists.txt", "CMake"),
        ("notes.txt", None),
        ("LICENSE", None),
        ("*", None),
    ],
)
def test_the_language_follows_from_the_name(path, language):
    assert getattr(lexer_for(path), "name", None) == language
