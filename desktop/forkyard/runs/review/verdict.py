"""Reads a reviewer's answer. Only the marker line decides."""

import re
import secrets
from dataclasses import dataclass

from forkyard.runs.events import Decision, Finding
from forkyard.system.text import first_line

_EMPHASIS = "*_` \t\r"
_DECISIONS: dict[str, Decision] = {"REJECT": "reject", "ESCALATE": "escalate"}
_WORD = re.compile(r"(REJECT|ESCALATE|FINDING|READ|SUBJECT|BODY)[*_`]*(?::[*_]*(.*))?", re.DOTALL)
_PLACE = re.compile(r"(.+?):(\d{1,9})(?:[-:]\d+)?")


@dataclass(frozen=True)
class Verdict:
    decision: Decision | None  # None unless exactly one line gave one.
    reason: str
    findings: tuple[Finding, ...]
    message: str = ""  # For the commit. Empty without a subject.
    guide: tuple[tuple[str, str], ...] = ()


def new_marker() -> str:
    """Made after the freeze, so that nothing in the change can hold it."""
    return f"VERDICT-{secrets.token_hex(8)}:"


def read_verdict(answer: str, marker: str) -> Verdict:
    start = re.compile(rf"{re.escape(marker.removesuffix(':'))}[*_`]*:(.*)", re.DOTALL)
    findings: list[Finding] = []
    guide: dict[str, str] = {}
    proposed: dict[str, list[str]] = {"SUBJECT": [], "BODY": []}
    verdicts: list[tuple[Decision | None, str]] = []
    for line in answer.split("\n"):
        if not (marked := start.match(line.lstrip(_EMPHASIS))):
            continue
        rest = marked[1].lstrip(_EMPHASIS).rstrip("* \t\r")
        word = _WORD.fullmatch(rest)
        text = (word[2] or "").strip() if word else ""
        if word and word[1] == "FINDING":
            findings.append(_finding(text))
        elif word and word[1] == "READ":
            path, _, sentence = text.partition("|")
            guide.setdefault(path.strip(" `").removeprefix("./"), first_line(sentence.strip(), 300))
        elif word and word[1] in proposed:
            proposed[word[1]].append(text)
        elif word:
            verdicts.append((_DECISIONS[word[1]], text or "No reason was given."))
        else:
            verdicts.append(("approve" if rest.rstrip(f".{_EMPHASIS}") == "APPROVE" else None, ""))
    decision, reason = verdicts[0] if len(verdicts) == 1 else (None, "")
    subject, body = "".join(proposed["SUBJECT"][-1:]), "\n".join(proposed["BODY"])
    message = f"{subject}\n\n{body}".strip() if subject else ""
    return Verdict(decision, reason, tuple(findings), message, tuple(guide.items()))


def _finding(text: str) -> Finding:
    parts = [part.strip() for part in text.split("|", 2)]
    if len(parts) < 3:
        return Finding(path=None, line=None, severity="note", text=text)
    place, severity, said = parts
    found = _PLACE.fullmatch(place := place.strip("`"))
    return Finding(
        path=(found[1] if found else place).removeprefix("./") or None,
        line=int(found[2]) if found else None,
        severity=severity.lower() or "note",
        text=said,
    )
