"""A merge adds the reviewed change to its target, and nothing else."""

import pytest

from forkyard.publish.branches import with_message
from forkyard.runs import actions
from forkyard.system.errors import ForkyardError
from tests.forks.helpers import add_hook, state_of
from tests.support.commands import forkyard, forkyard_json
from tests.support.merging import merge
from tests.support.repos import commit_files, git, write_files
from tests.support.scripted import MARKER, rule


def files_of(repo, commit="main"):
    return git(repo, "ls-tree", "--name-only", commit).split()


def test_what_a_reply_took_out_is_in_no_history(yard, ledger, repo, do):
    run = yard.reply(do("echo SECRET >key"), "do: echo plain >key")
    assert git(repo, "rev-list", "--count", run.branch) == "2"
    merge(ledger, run.id)
    assert git(repo, "log", "-SSECRET", "main") == ""
    assert git(repo, "log", "-SSECRET", "--glob=refs/forkyard/commits")


@pytest.mark.parametrize("method", ["one-commit", "merge-commit"])
@pytest.mark.parametrize("way", ["dropped base", "updated from wip", "into release"])
def test_no_other_commit_comes_along(yard, ledger, repo, do, way, method):
    yard.settings(merge={"method": method})
    git(repo, "branch", "release")
    git(repo, "branch", "wip", commit_files(repo, {"unreviewed": ""}))
    if way == "updated from wip":
        git(repo, "reset", "--hard", "HEAD~")
    run = do("touch new")
    if way == "updated from wip":
        yard.do(actions.update_from_target, run.id, "wip")
    elif way == "dropped base":
        git(repo, "reset", "--hard", "HEAD~")
    target = "release" if way == "into release" else "main"
    before = git(repo, "rev-parse", target)
    merge(ledger, run.id, target)
    assert files_of(repo, target) == ["a.txt", "b.txt", "new"]
    assert git(repo, "log", target, "--", "unreviewed") == ""
    parents = git(repo, "rev-parse", f"{target}^@").split()
    assert parents[0] == before and len(parents) == (2 if method == "merge-commit" else 1)
    git(repo, "merge-base", "--is-ancestor", yard.now(run).commit, target)


def test_a_run_from_a_remote_branch_targets_the_branch_that_tracks_it(yard, ledger, repo, do):
    git(repo, "remote", "add", "origin", "nowhere")
    for name in ("develop", "other"):
        git(repo, "update-ref", f"refs/remotes/origin/{name}", "HEAD")
    git(repo, "branch", "--track", "dev", "origin/develop")
    assert do("touch 1", ref="origin/develop").target == "dev"
    assert "--into" in forkyard("merge", do("touch 2", ref="origin/other").id, status=2).stderr


def test_a_later_run_merges_the_one_before_it_first(yard, ledger, repo, do):
    first = do("echo 1 >a.txt")
    second = do("echo 2 >a.txt", after=first.id, ref="main")
    assert "--from main is not used" in forkyard("show", second.id).stdout
    with_message(ledger, yard.project.git(), first, "Other words")
    commit_files(repo, {"mine": ""})
    second = yard.do(actions.update_from_target, second.id)
    assert "-1\n+2" in forkyard("diff", second.id).stdout
    assert f"Merging {first.name} first" in forkyard("merge", second.id).stderr
    assert (yard.now(first).status, (repo / "a.txt").read_text()) == ("merged", "2\n")
    assert git(repo, "log", "-1", "--format=%s", "main^") == "Other words"


def test_a_later_run_is_refused_if_the_one_before_is_no_longer_approved(yard, ledger, do):
    first = do("touch 1", checks=["test ! -e wrong"], attempts=1)
    second = do("touch 2", after=first.id)
    yard.reply(first, "do: touch wrong")
    with pytest.raises(ForkyardError, match="which is rejected"):
        merge(ledger, second.id)


def test_the_users_files_stay_a_commit_of_theirs_through_an_update(yard, ledger, repo, do):
    write_files(repo, {"b.txt": "uncommitted\n"})
    run = do("touch new", include_dirty=True)
    write_files(repo, {"mine": ""})
    git(repo, "add", "mine")
    git(repo, "commit", "-m", "Mine")
    assert yard.do(actions.update_from_target, run.id).files == 1
    merge(ledger, run.id)
    assert git(repo, "log", "-3", "--name-only", "--format=").split() == ["new", "b.txt", "mine"]
    assert git(repo, "status", "--porcelain") == ""


def test_the_message_is_the_reviewers_or_else_the_title_and_the_report(yard, ledger, repo, do):
    plain = do("touch 1")
    assert git(repo, "log", "-1", "--format=%B", plain.commit).startswith(
        "do: touch 1\n\nDid what was asked.\n\nRun: "
    )
    lines = ("SUBJECT: feat: add two", "BODY: As APPROVE needs it.", "BODY: Twice.", "APPROVE")
    said = {"say": "\n".join(f"{{{{marker}}}} {line}" for line in lines)}
    yard.reviewer(rule(rf"(?s)recent commit subjects\n- First.*{MARKER}", said))
    run = do("touch 2")
    write_files(yard.folder(run), {"by-hand": ""})
    run = yard.do(actions.include_edits, run.id)
    assert git(repo, "log", "-1", "--format=%B", run.commit) == (
        f"feat: add two\n\nAs APPROVE needs it.\nTwice.\n\nRun: {run.id}\nAuthored-by: shell\n"
        "Authored-by: Dev <dev@example.com>\nReviewed-by: judge"
    )


@pytest.mark.parametrize("moment", ["prepared", "committed"])
def test_the_next_worker_finishes_or_undoes_a_killed_merge(yard, ledger, repo, do, moment):
    run, before = do("echo 1 >a.txt; echo 1 >b.txt; touch new"), state_of(repo)
    # The hook's parent is git, and git's is the queue's worker.
    edit = f"echo edited since >{repo}/b.txt; " if moment == "prepared" else ""
    kill = edit + 'rm "$0"; kill -9 $(ps -o ppid= -p $PPID) $PPID'
    add_hook(
        repo,
        "reference-transaction",
        f"[ $1 != {moment} ] || ! grep -q heads/main || {{ {kill}; }}",
    )
    forkyard("merge", run.id, status=1 if edit else 0)
    if moment == "committed":
        assert forkyard_json("show", run.id)["status"] == "merged"
        return
    shown = forkyard_json("show", run.id)
    assert shown["status"] == "approved" and shown["merge"]["detail"].endswith(": b.txt.")
    assert git(repo, "status", "--porcelain") == "M b.txt"
    git(repo, "checkout", "b.txt")
    assert state_of(repo) == before
    merge(ledger, run.id)
