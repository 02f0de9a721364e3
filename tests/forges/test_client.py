"""Finding a forge and a sign-in, and what a call does when it goes wrong."""

import logging
import os
import time
from types import SimpleNamespace
from unittest import mock

import httpx2
import msgspec
import pytest

from forkyard.forges.adapters.gitea import Gitea
from forkyard.forges.adapters.hub import Verdict
from forkyard.forges.addresses import Address
from forkyard.forges.client import LOG_BYTES, Client
from forkyard.forges.errors import (
    ForgeError,
    NoForgeError,
    OfflineError,
    RateLimitError,
    RefusedError,
    ServerFaultError,
    SignInError,
    UnknownHostError,
)
from forkyard.forges.finding import project_forge
from forkyard.forges.sign_in import SignIn, sign_ins
from forkyard.forges.sites import Site, confirm
from forkyard.projects.settings import project_settings
from forkyard.settings.toml_text import user_file
from forkyard.system.errors import BadInputError
from tests.forks.helpers import add_program
from tests.support.mock_forge import Answer, Loopback
from tests.support.repos import git, write_files


def client_of(server):
    return Client(Site(server.url, "github"), lambda: iter([SignIn("gh", "Bearer s3cret")]))


@pytest.mark.parametrize(
    ("remote", "api", "path"),
    [
        ("git@github.com:a/b.git", "https://api.github.com", "a/b"),
        ("https://me:pw@gitlab.com/a/b/c.git", "https://gitlab.com/api/v4", "a/b/c"),
        ("https://codeberg.org/a/b", "https://codeberg.org/api/v1", "a/b"),
        ("https://work.invalid:8443/git/a/b.git", "https://work.invalid:8443/git/api/v3", "a/b"),
        ("ssh://git@work.invalid:22/a/b.git", "https://work.invalid:8443/git/api/v3", "a/b"),
        ("git@ssh.work.invalid:a/b.git", "https://work.invalid:8443/git/api/v3", "a/b"),
        ("https://work.invalid/git/a/b.git", None, None),
        ("https://github.com.evil.invalid/a/b", None, None),
        ("http://github.com/a/b", None, None),
    ],
)
def test_a_remote_leads_only_to_a_public_or_confirmed_site(project, remote, api, path):
    """Finding a forge opens no connection."""
    confirm("https://work.invalid:8443/git/", "github", ssh_host="ssh.work.invalid")
    git(project.path, "remote", "add", "origin", remote)
    if not api:
        with pytest.raises(UnknownHostError, match="forkyard forges add"):
            project_forge(project)
        return
    forge = project_forge(project)
    assert (forge.client.site.api, forge.address.path) == (api, path)


def test_a_repository_cannot_name_a_forge_and_a_token_is_no_setting(project):
    with pytest.raises(NoForgeError, match="no remote"):
        project_forge(project)
    for url, variable in (("https://me:pw@a.invalid", None), ("https://a.invalid", "ghp_a1b2")):
        with pytest.raises(BadInputError, match="It should be"):
            confirm(url, "gitea", variable)
    assert not user_file().exists()
    write_files(project.path, {".forkyard.toml": '[forges.a]\nurl = "http://a"\nkind = "gitea"'})
    with pytest.raises(BadInputError, match="only in your own"):
        project_settings(project)


def test_a_sign_in_is_borrowed_without_a_prompt_and_for_its_own_site(repo, home):
    def found(url, kind, variable=None):
        return [(s.source, s.header) for s in sign_ins(Site(url, kind, variable), url, repo)]

    add_program(home, "asker", 'touch "$HOME/asked"; echo typed')
    git(repo, "config", "core.askPass", str(home / "bin" / "asker"))
    os.environ |= {"GH_TOKEN": "public", "WORK": "own\n", "BROKEN": "a\nb"}
    assert found("https://a.invalid", "github") == []
    assert not (home / "asked").exists()
    add_program(home, "gh", 'echo "gh-$4"')
    add_program(home, "glab", "echo username=oauth2; sed -n 's/^host/password/p'")
    git(repo, "config", "credential.helper", "!echo username=u; echo password=p; :")
    assert found("https://a.invalid", "github") == [
        ("gh", "Bearer gh-a.invalid"),
        ("git", "Bearer p"),
    ]
    assert found("https://a.invalid", "gitlab")[0] == ("glab", "Bearer a.invalid")
    assert found("https://a.invalid", "gitea") == [("git", "Basic dTpw")]
    assert found("https://a.invalid", "github", "WORK") == [("WORK", "Bearer own")]
    assert found("https://a.invalid", "github", "BROKEN") == []


