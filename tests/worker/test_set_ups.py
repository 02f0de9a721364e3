"""A set-up belongs to a tree, and nothing lands on checks whose set-up does not hold."""

from pathlib import Path

import pytest

from forkyard.forks.events import SetupEnded
from forkyard.runs import actions
from forkyard.runs.records import run_fork
from forkyard.runs.review.decisions import accept
from forkyard.system.errors import ForkyardError
from tests.merging.conftest import counted, do  # noqa: F401
from tests.support.merging import merge
from tests.support.repos import commit_files, git, write_files
from tests.support.scripted import rule

# ruff: noqa: F811
# It cannot run twice in one folder, and like pip it never takes a package away.
INSTALL = "mkdir deps empty && cd deps && xargs touch <../requirements.txt"
GENERATE = "mkdir -p deps && cp sche* deps/fields"  # It names no file.


@pytest.fixture(autouse=True)
def files(repo):
    listed = {"requirements.txt": "flask yaml\n", "schema": "name\n"}
    commit_files(repo, {".gitignore": "deps/\n.env\nnode_modules\n", **listed})


def test_a_changed_manifest_is_set_up_afresh_in_the_gate(yard, do):
    yard.settings(fork={"setup": INSTALL})
    do("echo yaml toml >requirements.txt", checks=["test -e deps/toml -a ! -e deps/flask"])
    dropped = "do: echo flask >requirements.txt"
    run = yard.run(dropped, author="shell", checks=["test -e deps/yaml"], attempts=1)
    assert (run.status, run.reason) == ("rejected", "checks_failed")


def test_setting_up_again_keeps_what_the_author_and_the_user_made(yard, repo, do):
    write_files(repo, {".env": "mine\n"})
    yard.settings(fork={"setup": f"{INSTALL}; cd ..; echo x >>a.txt; touch made", "copy": [".env"]})
    run = do("mkdir deps/own; echo notes >deps/own/notes; touch new")
    folder = yard.folder(run)
    write_files(folder, {".env": "edited\n"})
    run = yard.reply(run, "do: echo toml >requirements.txt")
    assert git(repo, "diff", "--name-only", "main", run.tree).split() == ["new", "requirements.txt"]
    kept = [(folder / name).read_text() for name in ("deps/own/notes", ".env", "a.txt")]
    assert kept == ["notes\n", "edited\n", "a\nx\n"]
    assert sorted(each.name for each in (folder / "deps").iterdir()) == ["own", "toml"]


def test_a_change_that_breaks_the_set_up_goes_back_to_its_author(yard):
    yard.settings(fork={"setup": "! grep nonsense requirements.txt"})
    manifest = {"write": "requirements.txt"}
    yard.author(
        rule("set-up fails with your change", manifest | {"content": "sense\n"}),
        rule("", manifest | {"content": "nonsense\n"}),
    )
    run = yard.run(attempts=1)
    assert (run.status, run.reason) == ("rejected", "checks_failed")
    assert (yard.run().status, yard.reply(run, "set-up fails with your change").status) == (
        "approved",
        "approved",
    )


def test_an_update_that_breaks_the_set_up_blames_no_author(yard, ledger, repo, do):
    yard.settings(fork={"setup": "test ! -e broken"})
    run = do("touch 1")
    commit_files(repo, {"broken": ""})
    run = yard.do(actions.update_from_target, run.id)
    assert (run.status, run.reason) == ("failed", "setup_failed")
    assert not yard.history(run).refusals


def test_an_update_sets_up_again(yard, ledger, repo, do):
    yard.settings(fork={"setup": GENERATE})
    run = do("touch uses-name", checks=["test ! -e uses-name || grep name deps/fields"], attempts=1)
    commit_files(repo, {"schema": "title\n"})
    run = yard.do(actions.update_from_target, run.id)
    assert (run.status, run.reason) == ("rejected", "checks_failed")


def test_a_doubt_is_settled_before_the_author_is_blamed_or_anything_lands(yard, ledger, do):
    yard.settings(fork={"setup": GENERATE})
    good = do("echo email >>schema", checks=["grep email deps/fields"], attempts=1)
    assert not any(map(yard.history(good).is_flaky, yard.history(good).checks))
    bad = do("echo title >schema", checks=["grep name deps/fields"])
    with pytest.raises(ForkyardError, match="does not pass on top of main"):
        merge(ledger, bad.id)


