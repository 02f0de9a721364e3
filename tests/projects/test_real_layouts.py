"""Repositories and environments as people have them."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from forkyard.forges.addresses import address_of, compare_page
from forkyard.forks.create.creation import create_fork
from forkyard.forks.remove.restoring import restore_fork
from forkyard.projects.detection import detect
from forkyard.projects.opening import open_project
from forkyard.publish.pull_request import open_pull_request
from forkyard.runs import actions
from forkyard.settings.files import user_settings
from forkyard.settings.toml_text import user_file
from forkyard.system import environment
from forkyard.system.errors import BadInputError
from tests.forks.helpers import (
    add_hook,
    add_program,
    add_submodule,
    collect_garbage,
    remove,
    run_setup,
)
from tests.support.commands import forkyard, forkyard_json, sleepers, wait_for
from tests.support.merging import merge
from tests.support.repos import commit_files, git, make_repo, write_files
from tests.support.runs import Yard


def notes(yard, run):
    return " ".join(note.text for note in yard.history(run).notes(run.tree))


def test_an_unlocked_git_crypt_repository_has_readable_forks(yard, ledger, repo, do):
    git(repo, "crypt", "init")
    commit_files(repo, {".gitattributes": "secret* filter=git-crypt\n", "secret": "green\n"})
    run = do("echo blue >secret2", checks=["grep green secret"])
    merge(ledger, run.id)
    assert (repo / "secret2").read_text() == "blue\n"
    assert "GITCRYPT" in git(repo, "cat-file", "blob", "main:secret2")
    forkyard("forks", "remove", run.fork_id, "--confirm", yard.folder(run))
    snapshot = git(repo, "for-each-ref", "--format=%(refname)", "refs/forkyard/snapshots")
    assert "secret" not in git(repo, "ls-tree", "--name-only", f"{snapshot}:files").split()
    forkyard("forks", "restore", run.fork_id)
    assert (yard.folder(run) / "secret").read_text() == "green\n"


def test_submodules_come_from_the_users_objects_and_follow_an_update(yard, ledger, repo, do):
    add_submodule(repo)
    (repo.parent / "library").rename(repo.parent / "out of reach")
    config = (repo / ".git/config").read_text()
    run = do("touch 1", checks=["test -e lib/lib.txt"])
    commit_files(repo / "lib", {"newer.txt": ""})
    commit_files(repo, {})
    run = yard.do(actions.update_from_target, run.id)
    folder = yard.folder(run)
    assert (run.status, run.files) == ("approved", 1) and (folder / "lib/newer.txt").exists()
    assert git(folder / "lib", "remote", "get-url", "origin") == str(repo.parent / "library")
    forkyard("forks", "remove", run.fork_id, "--confirm", folder)
    forkyard("forks", "restore", run.fork_id)
    assert (folder / "lib/newer.txt").exists() and (repo / ".git/config").read_text() == config


def test_a_submodule_that_the_user_lacks_is_fetched_or_named(ledger, project, repo):
    add_submodule(repo)
    git(repo, "submodule", "deinit", "lib")
    assert Path(create_fork(ledger, project, "x").path, "lib/lib.txt").exists()
    (repo.parent / "library").rename(repo.parent / "out of reach")
    assert "submodule lib could not" in create_fork(ledger, project, "y").warnings[0]


@pytest.mark.parametrize("layout", ["bare", "separate", "submodule"])
def test_any_layout_opens_runs_merges_and_removes(ledger, repo, tmp_path, layout):
    top = tmp_path / "top"
    if layout == "bare":
        git(tmp_path, "clone", "--bare", repo, top / ".bare")
        write_files(top, {".git": "gitdir: ./.bare\n"})
        git(top, "worktree", "add", "main", "main")
        with pytest.raises(BadInputError, match=f"Open one of its worktrees: {top}/main"):
            open_project(ledger, top)
    elif layout == "separate":
        git(tmp_path, "clone", "--separate-git-dir", tmp_path / "kept", repo, top / "main")
    else:
        git(make_repo(top), "-c", "protocol.file.allow=always", "submodule", "add", repo, "main")
    yard = Yard(ledger, open_project(ledger, top / "main"))
    run = yard.run()
    assert open_project(ledger, yard.folder(run)) == yard.project
    merge(ledger, run.id)
    assert (top / "main/a.txt").read_text() == "changed\n"
    assert git(top / "main", "status", "--porcelain") == ""
    forkyard("forks", "remove", run.fork_id, "--confirm", yard.folder(run))


def test_forks_get_a_path_with_no_space(repo, tmp_path, home):
    os.environ["FORKYARD_HOME"] = str(tmp_path / "Application Support")
    fork = forkyard_json("forks", "create", "x", cwd=repo)
    assert Path(fork["path"]).is_relative_to(home / ".forkyard")
    assert forkyard_json("forks", "create", "y", cwd=fork["path"])["project"] == fork["project"]
    forkyard("forks", "remove", fork["id"], "--confirm", fork["path"])


def test_a_rename_that_changes_only_case_merges(ledger, repo, do):
    run = do("git mv a.txt A.txt")
    # Where case is ignored, both names lead to the file.
    git(repo, "config", "core.ignorecase", "true")
    os.link(repo / "a.txt", repo / "A.txt")
    merge(ledger, run.id)
    assert git(repo, "ls-files").split() == ["A.txt", "b.txt"]


@pytest.mark.parametrize("provider", ["copy-on-write", "git-worktree"])
def test_copied_files_are_faithful_and_hold_no_other_worktree(ledger, project, repo, provider):
    commit_files(repo, {".gitignore": ".claude/\nmodules/\n"})
    write_files(repo, {"modules/dep/cli.js": "x", ".claude/settings.local.json": "{}"})
    (repo / "modules/bin").symlink_to("dep/cli.js")
    (repo / "modules/alias").symlink_to("dep")
    git(repo, "worktree", "add", ".claude/worktrees/one")
    fork = create_fork(ledger, project, "x", provider=provider)
    run_setup(ledger, fork, copy=[".claude", "modules"])
    folder = Path(fork.path)
    assert [p.name for p in (folder / ".claude").rglob("*.*")] == ["settings.local.json"]
    assert [os.readlink(folder / "modules" / n) for n in ("bin", "alias")] == ["dep/cli.js", "dep"]


def test_no_value_is_cut_and_what_changed_is_named(yard, repo, do, tmp_path):
    add_program(tmp_path / "store", "tool", "true")
    (repo / "profile").symlink_to(tmp_path / "store")
    usual = os.environ["PATH"].partition(":")[2]
    os.environ.update(PATH=f"{repo}/profile/bin:{repo}/bin:{usual}", DB=f"file:{repo}/dev.db?x=1")
    run = do("echo $DB >seen", checks=["tool"])
    assert git(repo, "show", f"{run.tree}:seen") == f"file:{yard.folder(run)}/dev.db?x=1"
    assert f"PATH lacks {repo}/bin; DB points at the fork" in notes(yard, run)


def test_both_paths_count_and_the_login_shell_can_be_asked_again(home, monkeypatch):
    monkeypatch.setattr(environment, "_from_login_shell", True)
    os.environ.update(SHELL="/bin/sh", PATH=f"/inherited:{os.environ['PATH']}")
    for folder in ("/first", "/second"):
        (home / ".profile").write_text(f"PATH={folder}:/usr/bin")
        environment.forget_login_shell()
        assert environment.caller_environment()["PATH"].startswith(f"{folder}:/usr/bin:/inherited:")


def test_a_packages_settings_are_named_and_its_checks_proposed(yard, repo):
    scripts = json.dumps({"scripts": {"test": "node --test"}})
    commit_files(repo, {"apps/web/package.json": scripts, "services/api/go.mod": "module x\n"})
    write_files(repo, {"apps/web/.forkyard.toml": "attempts = 1\n"})
    assert (
        "Not read: apps/web/.forkyard.toml" in forkyard("run", "-C", repo / "apps/web", "x").stderr
    )
    found = detect(yard.project)
    assert [check.name for check in found.checks] == [
        "apps/web test",
        "services/api vet",
        "services/api test",
    ]
    assert found.checks[0].cmd == "cd apps/web && npm run test"
    assert found.setup == "cd apps/web && npm install && cd ../.."


def test_a_pull_request_goes_where_git_would_push(yard, ledger, repo, home):
    for name, owner in (("upstream", "acme"), ("origin", "me")):
        git(repo, "clone", "--bare", ".", repo.parent / name)
        git(repo, "remote", "add", name, f"git@github.com:{owner}/shop.git")
        git(repo, "remote", "set-url", "--push", name, repo.parent / name)
    git(repo, "update-ref", "refs/remotes/upstream/main", "main")
    git(repo, "branch", "--set-upstream-to=upstream/main")
    git(repo, "config", "remote.pushDefault", "origin")
    commit_files(repo, {"local": ""}, "Not pushed yet")
    add_program(home, "gh", 'echo "$@" >"$HOME/asked"; exit 1')
    git(repo, "config", "core.sshCommand", "false")  # No test calls the real host.
    pushed = open_pull_request(ledger, yard.run().id, "fix", with_unpushed=True)
    assert (pushed.remote, pushed.also_pushed) == ("origin", ("Not pushed yet",))
    assert "--repo=github.com/acme/shop --head=me:fix" in (home / "asked").read_text()
    assert pushed.url == "https://github.com/acme/shop/compare/main...me:fix?expand=1"


@pytest.mark.parametrize(
    ("address", "page"),
    [
        ("git@github-work:a/b.git", "https://github.com/a/b/compare/main...fix?expand=1"),
        (
            "https://u:token@gitea.example/a/b",
            "https://gitea.example/a/b/compare/main...fix?expand=1",
        ),
        (
            "git@bitbucket.org:a/b.git",
            "https://bitbucket.org/a/b/pull-requests/new?source=fix&dest=main",
        ),
        (
            "git@ssh.dev.azure.com:v3/o/p/r",
            "https://dev.azure.com/o/p/_git/r/pullrequestcreate?sourceRef=fix&targetRef=main",
        ),
        ("git@code.example:a/b.git", None),
    ],
)
def test_a_link_leads_to_the_real_forge_or_there_is_none(home, address, page):
    write_files(home, {"ssh.conf": "Host github-work\nHostName ssh.github.com\n"})
    add_program(home, "ssh", 'exec /usr/bin/ssh -F "$HOME/ssh.conf" "$@"')
    assert compare_page(address_of(address), address_of(address), "main", "fix") == page


def test_a_locked_signing_key_says_ssh_add_and_a_resume_only_commits(yard, repo, tmp_path):
    key = tmp_path / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "words", "-f", key], check=True)
    for name, value in (("commit.gpgsign", "yes"), ("gpg.format", "ssh"), ("user.signingkey", key)):
        git(repo, "config", name, str(value))
    run = yard.run(checks=["true"])
    assert f"ssh-add {key}" in run.detail and f"ssh-add {key}" in notes(yard, run)
    subprocess.run(["ssh-keygen", "-q", "-p", "-P", "words", "-N", "", "-f", key], check=True)
    history = yard.history(run := yard.resume(run))
    assert (run.status, len(history.checks), len(history.reviews)) == ("approved", 1, 1)


def test_a_reftable_fork_keeps_its_cherry_pick_and_reflog(ledger, tmp_path, new_git):
    git(tmp_path, "init", "-b", "main", "--ref-format=reftable", "shop")
    commit_files(repo := tmp_path / "shop", {"a.txt": "a\n"})
    folder = Path((fork := create_fork(ledger, open_project(ledger, repo), "x")).path)
    picked = commit_files(folder, {"a.txt": "picked\n"})
    git(folder, "reset", "--hard", "HEAD~")
    commit_files(folder, {"a.txt": "other\n"})
    assert subprocess.run(["git", "cherry-pick", picked], cwd=folder).returncode
    before = git(folder, "reflog"), git(folder, "status")
    remove(ledger, fork)
    collect_garbage(repo)
    restore_fork(ledger, fork)
    assert (git(folder, "reflog"), git(folder, "status")) == before
    assert git(folder, "show", "CHERRY_PICK_HEAD:a.txt") == "picked"


def test_a_fork_that_lost_its_link_is_linked_again(yard, repo, do):
    run = do("touch 1; rm -rf .git; git init -q; git add -A; git commit -qm x")
    assert run.files == 1 and "linked again" in notes(yard, run)
    folder = yard.folder(run)
    folder.rename(away := folder.with_name("away"))
    git(repo, "worktree", "prune")
    away.rename(folder)
    write_files(folder, {"2": ""})
    assert f"forkyard forks restore {run.fork_id}" in forkyard("doctor").stdout
    assert yard.reply(run, "do: touch 3").files == 3


def test_a_cancel_ends_a_hanging_hook(yard, repo, tmp_path):
    add_hook(repo, "post-checkout", "exec sleep 300")
    run = yard.start()
    wait_for(lambda: sleepers(tmp_path))
    assert forkyard_json("cancel", run.id)["status"] == "cancelled"
    assert not sleepers(tmp_path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('attempts = "1"', "drop the quotes"),
        ("attempts =\u00a01", "U\\+00A0 NO-BREAK SPACE"),
        ("author = “claude”", "LEFT DOUBLE QUOTATION MARK"),
    ],
)
def test_a_pasted_setting_says_what_is_wrong(text, cause):
    user_file().write_text(text)
    with pytest.raises(BadInputError, match=cause):
        user_settings()