def test_a_revoked_token_is_a_clear_state_that_heals(project, home, github):
    confirm(github.url, "github")
    git(project.path, "remote", "add", "origin", f"{github.url}/{github.path}")
    with pytest.raises(SignInError, match=r"not signed in.*gh auth login"):
        project_forge(project).me()
    assert not github.calls
    add_program(home, "gh", "echo revoked")
    with pytest.raises(SignInError, match="refused the sign-in from gh"):
        project_forge(project).me()
    add_program(home, "gh", 'echo >>"$HOME/asked"; echo token-of-author')
    assert project_forge(project).me() == project_forge(project).me()
    assert (home / "asked").read_text() == "\n"


@pytest.mark.parametrize(
    ("status", "headers", "seconds"),
    [
        (429, {"Retry-After": 900}, 900),
        (403, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 1800}, 1800),
        (403, {}, 60),
        (200, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 1800}, 1800),
    ],
)
def test_at_a_rate_limit_nothing_is_sent_until_its_time(github, status, headers, seconds):
    start, forge = int(time.time()), github.forge()
    headers = {k: v + start if "Reset" in k else v for k, v in headers.items()}
    limit = {"message": "A rate limit was exceeded", "type": "RATE_LIMITED"}
    github.answer = lambda _: Answer(status, {**limit, "errors": [limit]}, headers)
    for _ in range(2):
        with pytest.raises(RateLimitError) as raised:
            forge.resolve(1, type("Thread", (), {"id": "T1"}))
        assert start + seconds - 1 <= raised.value.retry_at <= time.time() + seconds + 1
    assert len(github.calls) == 1


@pytest.mark.parametrize(
    ("answer", "kind", "words"),
    [
        (Answer(502, b"<html>"), ServerFaultError, r"fault of its own \(502\)"),
        (Answer(200, b"<html>Sign in"), ForgeError, "did not answer as GitHub does"),
        (Answer(200, b"[" * 100_000), ForgeError, "did not answer as GitHub does"),
        (Answer(403, {"message": "s3cret lacks a scope"}), RefusedError, "refused: … lacks a"),
        (Answer(422, {"errors": [{"message": "No commits"}]}), RefusedError, "No commits"),
        (Answer(301, headers={"Location": "/new"}), RefusedError, "has moved"),
    ],
)
def test_a_bad_answer_names_its_cause_and_a_post_is_sent_once(answer, kind, words):
    with Loopback(lambda _: answer) as server, pytest.raises(kind, match=words):
        client_of(server).send("POST", "notes", object, {})
    assert len(server.calls) == 1


def test_a_server_that_hangs_up_has_a_fault_and_one_that_is_gone_is_offline():
    with Loopback(None) as server:
        server.finish_request = lambda *_: None
        with pytest.raises(ServerFaultError, match="gave no answer"):
            client_of(server).get("user", object)
        with (
            mock.patch.object(httpx2.Client, "send", side_effect=httpx2.ConnectError("No route.")),
            pytest.raises(OfflineError, match=r"Cannot reach 127\.0\.0\.1"),
        ):
            client_of(server).get("user", object)


def test_no_link_takes_the_token_to_another_host_and_a_log_keeps_its_end(caplog):
    caplog.set_level(logging.INFO)
    log = b"early\n" * LOG_BYTES + b"10%\r100%\r\nlast \xff"
    with Loopback(lambda _: Answer(200, log)) as other:

        def answer(call):
            if call.path.endswith("log"):
                return Answer(302, headers={"Location": f"{other.url}/signed?key=k"})
            link = {"Link": f'<{other.url}/list?page=2>; rel="next"'}
            return Answer(200, [2]) if "page" in call.query else Answer(200, [1], link)

        with Loopback(answer) as server:
            assert client_of(server).pages("list", int) == [1, 2]
            text = client_of(server).log("log")
    assert text.startswith("[Earlier lines are left out.]\nearly\n")
    assert text.endswith("early\n100%\nlast \ufffd") and len(text) < LOG_BYTES + 100
    assert [call.headers["Authorization"] for call in other.calls] == [None]
    assert "key=k" not in caplog.text


@pytest.mark.parametrize(("later", "is_resolved"), [("author", True), ("reviewer", False)])
def test_a_new_comment_on_a_line_that_gitea_once_resolved_is_open(later, is_resolved):
    def account(login):
        return {"login": login, "id": len(login)}

    def get(path, shape):
        if path == "user":
            return msgspec.convert(account("author"), shape)
        note = {"created_at": "2026-01-01T00:00:00Z", "html_url": "", "path": "a", "position": 1}
        first = {"id": 1, "user": account("reviewer"), "resolver": account("reviewer")}
        own = first if "/reviews/1/" in path else {"id": 2, "user": account(later)}
        return msgspec.convert([note | own], shape)

    reviews = [Verdict(n, "COMMENT", commit_id=f"c{n}", comments_count=1) for n in (1, 2)]
    client = SimpleNamespace(get=get, pages=lambda *_: reviews)  # Its API cannot resolve one.
    [thread] = Gitea(client, Address("", "a/b")).threads(1)
    assert thread.is_resolved == is_resolved
