"""What a changed file is to the probes, by its name."""

import re
from collections.abc import Iterable
from enum import Enum, auto
from pathlib import PurePosixPath

from forkyard.diffs.colour.languages import lexer_for
from forkyard.forks.create.validity import is_manifest
from forkyard.runs.review.risks.lost_tests import is_test_file


class Role(Enum):
    KEPT = auto()  # Tests, docs, manifests and tools' settings: no probe touches them.
    COMPANION = auto()  # Generated, or in no known language: put back together with the source.
    DATA = auto()  # Source without statements.
    CODE = auto()


_KEPT_FOLDER = re.compile(
    r"(\w+[._-])?tests?|test[_-]?(data|utils?|helpers?)|specs?|e2e|fixtures|__\w+__"
    r"|\..+",
    re.IGNORECASE,
)
_KEPT_AT_THE_TOP = re.compile(r"(docs?|examples?|bench(es|marks?)?)/", re.IGNORECASE)
_KEPT_NAME = re.compile(
    r"(tests?|conftest|noxfile|bench(mark)?s?|(tox|pytest|mypy))\.\w+|tsconfig.*\.json|\..+"
    r"|.+\.(config|stories|snap|golden)(\.\w+)?|(test_.+|.+_(test|spec))\.\w+",
    re.IGNORECASE,
)
_STARTS = r"(^|[;&|] *|\b(sh|bash|python3?|node|ruby|perl|php) +(-\w+ +)*)(\./)?"
_DECLARATIONS = (".d.ts", ".d.mts", ".d.cts", ".pyi")
# Pygments keeps each family of lexers in a module.
_PROSE = {"markup", "textfmts", "diff", "special"}
_WITHOUT_STATEMENTS = {"data", "configs", "css", "html", "templates", "make", "installers"}
_WITH_SCRIPTS = (".vue", ".svelte", ".astro")


def role_of(path: str, *, is_generated: bool, commands: Iterable[str]) -> Role:
    """A file that a check's command starts, such as check.sh, belongs to the tests."""
    file = PurePosixPath(path)
    lexer = lexer_for(path)
    family = type(lexer).__module__.rpartition(".")[2]
    started = re.compile(rf"{_STARTS}{re.escape(path)}(\s|$)")
    if (
        is_test_file(path)
        or is_manifest(path)
        or family in _PROSE
        or _KEPT_AT_THE_TOP.match(path)
        or _KEPT_NAME.fullmatch(file.name)
        or any(map(_KEPT_FOLDER.fullmatch, file.parent.parts))
        or any(map(started.search, commands))
    ):
        return Role.KEPT
    if is_generated or not lexer or path.endswith(_DECLARATIONS):
        return Role.COMPANION
    has_statements = family not in _WITHOUT_STATEMENTS or path.endswith(_WITH_SCRIPTS)
    return Role.CODE if has_statements else Role.DATA
