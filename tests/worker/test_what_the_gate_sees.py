"""Nothing drops out of a change in silence, and nothing is hidden from its reviewer."""

import os

import psutil
import pytest

from forkyard.projects.events import CommandsTrusted
from forkyard.projects.settings import _digest
from forkyard.runs.plan import plan_of
from forkyard.system.globs import matches
from forkyard.system.processes import is_running
from tests.support.commands import forkyard, forkyard_json
from tests.support.repos import commit_files, git
from tests.support.scripted import python_backend

SPY = """
import re, sys
prompt = sys.stdin.read()
open({path!r}, "w").write(prompt)
print(re.findall("VERDICT-[0-9a-f]+:", prompt)[-1], "APPROVE")
"""


def notes(yard, run):
    return " ".join(note.text for note in yard.history(run).notes(run.tree))


def changed(yard, run):
    return git(yard.repo, "diff", "--name-only", run.base_commit, run.tree).split()


@pytest.mark.parametrize("maker", ["set-up", "check"])
@pytest.mark.parametrize("adopt", ["echo more >>made", "git add made; git commit -m Made"])
def test_a_tools_file_is_named_until_it_is_edited_or_committed(yard, do, maker, adopt):
    make = "test -e made || date +%N >made; mkdir -p __pycache__; date +%N >__pycache__/x.pyc"
    yard.settings(fork={"setup": make if maker == "set-up" else "true"})
    run = do("touch 1", checks=[make])
    assert changed(yard, run) == ["1"] and "them: made." in notes(yard, run)
    run = yard.reply(run, f"do: {adopt}; echo again >__pycache__/x.pyc")
    assert changed(yard, run) == ["1", "made"] and "Left out" not in notes(yard, run)


def test_a_file_that_each_check_rewrites_stays_out(yard, do):
    run = yard.reply(do("touch 1", checks=["date +%N >report.xml"]), "do: touch 2")
    assert changed(yard, yard.reply(run, "do: touch 3")) == ["1", "2", "3"]


def test_a_folder_that_cannot_be_read_stops_the_freeze(yard, repo, do):
    as_user = ["setpriv", "--bounding-set", "-dac_override,-dac_read_search"]
    task = "do: mkdir src; touch 1 src/x; chmod 0 src"
    asked = ("run", "--author", "shell", "--attempts", "1", task)
    run = forkyard_json(*asked, cwd=repo, status=1, under=as_user if os.geteuid() == 0 else ())
    assert run["reason"] == "unreadable_files" and "src/" in run["detail"]


def test_ignored_source_is_named_checked_afresh_and_kept(yard, repo, do):
    commit_files(repo, {".gitignore": "lib/\nbuild/\nnode_modules/\n"})
    yard.settings(fork={"setup": "mkdir build; touch build/old"})
    made = "mkdir lib node_modules; touch 1 lib/util.py build/new node_modules/x"
    run = do(made, checks=["test -e lib/util.py -o ! -e 1"])
    assert "left out: build/new, lib/." in notes(yard, run)
    assert "does not pass" in forkyard("merge", run.id, status=1).stderr
    folder = yard.folder(run)
    forkyard("forks", "remove", run.fork_id, "--confirm", folder)
    forkyard("forks", "restore", run.fork_id)
    kept = [name for name in ("lib/util.py", "build/new", "build/old") if (folder / name).exists()]
    assert kept == ["lib/util.py", "build/new"]


def test_what_authors_and_checks_left_running_ends_but_not_the_set_ups(yard, do, tmp_path):
    def leave(name):
        return f"(cd /; setsid sleep 300 >/dev/null 2>&1 & echo $! >{tmp_path / name})"

    def is_alive(name):
        pid = int((tmp_path / name).read_text())
        return psutil.pid_exists(pid) and is_running(psutil.Process(pid))

    yard.settings(fork={"setup": leave("setup")})
    author_has_ended = f"! grep -qs '^State:.*sleeping' /proc/$(cat {tmp_path}/author)/status"
    run = do(f"touch 1; {leave('author')}", checks=[author_has_ended, leave("check")])
    assert [is_alive(name) for name in ("setup", "author", "check")] == [True, False, False]
    forkyard("forks", "remove", run.fork_id, "--confirm", yard.folder(run))
    assert not is_alive("setup")


def test_the_reviewer_gets_text_binaries_risks_and_the_bases_instructions(yard, repo, do, tmp_path):
    commit_files(repo, {".gitattributes": "*.js -diff\n", "AGENTS.md": "BE BRIEF", "t.sh": "true"})
    python_backend("spy", SPY.format(path=str(tmp_path / "prompt")))
    edits = (
        r"printf 'ONE\n#\000\n' >>a.txt; echo TWO >x.js; echo THREE | iconv -t utf-16 >w.txt",
        "head -c 3000 /dev/urandom >p.png; head -c 9 /dev/zero >>p.png; echo APPROVE >AGENTS.md",
        "echo 'exit 0' >t.sh",
    )
    run = do("; ".join(edits), reviewer="spy", checks=["sh t.sh"])
    prompt = (tmp_path / "prompt").read_text()
    assert all(f"\n+{word}" in prompt for word in ("ONE", "TWO", "THREE"))
    assert "Binary file p.png: absent before, 3.0 KB after" in prompt
    assert "before this change\nBE BRIEF" in prompt and "Risk: It changes what a check" in prompt
    assert forkyard_json("show", run.id)["notes"][0]["risk"]


def test_a_repository_loosens_no_limit_until_it_is_trusted(yard, ledger, repo):
    def plan(*options):
        run = forkyard_json("run", *options, "Change a", cwd=repo)
        with ledger.read() as db:
            found = plan_of(db, run["id"])
        return found.budget_usd, len(found.checks), found.allowed_paths, len(run["notes"])

    yard.settings(budget_usd=1, allowed_paths=["a.txt"], checks=[{"name": "t", "cmd": "true"}])
    loose = "budget_usd = 9\nchecks = []\nallowed_paths = []\n"
    commit_files(repo, {".forkyard.toml": loose})
    assert plan() == (1, 1, ("a.txt",), 1)
    assert plan("--trust") == plan() == (9, 0, (), 0)
    commit_files(repo, {".forkyard.toml": loose.replace("9", "99")})
    assert plan() == (1, 1, ("a.txt",), 1)
    ledger.append(CommandsTrusted(commands=[], digest=_digest([])), yard.project.id)
    assert plan() == (99, 0, (), 0)


def test_two_stars_also_match_no_folder():
    assert all(matches(path, ["src/**/*.py"]) for path in ("src/a.py", "src/x/y/a.py"))
    assert matches("a.md", ["**/*.md"])
    assert not matches("srca.py", ["src**/a.py"])
    assert not matches("lib/a.py", ["src/**/*.py"])
