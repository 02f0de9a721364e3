import pytest

from forkyard.forges.addresses import address_of, compare_page
from forkyard.publish.pull_request import open_pull_request
from forkyard.publish.verifying import ForkEditedError
from forkyard.system.errors import BadInputError, ForkyardError
from tests.forks.helpers import add_program, add_remote, state_of
from tests.support.repos import git, write_files

COMPARE = "https://github.invalid/acme/shop/compare/main...fix/a?expand=1"


def test_a_push_moves_only_the_runs_own_branch(yard, ledger, repo, home):
    add_program(home, "gh", "echo 'Please sign in first.' >&2; exit 4")
    run = yard.run()
    with pytest.raises(ForkyardError, match="has no remote"):
        open_pull_request(ledger, run.id)
    bare, before = add_remote(repo), state_of(repo)
    for name in ("main", "two words", "-f", "a:main", "HEAD", "refs/heads/main", "\0"):
        with pytest.raises(BadInputError):
            open_pull_request(ledger, run.id, name)
    git(bare, "branch", "release", "main")
    with pytest.raises(ForkyardError, match='has a branch "release" with other commits'):
        open_pull_request(ledger, run.id, "release")
    write_files(yard.folder(run), {"b.txt": "later\n"})
    with pytest.raises(ForkEditedError):
        open_pull_request(ledger, run.id)
    for message in ("First words", "Second words"):
        pushed = open_pull_request(ledger, run.id, "fix/a", message, ignore_edits=True)
        assert git(bare, "log", "-1", "--format=%s %T", "fix/a") == f"{message} {run.tree}"
    assert (pushed.url, pushed.created) == (COMPARE, False)
    assert pushed.gh_problem == "Please sign in first."
    git(bare, "branch", "--force", "fix/a", "main")  # Someone else has pushed to it.
    with pytest.raises(ForkyardError, match="with other commits"):
        open_pull_request(ledger, run.id, "fix/a", ignore_edits=True)
    assert set(git(bare, "rev-parse", "main", "release", "fix/a").split()) == {run.base_commit}
    assert state_of(repo) == before


def test_gh_gets_the_message_and_gives_the_address(yard, ledger, repo, home):
    url = "https://github.invalid/acme/shop/pull/7"
    exists = f"test ! -f ~/asked || {{ echo 'already exists:\n{url}' >&2; exit 1; }}"
    add_program(home, "gh", f"{exists}\n{{ printf '%s\\n' \"$@\"; cat; }} >~/asked; echo {url}")
    add_remote(repo)
    run = yard.run()
    for _ in range(2):
        pushed = open_pull_request(ledger, run.id, "fix/a", "--web $(id)\n\nThe body")
        assert (pushed.url, pushed.created) == (url, True)
    assert (home / "asked").read_text().split("\n") == [
        *("pr", "create", "--repo=github.invalid/acme/shop", "--head=fix/a"),
        *("--title=--web $(id)", "--body-file=-", "--base=main", "The body"),
    ]


@pytest.mark.parametrize(
    ("address", "page"),
    [
        ("git@github.invalid:acme/shop.git", COMPARE),
        ("ssh://git@github.invalid:2222/acme/shop.git", COMPARE),
        ("https://user:token@github.invalid/acme/shop/", COMPARE),
        ("http://gitea:3000/a/b.git", "http://gitea:3000/a/b/compare/main...fix/a?expand=1"),
        (
            "git@gitlab.invalid:group/sub/shop.git",
            "https://gitlab.invalid/group/sub/shop/-/merge_requests/new"
            "?merge_request%5Bsource_branch%5D=fix%2Fa&merge_request%5Btarget_branch%5D=main",
        ),
        ("git@unknown.invalid:acme/shop.git", None),
        *((other, None) for other in ("/srv/shop.git", r"C:\shop", "file:///shop", "http://[")),
    ],
)
def test_the_compare_page(address, page):
    forge = address_of(address)
    assert (forge and compare_page(forge, forge, "main", "fix/a")) == page
