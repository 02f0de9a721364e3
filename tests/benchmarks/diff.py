"""The diff view beside git-cola, each as its whole application on a virtual X screen."""

import json
import os
import shutil
import statistics
import subprocess
import sys
from contextlib import closing

from forkyard.ledger.store import Ledger
from forkyard.projects.opening import open_project
from forkyard.projects.settings import private_file
from tests.benchmarks.figures import ROOT, cached, note, private_home, ratio
from tests.support.repos import commit_files, git, make_repo, write_files
from tests.support.runs import DONE, Yard
from tests.support.scripted import rule

COLA = ("git-cola==4.19.0", "QtPy==2.4.3", "polib==1.2.0", "packaging==26.4")
ROUNDS = 3
SOONER, SHORTER = 8, 50


def every_line_changed(version):
    """50,000 lines on each side make a patch of 3.1 MiB, in one hunk."""
    lines = (f"value_{n:05} = compute({n:05}, {version})\n" for n in range(50_000))
    return {"big.py": "".join(lines)}


def many_files(version):
    body = 'def handle_{0}(request):\n    """Answer {0}."""\n    return reply({0}, {1})\n'
    return {f"pkg{n // 50:03}/part{n:04}.py": body.format(n, version) for n in range(5000)}


def one_long_line(version):
    line = "".join(f'var item_{n:06}=make("{n:06}");' for n in range(165_000))
    return {"bundle.js": f"start({version});{line}end({version});\n"}


def main():
    if sys.platform == "linux" and not shutil.which("xvfb-run"):
        sys.exit("This benchmark needs xvfb-run.")
    packages = cached("git-cola-4.19.0", _install_cola)
    with private_home() as scratch, closing(Ledger()) as ledger:
        os.environ.pop("QT_QPA_PLATFORM", None)
        work_tree = _work_tree(scratch / "cola")
        yard, run = _project(ledger, scratch, every_line_changed)
        rounds = [(_cola(work_tree, packages), _forkyard(yard, run)) for _ in range(ROUNDS)]
        cola, ours = (_medians(results) for results in zip(*rounds, strict=True))
        name = "100,000 lines"
        first = ours["first screen"], cola["first screen"]
        ratio(f"{name}, first coloured screen", *first, at_most=1 / SOONER, of="git-cola")
        memory = ours["memory"], cola["memory"]
        ratio(f"{name}, memory with helpers", *memory, at_most=1, unit="MiB", of="git-cola")
        _report_smoothness(name, ours, cola)

        yard.run("Question")
        cold = _forkyard(yard, run)["first screen"]
        note(f"{name}, first coloured screen if no diff was shown before", cold, "s")

        for name, change in (("5,000 files", many_files), ("a line of 5 MB", one_long_line)):
            ours = _forkyard(*_project(ledger, scratch, change))
            note(f"{name}, first coloured screen", ours["first screen"], "s")
            note(f"{name}, memory with helpers", ours["memory"], "MiB")
            _report_smoothness(name, ours, cola)


def _report_smoothness(name, ours, cola):
    longest, of = max(cola["opening"], cola["scrolling"]), "git-cola's on 100,000 lines"
    for phase in ("opening", "scrolling"):
        ratio(f"{name}, longest stall {phase}", ours[phase], longest, at_most=1 / SHORTER, of=of)
    busy = max(ours["opening cpu"], ours["scrolling cpu"])
    note(f"{name}, most CPU time of the UI thread in one stall", busy, "s")
    note(f"{name}, coloured screen after a jump to the end", ours["end"], "s")


def _install_cola(folder):
    options = ("--quiet", "--disable-pip-version-check", "--no-deps", "--target", folder)
    subprocess.run([sys.executable, "-m", "pip", "install", *options, *COLA], check=True)


def _project(ledger, scratch, change):
    """A repository with two approved runs: the big change, then a small one."""
    repo = make_repo(scratch / change.__name__, {"a_small.txt": "small = 1\n", **change(1)})
    git(repo, "switch", "--quiet", "--create", "changed")
    commit_files(repo, change(2))
    git(repo, "switch", "--quiet", "main")
    yard = Yard(ledger, open_project(ledger, repo))
    write_files(private_file(yard.project).parent, {private_file(yard.project).name: ""})
    yard.author(
        rule("Question", DONE),
        rule("Big", {"shell": "git checkout changed -- ."}, DONE),
        rule("Small", {"write": "a_small.txt", "content": "small = 2\n"}, DONE),
    )
    big, _ = yard.run("Big"), yard.run("Small")
    assert big.status == "approved", big
    return yard, big


def _work_tree(folder):
    make_repo(folder, {"a_small.txt": "small = 1\n", **every_line_changed(1)})
    write_files(folder, {"a_small.txt": "small = 2\n", **every_line_changed(2)})
    return folder


def _cola(repo, packages):
    return _probe("cola", repo, PYTHONPATH=f"{packages}{os.pathsep}{ROOT}", QT_API="pyside6")


def _forkyard(yard, run):
    return _probe("forkyard", yard.repo, run.id)


def _probe(*arguments, **variables):
    screen = ["xvfb-run", "-a", "-s", "-screen 0 1440x900x24"] if sys.platform == "linux" else []
    command = [*screen, sys.executable, "-m", "tests.benchmarks.diff_probe", *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | variables, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return json.loads(done.stdout.splitlines()[-1])


def _medians(results):
    return {name: statistics.median(each[name] for each in results) for name in results[0]}
