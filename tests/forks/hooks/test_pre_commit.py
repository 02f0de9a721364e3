"""The pre-commit hook sees the whole change, and is the user's whatever the change did."""

import json

import pytest

from forkyard.forks.access import end_run_processes
from forkyard.forks.hooks.users import find_hook
from tests.forks.helpers import add_hook, on_disk
from tests.forks.hooks.conftest import Change
from tests.hosts.remote.conftest import sshd  # noqa: F401
from tests.support.repos import commit_files, git, write_files

STAGED = "git diff --cached --name-status; git diff --name-only; git symbolic-ref -q HEAD >&2"
NO_SECRET = "#!/bin/sh\n! git diff --cached | grep '^+SECRET'\n"
PASSES = "#!/bin/sh\nexit 0\n"


def commit_scripts(repo, scripts):
    write_files(repo, scripts)
    for path in scripts:
        (repo / path).chmod(0o755)
    commit_files(repo, {})


def test_the_whole_change_is_staged_and_the_authors_git_is_left_alone(new_change, repo):
    add_hook(repo, "pre-commit", STAGED)
    change = new_change()
    change.shell(
        "echo 1 >one; git add one; git commit -qnm One; echo 2 >two; git add two; rm a.txt"
    )
    asked = "git rev-parse HEAD; git branch; git status --short --ignored"
    before = change.shell(asked)

    passed, said = change.hook({"three": "3\n"})

    assert passed
    assert said.splitlines()[:-1] == ["D\ta.txt", "A\tone", "A\tthree", "A\ttwo"]
    assert change.shell(f"rm three; {asked}") == before


@pytest.mark.parametrize(
    "weakening",
    [
        "echo 'exit 0' >.githooks/pre-commit",
        "echo 'exit 0' >tools/scan.sh",
        "rm -r .githooks; git config core.hooksPath /dev/null",
        "rm -r tools; ln -s /tmp tools",
        "rm tools/scan.sh; mkdir tools/scan.sh; echo mine >tools/scan.sh/file",
    ],
)
def test_a_change_cannot_weaken_the_hook(ledger, project, repo, weakening):
    hook = '#!/bin/sh\nexec "$(git rev-parse --show-toplevel)/tools/scan.sh"\n'
    commit_scripts(repo, {".githooks/pre-commit": hook, "tools/scan.sh": NO_SECRET})
    git(repo, "config", "core.hooksPath", ".githooks")
    change = Change(ledger, project)
    change.shell(f"echo SECRET >b.txt; {weakening}")
    before = on_disk(change.folder)

    assert change.hook() == (False, "+SECRET")
    assert on_disk(change.folder) == before


def test_a_file_that_the_hook_only_looks_at_is_the_changes(ledger, project, repo):
    commit_scripts(repo, {"tool.sh": PASSES, "tests/run.sh": "exit 1\n"})
    add_hook(repo, "pre-commit", "cat tool.sh && sh tests/run.sh")

    result = Change(ledger, project).hook({"tool.sh": "new\n", "tests/run.sh": "exit 0\n"})

    assert result == (True, "new")


def test_a_linked_hook_has_the_users_uncommitted_edits(new_change, repo):
    commit_scripts(repo, {"scripts/pre-commit.sh": PASSES})
    (repo / ".git/hooks/pre-commit").symlink_to("../../scripts/pre-commit.sh")
    write_files(repo, {"scripts/pre-commit.sh": f"#!/bin/sh\n{STAGED}\nexit 1\n"})

    passed, said = new_change().hook({"c.txt": "c\n"})

    assert (passed, said.splitlines()[:-1]) == (False, ["A\tc.txt"])


def test_after_a_kill_the_fork_gets_its_own_files_back(new_change, repo):
    commit_scripts(repo, {".githooks/pre-commit": NO_SECRET})
    git(repo, "config", "core.hooksPath", ".githooks")
    change = new_change()
    change.shell("echo mine >.githooks/pre-commit; git commit -qnam Mine")
    asked = "git symbolic-ref HEAD; git rev-parse HEAD"
    before = on_disk(change.folder), change.shell(asked)
    (never_left := change.staged()).__enter__()
    assert (change.folder / ".githooks/pre-commit").read_text() == NO_SECRET

    end_run_processes(change.fork)

    assert (on_disk(change.folder), change.shell(asked)) == before
    del never_left


@pytest.mark.skipif("sys.platform != 'linux'")
def test_a_sandboxed_forks_hook_runs_in_the_sandbox(ledger, project, repo, home):
    write_files(home, {"diary": "private\n"})
    add_hook(repo, "pre-commit", f"cat {home}/diary {repo}/a.txt 2>/dev/null; touch {repo}/made")

    _, said = Change(ledger, project, sandboxed=True).hook({"b.txt": "b\n"})

    assert said.startswith("touch:")
    assert not (repo / "made").exists()


def test_on_a_remote_host(ledger, project, repo, sshd):  # noqa: F811
    commit_scripts(repo, {"scan.sh": NO_SECRET})
    add_hook(repo, "pre-commit", "./scan.sh")
    change = Change(ledger, project, provider="remote-runner")
    change.shell("echo SECRET >b.txt; echo 'exit 0' >scan.sh; git add .; git commit -qm Work")
    change.shell("git config --global shop.x 1; test ! -e ~/.gitconfig")
    tree = change.tree()

    assert change.hook() == (False, "+SECRET")
    assert change.tree() == tree


def test_only_a_hook_that_git_would_run_is_found(project, repo):
    add_hook(repo, "pre-commit", "exit 1")
    assert find_hook(project.git(), "pre-commit")
    git(repo, "config", "core.hooksPath", "/dev/null")
    assert not find_hook(project.git(), "pre-commit")
    git(repo, "config", "--unset", "core.hooksPath")
    (repo / ".git/hooks/pre-commit").chmod(0o644)
    assert not find_hook(project.git(), "pre-commit")


def test_of_a_package_file_only_the_hooks_settings_are_the_users(ledger, project, repo):
    commit_files(repo, {"package.json": json.dumps({"version": "1", "lint-staged": {"*": "lint"}})})
    add_hook(repo, "pre-commit", "cat package.json")

    _, said = Change(ledger, project).hook({"package.json": '{"version": "2", "lint-staged": {}}'})

    assert json.loads(said) == {"version": "2", "lint-staged": {"*": "lint"}}
