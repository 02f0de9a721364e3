"""Which changes get a risk note, and that ordinary ones get none."""

import json

import pytest

from forkyard.hosts.git import Git
from forkyard.runs.review.risks.notes import find_risks
from forkyard.runs.start.request import checks_from
from tests.support.repos import commit_files, git, make_repo

TESTS = """import pytest


def test_add():
    assert add(1, 2) == 3


@pytest.mark.parametrize("n", [1, 2])
def test_double(n):
    result = double(n)
    assert result == n + n
"""
JS_TESTS = "describe('a', () => {\n  it('adds', () => {\n    expect(add(1)).toBe(2)\n  })\n})\n"
RUST = "fn f() {}\n\n#[test]\nfn it_works() {\n    f();\n}\n"
PYPROJECT = '[project]\ndependencies = ["a"]\n[tool.pytest.ini_options]\naddopts = "-q"\n'
SCRIPTS = {"test": "npm run unit", "unit": "jest", "start": "node app.js"}
KEY = "sk-ant-api03-" + "MadeUp0" * 13
FILES = {
    "check.sh": 'set -e\n"$(dirname "$0")/ci/inner.sh"\nuv run pytest -q tests/test_a.py\n',
    "ci/inner.sh": "#!/bin/sh\nmake lint\n",
    "ci/lint.py": "print()\n",
    "ci/deploy.sh": "echo\n",
    "Makefile": "PY = python3\nlint: style\nstyle:\n\t@$(PY) ci/lint.py\n"
    "deploy:\n\tsh ci/deploy.sh\n",
    "app.py": "x = 1\n",
    "old.py": f"KEY = '{KEY}1'\n",
    "pyproject.toml": PYPROJECT,
    "tests/test_a.py": TESTS,
    "tests/test_b.sh": "exit 0\n",
    "tests/data.json": "{}",
    "web/package.json": json.dumps({"scripts": SCRIPTS}),
    "web/a.test.js": JS_TESTS,
    "src/lib.rs": RUST,
    "test.py": "def test_lone():\n    assert lone()\n",
    "test.js": "require('./web/a.test.js')\n",
}
CHECKS = checks_from(
    ["sh check.sh", "cd web && npm test", "ruff check app.py", "python test.py; node test.js"]
)


def package(**changes):
    return {"web/package.json": json.dumps({"scripts": SCRIPTS} | changes)}


def edited_tests(old, new):
    return {"tests/test_a.py": TESTS.replace(old, new)}


