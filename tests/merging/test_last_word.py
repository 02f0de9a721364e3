"""A withdrawal, a discard and edits that were left out hold through whatever comes later."""

from unittest.mock import Mock

import pytest

from forkyard.merging.requests import ready_to_merge, withdraw
from forkyard.publish import pull_request
from forkyard.publish.pull_request import open_pull_request
from forkyard.publish.verifying import require_unedited
from forkyard.runs import actions
from forkyard.runs.review import editing
from forkyard.runs.review.decisions import approve
from forkyard.system.errors import ForkyardError
from tests.forks.helpers import add_remote
from tests.support.merging import merge
from tests.support.repos import commit_files, git, write_files
from tests.support.runs import reserving


def changed(repo, run):
    return git(repo, "diff", "--name-only", run.base_commit, run.tree).split()


def test_a_withdrawn_run_never_queues_itself_again(yard, ledger, do):
    run = yard.run("do: touch 1", author="shell", merge=True, checks=["test -e 2"], attempts=1)
    withdraw(ledger, run.id)
    run = yard.reply(run, "do: touch 2")
    assert (run.status, run.merge_state) == ("approved", None)
    later = do("touch 3", after=run.id, merge=True)
    assert "you kept from merging" in yard.history(later).merge.left.detail
    merge(ledger, later.id)
    assert yard.now(run).status == "merged"


def test_a_discard_holds_until_a_reply_names_the_file(yard, ledger, repo, do):
    commit_files(repo, {"numbers": "".join(f"{n}\n" for n in range(20))})
    edit = "sed -i 's/^1$/one/; s/^18$/eighteen/' numbe*; echo data >$(echo str)ay"
    run = do(edit)
    editing.discard_files(ledger, run.id, ["stray"])
    kept = (yard.folder(run) / "numbers").read_bytes().replace(b"one", b"1")
    seen = git(repo, "rev-parse", f"{run.tree}:numbers")
    editing.write_file(ledger, run.id, "numbers", seen, kept, "Line 2")
    run = yard.reply(run, f"do: {edit}; touch more")
    assert changed(repo, run) == ["more", "numbers"]
    assert git(repo, "show", f"{run.tree}:numbers") == kept.decode().strip()
    assert "came back" in yard.history(run).warnings[-1]
    assert "stray" in changed(repo, yard.reply(run, "do: touch stray"))


def test_the_user_can_bring_back_what_was_discarded(yard, ledger, repo, do):
    run = do("touch 1 stray")
    editing.discard_files(ledger, run.id, ["stray"])
    write_files(yard.folder(run), {"stray": "mine\n"})
    assert changed(repo, yard.reply(run, "do: touch 2")) == ["1", "2", "stray"]


def test_ignored_edits_stay_in_the_fork_and_out_of_the_change(yard, ledger, repo, do):
    run = do("echo agent >a.txt")
    edits = {"debug": "on\n", "b.txt": "edited\n"}
    write_files(yard.folder(run), edits)
    commit_files(repo, {"a.txt": "main\n"})
    with pytest.raises(ForkyardError, match="conflicts"):
        merge(ledger, run.id, ignore_edits=True)
    assert changed(repo, yard.reply(run, "do: touch more")) == ["a.txt", "more"]
    merge(ledger, run.id, fix=True)
    assert git(repo, "show", "--name-only", "--format=").split() == ["a.txt", "more"]
    assert {name: (yard.folder(run) / name).read_text() for name in edits} == edits


def test_ignored_edits_can_be_included_after_all(yard, ledger, repo, do):
    run = do("touch 1")
    add_remote(repo)
    write_files(yard.folder(run), {"debug": ""})
    open_pull_request(ledger, run.id, ignore_edits=True)
    run = yard.do(actions.include_edits, run.id)
    assert changed(repo, run) == ["1", "debug"]
    assert ready_to_merge(ledger, yard.project) == ([], {run: "It is out as a pull request."})


