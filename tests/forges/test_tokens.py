"""A forge's token reaches no agent or check that the user has not given it to."""

import json
import os

import pytest

from forkyard.backends.registry import agent_of
from forkyard.forges.sites import confirm
from forkyard.forks.create.creation import create_fork
from forkyard.forks.workspace import Workspace
from forkyard.settings.files import user_settings
from tests.sandbox.conftest import only_on_linux
from tests.support.repos import write_files

TOKENS = {"GH_TOKEN": "secret-1", "GITHUB_TOKEN": "secret-2", "WORK": "secret-3"}


@pytest.fixture(autouse=True)
def tokens(yard):
    os.environ |= TOKENS
    confirm("https://git.example.com", "gitea", "WORK")


@pytest.mark.parametrize("permissions", ["auto", pytest.param("sandbox", marks=only_on_linux)])
def test_a_check_gets_only_the_tokens_that_the_user_lists(yard, permissions):
    yard.settings(sandbox={"env": ["GITHUB_TOKEN"]})
    log = yard.history(yard.run(checks=["env"], permissions=permissions)).checks[0].log.read_text()
    assert [name for name, value in TOKENS.items() if value in log] == ["GITHUB_TOKEN"]


def test_a_set_up_that_fails_for_want_of_a_token_names_the_setting(yard):
    yard.settings(fork={"setup": "echo 401 Unauthorized && exit 1"})
    assert "withheld GH_TOKEN, GITHUB_TOKEN" in (detail := yard.run().detail)
    assert "sandbox.env" in detail


def test_git_keeps_the_tokens_and_an_agent_only_the_one_that_it_signs_in_with(yard, home):
    providers = {"github-copilot": {"env": ["GITHUB_TOKEN"]}, "other": {"env": ["OTHER_API_KEY"]}}
    write_files(home, {".cache/opencode/models.json": json.dumps(providers)})
    workspace = Workspace(create_fork(yard.ledger, yard.project, "Tokens"))

    def given(backend, model):
        host = workspace.host.for_agent(agent_of(backend, "author", user_settings(), model))
        return TOKENS.keys() & host.environment.keys()

    assert given("opencode", "github-copilot/model") == {"GITHUB_TOKEN"}
    assert given("opencode", "other/model") == given("claude", None) == set()
    assert TOKENS.items() <= workspace.git.host.environment.items()


@only_on_linux
def test_the_sandbox_names_a_token_that_a_check_needs(yard):
    run = yard.run(checks=[': "${GH_TOKEN:?}"'], permissions="sandbox")
    assert [(each.setting, each.value) for each in yard.history(run).kept] == [("env", "GH_TOKEN")]
