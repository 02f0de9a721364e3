"""Which files and lines get a probe, and which."""

import pytest

from forkyard.diffs.colour.languages import lexer_for
from forkyard.diffs.patches import Edit
from forkyard.evidence.choosing import Source, choose_probes, harmless_edit
from forkyard.evidence.roles import Role, role_of


def new_file(path, text):
    return Source(path, lexer_for(path), "", text, [Edit(1, 0, 1, text.count("\n"))])


def edited(old, new):
    return Source("a.py", lexer_for("a.py"), old, new, [Edit(1, 1, 1, 1)])


def spoiled(*sources):
    return [probe.source.spoiled([probe.spoil]) for probe in choose_probes(sources)]


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        (
            "a.py",
            'x = "a == b" if a is not b else c  # a < b',
            'x = "a == b" if a is b else c  # a < b',
        ),
        ("a.py", "if ready(a, b):", "if not ready(a, b):"),
        ("a.py", "if a in b:", "if not (a in b):"),
        (
            "a.py",
            "def f(a) -> list[int]:\n    save(a,\n         b)",
            "def f(a) -> list[int]:\n    pass",
        ),
        ("a.py", "LIMIT: int = 4", "LIMIT: int = 5"),
        ("a.py", "x = a < b\r\ny()\r", "x = a >= b\r\ny()\r"),
        ("a.js", "const f = (a) => a === b;", "const f = (a) => a !== b;"),
        ("a.js", "if (!ready) {", "if (ready) {"),
        (
            "a.ts",
            "const a: Map<string, B> = make<B>(true);",
            "const a: Map<string, B> = make<B>(false);",
        ),
        ("a.go", "if v, ok := m[k]; ok {", "if v, ok := m[k]; !ok {"),
        ("a.go", "x := <-c + *p", None),
        (
            "a.rs",
            "fn f<T: A + B>(a: T) -> Vec<T> { a * b }",
            "fn f<T: A + B>(a: T) -> Vec<T> { a + b }",
        ),
        ("a.rb", "@open = a && b", "@open = a || b"),
        ("a.hs", "f a b = a <= b -- a > b", "f a b = a > b -- a > b"),
    ],
)
def test_a_lines_first_probe(path, before, after):
    assert spoiled(new_file(path, f"{before}\n"))[:1] == ([f"{after}\n"] if after else [])


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", 'from a import (\n    b,\n)\n"""a == b\nc = 1"""\n# x = 1'),
        ("a.py", 'if n > 1:\n    log.info(\n        "%d", n + 1\n    )'),
        ("a.py", "if TYPE_CHECKING:\n    X = 1\ndef f(\n    a: Literal[1],\n) -> None: ..."),
        ("a.py", "raise_it(x == 1)  # pragma: no cover"),
        ("a.ts", "interface A {\n  b: true;\n}\nconsole.log(a + 1);\nconst c = require('c');"),
        ("a.go", 'import (\n\t"fmt"\n)\nmu.Lock()\nlog.Printf("%d", 1)'),
        ("a.rs", "#[cfg(test)]\nmod tests {\n    fn t() {\n        check(a == 1);\n    }\n}"),
    ],
)
def test_what_nobody_wants_a_test_for_gets_no_probe(path, text):
    assert not spoiled(new_file(path, f"{text}\n"))


def test_a_guard_on_one_line_is_removed_too():
    assert spoiled(new_file("a.js", "if (a === b) return;\n"))[1] == ""


def test_a_hunk_is_put_back_unless_only_its_types_or_layout_changed():
    assert "x = f(a)\n" in spoiled(edited("x = f(a)\n", "x = g(a)\n"))
    assert not spoiled(edited("x = f(a,'b')\n", 'x: list[int] = f(a, "b")\n'))


def test_the_first_probes_cover_every_file_and_the_length_of_each():
    long, short = new_file("a.py", "x = a < 1\n" * 8), new_file("b.py", "y = b < 1\n")
    first = [(probe.source.path, probe.line) for probe in choose_probes([long, short])[:4]]
    assert first == [("a.py", 1), ("b.py", 1), ("a.py", 5), ("a.py", 3)]


@pytest.mark.parametrize(("path", "mark"), [("a.py", "#"), ("a.go", "//"), ("a.lua", "--")])
def test_the_harmless_edit_is_a_comment(path, mark):
    source = new_file(path, "  x = 1\n")
    assert source.spoiled([harmless_edit(source)]) == f"  {mark} A harmless edit.\n  x = 1\n"


def test_files_have_their_roles():
    roles = {
        Role.KEPT: "tests/util.py a_test.go test.js b.spec.ts README.md Cargo.lock package.json "
        "check.sh .github/ci.yml examples/a.rs",
        Role.CODE: "src/com/example/A.java latest/a.py b.sh a.vue",
        Role.DATA: "prices.json a.css",
        Role.COMPANION: "a.txt a.d.ts",
    }
    for role, paths in roles.items():
        for path in paths.split():
            assert (
                role_of(path, is_generated=False, commands=["sh check.sh", "lint b.sh"]) == role
            ), path
