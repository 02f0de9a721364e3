import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest

from forkyard.forks.access import ForkMissingError, ensure_present, host_for, refresh_status
from forkyard.forks.create.creation import create_fork
from forkyard.forks.create.drafts import discard_dead_drafts
from forkyard.forks.freeze.freeze import freeze
from forkyard.forks.records import get_fork, list_forks
from forkyard.system import folders
from forkyard.system.errors import BadInputError, ForkyardError
from tests.forks.helpers import add_hook, changed, on_disk, state_of
from tests.support.repos import commit_files, git, write_files


def test_a_fork_leaves_the_source_alone_and_counts_what_it_left_out(ledger, project, repo):
    write_files(repo, {"a.txt": "edited\n", "new.txt": "new\n"})
    before = state_of(repo)
    fork = create_fork(ledger, project, "Retry")
    assert state_of(repo) == before
    assert Path(fork.path, "a.txt").read_text() == "a\n"
    assert fork.warnings == ("Left out 2 uncommitted files.",)
    assert (fork.source_branch, fork.source_commit) == ("main", git(repo, "rev-parse", "HEAD"))
    assert git(fork.path, "branch", "--show-current") == fork.branch


def test_uncommitted_files_can_be_the_base(ledger, project, repo):
    write_files(repo, {"a.txt": "edited\n", "new.txt": "new\n"})
    (repo / "b.txt").unlink()
    before = state_of(repo)
    fork = create_fork(ledger, project, "Retry", include_dirty=True)
    assert state_of(repo) == before
    assert on_disk(fork.path) == on_disk(repo)
    assert changed(repo, fork, freeze(ledger, fork)) == []


def test_uncommitted_files_carry_over_to_another_ref_or_are_refused(ledger, project, repo):
    git(repo, "branch", "old")
    commit_files(repo, {"b.txt": "newer\n"})
    write_files(repo, {"a.txt": "edited\n"})
    fork = create_fork(ledger, project, "Old", ref="old", include_dirty=True)
    assert [Path(fork.path, n).read_text() for n in ("a.txt", "b.txt")] == ["edited\n", "b\n"]
    assert fork.source_branch == "old"
    write_files(repo, {"b.txt": "edited\n"})
    with pytest.raises(ForkyardError, match=r"do not apply.*b\.txt"):
        create_fork(ledger, project, "Old", ref="old", include_dirty=True)


def test_any_name_gives_its_own_safe_folder_branch_and_port(ledger, project, repo):
    git(repo, "branch", "fork")
    names = ["資料", "資料", "../../x", "-rf $(id)", "CON", "x" * 100]
    with ThreadPoolExecutor(3) as pool:
        made = list(pool.map(lambda name: create_fork(ledger, project, name), names))
    assert [fork.name for fork in made] == names
    assert {Path(fork.path).parent for fork in made} == {folders.data("forks")}
    assert len({f.path for f in made}) == len({f.branch for f in made}) == len(names)
    port = host_for(made[0]).run(["sh", "-c", "echo $FORKYARD_PORT"], cwd=made[0].path)
    assert int(port.stdout) == made[0].port


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": " \n"}, "not blank"),
        ({"name": "x" * 101}, "at most 100"),
        ({"ref": "--all"}, "no branch, tag or commit"),
        ({"provider": "rift"}, '"rift" is not installed. Available: .*git-worktree'),
    ],
)
def test_bad_input_makes_no_fork(ledger, project, options, message):
    with pytest.raises(BadInputError, match=message):
        create_fork(ledger, project, **{"name": "x", **options})
    assert not list(folders.data("forks").iterdir())


def test_a_dangling_origin_head_and_a_detached_head_do_not_matter(ledger, project, repo):
    git(repo, "branch", "--move", "prod")
    git(repo, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main")
    assert create_fork(ledger, project, "x").source_branch == "prod"
    git(repo, "checkout", "--detach")
    assert create_fork(ledger, project, "x").source_branch is None


def test_a_failing_checkout_hook_leaves_a_usable_fork_with_a_warning(ledger, project, repo):
    add_hook(repo, "post-checkout", "echo done > hooked.txt; exit 141")
    fork = create_fork(ledger, project, "x")
    assert Path(fork.path, "hooked.txt").exists()
    assert "post-checkout hook exited with 141" in fork.warnings[0]
    assert changed(repo, fork, freeze(ledger, fork)) == []


def test_a_failed_checkout_leaves_nothing_behind(ledger, project, repo):
    commit_files(repo, {".gitattributes": "a.txt filter=broken\n"})
    for key, value in (("smudge", "false"), ("clean", "cat"), ("required", "true")):
        git(repo, "config", f"filter.broken.{key}", value)
    with pytest.raises(ForkyardError, match="broken"):
        create_fork(ledger, project, "x")
    assert not list(folders.data("forks").iterdir())
    assert git(repo, "branch", "--format=%(refname:short)") == "main"
    assert len(git(repo, "worktree", "list").splitlines()) == 1


def test_forks_are_never_made_inside_the_project(ledger, project, repo, monkeypatch):
    monkeypatch.setenv("FORKYARD_HOME", str(repo / "yard"))
    with pytest.raises(BadInputError, match="inside the project"):
        create_fork(ledger, project, "x")


def test_a_fork_whose_folder_is_gone_is_missing_until_it_is_back(ledger, fork, folder, tmp_path):
    shutil.move(folder, tmp_path / "away")
    with pytest.raises(ForkMissingError, match="is gone"):
        ensure_present(ledger, fork)
    with ledger.read() as db:
        [missing] = list_forks(db, statuses=["missing"])
    shutil.move(tmp_path / "away", folder)
    assert refresh_status(ledger, missing).status == "active"


def test_a_fork_is_found_by_a_unique_prefix(ledger, project, fork):
    create_fork(ledger, project, "Rename")
    with ledger.read() as db:
        assert get_fork(db, "ret") == fork
        for prefix, message in (("re", "several"), ("%", "no fork"), ("", "no fork")):
            with pytest.raises(BadInputError, match=message):
                get_fork(db, prefix)


@pytest.mark.parametrize("is_recorded", [False, True])
def test_a_fork_whose_maker_died_is_kept_only_if_it_was_recorded(ledger, project, is_recorded):
    drafts, write, left = folders.data("drafts"), ledger.write, {}

    @contextmanager
    def noting_drafts():
        left.update({f"dead{note.suffix}": note.read_bytes() for note in drafts.iterdir()})
        with write() as tx:
            yield tx
            if not is_recorded:
                tx.db.exec_driver_sql("DELETE FROM forks")

    with mock.patch.object(ledger, "write", noting_drafts):
        fork = create_fork(ledger, project, "Retry")
    [(name, content)] = left.items()
    (drafts / name).write_bytes(content)
    discard_dead_drafts(ledger)
    assert Path(fork.path).exists() == is_recorded and not list(drafts.iterdir())
