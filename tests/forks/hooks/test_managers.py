"""The real Husky, lefthook, pre-commit and commitlint, in the sandbox and outside it."""

import json
import os

import pytest

from forkyard.forks.hooks.commit_msg import MessageRefusedError, judge
from forkyard.forks.hooks.users import find_hook
from tests.conftest import AGENTS
from tests.forks.helpers import on_disk
from tests.support.hooks import add_node_modules, add_venv, shell
from tests.support.repos import commit_files, git, make_repo, write_files

pytestmark = pytest.mark.agents  # They need Node too.


@pytest.fixture(autouse=True)
def node_on_path(home):
    os.environ["PATH"] += f"{os.pathsep}{(AGENTS / 'node').resolve().parent}"


IGNORES = {".gitignore": ".venv\nnode_modules\n"}
# Like most of pre-commit's own hooks, it fails when it rewrites a file.
FIX = '#!/bin/sh\nfor f; do ! grep -q SECRET "$f" || { echo "secret in $f"; exit 1; }; done\n'
FIX += 'for f; do ! grep -q teh "$f" || { echo the >"$f"; fixed=1; }; done; exit ${fixed:-0}\n'


def users_git(repo):
    return on_disk(repo / ".git/hooks"), (repo / ".git/config").read_text()


def test_pre_commit_from_the_users_venv_and_store(new_change, repo, tmp_path):
    listed = [{"id": "fix", "name": "fix", "language": "script", "entry": "fix"}]
    library = make_repo(tmp_path / "library", {".pre-commit-hooks.yaml": json.dumps(listed)})
    write_files(library, {"fix": FIX})
    (library / "fix").chmod(0o755)
    used = {"repo": str(library), "rev": commit_files(library, {}), "hooks": [{"id": "fix"}]}
    commit_files(repo, IGNORES | {".pre-commit-config.yaml": json.dumps({"repos": [used]})})
    add_venv(repo)
    shell(repo, f".venv/bin/python -m pre_commit install --install-hooks; rm -rf {library}")
    change = new_change()

    passed, said = change.hook({"b.txt": "SECRET\n", ".pre-commit-config.yaml": "repos: []\n"})
    assert not passed and "secret in b.txt" in said
    assert not change.hook({"b.txt": "teh\n"})[0]
    assert (change.folder / "b.txt").read_text() == "the\n"
    assert change.hook()[0]


def test_husky_and_lint_staged(new_change, repo):
    package = json.dumps({"lint-staged": {"*.txt": "sh fix.sh"}})
    files = {"package.json": package, "fix.sh": FIX.replace("exit ${fixed:-0}", "")}
    commit_files(repo, IGNORES | files | {".husky/pre-commit": "lint-staged\n"})
    add_node_modules(repo)
    shell(repo, "node_modules/.bin/husky")
    change = new_change()
    assert not find_hook(change.workspace.source, "commit-msg")
    add_node_modules(change.folder)
    change.shell("echo SECRET >b.txt; git add b.txt; git commit -qnm Work")

    passed, said = change.hook({".husky/pre-commit": "true\n", "package.json": "{}"})
    assert not passed and "secret in" in said
    assert change.hook({"b.txt": "teh\n"})[0]
    assert (change.folder / "b.txt").read_text() == "the\n"
    assert not git(repo, "stash", "list")


def test_lefthook_from_the_users_node_modules(new_change, repo):
    config = "pre-commit:\n  commands:\n    fix:\n      run: sh fix.sh {staged_files}\n"
    commit_files(repo, IGNORES | {"lefthook.yml": config, "fix.sh": FIX})
    add_node_modules(repo)
    shell(repo, "node_modules/.bin/lefthook install")
    before, change = users_git(repo), new_change()
    skip = {"lefthook-local.yml": "pre-commit:\n  skip: true\n", "fix.sh": "true\n"}

    passed, said = change.hook({"b.txt": "SECRET\n", **skip})
    assert not passed and "secret in b.txt" in said
    assert change.hook({"b.txt": "fine\n"})[0]
    assert users_git(repo) == before


def test_their_installers_work_in_a_fork_and_change_only_that(new_change, repo):
    commit_files(repo, IGNORES | {"lefthook.yml": "pre-push:\n  jobs:\n    - run: 'true'\n"})
    before, change = users_git(repo), new_change()
    add_node_modules(change.folder)
    add_venv(change.folder)

    change.shell(".venv/bin/python -m pre_commit install; node_modules/.bin/lefthook install")
    hooks = change.shell('ls "$(git rev-parse --git-path hooks)"').split()
    assert {"pre-commit", "pre-push"} <= set(hooks)
    assert change.shell("node_modules/.bin/husky; git config core.hooksPath") == ".husky/_"
    assert users_git(repo) == before


@pytest.mark.parametrize("argument", ["", ' "$1"'])
def test_commitlint(project, repo, argument):
    rules = json.dumps({"rules": {"type-empty": [2, "never"]}})
    hook = f"commitlint --edit{argument}\n"
    head = commit_files(repo, IGNORES | {".commitlintrc.json": rules, ".husky/commit-msg": hook})
    add_node_modules(repo)
    shell(repo, "node_modules/.bin/husky")
    hook = find_hook(project.git(), "commit-msg")

    assert judge(hook, "fix: a typo", head, head) == "fix: a typo\n"
    with pytest.raises(MessageRefusedError, match="type may not be empty"):
        judge(hook, "Fix a typo", head, head)
    assert (repo / ".git/COMMIT_EDITMSG").read_text() == "Change\n"


def test_pre_commit_leaves_the_users_edits_in_place_while_it_judges_a_message(project, repo):
    entry = "sh -c 'cat a.txt; exit 1'"
    hook = {"id": "m", "name": "m", "language": "system", "entry": entry, "stages": ["commit-msg"]}
    config = json.dumps({"repos": [{"repo": "local", "hooks": [hook]}]})
    head = commit_files(repo, IGNORES | {".pre-commit-config.yaml": config})
    add_venv(repo)
    shell(repo, ".venv/bin/python -m pre_commit install -t commit-msg; echo uncommitted >a.txt")

    with pytest.raises(MessageRefusedError, match="uncommitted"):
        judge(find_hook(project.git(), "commit-msg"), "Any", head, head)
