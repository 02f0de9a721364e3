"""The commands, called in this process: starting one costs more than most of them do."""

import json
from pathlib import Path

import pytest

from forkyard.cli.main import main
from tests.forks.helpers import add_program, add_remote, state_of
from tests.support.repos import commit_files, git, write_files


@pytest.fixture
def cli(repo, monkeypatch, capfd):
    monkeypatch.chdir(repo)
    monkeypatch.setattr("forkyard.cli.main.log_to_file", lambda: None)

    def call(*arguments, status=0):
        monkeypatch.setattr("sys.argv", ["forkyard", *arguments])
        with pytest.raises(SystemExit) as exited:
            main()
        out, err = capfd.readouterr()
        assert exited.value.code == status, out + err
        return json.loads(out) if "--json" in arguments else out + err

    return call


def test_create_show_remove_and_restore(cli, repo):
    git(repo, "config", "diff.external", "false")
    git(repo, "config", "diff.noprefix", "true")
    git(repo, "config", "color.ui", "always")
    git(repo, "config", "core.quotepath", "true")
    fork = cli("forks", "create", "資料 \x1b[31mwork", "--json")
    folder, name = Path(fork["path"]), fork["id"]
    assert (fork["name"], fork["provider"]) == ("資料 work", "git-worktree")
    assert fork["provenance"]["source_commit"] == git(repo, "rev-parse", "HEAD")
    commit_files(folder, {"a.txt": "committed\n"})
    write_files(folder, {"資料/é x.md": "新\n"})
    assert "+++ b/資料/é x.md\t\n@@ -0,0 +1 @@\n+新\n" in cli("forks", "diff", name)
    shown, before = cli("forks", "show", name, "--json"), state_of(folder)
    assert (shown["changed_files"], shown["ahead"], shown["behind"]) == (2, 1, 0)
    assert "1 uncommitted file and 1 unmerged commit" in cli("forks", "remove", name, status=1)
    assert "not the fork's path" in cli("forks", "remove", name, "--confirm", ".", status=1)
    cli("forks", "remove", name, "--confirm", fork["path"])
    [listed] = cli("forks", "list", "--json")
    assert (listed["status"], folder.exists()) == ("removed", False)
    [old] = cli("forks", "delete-snapshots", "--older-than", "0", "--json", status=1)
    assert (old["id"], old["deleted"]) == (listed["provenance"]["snapshot_id"], False)
    assert cli("forks", "restore", name, "--json")["status"] == "active"
    assert state_of(folder) == before


def test_bad_input_is_named_and_makes_no_fork(cli, repo):
    create = ("forks", "create")
    assert "Available: copy-on-write, git-worktree" in cli(*create, "--provider=x", "A", status=2)
    assert "not blank" in cli(*create, " ", status=2)
    assert 'no branch, tag or commit "nope"' in cli(*create, "--from=nope", "A", status=2)
    assert 'no fork "nope"' in cli("forks", "restore", "nope", status=2)
    write_files(repo, {".forkyard.toml": '[fork]\nsetup = "echo broke; false"\n'})
    assert "--trust" in cli(*create, "A", status=2)
    assert cli("forks", "list", "--json") == []
    assert "broke\nThe fork is kept" in cli(*create, "--trust", "A", status=1)


def test_merge_back_then_clean_up(cli, yard, repo):
    fork = cli("forks", "create", "By hand", "--json")
    write_files(Path(fork["path"]), {"a.txt": "by hand\n"})
    assert cli("forks", "merge", fork["id"], "--json")["status"] == "merged"
    assert git(repo, "log", "-1", "--format=%s") == "By hand"
    assert fork["path"] in cli("forks", "clean-up", status=1)
    assert [each["removed"] for each in cli("forks", "clean-up", "--yes", "--json")] == [True]
    assert not Path(fork["path"]).exists()


def test_a_run_is_updated_pushed_promoted_and_merged(cli, yard, repo, home):
    add_program(home, "gh", "exit 1")
    run, bare = yard.run(), add_remote(repo)
    commit_files(repo, {"c.txt": "c\n"})
    assert cli("update", run.name, "--json")["base_commit"] == git(repo, "rev-parse", "HEAD")
    write_files(yard.folder(run), {"b.txt": "mine\n"})
    assert "--ignore-edits" in cli("merge", run.name, status=1)
    commit = cli("include-edits", run.name, "--json")["commit"]
    assert "/compare/main...fix" in cli("pull-request", run.name, "--branch=fix", "--with-unpushed")
    promoted = cli("promote", run.name, "--json")["branch"]
    assert git(bare, "rev-parse", "fix") == git(repo, "rev-parse", promoted) == commit
    write_files(repo, {"a.txt": "uncommitted\n"})
    assert "a.txt. Nothing was merged" in cli("merge", run.name, status=1)
    git(repo, "restore", "a.txt")
    assert cli("merge", run.name, "--json")["status"] == "merged"
    assert git(repo, "rev-parse", "HEAD") == commit