@pytest.mark.parametrize(
    ("author", "user", "set_ups"),
    [
        ("touch 1", {}, 1),
        ("touch 1; mkdir node_modules/.cache; touch node_modules/.cache/x", {}, 1),
        ("touch 1 node_modules/by-hand", {}, 2),
        ("touch 1; echo x >deps/flask", {}, 2),
        ("touch 1", {".env": "newer"}, 2),
    ],
)
def test_with_its_inputs_named_a_set_up_holds_until_something_else_changes(
    yard, ledger, repo, do, counted, author, user, set_ups
):
    write_files(repo, {".env": "old"})
    setup = f"{counted('setup')}; mkdir node_modules; {INSTALL}"
    yard.settings(fork={"setup": setup, "setup_inputs": ["requirements*.txt"], "copy": [".env"]})
    run = do(author, checks=["true"])
    write_files(repo, user)
    merge(ledger, run.id)
    assert counted.of("setup") == set_ups


def test_an_accepted_run_merges_without_the_check_that_it_failed(yard, ledger, do):
    yard.settings(fork={"setup": GENERATE})
    run = yard.run("do: touch bad", author="shell", checks=["test ! -e bad"], attempts=1)
    merge(ledger, accept(ledger, run.id).id)
    assert yard.now(run).status == "merged"


def test_the_base_is_tried_once_and_the_author_and_the_user_are_told(yard, counted):
    fix = {"write": "fixed", "content": ""}
    yard.author(rule("also fails on the base", fix), rule("", {"write": "a.txt", "content": "1"}))
    check = f"cmp -s a.txt - <<END && {counted('base')}\na\nEND\ntest -e fixed"
    refused = yard.run(checks=[check], attempts=1)
    assert "fails without the change too" in refused.detail
    run = yard.run(checks=[check])
    assert (run.status, counted.of("base")) == ("approved", 1)
    assert all(each.log.exists() for each in yard.history(run).base_checks.values())


def test_nothing_lands_on_a_folder_or_an_old_output_that_a_clone_would_lack(yard, ledger, do):
    on_folder = do("mkdir uploads; touch 1", checks=["test ! -e 1 || test -d uploads"])
    build = "test ! -e make || touch output; test ! -e 2 || test -e output"
    on_output = yard.reply(do("touch 2 make", checks=[build]), "do: rm make")
    for run in (on_folder, on_output):
        with pytest.raises(ForkyardError, match="does not pass on top of main"):
            merge(ledger, run.id)


def test_an_approved_run_that_failed_a_rerun_is_checked_again(yard, ledger, do, tmp_path):
    run = do("touch 1", checks=[f"test ! -e 1 -o ! -e {tmp_path}/later"])
    (tmp_path / "later").touch()
    yard.do(actions.rerun_check, run.id, run.checks[0][0])
    with pytest.raises(ForkyardError, match="does not pass on top of main"):
        merge(ledger, run.id)


def test_an_edit_to_a_file_that_the_set_up_made_is_saved(yard, ledger, do):
    yard.settings(fork={"setup": "cp -n schema .env"})
    run = do("touch 1")
    write_files(yard.folder(run), {".env": "my key"})
    yard.reply(run, "do: echo toml >requirements.txt")
    with ledger.read() as db:
        [note] = run_fork(db, run).warnings
    assert Path(note.partition(" is now ")[2]).read_text() == "my key"


def test_a_set_up_that_an_earlier_release_ran_is_undone_too(yard, ledger, do):
    yard.settings(fork={"setup": INSTALL})
    run = do("touch 1")
    ledger.append(SetupEnded(succeeded=True), run.fork_id)
    mine = {".env": "mine", "deps/notes": "mine"}
    write_files(yard.folder(run), mine)
    assert yard.reply(run, "do: echo toml >requirements.txt").status == "approved"
    assert all((yard.folder(run) / name).exists() for name in (*mine, "deps/toml"))


def test_a_set_up_that_fails_once_blames_no_author(yard, do, tmp_path):
    yard.settings(fork={"setup": f"! grep toml requirements.txt || ! mkdir {tmp_path}/once"})
    run = do("echo toml >requirements.txt", attempts=1)
    assert "flaky" in yard.history(run).warnings[-1]
