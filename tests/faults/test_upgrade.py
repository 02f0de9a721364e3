"""The first release makes a data folder and a repository, and this version goes on with them."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.commands import forkyard, forkyard_json, wait_for
from tests.support.repos import git
from tests.support.scripted import python_backend, scripted_backend, verdict

FIRST_RELEASE = "e1e4a1e"
AUTHOR = "import re, sys; open(re.findall(r'Add (\\w+)', sys.stdin.read())[-1], 'w').write('1')"


def test_queued_approved_stacked_and_removed_runs_go_on(repo, tmp_path):
    source = tmp_path / "release"
    source.mkdir()
    archive = ("archive", f"--output={source}.tar", FIRST_RELEASE)
    git(Path(__file__).parents[2], "-c", "safe.directory=*", *archive)
    subprocess.run(["tar", "-xf", f"{source}.tar", "-C", source], check=True)

    def released(*arguments):
        command = [sys.executable, "-P", "-m", "forkyard", *map(str, arguments)]
        env = os.environ | {"PYTHONPATH": str(source / "desktop")}
        done = subprocess.run(command, cwd=repo, env=env, capture_output=True, text=True)
        assert not done.returncode, done.stderr
        return json.loads(done.stdout) if "--json" in arguments else done.stdout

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
