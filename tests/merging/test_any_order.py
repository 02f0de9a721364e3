"""Seeded sequences of runs, commits and merges, with the rules that hold after every merge."""

import random
import subprocess
from contextlib import suppress

import pytest

from forkyard.merging.requests import withdraw
from forkyard.runs import actions
from forkyard.system.errors import ForkyardError
from tests.merging.conftest import AUTHOR
from tests.support.merging import merge
from tests.support.repos import commit_files, git
from tests.support.scripted import python_backend

# It generates from a source and from a manifest, and cannot run twice in one folder.
SETUP = "mkdir deps && cat sche* requirements.txt >deps/known"
CHECK = "! cat uses/* | grep -vxFf deps/known"
PROVIDERS = {"email": "schema", "phone": "schema", "yaml": "requirements.txt"}
STEPS = ["run", "run", "run", "reply", "update", "commit", "rewind", "withdraw", *["merge"] * 3]


class Play:
    """Every line is written once, so each that a merge adds can be traced to a reviewed diff."""

    def __init__(self, yard, seed, folder):
        self.yard, self.repo, self.folder = yard, yard.repo, folder
        self.chance, self.lines = random.Random(seed), (f"line-{n}" for n in range(1000))
        self.open, self.merges = [], 0
        self.hiccup = folder / "hiccup"

    def edit(self):
        name, line = self.chance.choice(list(PROVIDERS)), next(self.lines)
        noted = f"echo {line} {self.chance.choice(['>', '>>'])}{self.chance.choice('uvwxyz')}"
        also = ["true", f"echo {name} >uses/{line}", f"sed -i /{name}/d {PROVIDERS[name]}"]
        return f"do: {noted}; {self.chance.choice(also)}"

    def start(self, prompt, **asked):
        checks = [f"! rm {self.hiccup} && {CHECK}"]
        run = self.yard.run(prompt, author="shell", checks=checks, attempts=1, **asked)
        self.open.append(run)
        return run

    def run(self, other):
        follows = other and other.status == "approved" and self.chance.random() < 0.3
        ref = self.chance.choice(["main", "wip"])
        self.start(self.edit(), after=other.id if follows else None, ref=ref)

    def reply(self, run):
        self.yard.reply(run, self.edit())

    def update(self, run):
        self.yard.do(actions.update_from_target, run.id, self.chance.choice(["main", "wip"]))

    def commit(self, run):
        git(self.repo, "checkout", "-q", self.chance.choice(["main", "wip"]))
        line, name = next(self.lines), self.chance.choice(list(PROVIDERS))
        is_there = name in (self.repo / PROVIDERS[name]).read_text()
        used = {f"uses/{line}": f"{name}\n"} if is_there else {}
        commit_files(self.repo, {self.chance.choice("uvwxyz"): f"{line}\n", **used})
        git(self.repo, "checkout", "-q", "main")

    def rewind(self, run):
        if int(git(self.repo, "rev-list", "--count", "main")) > 2:
            git(self.repo, "reset", "--hard", "HEAD~")

    def withdraw(self, run):
        run = self.start("do: echo nothing >uses/wrong", merge=True)
        withdraw(self.yard.ledger, run.id)
        run = self.yard.reply(run, "do: echo name >uses/wrong")
        assert run.merge_state is None and run.status != "merged"

    def merge(self, run):
        before = git(self.repo, "rev-parse", "main")
        if self.chance.random() < 0.4:
            self.hiccup.touch()
        with suppress(ForkyardError):
            merge(self.yard.ledger, run.id, "main")
        self.hiccup.unlink(missing_ok=True)
        left = self.yard.history(run).merge.left
        assert not (left and left.why == "checks_failed") or self.last_check(run).count("\n") > 1
        merged = [each for each in map(self.yard.now, self.open) if each.status == "merged"]
        self.open = [each for each in self.open if self.yard.now(each).status != "merged"]
        reviewed = set().union(*(self.added("diff", m.base_commit, m.tree) for m in merged))
        assert self.added("log", "-p", "-m", f"{before}..main") <= reviewed
        assert int(git(self.repo, "rev-list", "--count", f"{before}..main")) <= len(merged)
        if git(self.repo, "rev-parse", "main") != before:
            self.merges += 1
            git(
                self.repo, "clone", "-q", "-b", "main", ".", clone := self.folder / f"{self.merges}"
            )
            subprocess.run(f"{SETUP} && {CHECK}", shell=True, cwd=clone, check=True)

    def last_check(self, run):
        """A real failure prints the name that is missing, after the words of `rm`."""
        return [c for c in self.yard.history(run).merge_checks if c.failed][-1].log.read_text()

    def added(self, *arguments):
        return {line for line in git(self.repo, *arguments).split("\n") if line[:6] == "+line-"}


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2))])
def test_a_target_gains_only_reviewed_changes_and_a_fresh_clone_passes(yard, tmp_path, seed):
    python_backend("shell", AUTHOR)
    files = {"schema": "name\nemail\nphone\n", "requirements.txt": "flask\nyaml\n"}
    commit_files(yard.repo, {".gitignore": "deps\n", "uses/first": "name\n", **files})
    git(yard.repo, "branch", "wip")
    inputs = {"setup_inputs": ["schema", "requirements.txt"]} if seed % 2 else {}
    yard.settings(fork={"setup": SETUP, **inputs})
    play = Play(yard, seed, tmp_path)
    for _ in range(20):
        run = yard.now(play.chance.choice(play.open)) if play.open else None
        getattr(play, play.chance.choice(STEPS) if run else "run")(run)
    assert play.merges
