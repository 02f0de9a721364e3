"""Replays libraries' commits through the probes: as they are, then with their assertions gutted.

    python -m tests.benchmarks.evidence [CLONE...]

A clone's folder is named as in LIBRARIES. Without any, they are cloned from GitHub.
evidence_labels.json has a model-labelled class for each finding: "gap", or a kind of noise.
"""

import ast
import json
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from forkyard.ledger.store import Ledger
from forkyard.projects.opening import open_project
from forkyard.runs.review.risks.lost_tests import is_test_file
from forkyard.runs.review.risks.notes import NO_ASSERTION
from forkyard.settings.schema import Check
from tests.benchmarks.figures import cached, limit, note, private_home
from tests.support.repos import git
from tests.support.runs import Yard
from tests.support.scripted import rule

LABELS = Path(__file__).with_name("evidence_labels.json")
COMMITS = 10
MOST_SOURCE_LINES = 70


class Library(NamedTuple):
    address: str
    tip: str
    suffix: str
    check: str


LIBRARIES = {
    "cachetools": Library(
        "tkem/cachetools", "28d4506", ".py", "PYTHONPATH=src python3 -m unittest discover -f"
    ),
    "go-version": Library(
        "hashicorp/go-version",
        "8f84cf4",
        ".go",
        "GO111MODULE=off GOCACHE={tools}/go go test -vet=off -failfast .",
    ),
    "minimist": Library(
        "minimistjs/minimist",
        "30b5621",
        ".js",
        "NODE_PATH={tools}/node_modules node {tools}/node_modules/tape/bin/tape 'test/*.js'",
    ),
}


class Replay(NamedTuple):
    seconds: float
    check_seconds: float
    found: object
    lacks_assertion: bool


def main():
    given = {Path(each).name: Path(each).absolute() for each in sys.argv[1:]}
    labels = json.loads(LABELS.read_text("utf-8"))
    tools()
    chosen = [
        (name, library, given.get(name) or clone(name, library))
        for name, library in LIBRARIES.items()
        if name in given or not given
    ]
    with ProcessPoolExecutor(len(chosen)) as pool:
        rows = [row for part in pool.map(replays, *zip(*chosen, strict=True)) for row in part]
    findings = {
        f"{commit} {each.path}:{each.line}": f"{each.quote.strip()}  {each.probe}"
        for commit, real, _ in rows
        for each in real.found.unnoticed
    }
    for key in sorted(findings.keys() - labels.keys()):
        note("no label", f"{key}\n      {findings[key].strip()}")
    report(rows, [labels.get(key) for key in findings])


def report(rows, labels):
    times = [real.seconds for _, real, _ in rows]
    note("commits", len(rows))
    note(
        "a check fails without the change",
        sum(bool(r.found.fails_without_change) for _, r, _ in rows),
    )
    note("probes", sum(real.found.probes for _, real, _ in rows))
    note("probed completely", sum(real.found.complete for _, real, _ in rows))
    note("time of a commit's probes, median", statistics.median(times), "s")
    note("within the default 120 s", sum(seconds <= 120 for seconds in times))
    note("the longest", max(times), "s")
    note(
        "in runs of its checks", statistics.median(r.seconds / r.check_seconds for _, r, _ in rows)
    )
    note("findings", f"{len(labels)}, of which {labels.count(None)} have no label")
    if known := [label for label in labels if label]:
        noise = sum(label != "gap" for label in known)
        limit(f"noise, {noise} of {len(known)}", 100 * noise / len(known), at_most=20, unit="%")
    gutted = [(real, each) for _, real, each in rows if each]
    for name, side in (("as committed", 0), ("gutted", 1)):
        note(f"commits with any warning, {name}", sum(is_warned(pair[side]) for pair in gutted))
        note("  of a test with no assertion", sum(pair[side].lacks_assertion for pair in gutted))
    note("gutted commits that probes alone catch", sum(probes_catch(*pair) for pair in gutted))
    missed = sum(not is_caught(*pair) for pair in gutted)
    name = f"gutted commits not caught, {missed} of {len(gutted)}"
    limit(name, 100 * missed / len(gutted), at_most=10, unit="%")


def is_warned(replayed):
    found = replayed.found
    return bool(found.unnoticed) or found.fails_without_change is False or replayed.lacks_assertion


def is_caught(real, gutted):
    """Only what the commit with its assertions does not get counts."""
    return probes_catch(real, gutted) or (gutted.lacks_assertion and not real.lacks_assertion)


def probes_catch(real, gutted):
    real, gutted = real.found, gutted.found
    places = [{(each.path, each.line) for each in found.unnoticed} for found in (real, gutted)]
    now_passes = gutted.fails_without_change is False and real.fails_without_change is True
    return now_passes or bool(places[1] - places[0])


def tools():
    """Go's build cache is shared, or each fork would compile the standard library."""
    install = ["npm", "install", "--silent", "--no-save", "tape@5.9.0", "--prefix"]
    return cached("evidence-tools", lambda folder: subprocess.run([*install, folder], check=True))


