"""Each release makes a data folder and a repository, and this version goes on with them."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from forkyard.hosts.sandbox import inside
from forkyard.ledger import versions
from forkyard.ledger.store import Ledger
from forkyard.runs.records import runs_with_status
from forkyard.runs.status import ACTIVE
from forkyard.settings.files import edit_file
from forkyard.settings.toml_text import user_file
from forkyard.supervisor.loop import LOST
from forkyard.system import folders, locks, sockets, supervision
from forkyard.system.errors import ForkyardError
from forkyard.ui.frame.dock import Dock
from forkyard.worker import pipeline
from tests.support.commands import forkyard, forkyard_json, wait_for
from tests.support.repos import commit_files, git
from tests.support.scripted import python_backend, register, scripted_backend, verdict
from tests.support.windows import launch  # noqa: F401 (a fixture)

ROOT = Path(__file__).parents[2]
AUTHOR = "import re, sys; open(re.findall(r'Add (\\w+)', sys.stdin.read())[-1], 'w').write('1')"
WAITS = ["sh", "-c", 'echo "$ASKER" >>"$ASKER.turns"; until [ -e go ]; do sleep .1; done; rm go']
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

    def replace_files(self):
        shutil.rmtree(self._source / "desktop")
        shutil.copytree(ROOT / "desktop", self._source / "desktop")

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


class InstalledCopy:
    """A copy of today's source, which new processes load and an installer replaces."""

    def __init__(self, folder):
        self._site, self._aside = folder / "site", folder / "aside"
        shutil.copytree(ROOT / "desktop", self._site)
        os.environ["PYTHONPATH"] = str(self._site)

    def remove(self):
        (self._site / "forkyard").rename(self._aside)
        (self._site / "forkyard.py").write_text("raise ImportError")  # Or the checkout is found.

    def put_back_as_newer(self):
        (self._aside / "__init__.py").write_text('__version__ = "99.0.0"')
        self._aside.rename(self._site / "forkyard")


def runs_in(ledger, *statuses):
    with ledger.read() as db:
        return runs_with_status(db, statuses)


def turn_of(asker):
    """The file that `WAITS` writes, once its turn has begun."""
    return wait_for(lambda: next(folders.data("forks").glob(f"**/{asker}.turns"), None))


@pytest.mark.slow
@pytest.mark.cold
def test_a_turn_of_the_last_release_ends_before_the_database_is_migrated(
    repo, tmp_path, monkeypatch
):
    released = Release("b6f1881", tmp_path, repo)
    scripted_backend("judge", [verdict()])
    edit_file(user_file(), {("max_parallel",): 1})
    roles = ["--author", register("waits", kind="command", command=WAITS), "--reviewer", "judge"]
    roles += ["--permissions", "sandbox", "--check", "true", "--detach", "--json"]
    os.environ["ASKER"] = "old"
    running = released("run", *roles, "Wait")
    turns = turn_of("old")
    queued = released("run", *roles, "--author", python_backend("adds", AUTHOR), "Add queued")

    released.replace_files()
    monkeypatch.setattr(versions, "WAIT_FOR_OTHERS_SECONDS", 0)
    with pytest.raises(ForkyardError, match="an older Forkyard is still working"):
        Ledger()
    turns.with_name("go").touch()
    wait_for(lambda: not forkyard("runs", status=None).returncode, 240)
    with closing(Ledger()) as ledger:
        wait_for(lambda: not runs_in(ledger, *ACTIVE))
        done = {run.id: run.attempt for run in runs_in(ledger, "approved")}
    assert done == {running["id"]: 1, queued["id"]: 1}
    assert turns.read_text() == "old\n"


@pytest.mark.slow
@pytest.mark.cold
def test_turns_that_end_while_the_program_is_missing_go_on_in_the_next(yard, tmp_path):
    installed = InstalledCopy(tmp_path)
    yard.settings(author=register("waits", kind="command", command=WAITS), permissions="sandbox")
    (tasks := tmp_path / "tasks.toml").write_text('[[tasks]]\nname = "One"\nprompt = "Wait"\n')
    starts = {"run": ["run"], "goal": ["goals", "create", "--tasks", tasks, "--yes"]}
    for asker, start in starts.items():
        check = ("--check", f'test "$ASKER" = {asker}')
        forkyard(*start, *check, "--detach", "Wait", cwd=yard.repo, under=["env", f"ASKER={asker}"])
    turns = list(map(turn_of, starts))
    runs = runs_in(yard.ledger, "running")

    installed.remove()
    for each in turns:
        each.with_name("go").touch()
    for run in runs:
        yard.until(run, lambda found: found.status == "queued")
    installed.put_back_as_newer()

    for run in runs:
        done, asker = yard.ended(run), "goal" if run.goal_id else "run"
        assert done.status in ("approved", "merged") and done.attempt == 1
        assert git(yard.repo, "show", f"{done.tree}:{asker}.turns") == asker
        assert LOST not in yard.history(run).warnings
    wait_for(lambda: supervision.read_card()["release"][0] == 99)


@pytest.mark.slow
@pytest.mark.cold
def test_a_merge_whose_check_ends_while_the_program_is_missing_lands_once(yard, tmp_path):
    installed = InstalledCopy(tmp_path)
    began, go = tmp_path / "began", tmp_path / "go"
    waits = f"[ ! -e moved ] || {{ touch {began}; until [ -e {go} ]; do sleep .1; done; }}"
    run = yard.run(checks=[waits, "true"])
    tip = commit_files(yard.repo, {"moved": "1"})
    forkyard("merge", run.id, "--detach", cwd=yard.repo)
    wait_for(began.exists)

    installed.remove()
    go.touch()
    wait_for(lambda: not locks.is_held(supervision.worker_lock("merge", yard.project.id)))
    installed.put_back_as_newer()

    yard.until(run, lambda found: found.status == "merged")
    assert git(yard.repo, "rev-parse", "main~") == tip


def test_a_step_that_misses_a_replaced_file_is_taken_again(yard, monkeypatch):
    def import_late(*_):
        monkeypatch.undo()
        monkeypatch.setattr(sockets, "is_replaced", lambda: bool(answers and answers.pop()))
        raise ModuleNotFoundError("junitparser")

    answers = [True]
    monkeypatch.setattr(pipeline, "require_allowed", import_late)
    run = yard.run()
    assert (run.status, run.attempt, answers) == ("approved", 1, [])


def test_the_sandbox_needs_no_file_of_the_program(yard, monkeypatch):
    monkeypatch.setattr(inside, "__file__", "/gone/inside.py")
    yard.settings(permissions="sandbox")
    assert yard.run(checks=["true"]).status == "approved"


def test_the_keeper_of_spares_makes_way_for_an_installer(yard):
    yard.settings(fork={"spares": 1})
    supervision.start_worker("spares", yard.project.id)
    keeper = supervision.worker_lock("spares", yard.project.id)
    wait_for(lambda: locks.is_held(keeper))
    wait_for(lambda: not forkyard("serve", "--stop", status=None).returncode)
    assert not locks.is_held(keeper)
