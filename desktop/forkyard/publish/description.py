"""A pull request's text: the repository's template, with the change and its gate filled in."""

import re

from forkyard.evidence.wording import explanation, finding_lines, headline
from forkyard.hosts.git import Git
from forkyard.runs.history import History
from forkyard.runs.prompts import result_of
from forkyard.runs.records import Run
from forkyard.runs.status import ME, RunStatus
from forkyard.system.files import decode_text
from forkyard.system.text import first_line, printable

PART_LIMIT = 20_000  # Each of three. GitHub takes 65,536 characters.
_TEMPLATE = re.compile(
    r"((\.github|\.gitea|\.forgejo|docs)/)?pull_request_template(\.md|\.txt|/[^/]+\.md)?"
    r"|\.gitlab/merge_request_templates/[^/]+\.md",
    re.IGNORECASE,
)
_HEADING = r"^(?:#{1,6} |\*\*)[^\n]*(?:%s)[^\n]*\n(?:\s*<!--.*?-->[^\S\n]*\n?)*"
_ABOUT_CHANGE = "descri|summary|what|change|overview|purpose|motivation"
_ABOUT_GATE = "test|verif"
_BLANK_ISSUE = r"\b(close[sd]?|fix(?:e[sd])?|resolve[sd]?):? #(?!\d)(?: ?[(<\[].*?[)>\]])?"


def template_in(git: Git, commit: str) -> str:
    """Of several in a folder, only the one named default: a forge would let the user choose."""
    folders = (".github", ".gitea", ".forgejo", ".gitlab", "docs", "PULL_REQUEST_TEMPLATE")
    paths = git.fields("ls-tree", "-z", "--name-only", commit)
    paths += git.fields("ls-tree", "-r", "-z", "--name-only", commit, "--", *folders)
    found = [path for path in paths if _TEMPLATE.fullmatch(path) and path not in folders]
    in_folder = [path for path in found if re.search("templates?/", path, re.IGNORECASE)]
    chosen = [path for path in found if path not in in_folder]
    chosen += [p for p in in_folder if len(in_folder) == 1 or p.lower().endswith("/default.md")]
    if not chosen:
        return ""
    text = decode_text(git.attempt("cat-file", "blob", f"{commit}:{chosen[0]}").stdout, "replace")
    return re.sub(r"\A---\n.*?\n---\n", "", printable(text), flags=re.DOTALL)[:PART_LIMIT]


def filled(template: str, change: str, gate: str, issue: str | None = None) -> str:
    """Each part goes under the heading that asks for it. No box is ticked."""
    text, rest = f"{template.strip()}\n", []
    if issue:
        blank = rf"<!--.*?-->|{_BLANK_ISSUE}"
        found = next((m for m in re.finditer(blank, text, re.I | re.S) if m[1]), None)
        if found:
            text = f"{text[: found.start()]}{found[1]} {issue}{text[found.end() :]}"
        else:
            rest.append(f"Closes {issue}")
    gate_at, change_at = (_below(text, words) for words in (_ABOUT_GATE, _ABOUT_CHANGE))
    places = [
        (change_at if change_at not in (None, gate_at) else 0, change[:PART_LIMIT]),
        (gate_at or len(text), gate[:PART_LIMIT]),
    ]
    for at, part in sorted(places, key=lambda each: -(each[0] or 0)):
        text = f"{text[:at].rstrip()}\n\n{part}\n\n{text[at:].lstrip()}"
    return "\n\n".join([text.strip(), *rest])


def _below(text: str, words: str) -> int | None:
    found = re.search(_HEADING % words, text, re.IGNORECASE | re.MULTILINE | re.DOTALL)
    return found.end() if found else None


def gate_report(run: Run, history: History, commit: str) -> str:
    """It names its commit, so it stays true when others follow."""
    lines = [f"Forkyard's results for commit {commit[:12]}. They do not cover later pushes.", ""]
    checks = history.latest_checks(run.tree)
    lines += [f"- Check {_code(check.name)}: {result_of(check)}" for check in checks]
    lines += [] if checks else ["- No check ran."]
    reviews = [review for review in history.reviews if review.tree == run.tree]
    if run.status == RunStatus.ACCEPTED or not reviews:
        lines.append("- Verdict: none. The change was accepted without an approval.")
    elif (reviewer := reviews[-1].reviewer) == ME:
        lines.append("- Verdict: approved by the person who opened this")
    else:
        lines.append(f"- Verdict: approved by an agent ({reviewer})")
    if (probed := history.evidence_on(run)) and probed.has_source:
        lines.append(f"- Evidence: {headline(probed)}. {explanation(probed)}".rstrip())
        lines += [f"  - {_code(line)}" for line in finding_lines(probed)]
    if run.author != ME:
        lines += ["", f"An agent ({run.author}) wrote this change."]
    return "\n".join(lines)


def _code(text: str) -> str:
    return f"`{first_line(text, 300).replace('`', chr(39))}`"
