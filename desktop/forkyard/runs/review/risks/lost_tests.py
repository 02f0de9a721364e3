"""Tests that a change deletes, newly skips or leaves with no assertion. Moving one is no loss."""

import re
from collections import Counter
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import PurePosixPath

from forkyard.runs.review.changed_files import ChangedFile
from forkyard.runs.review.risks.assertions import asserts, helpers_in

_CODE = r"py|[cm]?[jt]sx?|go|rs|rb|java|kt|scala|cs|php|swift|exs|dart|lua|c|cc|cpp|sh|bash|bats"
_TEST_NAME = re.compile(
    rf"(?:test[_-].+|.+[._-](?:test|spec|cy)|.*[a-z\d]Tests?|Test[A-Z].*)\.(?:{_CODE})|tests\.py"
)
# A small project's whole suite, or else a script that starts the tests.
_LONE_NAME = re.compile(rf"tests?\.(?:{_CODE})")
_TEST_FOLDERS = {"test", "tests", "__tests__", "spec"}
_DEFINITION = re.compile(
    r"""^[ \t]*(?:
        (?:async[ ]+)?def[ ]+(test\w*)                                  # Python, Ruby
      | func[ ]+(?:\(.*?\)[ ]*)?([Tt]est\w+)                            # Go, Swift
      | (?:public[ ]+)?function[ ]+(test\w+)                            # PHP
      | (test_\w+)[ ]*\(\)[ ]*\{                                        # Shell
      | (?:[xf]?it|x?test|specify|@test)(?:\.\w+)*[ (]\s*["'`](.+?)["'`][ ]*(?:[,){]|do\b|$)
      | (?:\#\[(?:\w+::)?test\b|@(?:Parameterized)?Test\b|\[(?:Fact|Theory|Test|TestMethod)\b)
        (?s:.{0,300}?)\b(?:fn|fun|void|Task|func)[ ]+(\w+|`.+?`)        # Rust, Java, Kotlin, C#
      | TEST(?:_[FP]|_CASE)?\((.+?)\)                                   # C++
    )""",
    re.MULTILINE | re.VERBOSE,
)
_SKIP = re.compile(
    r"""\b(?:mark\.(?:skip|skipif|xfail)|pytest\.(?:skip|xfail|importorskip)|skipTest|SkipTest)\b
      | @(?:unittest\.)?(?:skip|skipIf|skipUnless|expectedFailure)\b | __test__[ ]*=[ ]*False
      | \b(?:it|test|describe|suite|context|this|t)\.(?:skip|skipIf|todo|fixme|failing)\b
      | ^[ \t]*(?:xit|xtest|xdescribe|xcontext|skip|pending)(?:[ (]+["'`]|[ ]*$) | \bskip:[ ]*true
      | \b[tb]\.Skip(?:f|Now)?\( | ^//go:build[ ]ignore | \#\[ignore\b | @(?:Disabled|Ignore)\b
      | \[Ignore\b | \bSkip[ ]*=[ ]*" | markTestSkipped | XCTSkip | GTEST_SKIP | \bDISABLED_""",
    re.MULTILINE | re.VERBOSE,
)
# Even on a new test, this skips all the others.
_ONLY = re.compile(r"^[ \t]*(?:(?:it|test|describe)\.only|fit|fdescribe)[ (]+[\"'`]", re.MULTILINE)
_DECORATOR = re.compile(r"^[ \t]*(?:@|#\[|\[[A-Z])", re.MULTILINE)
_SAME_TEST = 0.85
_MOST_COMPARED = 200


@dataclass(frozen=True)
class Test:
    path: str
    name: str
    source: str  # With its decorators.

    @property
    def body(self) -> list[str]:
        return re.findall(r"\w+|\S", self.source.replace(self.name, "", 1))


def is_test_file(path: str) -> bool:
    return bool(_TEST_NAME.fullmatch(PurePosixPath(path).name))


def is_lone_suite(path: str, text: str) -> bool:
    return bool(_LONE_NAME.fullmatch(PurePosixPath(path).name) and tests_in(path, text))


