"""An update from the target that is cut off is applied once, whatever comes next."""

import pytest

from forkyard.forks.merge import updating
from forkyard.runs import actions
from forkyard.system.errors import ForkyardError
from tests.support.repos import commit_files, git, write_files
from tests.support.runs import DONE, EDIT
from tests.support.scripted import rule

KEEP_BOTH = {"shell": "grep -v '^[<=>]' a.txt >both && mv both a.txt"}


def cut_off_update(yard, monkeypatch, *, wrote):
    yard.author(rule("(?i)conflict", KEEP_BOTH, DONE), rule("Go on", DONE), rule("", EDIT, DONE))
    run = yard.run()
    commit_files(yard.repo, {"a.txt": "mine\n", "new.txt": "new\n"})
    reset_files = updating.reset_files

    def stop(*arguments):
        if wrote:
            reset_files(*arguments)
        raise ForkyardError("Cut off.")

    with monkeypatch.context() as patch:
        patch.setattr(updating, "reset_files", stop)
        run = yard.do(actions.update_from_target, run.id)
    assert (run.status, run.detail) == ("unfinished", "Cut off.")
    return run


def change_of(yard, run):
    assert (run.status, run.base_commit) == ("approved", git(yard.repo, "rev-parse", "main"))
    names = git(yard.repo, "diff", "--name-only", "main", run.tree).split()
    return {name: git(yard.repo, "show", f"{run.tree}:{name}") for name in names}


@pytest.mark.parametrize("wrote", [False, True])
@pytest.mark.parametrize("edits", [{}, {"notes.txt": "meanwhile"}])
def test_a_resume_merges_the_target_in_once(yard, monkeypatch, wrote, edits):
    run = cut_off_update(yard, monkeypatch, wrote=wrote)
    write_files(yard.folder(run), edits)
    assert change_of(yard, yard.resume(run)) == {"a.txt": "changed\nmine", **edits}


def test_after_a_reply_the_targets_files_are_no_part_of_the_change(yard, monkeypatch):
    run = cut_off_update(yard, monkeypatch, wrote=True)
    assert change_of(yard, yard.reply(run, "Go on")) == {"a.txt": "changed\nmine"}
