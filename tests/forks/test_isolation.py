"""Each scene is a way from a fork to the user's code. Both print where their code came from."""

import asyncio
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from forkyard.forks.create.creation import create_fork
from forkyard.forks.isolation.checkouts import IsolationError
from forkyard.forks.isolation.running import run_isolated
from forkyard.forks.workspace import Workspace
from forkyard.system.errors import ForkyardError
from tests.forks.helpers import on_disk, run_setup
from tests.support.merging import merge
from tests.support.repos import commit_files, git, write_files

IMPORT = "-c 'import shop; print(shop.WHOSE)'"
# As setuptools generates it, in short.
FINDER = """import os, sys, importlib.util
MAPPING = {{"shop": {folder!r} + "/shop"}}
class Finder:
    def find_spec(name, path=None, target=None):
        if name in MAPPING and os.path.exists(file := MAPPING[name] + "/__init__.py"):
            return importlib.util.spec_from_file_location(name, file)
sys.meta_path.append(Finder)
"""
MODES = [False, *([True] if sys.platform == "linux" else [])]
in_each_mode = pytest.mark.parametrize("sandboxed", MODES, ids=lambda each: f"sandbox-{each}")


def code(whose):
    return {"src/shop/__init__.py": f"WHOSE = {whose!r}", "src/run.sh": f"#!/bin/sh\necho {whose}"}


@pytest.fixture
def sandboxed():
    return False


@pytest.fixture
def fork(ledger, project, repo, sandboxed):
    write_files(repo, code("user"))
    (repo / "src/run.sh").chmod(0o755)
    commit_files(repo, {".gitignore": ".venv\nnode_modules\ntarget\nlink\nbuilt*\n"})
    made = create_fork(ledger, project, "x", sandboxed=sandboxed)
    write_files(Path(made.path), code("fork"))
    return made


@pytest.fixture
def own(fork):
    return Path(fork.path)


@pytest.fixture
def check(fork, tmp_path):
    def check(command):
        workspace, log = Workspace(fork), tmp_path / "check.log"
        asyncio.run(
            run_isolated(workspace, workspace.host, command, tree=None, log=log, timeout=60)
        )
        return log.read_text().strip()

    return check


def environment(folder, source, how="pth"):
    """A virtual environment with the project installed from `source`, and its script `shop`."""
    python = shutil.which("python3", path=os.defpath) or sys.executable
    subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
    site, src = next(folder.glob("lib/*/site-packages")), source / "src"
    origin = {"url": source.as_uri(), "dir_info": {"editable": how != "copy"}}
    files = {
        "pth": {"shop.pth": f"{src}\n"},
        "finder": {
            "shop.pth": "import __editable___shop_finder",
            "__editable___shop_finder.py": FINDER.format(folder=str(src)),
        },
        "copy": {"shop/__init__.py": "WHOSE = 'user'", "shop-1.dist-info/RECORD": "shop/a.py,,"},
        "link": {},
    }[how]
    about = {"shop-1.dist-info/direct_url.json": json.dumps(origin), "helper.py": ""}
    write_files(site, files | about)
    if how == "link":
        (site / "shop").symlink_to(src / "shop")
    start = f"#!/bin/sh\n'''exec' {shlex.quote(f'{folder}/bin/python')} \"$0\"\n' '''"
    (folder / "bin/shop").write_text(f"{start}\nimport helper, shop; print(shop.WHOSE)")
    (folder / "bin/shop").chmod(0o755)
    return folder


def activate(folder):
    os.environ["PATH"] = f"{folder}/bin:{os.environ['PATH']}"


@in_each_mode
@pytest.mark.parametrize("how", ["pth", "finder", "copy"])
def test_an_active_environment_serves_the_fork_and_stays_as_it_is(check, repo, home, how):
    activate(venv := environment(home / "envs/shop", repo, how))
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    before = on_disk(venv)
    ways = f"python -BI {IMPORT}; PYTHONPATH=. shop; {shlex.quote(str(venv))}/bin/python {IMPORT}"
    assert check(ways).split() == ["fork"] * 3
    assert on_disk(venv) == before


