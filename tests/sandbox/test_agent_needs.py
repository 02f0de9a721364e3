"""Each agent program works in the sandbox as it is configured outside."""

import json
import os

import pytest

from forkyard.backends.program import Program
from forkyard.backends.sandboxing import of_claude, of_codex, of_gemini, of_opencode
from forkyard.hosts.sandbox.variables import passed_on
from forkyard.system.errors import ForkyardError
from tests.sandbox.test_files import put
from tests.sandbox.test_network import all_asks
from tests.support.scripted import rule, verdict
from tests.support.vendors import Vendors


@pytest.mark.parametrize(
    ("cloud", "env", "host"),
    [
        ("VERTEX", {}, "us-east5-aiplatform.googleapis.com"),
        ("VERTEX", {"CLOUD_ML_REGION": "eu"}, "aiplatform.eu.rep.googleapis.com"),
        ("VERTEX", {"CLOUD_ML_REGION": "global"}, "aiplatform.googleapis.com"),
        ("VERTEX", {"VERTEX_REGION_CLAUDE_4_0_OPUS": "asia-1"}, "asia-1-aiplatform.googleapis.com"),
        ("BEDROCK", {}, "bedrock-runtime.eu-west-3.amazonaws.com"),
        ("BEDROCK", {"AWS_PROFILE": "work"}, "bedrock-runtime.ap-south-1.amazonaws.com"),
        ("BEDROCK", {"AWS_DEFAULT_REGION": "us-west-2"}, "bedrock.us-west-2.amazonaws.com"),
        ("MANTLE", {}, "bedrock-mantle.eu-west-3.api.aws"),
        ("FOUNDRY", {"ANTHROPIC_FOUNDRY_RESOURCE": "shop"}, "shop.services.ai.azure.com"),
    ],
)
def test_claude_may_reach_the_host_of_its_cloud(cloud, env, host, home):
    put(home / ".aws/config", "[default]\nregion=eu-west-3\n[profile work]\nregion = ap-south-1\n")
    put(home / ".claude/settings.json", json.dumps({"env": {f"CLAUDE_CODE_USE_{cloud}": "1"}}))
    assert host in of_claude(Program("claude", ["claude"], env)).hosts


def test_imported_instructions_come_along(home):
    put(home / ".claude/CLAUDE.md", "@style.md and @~/notes/a.md, but not me@secret.md")
    for name in (".claude/style.md", ".claude/secret.md", "notes/b.md"):
        put(home / name, "@CLAUDE.md")
    put(home / "notes/a.md", "@b.md")
    settings = of_claude(Program("claude", ["claude"])).settings
    wanted = {".claude/CLAUDE.md", ".claude/style.md", "notes/a.md", "notes/b.md"}
    assert {name for name in settings if name.endswith(".md")} == wanted


def test_gemini_gets_only_its_own_lines_of_the_shared_env_file(home):
    put(home / ".env", "STRIPE_KEY=hunter2\nexport GOOGLE_CLOUD_PROJECT=shop\n")
    files = of_gemini(Program("gemini", ["gemini"])).files
    assert files[".env"] == b"export GOOGLE_CLOUD_PROJECT=shop"


@pytest.mark.slow
def test_codex_has_its_named_files_and_the_path_and_asks_about_no_host(model, yard, home):
    server = model([verdict(), rule("", {"shell": "greet >said"})])
    vendors = Vendors(server, home.parent)
    put(home / "tools/greet", "#!/bin/sh\necho hello\n").chmod(0o755)
    os.environ["PATH"] += f":{home}/tools"
    put(home / ".codex/my.md", "Be a teapot.")
    config = (home / ".codex/config.toml").read_text().replace("plugins = false", "")
    put(home / ".codex/config.toml", f'model_instructions_file = "my.md"\n{config}')
    run = yard.run(author="codex", permissions="sandbox")
    assert run.status == "approved", run.detail
    assert (yard.folder(run) / "said").read_text() == "hello\n"
    assert "Be a teapot." in json.dumps(server.last_body)
    assert not all_asks(yard.ledger) and not [host for host in vendors.hosts if "github" in host]


def test_a_broken_codex_config_is_named(home):
    put(home / ".codex/config.toml", "model = ")
    with pytest.raises(ForkyardError, match=r"config\.toml is not valid"):
        of_codex(Program("codex", ["codex"]))


def test_opencode_gets_the_key_and_host_of_the_chosen_provider_from_its_catalogue(home):
    providers = {
        "new": {"env": ["NEW_TOKEN"], "api": "https://${NEW_TEAM}.new.invalid/v1"},
        "github-copilot": {"env": ["GITHUB_TOKEN"], "api": "https://api.githubcopilot.com"},
    }
    put(home / ".cache/opencode/models.json", json.dumps(providers))
    put(home / ".config/opencode/opencode.json", '{"username": "{file:~/.secrets/name}"}')
    name = put(home / ".secrets/name")
    os.environ |= {"NEW_TOKEN": "a", "NEW_TEAM": "shop", "GITHUB_TOKEN": "b"}
    needs = of_opencode(Program("opencode", ["opencode"], model="new/model"))
    assert "shop.new.invalid" in needs.hosts and "api.githubcopilot.com" not in needs.hosts
    assert {"NEW_TOKEN", "GITHUB_TOKEN"} & passed_on(os.environ, needs.secrets).keys() == {
        "NEW_TOKEN"
    }
    assert needs.settings[".secrets/name"] == name


def test_with_no_catalogue_fetched_opencodes_built_in_one_serves(model):
    model()
    os.environ |= dict.fromkeys(("CEREBRAS_API_KEY", "ZHIPU_API_KEY", "MOONSHOT_API_KEY"), "a")
    needs = of_opencode(Program("opencode", ["opencode"]))
    assert {"api.cerebras.ai", "api.z.ai", "api.moonshot.ai"} <= set(needs.hosts)
    assert "ZHIPU_API_KEY" in passed_on(os.environ, needs.secrets)


@pytest.mark.slow
def test_opencode_with_only_a_key_and_a_model_asks_about_no_host(model, yard, home):
    Vendors(model([rule("", {"sleep": 5}, {"shell": "touch new"})]), home.parent)
    (home / ".config/opencode/opencode.json").unlink()
    for name in [name for name in os.environ if name.startswith(("OPENCODE_", "npm_"))]:
        del os.environ[name]
    os.environ["CEREBRAS_API_KEY"] = "dummy-key"
    run = yard.run(author="opencode", model="cerebras/gpt-oss-120b", permissions="sandbox")
    assert (yard.folder(run) / "new").exists() and not all_asks(yard.ledger)


def test_a_setting_that_the_user_deleted_is_gone_from_the_sandbox(model, yard, home):
    model([verdict(), rule("", {"shell": "cat ~/.claude/CLAUDE.md >seen 2>/dev/null; true"})])
    instructions = put(home / ".claude/CLAUDE.md", "old")
    run = yard.run(author="claude", permissions="sandbox")
    assert (yard.folder(run) / "seen").read_text() == "old"
    instructions.unlink()
    assert (yard.folder(yard.reply(run, "Again")) / "seen").read_text() == ""
