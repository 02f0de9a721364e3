"""Each release makes a data folder and a repository, and this version goes on with them."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from forkyard.ui.frame.dock import Dock
from tests.support.commands import forkyard, forkyard_json, wait_for
from tests.support.repos import commit_files, git
from tests.support.scripted import python_backend, scripted_backend, verdict
from tests.support.windows import launch  # noqa: F401 (a fixture)

ROOT = Path(__file__).parents[2]
AUTHOR = "import re, sys; open(re.findall(r'Add (\\w+)', sys.stdin.read())[-1], 'w').write('1')"
ARRANGES_THE_WINDOW = """
import os
from PySide6.QtWidgets import QApplication
app = QApplication([])
from forkyard.ui.boot.shell import Shell
from forkyard.ui.boot.startup import Startup
from forkyard.ui.frame.dock import Dock
shell = Shell()
shell.show()
startup = Startup(shell, None)
while not (dock := next((d for d in shell.findChildren(Dock) if d.objectName() == "Forks"), None)):
    app.processEvents()
dock.setFloating(True)
dock.show()
app.processEvents()
assert shell.close()
shell.saved.flush()
os._exit(0)
"""


class Release:
    """A released version, from this repository's history. Calling it runs its command line."""

    def __init__(self, commit, folder, repo):
        self._source, self._repo = folder / "release", repo
        self._source.mkdir()
        git(ROOT, "-c", "safe.directory=*", "archive", f"--output={self._source}.tar", commit)
        subprocess.run(["tar", "-xf", f"{self._source}.tar", "-C", self._source], check=True)

    def __call__(self, *arguments):
        output = self.python("-m", "forkyard", *map(str, arguments))
        return json.loads(output) if "--json" in arguments else output

    def python(self, *arguments):
        env = os.environ | {"PYTHONPATH": str(self._source / "desktop")}
        command = [sys.executable, "-P", *arguments]
        done = subprocess.run(command, cwd=self._repo, env=env, capture_output=True, text=True)
        assert not done.returncode, done.stderr
        return done.stdout

    def kill_workers(self):
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("PYTHONPATH") == str(self._source / "desktop"):
                    process.kill()


@pytest.mark.slow
def test_queued_approved_stacked_and_removed_runs_go_on(repo, tmp_path):
    released = Release("e1e4a1e", tmp_path, repo)
    assert "0.1.0" in released("--version")
    roles = ["--author", python_backend("adds", AUTHOR), "--reviewer", "judge", "--json"]
    scripted_backend("judge", [verdict()])
    first = released("run", *roles, "Add one")
    first = released("reply", first["id"], "Add more", "--json")
    stacked = released("run", *roles, "--after", first["id"], "Add two")
    removed = released("run", *roles, "Add three")
    (Path(removed["fork"]["path"]) / "notes").write_text("kept")
    released("forks", "remove", removed["fork"]["id"], "--confirm", removed["fork"]["path"])
    released("pause", "--all")
    queued = released("run", *roles, "--detach", "Add four")
    before, branches = released("runs", "--json"), git(repo, "branch", "-v")

    after = forkyard_json("runs")
    assert [
        {key: new[key] for key in old} for new, old in zip(after, before, strict=True)
    ] == before
    assert git(repo, "branch", "-v") == branches
    forkyard("continue", "--all")
    forkyard("forks", "restore", removed["fork"]["id"])
    assert forkyard_json("include-edits", removed["id"])["status"] == "approved"
    wait_for(lambda: forkyard_json("show", queued["id"])["status"] == "approved")
    forkyard("merge", stacked["id"], removed["id"], queued["id"])
    assert {"one", "more", "two", "three", "notes", "four"} <= set(git(repo, "ls-files").split())
    assert git(repo, "rev-list", "--count", "main") == "5"


@pytest.mark.slow
def test_a_goal_a_queued_merge_a_sandboxed_fork_and_a_layout_go_on(repo, tmp_path, launch):  # noqa: F811
    released = Release("b6f1881", tmp_path, repo)
    assert "0.2.0" in released("--version")
    roles = ["--author", python_backend("adds", AUTHOR), "--reviewer", "judge", "--json"]
    scripted_backend("judge", [verdict()])
    boxed = released("run", *roles, "--permissions", "sandbox", "Add boxed")
    released.python("-c", ARRANGES_THE_WINDOW)

    hold, began = tmp_path / "hold", tmp_path / "began"
    began.mkdir()
    # It passes at once on the goal's first task, and waits on its second and on the merge.
    waits = f"while [ -e $f -a -e {hold} ]; do : > {began}/$f; sleep .1; done"
    roles += ["--permissions", "auto", "--check", f"for f in two moved; do {waits}; done"]
    queued = released("run", *roles, "Add queued")
    hold.touch()
    (tasks := tmp_path / "tasks.toml").write_text(
        '[[tasks]]\nname = "One"\nprompt = "Add one"\n'
        '[[tasks]]\nname = "Two"\nprompt = "Add two"\nafter = ["One"]\n'
    )
    goal = released("goals", "create", *roles, "--tasks", tasks, "--yes", "--detach", "Count")
    wait_for((began / "two").exists)
    commit_files(repo, {"moved": "1"})
    released("merge", "--detach", queued["id"])
    wait_for((began / "moved").exists)
    released.kill_workers()
    hold.unlink()

    forkyard("runs")
    wait_for(lambda: forkyard_json("show", queued["id"])["status"] == "merged")
    wait_for(lambda: forkyard_json("goals", "show", goal["id"])["status"] == "approved")
    forkyard("goals", "merge", goal["id"])
    assert forkyard_json("reply", boxed["id"], "Add more")["status"] == "approved"
    forkyard("merge", boxed["id"])
    assert {"one", "two", "queued", "boxed", "more"} <= set(git(repo, "ls-files").split())
    assert git(repo, "rev-list", "--count", "main") == "6"
    dock = launch().findChild(Dock, "Forks")
    assert dock.isFloating() and dock.isVisible()
