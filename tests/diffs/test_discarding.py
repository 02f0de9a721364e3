import random

import pytest

from forkyard.diffs.discarding import hunk_at, lines_between
from forkyard.diffs.document import read_document
from forkyard.diffs.layout.sheet import Sheet
from forkyard.diffs.model import Comparison, Kind, View
from tests.support.diffs import HEIGHTS
from tests.support.repos import commit_files, git

ENDINGS = ("\n", "\r\n")


def sheet_of(repo, old, new, **choices):
    commits = []
    for content in (old, new):
        commit_files(repo, {"a.txt": content})
        commits.append(git(repo, "rev-parse", "HEAD"))
    comparison = Comparison(str(repo), *commits)
    return Sheet(read_document(comparison), View(comparison, HEIGHTS, **choices))


@pytest.mark.parametrize("seed", range(12))
def test_discarding_every_line_gives_the_old_file_back(repo, seed):
    chance = random.Random(seed)
    lines = [f"{n}{chance.choice(['', ' ' + 'x' * 70])}{chance.choice(ENDINGS)}" for n in range(40)]
    kept = [chance.choice([line] * 6 + ["", f"new {line}", f"{line}more\n"]) for line in lines]
    old, new = ("".join(each) + chance.choice(["", "last"]) for each in (lines, ["first\n", *kept]))
    sheet = sheet_of(repo, old.encode(), new.encode(), split=seed % 2 == 0, wrap=30 * (seed % 3))
    assert lines_between(sheet, 0, sheet.tops[-1]).content == old.encode()


def test_a_restored_last_line_does_not_run_into_the_next(repo):
    sheet = sheet_of(repo, "a\nb", "a\nc\n")
    removed = next(row for row in sheet.rows(0, 500) if row.kind is Kind.CHANGED)
    assert lines_between(sheet, removed.y, removed.y).content == b"a\nb\nc\n"
    assert hunk_at(sheet, removed.y).content == b"a\nb" and hunk_at(sheet, 0).content is None
