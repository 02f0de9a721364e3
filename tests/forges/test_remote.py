"""Ahead and behind, Pull and Push, against a bare repository."""

import pytest

from forkyard import api
from forkyard.api.client import Client
from forkyard.system.errors import ForkyardError
from tests.forks.helpers import add_program
from tests.support.mock_forge import Answer, Loopback
from tests.support.remotes import Origin
from tests.support.repos import commit_files, git, write_files


@pytest.fixture
def ask(ledger, project):
    return lambda request, branch="main", **more: Client(ledger).call(
        request(project, branch), **more
    )


def counts(ask):
    found = ask(api.forges.standing)
    return found.ahead, found.behind


def test_a_background_fetch_counts_but_moves_none_of_the_users_refs(ask, repo):
    assert ask(api.forges.standing) is None
    origin = Origin(repo)
    before = git(repo, "for-each-ref")
    origin.gains({"c.txt": ""})
    origin.gains({"d.txt": ""})
    assert counts(ask) == (0, 0)
    ask(api.forges.peek)
    assert ask(api.forges.standing).words == "main is 2 commits behind origin/main."
    assert git(repo, "for-each-ref", "refs/heads", "refs/remotes", "refs/tags") == before
    git(origin.clone, "push", "--force", "origin", "HEAD~1:main")
    git(repo, "fetch")  # The user's own fetch is newer.
    assert counts(ask) == (0, 1)
    ask(api.forges.peek)
    assert len(git(repo, "for-each-ref", "refs/forkyard").splitlines()) == 1


def test_pull_only_moves_forward_and_push_never_forces(ask, repo):
    origin = Origin(repo)
    theirs = origin.gains({"a.txt": "theirs\n"})
    write_files(repo, {"a.txt": "mine\n", "b.txt": "mine\n"})
    with pytest.raises(ForkyardError, match=r"would overwrite uncommitted files.*a\.txt"):
        ask(api.forges.pull)
    git(repo, "checkout", "a.txt")
    assert ask(api.forges.pull).behind == 1
    assert (git(repo, "rev-parse", "HEAD"), (repo / "b.txt").read_text()) == (theirs, "mine\n")
    mine = commit_files(repo, {})
    assert ask(api.forges.push).ahead == 1
    assert (git(origin.bare, "rev-parse", "main"), counts(ask)) == (mine, (0, 0))

    theirs, mine = origin.gains({"c.txt": ""}), commit_files(repo, {"d.txt": ""})
    for request in (api.forges.push, api.forges.pull):
        with pytest.raises(ForkyardError, match="1 commit ahead of origin/main, and 1 commit beh"):
            ask(request)
    assert (git(origin.bare, "rev-parse", "main"), git(repo, "rev-parse", "HEAD")) == (theirs, mine)


def test_a_branch_that_only_starts_from_main_is_not_pushed_to_it(ask, repo):
    origin = Origin(repo)
    git(repo, "checkout", "-b", "idea", "origin/main")
    commit_files(repo, {"c.txt": ""})
    with pytest.raises(ForkyardError, match="only starts from origin/main"):
        ask(api.forges.push, "idea")
    assert git(origin.bare, "rev-parse", "main") == git(repo, "rev-parse", "main")


def test_a_background_fetch_never_prompts_and_can_be_stopped(ask, repo, home):
    Origin(repo)
    add_program(home, "asker", 'touch "$HOME/asked"; echo typed')
    git(repo, "config", "core.askPass", str(home / "bin" / "asker"))
    with Loopback(lambda _: Answer(401, headers={"WWW-Authenticate": "Basic"})) as server:
        git(repo, "remote", "set-url", "origin", f"{server.url}/shop.git")
        with pytest.raises(ForkyardError, match="git fetch failed"):
            ask(api.forges.peek)
    assert server.calls and not (home / "asked").exists()

    def stop(_):
        if (home / "hanging").exists():
            raise KeyError

    git(repo, "remote", "set-url", "origin", "git@shop.invalid:a/b")
    git(repo, "config", "core.sshCommand", 'touch "$HOME/hanging"; sleep 1000; :')
    with pytest.raises(KeyError):
        ask(api.forges.peek, progress=stop)