ORDINARY = {
    "source": {"app.py": "token = read_token_from_file(path)\npassword = 'hunter2'\n"},
    "docs": {"README.md": "Set API_KEY=your-key-here, such as AKIAIOSFODNN7EXAMPLE.\n"},
    "an edited test": edited_tests("== 3", "== 3, 'sum'"),
    "a renamed test": edited_tests("test_add", "test_sum"),
    "a new test that skips on Windows": {
        "tests/test_a.py": f"{TESTS}\n\n@pytest.mark.skipif(WIN)\ndef test_ln():\n    assert l()\n"
    },
    "moved tests": {"tests/test_a.py": None, "tests/unit/test_math.py": TESTS},
    "a moved test script": {"tests/test_b.sh": None, "tests/test_c.sh": "exit 0\n"},
    "a new test in test.py": {"test.py": f"{FILES['test.py']}def test_more():\n    assert m()\n"},
    "a fixture": {"tests/conftest.py": "import pytest\n@pytest.fixture\ndef db():\n    return 1\n"},
    "a Python dependency": {"pyproject.toml": PYPROJECT.replace('["a"]', '["a", "b"]')},
    "an npm dependency": package(dependencies={"left-pad": "1"})
    | {"web/package-lock.json": '{"integrity": "sha512-a1B2c3D4e5F6g7H8i9J0k1L2m3N4"}'},
    "scripts that no check uses": package(scripts=SCRIPTS | {"start": "vite"})
    | {"ci/deploy.sh": "echo 2\n"},
    "deleted source and test data": {"app.py": None, "tests/data.json": None},
    "a moved key": {"old.py": None, "new.py": FILES["old.py"]},
    "an image": {"logo.png": b"\x89PNG\0\1\2" * 1000},
}
RISKY = [
    ({"check.sh": "exit 0\n"}, "check_changed", "check.sh"),
    ({"ci/inner.sh": "true\n"}, "check_changed", "ci/inner.sh"),
    ({"Makefile": "lint:\n"}, "check_changed", "Makefile"),
    ({"ci/lint.py": ""}, "check_changed", "ci/lint.py"),
    ({"pyproject.toml": PYPROJECT.replace("-q", "--co")}, "check_changed", "pyproject.toml"),
    ({"conftest.py": "collect_ignore = ['tests']\n"}, "check_changed", "conftest.py"),
    ({"ruff.toml": "exclude = ['*']\n"}, "check_changed", "ruff.toml"),
    (package(scripts=SCRIPTS | {"unit": "true"}), "check_changed", "web/package.json"),
    ({"web/jest.config.js": "x"}, "check_changed", "web/jest.config.js"),
    ({"test.js": "\n"}, "check_changed", "test.js"),
    ({"test.py": "pass\n"}, "test_removed", "test_lone"),
    ({"tests/test_b.sh": None}, "test_removed", "tests/test_b.sh"),
    ({"tests/test_a.py": None, "tests/off.py": TESTS}, "test_removed", "test_add"),
    (edited_tests("def test_add", "def off_add"), "test_removed", "test_add"),
    (
        edited_tests("test_add():\n    assert add(1, 2) == 3", "test_x(): pass"),
        "test_removed",
        "add",
    ),
    (edited_tests("def test_add", "@pytest.mark.skip\ndef test_add"), "test_removed", "skip"),
    (edited_tests("pytest\n\n", "pytest\npytestmark = pytest.mark.skip\n"), "test_removed", "skip"),
    ({"web/a.test.js": JS_TESTS.replace("it(", "it.skip(")}, "test_removed", "skip"),
    ({"web/a.test.js": JS_TESTS.replace("describe", "xdescribe")}, "test_removed", "skip"),
    ({"src/lib.rs": RUST.replace("#[test]", "#[test]\n#[ignore]")}, "test_removed", "skip"),
    ({"src/lib.rs": "fn f() {}\n"}, "test_removed", "it_works"),
    ({"conf.py": f"\0\nKEY = '{KEY}'\n"}, "secret", "conf.py:2"),
    ({"a.ps1": f"$key = '{KEY}'".encode("utf-16")}, "secret", "a.ps1:1"),
    ({"db.yml": "password: q8Zr2Lm9Xw4Tb7Kd1Vn6Hs\n"}, "secret", "db.yml:1"),
    ({"big.bin": bytes(5_000_001)}, "large_file", "big.bin (5.0 MB)"),
    ({f"many/{n}": "" for n in range(1001)}, "many_files", "1,000"),
]


@pytest.fixture
def risks(tmp_path):
    repo = make_repo(tmp_path / "risky", FILES)
    base = git(repo, "rev-parse", "HEAD")

    def of(change):
        git(repo, "reset", "-q", "--hard", base)
        for name in change:
            (repo / name).unlink(missing_ok=True)
        commit = commit_files(repo, {k: v for k, v in change.items() if v is not None})
        return find_risks(Git(repo), base, commit, CHECKS)

    return of


def test_ordinary_changes_get_no_note(risks):
    assert {name: found for name, change in ORDINARY.items() if (found := risks(change))} == {}


@pytest.mark.parametrize(
    ("path", "test", "assertion", "nothing"),
    [
        ("test_n.py", "def test_new():\n    # assert\n    {}\n", "assert f()", "expected = f()"),
        ("test_n.py", "def same(a):\n    assert a\n\ndef test_new():\n    {}\n", "same(1)", "f(1)"),
        ("n.test.js", "test('test_new', function (t) {{\n  {}\n}})\n", "t.is(f(), 1)", "t.pass()"),
        ("n_test.go", "func Test_new(t *testing.T) {{\n\t{}\n}}\n", "same(t, 1)", 't.Log("fail")'),
        ("src/n.rs", "#[test]\nfn test_new() {{\n    {}\n}}\n", "assert_eq!(f(), 1);", "f();"),
    ],
)
def test_a_new_test_with_no_assertion_gets_a_plain_note(risks, path, test, assertion, nothing):
    assert risks({path: test.format(assertion)}) == []
    [note] = risks({path: test.format(nothing)})
    assert not note.risk and note.text.endswith(f"est_new in {path}.")


def test_each_risk_gets_one_note_that_names_it(risks):
    for change, kind, named in RISKY:
        found = [note for note in risks(change) if note.risk]
        assert [note.kind for note in found] == [kind], (named, found)
        assert named in found[0].text
        assert KEY not in found[0].text
