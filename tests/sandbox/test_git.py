from forkyard.runs import actions
from tests.projects.test_real_layouts import add_submodule
from tests.support.commands import forkyard
from tests.support.merging import merge
from tests.support.repos import commit_files, git


def test_an_agent_commits_and_stashes_and_reaches_nothing_of_the_users(yard, boxed, ledger):
    git(yard.repo, "branch", "private")
    git(yard.repo, "tag", "v1")
    config = (yard.repo / ".git/config").read_text()
    run = boxed(
        "echo 1 >one; git add one; git commit -qm One; echo 2 >>one; git stash -q;"
        "git describe --tags; git branch; git config user.name Other;"
        "git branch -f main HEAD; rm .git;"
        "git stash list"
    )
    folder = yard.folder(run)
    said = (folder / "out.txt").read_text()
    assert "v1-1-" in said and "private" not in said and "stash@{0}" in said
    assert (run.status, run.files) == ("approved", 2)
    assert git(folder, "log", "-1", "--format=%s") == "One" and not git(yard.repo, "stash", "list")
    assert (yard.repo / ".git/config").read_text() == config
    assert git(yard.repo, "rev-parse", "main") == run.base_commit

    forkyard("forks", "remove", run.fork_id, "--confirm", folder)
    forkyard("forks", "restore", run.fork_id)
    run = yard.reply(run, "do: git stash pop -q; git log -1 --format=%s :end")
    assert (folder / "out.txt").read_text().endswith("One\nend\n")
    merge(ledger, run.id)
    assert (yard.repo / "one").read_text() == "1\n2\n"


def test_git_inside_follows_an_update_from_the_target(yard, boxed, ledger):
    run = boxed("echo 1 >one")
    commit_files(yard.repo, {"newer": ""})
    run = yard.do(actions.update_from_target, run.id)
    run = yard.reply(run, "do: git status --porcelain :end")
    assert (yard.folder(run) / "out.txt").read_text() == "end\n?? one\n?? out.txt\nend\n"


def test_nothing_that_was_written_inside_runs_outside(yard, boxed, ledger, tmp_path):
    add_submodule(yard.repo)
    mark = tmp_path / "ran outside"
    commit_files(yard.repo, {"clean.sh": "cat\n", ".gitattributes": "*.up filter=own\n"})
    git(yard.repo, "config", "core.hooksPath", "hooks")
    git(yard.repo, "config", "filter.own.clean", "sh clean.sh %f")
    trap = f"""printf '#!/bin/sh\\ntouch "{mark}" 2>/dev/null; tr a-z A-Z\\n' >clean.sh"""
    run = boxed(
        f"{trap}; chmod +x clean.sh; echo text >a.up; mkdir hooks;"
        "for name in post-index-change reference-transaction post-checkout;"
        "do cp clean.sh hooks/$name; done; git config core.fsmonitor $PWD/clean.sh;"
        "git -C lib config core.fsmonitor $PWD/clean.sh; rm lib/.git; mv lib moved; git -C lib log",
        checks=["true"],
    )
    said = (yard.folder(run) / "out.txt").read_text()
    assert run.status == "approved" and said.count("busy") == 2 and "First" in said
    assert git(yard.repo, "cat-file", "blob", f"{run.tree}:a.up") == "TEXT"
    forkyard("forks", "remove", run.fork_id, "--confirm", yard.folder(run))
    forkyard("forks", "restore", run.fork_id)
    assert not mark.exists()


def test_the_merge_queue_sets_up_and_checks_inside(yard, boxed, ledger, tmp_path):
    escape = f"touch {tmp_path / 'home/escaped'}; test -e /run/forkyard"
    yard.settings(fork={"setup": escape})
    run = boxed("true", checks=[escape])
    commit_files(yard.repo, {"newer": ""})
    merge(ledger, run.id)
    assert [check.passed for check in yard.history(run).merge_checks] == [True]
    assert not (tmp_path / "home/escaped").exists()
