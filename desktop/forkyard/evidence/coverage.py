"""The added lines that never ran, by the checks' coverage reports."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from forkyard.evidence.choosing import Source, new_lines
from forkyard.evidence.wording import NEVER_RAN
from forkyard.forks.records import Fork
from forkyard.hosts.files import folders_of
from forkyard.hosts.git import Git
from forkyard.runs.checks.reports import coverage_beside, lines_in
from forkyard.runs.events.probes import Unnoticed
from forkyard.runs.history import CheckRun
from forkyard.system.text import storable

MOST_LINES = 1000


def lines_never_run(
    git: Git, tree: str, sources: Sequence[Source], results: Sequence[CheckRun], fork: Fork
) -> list[Unnoticed]:
    """A line that no report lists is left to the probes."""
    reports = [result for result in results if coverage_beside(result.log).exists()]
    tracked = set(git.fields("ls-tree", "-r", "-z", "--name-only", tree)) if reports else set()
    ran: dict[tuple[str | None, int], bool] = defaultdict(bool)
    for result in reports:
        for names, lines in lines_in(coverage_beside(result.log).read_bytes()):
            path = file_named(names, fork.path, result.started.coverage or "", tracked)
            for number, has_run in lines.items():
                ran[path, number] |= has_run
    numbers = new_lines(sources)
    found = [
        Unnoticed(
            path=storable(source.path),
            line=number,
            probe=NEVER_RAN,
            quote=storable(source.lines[number - 1].text),
        )
        for source in sources
        for number in numbers[source.path]
        if not ran.get((source.path, number), True)
    ]
    return sorted(found, key=lambda each: (each.path, each.line))[:MOST_LINES]


def file_named(names: Iterable[str], root: str, report: str, files: Collection[str]) -> str | None:
    """Which of the project's `files` a report means. `root` is where the check ran."""

    def candidates(name: str) -> Iterator[str]:
        if name.startswith(start := root.replace("\\", "/") + "/"):
            yield name.removeprefix(start)
        elif not (name.startswith("/") or name[1:2] == ":"):
            # A package's tool names files from the package, above its report.
            yield from (f"{folder}/{name}" for folder in reversed(folders_of(report)))
            yield name
            if "." in name.partition("/")[0].strip("."):  # Go starts with the module's address.
                yield from (name.removeprefix(f"{folder}/") for folder in folders_of(name))

    found = (posixpath.normpath(path) for n in names for path in candidates(n.replace("\\", "/")))
    return next((path for path in found if path in files), None)