class LostTests:
    def __init__(self) -> None:
        self._old: list[Test] = []
        self._new: list[Test] = []
        self._texts: dict[str, tuple[str, str]] = {}

    def read(self, file: ChangedFile) -> None:
        if _may_hold_tests(file.path):
            old, new = self._texts[file.path] = file.texts
            self._old += tests_in(file.path, old)
            self._new += tests_in(file.path, new)

    def deleted(self) -> list[str]:
        gone, added = _unmatched(self._old, self._new), _unmatched(self._new, self._old)
        lost = []
        for number, test in enumerate(gone):
            candidates = added[:_MOST_COMPARED] if number < _MOST_COMPARED else []
            if successor := next((new for new in candidates if _succeeds(new, test)), None):
                added.remove(successor)
            else:
                lost.append(f"{test.name} in {test.path}")
        return [*self._deleted_scripts(), *lost]

    def skipping(self) -> list[str]:
        """The files with a new skip, other than on a new test."""
        names = {test.name for test in self._old}
        skips_before = Counter[str]()
        for test in self._old:
            skips_before[test.name] += _skips(test.source)
        paths = {
            test.path
            for test in self._new
            if test.name in names and _skips(test.source) > skips_before[test.name]
        }
        # What is left stands on a class, a group or the whole file.
        in_tests = Counter[str]()
        for tests, sign in ((self._new, 1), (self._old, -1)):
            for test in tests:
                in_tests[test.path] += sign * _skips(test.source)
        for path, (old, new) in self._texts.items():
            gained_only = len(_ONLY.findall(new)) > len(_ONLY.findall(old))
            if gained_only or (old and _skips(new) - _skips(old) > in_tests[path]):
                paths.add(path)
        return sorted(paths)

    def without_assertion(self) -> list[str]:
        """Of the tests that the change adds or edits."""
        before = {test.source.strip() for test in self._old}
        changed = [test for test in self._new if test.source.strip() not in before]
        helpers = {path: helpers_in(self._texts[path][1]) for path in {t.path for t in changed}}
        return [
            f"{test.name} in {test.path}"
            for test in changed
            if not asserts(test.source.replace(test.name, "", 1), helpers[test.path])
        ]

    def _deleted_scripts(self) -> list[str]:
        """Files that are one test as a whole, such as shell scripts."""
        with_tests = {test.path for test in self._old}
        arrived = {path: new for path, (old, new) in self._texts.items() if not old}
        names = {PurePosixPath(path).name for path in arrived}
        contents = {new for path, new in arrived.items() if is_test_file(path)}
        return [
            path
            for path, (old, new) in self._texts.items()
            if is_test_file(path) and path not in with_tests and old.strip() and not new.strip()
            if old not in contents and PurePosixPath(path).name not in names
        ]


def tests_in(path: str, text: str) -> list[Test]:
    found = list(_DEFINITION.finditer(text))
    tests, end = [], 0
    for match, following in zip(found, [*found[1:], None], strict=False):
        paragraph = max(text.rfind("\n\n", end, match.start()), end)
        decorator = _DECORATOR.search(text, paragraph, match.start())
        indent = len(match[0]) - len(match[0].lstrip())
        outside = re.compile(rf"\n[ \t]{{0,{indent}}}[^\s)\]{{}}]")
        limit = following.start() if following else len(text)
        after = outside.search(text, match.end(), limit)
        start, end = (decorator or match).start(), after.start() if after else limit
        tests.append(Test(path, next(filter(None, match.groups())), text[start:end]))
    return tests


def _may_hold_tests(path: str) -> bool:
    file = PurePosixPath(path)
    if is_test_file(path) or file.suffix == ".rs" or file.name == "conftest.py":
        return True
    if _LONE_NAME.fullmatch(file.name):
        return True
    # Python's and Go's runners go by a file's name alone.
    is_code = re.fullmatch(_CODE, file.suffix[1:]) and file.suffix not in (".py", ".go")
    return bool(is_code) and not _TEST_FOLDERS.isdisjoint(file.parts)


def _unmatched(tests: list[Test], others: list[Test]) -> list[Test]:
    """Those of `tests` that have no namesake in `others`, each of which is used once."""
    left = Counter(test.name for test in others)
    stayed = {(test.path, test.name) for test in others}
    unmatched = []
    for test in sorted(tests, key=lambda test: (test.path, test.name) not in stayed):
        left[test.name] -= 1
        if left[test.name] < 0:
            unmatched.append(test)
    return unmatched


def _succeeds(new: Test, old: Test) -> bool:
    if _skips(new.source) > _skips(old.source):
        return False
    alike = SequenceMatcher(None, old.body[:500], new.body[:500], autojunk=False)
    is_alike = alike.quick_ratio() >= _SAME_TEST and alike.ratio() >= _SAME_TEST
    return is_alike or new.name.startswith((f"{old.name}_", f"{old.name} "))


def _skips(text: str) -> int:
    return len(_SKIP.findall(text))