def test_an_active_environment_in_the_checkout(check, repo):
    activate(environment(repo / ".venv", repo, "link"))
    assert check("shop") == "fork"


@pytest.mark.parametrize("is_removed", [False, True])
def test_an_install_from_another_fork(check, ledger, project, home, is_removed):
    other = Path(create_fork(ledger, project, "other").path)
    activate(environment(home / "shop", other))
    if is_removed:
        git(project.path, "worktree", "remove", "--force", other)
    assert check("shop") == "fork"


@pytest.mark.parametrize("bring", ["ln -s", "cp -R"])
def test_a_linked_or_copied_environment(check, repo, own, bring):
    subprocess.run([*bring.split(), environment(repo / ".venv", repo), own / ".venv"], check=True)
    for _ in range(2):
        assert check(f"PYTHONPATH= .venv/bin/shop; .venv/bin/python -I {IMPORT}") == "fork\nfork"
    assert not list(repo.rglob("*forkyard_guard*"))


def test_the_projects_sitecustomize_still_runs(check, repo, own):
    write_files(own, {"src/sitecustomize.py": "print('customized')"})
    os.environ["PYTHONPATH"] = f"{repo}/src"
    assert check(f"python3 {IMPORT}") == "customized\nfork"


def test_a_module_that_the_change_deleted_fails_and_one_never_built_is_named(check, repo, home):
    activate(environment(home / "shop", repo))
    commit_files(repo, {"src/shop/old.py": "", "src/shop/built.py": ""})
    assert "No module named 'shop.old'" in check("python -c 'import shop.old'")
    with pytest.raises(IsolationError, match=r"src/shop/built\.py, which only"):
        check("python -c 'import shop.built'")


@in_each_mode
def test_variables_and_programs_that_are_links(check, repo, home):
    (home / "alias").symlink_to(repo)
    (home / "tools/bin").mkdir(parents=True)
    (home / "tools/bin/shop").symlink_to(repo / "src/run.sh")
    activate(home / "tools")
    os.environ["SOURCES"] = f"{home}/alias/src"
    assert check('shop; "$SOURCES/run.sh"') == "fork\nfork"


@pytest.mark.parametrize(
    "linked", ["node_modules", "node_modules/@shop", "node_modules/@shop/core"]
)
def test_a_workspaces_members_are_the_forks(check, repo, own, linked):
    write_files(repo, {"node_modules/@shop/other/name": "other"})
    (repo / "node_modules/@shop/core").symlink_to("../../src")
    (own / linked).parent.mkdir(parents=True, exist_ok=True)
    (own / linked).symlink_to(repo / linked)
    before = on_disk(repo)
    assert check("node_modules/@shop/core/run.sh") == "fork"
    assert (own / "node_modules/@shop/other/name").exists() == (not linked.endswith("core"))
    assert on_disk(repo) == before


def test_data_stays_shared_and_a_build_folder_does_not(check, repo, own, home):
    write_files(repo, {"built-data/prices.csv": "1"})
    write_files(home, {"shared/binary": ""})
    (own / "link").symlink_to(repo / "built-data")
    (own / "target").symlink_to(home / "shared")
    (own / "sibling").symlink_to("../sibling")
    assert check("ls target; cat link/prices.csv") == "1"
    assert (home / "shared/binary").exists()


def test_a_link_that_the_check_makes_is_fixed_or_named(check, repo):
    make = f"python3 -c \"import os; os.symlink('{repo}/src', 'link')\""
    assert check(f"test -e link || {make}; link/run.sh") == "fork"
    with pytest.raises(IsolationError, match="points link out of the fork"):
        check(f"rm link; {make}; link/run.sh")


