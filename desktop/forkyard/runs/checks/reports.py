"""The files that a check writes besides its log: JUnit XML, and coverage."""

import os
import stat
from contextlib import suppress
from json import detect_encoding
from pathlib import Path
from xml.parsers import expat

from forkyard.forks.workspace import Workspace
from forkyard.hosts.files import is_behind_link, mode_of
from forkyard.settings.schema import Check
from forkyard.system.errors import ForkyardError, explain
from forkyard.system.text import byte_size, first_line, storable

REPORT_LIMIT = 20_000_000
MOST_NAMED = 100
_MOST_ELEMENTS, _DEEPEST = 1_000_000, 100
_NOT_XML = (expat.ExpatError, SyntaxError, ValueError, LookupError)


class ReportError(ForkyardError):
    """Says what is wrong, in words that can follow the file's name."""


def coverage_beside(log: Path) -> Path:
    return log.with_suffix(".coverage")


def clear_reports(check: Check, workspace: Workspace) -> None:
    """Delete reports that an earlier check or the author left, or they would pass for new."""
    for path in filter(None, (check.report, check.coverage)):
        is_tracked = workspace.git.maybe("ls-files", "--", f":(literal){path}")
        is_inside = not (workspace.fork.is_on_disk and is_behind_link(workspace.path, path))
        if is_inside and not is_tracked:
            with suppress(ReportError):  # Only a plain file is deleted.
                _read(workspace, path, 0)
                workspace.files.delete(f"{workspace.path}/{path}")


def collect_reports(
    check: Check, workspace: Workspace, log: Path, *, passed: bool
) -> tuple[list[str], list[str]]:
    """Keeps the coverage beside the log. Returns the failed tests, and what could not be read."""
    failed, problems = [], []
    for path, is_junit in ((check.report, True), (check.coverage if passed else None, False)):
        try:
            if path and is_junit:
                failed = failed_tests(_whole(workspace, path))
            elif path:
                content = _whole(workspace, path)
                lines_in(content)
                coverage_beside(log).write_bytes(content)
        except ReportError as error:
            problems.append(f"The check “{check.name}” should write {path}, but {error}")
    return failed, problems


def failed_tests(content: bytes) -> list[str]:
    from junitparser import JUnitXml, JUnitXmlError

    try:
        _check_xml(content)
        cases = [case for suite in JUnitXml.fromstring(content) for case in suite]
    except (*_NOT_XML, JUnitXmlError) as error:
        raise ReportError(f"it is not JUnit XML: {error}") from None
    names = [
        storable(first_line(".".join(filter(None, (case.classname, case.name))), 200) or "unnamed")
        for case in cases
        if case.is_failure or case.is_error
    ]
    more = [f"and {len(names) - MOST_NAMED:,} more"] if len(names) > MOST_NAMED else []
    return [*names[:MOST_NAMED], *more]


def lines_in(content: bytes) -> list[tuple[list[str], dict[int, bool]]]:
    """For each file of an LCOV or Cobertura report: its possible names, and which lines ran."""
    text = content.decode(detect_encoding(content), errors="replace")
    try:
        return _lcov(text) if "end_of_record" in text and text.lstrip()[0] != "<" else _xml(content)
    except _NOT_XML as error:
        raise ReportError(f"it is neither LCOV nor Cobertura XML: {error}") from None


def _lcov(text: str) -> list[tuple[list[str], dict[int, bool]]]:
    from lcov_cobertura import LcovCobertura

    files = []
    # A record at a time: the library rewrites names, and keeps only a file's last record.
    for record in text.split("end_of_record"):
        wanted = [line.strip() for line in record.split("\n") if line.startswith(("SF:", "DA:"))]
        if not wanted:
            continue
        parsed = LcovCobertura("\n".join(["SF:file", *wanted[1:], "end_of_record"])).parse()
        lines = parsed["packages"][""]["classes"]["file"]["lines"]
        files.append(([wanted[0][3:]], {n: float(line["hits"]) != 0 for n, line in lines.items()}))
    return files


def _xml(content: bytes) -> list[tuple[list[str], dict[int, bool]]]:
    from xml.etree.ElementTree import fromstring

    _check_xml(content)
    root = fromstring(content)
    if root.tag != "coverage" or root.find("packages") is None:
        raise ValueError("it has no <coverage> with <packages>")
    roots = [(source.text or "").strip() or "." for source in root.iter("source")]
    return [
        (
            [*(os.path.join(start, name) for start in roots), name],
            {int(n.attrib["number"]): float(n.attrib["hits"]) != 0 for n in each.iter("line")},
        )
        for each in root.iter("class")
        for name in [each.attrib["filename"]]
    ]


def _check_xml(content: bytes) -> None:
    """Refuses XML whose tree would take many times the memory of its file."""
    count = depth = 0

    def start(*_: object) -> None:
        nonlocal count, depth
        count, depth = count + 1, depth + 1
        if count > _MOST_ELEMENTS:
            raise ReportError(f"it is over the limit of {_MOST_ELEMENTS:,} elements.")
        if depth > _DEEPEST:
            raise ReportError(f"it is nested over {_DEEPEST} deep.")

    def end(_: str) -> None:
        nonlocal depth
        depth -= 1

    def refuse(*_: object) -> None:
        raise ReportError("it declares entities or attributes of its own.")

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.EntityDeclHandler = parser.AttlistDeclHandler = refuse
    parser.Parse(content, True)


def _whole(workspace: Workspace, path: str) -> bytes:
    if len(content := _read(workspace, path, REPORT_LIMIT + 1)) > REPORT_LIMIT:
        raise ReportError(f"it is over the limit of {byte_size(REPORT_LIMIT)}.")
    return content


def _read(workspace: Workspace, path: str, most: int) -> bytes:
    """A link could lead out of the sandbox, and a pipe would never end."""
    full, absent = f"{workspace.path}/{path}", ReportError("there is no such plain file.")
    try:
        if not workspace.fork.is_on_disk:
            script = ["sh", "-c", f'test -f "$0" && head -c {max(most, 1)} "$0"', full]
            if (done := workspace.host.run(script, cwd=workspace.path, timeout=60)).exit_code:
                raise absent
            return done.stdout
        if is_behind_link(workspace.path, path) or not stat.S_ISREG(mode_of(full)):
            raise absent
        with open(full, "rb") as file:
            return file.read(most)
    except (FileNotFoundError, NotADirectoryError):
        raise absent from None
    except OSError as error:
        raise ReportError(f"it cannot be read: {explain(error)}") from None