def test_a_pull_request_leaves_unpushed_commits_out_or_asks(yard, ledger, repo, do):
    bare = add_remote(repo)
    theirs = git(bare, "commit-tree", "-m", "Theirs", "-p", "main", "main^{tree}")
    git(bare, "update-ref", "refs/heads/main", theirs)
    commit_files(repo, {"private": "notes\n"}, "My notes")
    free = do("touch 1", checks=["true"])
    assert open_pull_request(ledger, free.id, "free").also_pushed == ()
    assert git(bare, "log", "--name-only", "--format=%P", "main..free").split() == [theirs, "1"]
    for run in (do("echo more >>private"), do("touch 2", checks=["test -e private"])):
        with pytest.raises(ForkyardError, match=r"depends on commits .*My notes"):
            open_pull_request(ledger, run.id, "bound")
    assert git(bare, "log", "--all", "--", "private") == ""
    assert open_pull_request(ledger, run.id, with_unpushed=True).also_pushed == ("My notes",)


def test_a_run_whose_merge_was_undone_is_not_called_merged(yard, ledger, repo, do):
    run = do("touch 1")
    merge(ledger, run.id)
    git(repo, "commit", "--amend", "--message", "Other words")
    with pytest.raises(ForkyardError, match="already merged"):
        merge(ledger, run.id)
    git(repo, "reset", "--hard", "HEAD~")
    merge(ledger, run.id)
    assert (repo / "1").exists()


def test_ignored_edits_stay_out_after_a_failed_turn_and_a_cancel(yard, ledger, repo, do):
    run = do("touch 1")
    write_files(yard.folder(run), {"debug": "on\n"})
    require_unedited(ledger, yard.project.git(), run, ignore=True)
    run = yard.reply(run, "do: touch 2; false")
    assert (run.status, changed(repo, run)) == ("failed", ["1", "2"])
    assert (yard.folder(run) / "debug").exists()
    assert yard.do(reply_and_cancel, run.id).status == "cancelled"
    assert changed(repo, yard.reply(run, "do: touch 3")) == ["1", "2", "3"]
    assert (yard.folder(run) / "debug").exists()


def reply_and_cancel(ledger, run_id):
    actions.reply(ledger, run_id, "Never mind.")
    return actions.cancel(ledger, run_id)


def test_after_a_failed_turn_a_discard_holds_and_the_user_can_lift_it(yard, ledger, repo, do):
    run = do("touch 1 stray")
    editing.discard_files(ledger, run.id, ["stray"])
    run = yard.reply(run, "do: touch $(echo str)ay; false")
    assert (run.status, changed(repo, run)) == ("failed", ["1"])
    write_files(yard.folder(run), {"stray": "mine\n"})
    assert changed(repo, yard.do(actions.include_edits, run.id)) == ["1", "stray"]


def test_only_a_word_about_the_discard_lifts_it_and_the_author_still_hears(yard, ledger, repo, do):
    run = do("mkdir one two; touch one/index.js two/index.js; echo more >>a.txt")
    editing.discard_files(ledger, run.id, ["one/index.js"])
    seen = git(repo, "rev-parse", f"{run.tree}:a.txt")
    editing.write_file(ledger, run.id, "a.txt", seen, b"a\n", "Line 2")

    def after(text, **kind):
        with reserving({}), ledger.write() as tx:
            actions.send_reply(tx, run.id, text, **kind)
        edits = yard.history(run).edits
        return [each.path for each in edits.discards.values()], len(edits.untold)

    both = ["one/index.js", "a.txt"]
    assert after("a.txt:1 See two/index.js and index.js.map", has_comments=True) == (both, 2)
    assert after("Leave ./one/index.js alone.") == (["a.txt"], 2)


def test_a_run_that_queues_itself_lands_nothing_that_was_discarded(yard, ledger, repo, do):
    run = yard.run("do: touch 1 secret", author="shell", reviewer="me", merge=True)
    editing.discard_files(ledger, run.id, ["secret"])
    approve(ledger, run.id)
    assert yard.until(run, lambda now: not now.merge_state).status == "approved"
    assert "you discarded from secret" in yard.history(run).merge.left.detail


def test_a_pushed_run_is_out_even_if_gh_is_interrupted(yard, ledger, repo, do, monkeypatch):
    run = do("touch 1")
    add_remote(repo)
    monkeypatch.setattr(pull_request, "_create_with_gh", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        open_pull_request(ledger, run.id)
    assert ready_to_merge(ledger, yard.project)[0] == []