@pytest.mark.parametrize(
    ("arrange", "command", "cause"),
    [
        ("ln -s $R/built link", "true", "link is a link to .*built"),
        ("ln -s $R/src lib; git add lib; git commit -qm x", "true", "files being checked"),
        ("echo '#!'/bin/sh $R/src/run.sh >go", "./go", "first line of ./go"),
        ("mkdir b; echo CMAKE_HOME_DIRECTORY:INTERNAL=$R >b/CMakeCache.txt", "true", "CMake"),
        ("true", "cd $R && make", "command names"),
        ("true", "cargo test --target-dir ../shared", "forks share"),
    ],
)
def test_what_cannot_be_put_right_is_named(check, repo, own, home, arrange, command, cause):
    write_files(repo, {"built/index.js": ""})
    (alias := home / "alias").symlink_to(repo)
    subprocess.run(arrange.replace("$R", str(alias)), shell=True, cwd=own, check=True)
    with pytest.raises(IsolationError, match=cause):
        check(command.replace("$R", str(alias)))


@pytest.mark.parametrize("sandboxed", MODES[1:])
def test_an_environment_that_the_sandbox_hides_is_named(check, repo, own):
    activate(venv := environment(repo / ".venv", repo))
    with pytest.raises(IsolationError, match="sandbox hides your environment"):
        check("shop")
    with pytest.raises(IsolationError, match=r"sandbox hides .*/bin/shop"):
        check(shlex.quote(f"{venv}/bin/shop"))
    (own / ".venv").symlink_to(venv)
    with pytest.raises(IsolationError, match="which the sandbox hides"):
        check(".venv/bin/shop")


@in_each_mode
def test_a_shared_build_folder_becomes_the_forks_own(check, own, home):
    write_files(home, {".cargo/config.toml": "[build]\ntarget-dir = 'shared'"})
    os.environ.update(MIX_BUILD_PATH="../shared", DUNE_BUILD_DIR="here")
    build = 'for d in "$CARGO_TARGET_DIR" "$MIX_BUILD_PATH"; do mkdir "$d"; touch "$d/binary"; done'
    assert check(f"{build}; echo $DUNE_BUILD_DIR") == "here"
    assert len(list(own.rglob("binary"))) == 2
    assert ".cache" not in git(own, "status", "--porcelain")


def test_a_package_that_node_finds_above_the_fork(check, repo, own, home):
    write_files(own, {"package.json": "{}"})
    (home / "global").mkdir()
    (home / "global/shop").symlink_to(repo / "src")
    os.environ["NODE_PATH"] = str(home / "global")
    assert check("node_modules/shop/run.sh") == "fork"


def test_a_set_up_imports_the_fork_too(ledger, fork, own, repo, home):
    activate(environment(home / "shop", repo))
    run_setup(ledger, fork, setup="shop >built.txt")
    assert (own / "built.txt").read_text() == "fork\n"


def test_a_run_fails_at_set_up_and_goes_on_once_that_is_fixed(yard, repo):
    commit_files(repo, {".gitignore": "lib\n"})
    write_files(repo, {"lib/index.js": ""})
    yard.settings(fork={"setup": f"ln -s {shlex.quote(str(repo))}/lib lib"})
    run = yard.run(checks=["true"])
    assert (run.status, run.reason, run.attempt) == ("failed", "setup_failed", 1)
    assert "lib is a link to" in run.detail
    yard.settings(fork={"setup": "mkdir lib"})
    assert yard.resume(run).status == "approved"


def test_the_queue_merges_nothing_that_it_cannot_check(yard, repo):
    run = yard.run(checks=["true"])
    (repo / "link").symlink_to(repo / "b.txt")
    tip = commit_files(repo, {})
    with pytest.raises(ForkyardError, match="link is a link to"):
        merge(yard.ledger, run.id)
    assert (git(repo, "rev-parse", "main"), yard.now(run).status) == (tip, "approved")
