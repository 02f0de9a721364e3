"""Evidence in words. It calls no line proven, and gives no score."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from forkyard.runs.events.probes import Probed, Unnoticed
from forkyard.runs.records import Run
from forkyard.system.text import listing, plural

if TYPE_CHECKING:
    from forkyard.runs.history import History

NEVER_RAN = "No test ran this, by the coverage report."
_MOST_LISTED = 50


def headline(found: Probed) -> str:
    """Such as "Tests fail without it · 2 lines unnoticed"."""
    whole = {True: "Tests fail without it", False: "Tests pass without it", None: ""}
    parts = [whole[found.fails_without_change]]
    if found.unnoticed:
        parts.append(f"{plural(len(found.unnoticed), 'line')} unnoticed")
    elif found.is_measured and found.probes > 1:
        parts.append("no unnoticed line found")
    if not any(parts):
        return "Not measured"
    words = " · ".join(filter(None, [*parts, "" if found.complete else "not all measured"]))
    return words[0].upper() + words[1:]


def explanation(found: Probed) -> str:
    """What was not measured, and why."""
    parts = []
    if found.remark:
        start = "Not all was measured" if found.probes or found.unnoticed else "Not measured"
        parts.append(f"{start}: {found.remark}")
    if found.probes and found.fails_without_change is None and 0 not in found.doubted:
        parts.append("Whether tests fail without it is not measured: they are in its source files.")
    if found.left_out:
        parts.append(f"Left out for failing on any edit: {listing(found.left_out)}.")
    return " ".join(parts)


def grouped(unnoticed: Sequence[Unnoticed]) -> list[list[Unnoticed]]:
    """Lines in a row that never ran are one finding."""
    groups: list[list[Unnoticed]] = []
    for each in unnoticed:
        last = groups[-1][-1] if groups else None
        is_next = last and (last.path, last.line + 1) == (each.path, each.line)
        if last and is_next and last.probe == each.probe == NEVER_RAN:
            groups[-1].append(each)
        else:
            groups.append([each])
    return groups


def finding_lines(found: Probed) -> list[str]:
    """Each is path:line, and what was tried."""
    groups, lines = grouped(found.unnoticed), []
    for first, *rest in groups[:_MOST_LISTED]:
        lines.append(
            f"{first.path}:{first.line}{f'-{rest[-1].line}' if rest else ''} {first.probe}"
        )
    more = len(groups) - _MOST_LISTED
    return [*lines, f"and {more:,} more"] if more > 0 else lines


def for_reviewer(found: Probed) -> str:
    parts = [
        "To see what the checks notice, they were run on copies of the change that were spoiled "
        "on purpose. A refactoring rightly passes without its change.",
        f"{headline(found)}. {explanation(found)}".strip(),
        *(f"- {line}" for line in finding_lines(found)),
    ]
    return "\n".join(parts)


def for_author(found: Probed) -> str:
    listed = "".join(f"\n- {line}" for line in finding_lines(found))
    return (
        f"The checks pass, but they do not notice when these lines of your change break:{listed}\n"
        "Add or strengthen tests so that each would fail one. Remove a line that is not needed."
    )


def request_for_test(first: Unnoticed) -> str:
    return f"{first.probe} Please add a test that fails when this is wrong."


def as_json(found: Probed | None) -> dict[str, Any]:
    lines = found.unnoticed if found and found.is_measured else None
    keys = {"path", "line", "probe"}
    return {
        "fails_without_change": found.fails_without_change if found else None,
        "unnoticed": None if lines is None else [each.model_dump(include=keys) for each in lines],
        "probes": found.probes if found else 0,
        "complete": bool(found and found.complete and found.has_source),
    }


def why_not_probe(run: Run, history: "History") -> str | None:
    if run.is_imported or not (run.files and run.fork_id):
        return "The run has no change to probe."
    if not history.probe_checks(run.tree):
        return "Probes need a change whose required checks have all passed."
    return None
