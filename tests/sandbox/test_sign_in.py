"""Nothing that happens in a sandbox signs the user out, or moves them to another account."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from forkyard.backends.program import Program
from forkyard.backends.sandboxing import claude, of_claude, of_codex, of_opencode
from forkyard.hosts.sandbox.home import Home, sharing_sign_in
from forkyard.system.errors import ForkyardError
from forkyard.system.processes import end_trees
from tests.sandbox.test_files import put
from tests.sandbox.test_network import all_asks
from tests.support.commands import wait_for
from tests.support.scripted import rule, verdict
from tests.support.vendors import Vendors

FILES = {
    "claude": ".claude/.credentials.json",
    "console": ".config/anthropic/credentials/default.json",
    "codex": ".codex/auth.json",
    "opencode": ".local/share/opencode/auth.json",
}
NEEDS = {"claude": of_claude, "console": of_claude, "codex": of_codex, "opencode": of_opencode}


def sign_in(kind, vendors, home, seconds):
    """Sign the user in with a subscription, whose access token lasts that long."""
    access, refresh, ends = vendors.issue(seconds), vendors.refresh, int(time.time() + seconds)
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "OPENAI_API_KEY"):
        os.environ.pop(name, None)
    tokens = {"access_token": access, "refresh_token": refresh}
    if kind == "claude":
        token = {"accessToken": access, "refreshToken": refresh, "expiresAt": ends * 1000}
        stored = {"claudeAiOauth": token | {"scopes": ["user:inference"]}}
    elif kind == "console":
        profile = {"authentication": {"type": "user_oauth", "client_id": "client"}}
        put(home / ".config/anthropic/configs/default.json", json.dumps(profile))
        stored = {"type": "oauth_token", "expires_at": ends, **tokens}
    elif kind == "codex":
        config = (home / ".codex/config.toml").read_text()
        own = config.replace('env_key = "OPENAI_API_KEY"', "requires_openai_auth = true")
        put(home / ".codex/config.toml", own)
        tokens |= {"id_token": access, "account_id": "me"}
        stored = {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2026-01-01T00:00:00Z"}
    else:
        put(home / ".config/opencode/opencode.json", '{"model": "openai/gpt-5.5"}')
        os.environ.pop("OPENCODE_DISABLE_DEFAULT_PLUGINS", None)
        token = {"type": "oauth", "access": access, "refresh": refresh, "expires": ends * 1000}
        stored = {"openai": token}
    (file := put(home / FILES[kind], json.dumps(stored))).chmod(0o600)
    return file


def program_of(kind):
    name = "claude" if kind == "console" else kind
    return Program(name, [name])


def lent(kind):
    return NEEDS[kind](program_of(kind)).sign_in[FILES[kind]]().decode()


@pytest.mark.slow
@pytest.mark.parametrize("kind", FILES)
def test_runs_that_start_together_renew_once_and_get_no_refresh_token(kind, model, home):
    vendors = Vendors(model(), home.parent)
    file = sign_in(kind, vendors, home, -5)
    with ThreadPoolExecutor(3) as runs:
        copies = list(runs.map(lent, [kind] * 3))
    assert (vendors.renewals, vendors.refused) == (1, [])
    assert all(vendors.access in copy and "refresh-" not in copy for copy in copies)
    assert vendors.refresh in file.read_text()


def test_a_renewal_outlives_a_killed_worker_and_the_users_own_claude_waits_for_it(model, home):
    vendors = Vendors(model(), home.parent)
    file = sign_in("claude", vendors, home, 60)
    vendors.may_answer.clear()
    script = "from tests.sandbox.test_sign_in import lent; lent('claude')"
    with subprocess.Popen([sys.executable, "-c", script]) as worker:
        assert vendors.renewing.wait(60)
        end_trees([psutil.Process(worker.pid)], grace=0)
    with subprocess.Popen(["claude", "auth", "status"], stdout=subprocess.DEVNULL):
        time.sleep(1)
        vendors.may_answer.set()
        copy = lent("claude")
    assert vendors.access in copy
    assert (vendors.renewals, vendors.refused) == (1, []) and vendors.refresh in file.read_text()


@pytest.mark.slow
@pytest.mark.parametrize("kind", FILES)
def test_a_turn_goes_on_over_a_renewal(kind, model, yard, home):
    wait = "touch waiting; until [ -e renewed ]; do sleep 0.1; done"
    step = {"shell": f"{wait}; cat ~/{FILES[kind]} >seen"}
    server = model([verdict(), rule("", step)])
    vendors = Vendors(server, home.parent)
    file = sign_in(kind, vendors, home, 3600)
    run = yard.start(author=program_of(kind).id, permissions="sandbox")
    run = yard.until(run, lambda run: run.fork_id)
    run = yard.until(run, lambda run: (yard.folder(run) / "waiting").exists() or not run.is_active)
    assert run.is_active, run.detail
    vendors.may_answer.clear()
    sign_in(kind, vendors, home, -5)
    assert vendors.renewing.wait(60)
    (yard.folder(run) / "renewed").touch()
    assert vendors.turned_away.wait(60)  # The agent meets the gap before the new token is saved.
    time.sleep(2)
    vendors.may_answer.set()
    run = yard.ended(run)
    assert run.status == "approved", run.detail
    assert "refresh-" not in (yard.folder(run) / "seen").read_text()
    assert (vendors.renewals, vendors.refused) == (1, []) and vendors.refresh in file.read_text()
    assert not all_asks(yard.ledger)


def test_a_renewal_that_fails_is_not_tried_again_at_once(home, tmp_path):
    token = {"accessToken": "old", "refreshToken": "refresh-0", "expiresAt": 1}
    others = {"mcpOAuth": {"docs": {"accessToken": "a", "refreshToken": "refresh-9"}}}
    put(home / FILES["claude"], json.dumps({"claudeAiOauth": token, **others}))
    program = Program("claude", ["sh", "-c", f"echo >>{tmp_path}/tries"])
    copies = [of_claude(program).sign_in[FILES["claude"]]().decode() for _ in range(3)]
    assert (tmp_path / "tries").read_text() == "\n"
    assert all("old" in copy and "refresh-" not in copy for copy in copies)


def test_the_copy_follows_the_users_sign_in_and_no_link_is_followed(tmp_path):
    home, current = Home(tmp_path / "private"), [b"first"]
    private, other = home.path / "own/auth.json", put(tmp_path / "other/auth.json", "other")
    with sharing_sign_in(home, {"own/auth.json": lambda: current[0]}):
        assert private.read_text() == "first"
        private.write_text("another account")
        wait_for(lambda: private.read_text() == "first")
        current[0] = None
        wait_for(lambda: not private.exists())
        current[0] = b"second"
        wait_for(private.exists)
    assert not private.exists()
    private.parent.rmdir()
    private.parent.symlink_to(other.parent)
    with sharing_sign_in(home, {"own/auth.json": lambda: current[0]}):
        assert other.read_text() == "other"
    assert other.read_text() == "other"


@pytest.mark.parametrize(
    ("env", "item"),
    [
        ({}, "Claude Code-credentials"),
        ({"CLAUDE_CONFIG_DIR": "/Users/me/.claude-work"}, "Claude Code-credentials-1e91dd84"),
    ],
)
def test_on_macos_each_claude_account_gets_its_own_keychain_item(env, item, monkeypatch):
    monkeypatch.setattr(claude.sys, "platform", "darwin")
    monkeypatch.setattr(claude, "keyring_item", lambda service, _: json.dumps({"from": service}))
    needs = of_claude(Program("claude", ["claude"], env))
    assert json.loads(needs.sign_in[FILES["claude"]]()) == {"from": item}


def test_codex_is_asked_for_a_sign_in_that_may_be_in_the_keyring(model, yard, home):
    vendors = Vendors(model([verdict(), rule("", {"shell": "touch new"})]), home.parent)
    sign_in("codex", vendors, home, 3600)
    config = home / ".codex/config.toml"
    put(config, f'cli_auth_credentials_store = "auto"\n{config.read_text()}')
    run = yard.run(author="codex", permissions="sandbox")
    assert run.status == "approved", run.detail
    assert (yard.folder(run) / "new").exists()


def test_a_keyring_that_gives_no_answer_is_refused_with_the_remedy(home):
    put(home / ".codex/config.toml", 'cli_auth_credentials_store = "keyring"')
    with pytest.raises(ForkyardError, match="Unlock the keyring"):
        of_codex(Program("codex", ["true"])).sign_in[FILES["codex"]]()