def clone(name, library):
    address = f"https://github.com/{library.address}"
    return cached(f"evidence-{name}", lambda folder: git(folder, "clone", "-q", address, "."))


def replays(name, library, origin):
    """The newest commits that change source and assertions, and whose tests pass here."""
    if not shutil.which(program := re.sub(r"^(\w+=\S+ )*", "", library.check).split()[0]):
        sys.exit(f"Install {program} first.")
    rows, folder = [], tools()
    library = library._replace(check=library.check.format(tools=shlex.quote(str(folder))))
    with private_home() as scratch:
        git(scratch, "clone", "-q", "--no-checkout", str(origin), name)
        repo, ledger = scratch / name, Ledger()
        git(repo, "checkout", "-q", "--detach", library.tip)
        yard = Yard(ledger, open_project(ledger, repo))
        yard.settings(evidence={"seconds": 900}, permissions=None, attempts=1)
        yard.settings(sandbox={"write": [str(folder)]})
        for commit in git(repo, "rev-list", "--no-merges", "--min-parents=1", library.tip).split():
            if len(rows) < COMMITS and (weak := gutted_tests(repo, commit, library.suffix)):
                if not (real := replay(yard, library, commit, {})):
                    continue
                gutted = replay(yard, library, commit, weak)
                rows.append((f"{name}@{commit[:8]}", real, gutted))
                caught = gutted and is_caught(real, gutted)
                counts = f"{real.found.probes} probes, {len(real.found.unnoticed)} unnoticed"
                counts += "".join(
                    f"; {each.found.remark}"
                    for each in (real, gutted)
                    if each and each.found.remark
                )
                note(rows[-1][0], f"{real.seconds:.0f} s, {counts}; gutted and caught: {caught}")
    return rows


def replay(yard, library, commit, replaced):
    """A scripted author writes the commit's files on its parent."""
    steps = [{"shell": f"git restore --source {commit} --worktree --staged ."}]
    steps += [{"write": path, "content": content} for path, content in replaced.items()]
    yard.author(rule("", *steps, {"say": "Done."}))
    check = Check(name="test", cmd=library.check, timeout=120)
    run = yard.run(f"Replay {time.time()}", checks=[check], ref=f"{commit}^")
    history = yard.history(run)
    if not (found := history.evidence_on(run)) or not found.has_source:
        return None
    lacks_assertion = any(note.kind == NO_ASSERTION for note in history.notes(run.tree))
    return Replay(found.seconds, history.checks[-1].finished.seconds, found, lacks_assertion)


def gutted_tests(repo, commit, suffix):
    """The commit's test files, with each assertion that it adds made to pass whatever happens."""
    counts = [
        line.split("\t")
        for line in git(repo, "show", "--numstat", "--format=", "--no-renames", commit).splitlines()
    ]
    code = {path: int(added) for added, _, path in counts if path.endswith(suffix)}
    tests = [path for path in code if is_test_file(path) or re.match(r"tests?[/.]", path)]
    if not 0 < sum(code[path] for path in code if path not in tests) <= MOST_SOURCE_LINES:
        return {}
    gutted = {}
    for path in filter(code.get, tests):
        text = subprocess.check_output(["git", "show", f"{commit}:{path}"], cwd=repo).decode()
        hunks = re.findall(
            r"(?m)^@@ \S+ \+(\d+)(?:,(\d+))?", git(repo, "show", "-U0", commit, "--", path)
        )
        added = {
            n for start, count in hunks for n in range(int(start), int(start) + int(count or 1))
        }
        if (weak := GUTTERS[suffix](text, added)) != text:
            gutted[path] = weak
    return gutted


def gut_python(text, added):
    """The arguments are still evaluated, so the code under test still runs."""

    class Gutter(ast.NodeTransformer):
        changed = False

        def is_added(self, node):
            return not added.isdisjoint(range(node.lineno, node.end_lineno + 1))

        def visit_Assert(self, node):
            self.changed |= self.is_added(node)
            return ast.Expr(node.test) if self.is_added(node) else node

        def visit_Call(self, node):
            called = ast.unparse(node.func)
            if not (
                re.match(r"self\.assert|pytest\.(raises|warns)", called) and self.is_added(node)
            ):
                return self.generic_visit(node)
            self.changed = True
            if re.search("raises|warns", called, re.IGNORECASE):
                return ast.parse("__import__('contextlib').suppress(Exception)").body[0].value
            return ast.Tuple(node.args)

    tree = (gutter := Gutter()).visit(ast.parse(text))
    return ast.unparse(tree) + "\n" if gutter.changed else text


def gut_lines(pattern, replacement):
    def gut(text, added):
        lines = enumerate(text.split("\n"), 1)
        return "\n".join(re.sub(pattern, replacement, n) if at in added else n for at, n in lines)

    return gut


GUTTERS = {
    ".py": gut_python,
    ".go": gut_lines(r"\bt\.(Error|Fatal)(f?)\(", r"t.Log\2("),
    ".js": gut_lines(r"^(\s*)(s?t)\.(?!end|plan|test)\w+\(", r"\1(() => \2.pass())("),
}

if __name__ == "__main__":
    main()
