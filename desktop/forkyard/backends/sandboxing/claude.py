"""What Claude Code needs in the sandbox."""

import getpass
import hashlib
import json
import os
import sys
import unicodedata
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from forkyard.backends.common.wire import Json
from forkyard.backends.program import Program
from forkyard.backends.sandboxing import clouds
from forkyard.backends.sandboxing.common import (
    addresses,
    environment_of,
    folder,
    text_of,
    under,
    with_imports,
)
from forkyard.backends.sandboxing.sign_in import (
    RENEWAL_WINDOW,
    Renewal,
    ends_within,
    keyring_item,
    without_refresh_tokens,
)
from forkyard.hosts.access import AgentNeeds, SignIn

_SETTINGS = (
    *("settings.json", "agents", "commands", "skills", "plugins", "hooks", "rules"),
    "output-styles",
)
_HOSTS = ("api.anthropic.com", "console.anthropic.com", "claude.ai", "platform.claude.com")
_TELEMETRY = ("statsig.anthropic.com", "*.sentry.io", "*.datadoghq.com", "downloads.claude.ai")
_STORE_VARIABLE = "CLAUDE_SECURESTORAGE_CONFIG_DIR"
_PROFILES = ".config/anthropic"
_PROFILE_WINDOW = 30  # Claude renews a profile's token only in its last seconds.
_USAGE_COMMAND = ("-p", "--restricted", "--strict-mcp-config", "--no-session-persistence", "/usage")


def of_claude(program: Program) -> AgentNeeds:
    env = environment_of(program)
    own = folder(env, "CLAUDE_CONFIG_DIR", ".claude")
    sign_in: dict[str, SignIn] = {".claude/.credentials.json": partial(_subscription, program, env)}
    state = (own if env.get("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"
    # Its "projects" has what was typed in every other project.
    account = {k: v for k, v in Json.parse(text_of(state)).fields.items() if k != "projects"}
    if key := _in_keychain(env, "Claude Code"):
        account["primaryApiKey"] = key
    settings = Json.parse(text_of(own / "settings.json"))
    env = env | {name: settings["env"][name].text for name in settings["env"].fields}
    profiles = _profiles_folder(env)
    active = env.get("ANTHROPIC_PROFILE") or text_of(profiles / "active_config").strip()
    profile = f"{os.path.basename(active or 'default')}.json"
    token = profiles / "credentials" / profile
    sign_in[f"{_PROFILES}/credentials/{profile}"] = partial(_profile_token, program, token)
    secrets, hosts, variables = _cloud(env)
    return AgentNeeds(
        programs=[*program.command, *settings["apiKeyHelper"].text.split()],
        settings=under(".claude", own, _SETTINGS)
        | with_imports(".claude", own, "CLAUDE.md")
        | under(_PROFILES, profiles, ["active_config", f"configs/{profile}"]),
        sign_in=sign_in,
        files={".claude.json": json.dumps(account).encode()},
        secrets=["ANTHROPIC_*", "CLAUDE_*", *secrets],
        variables={
            **dict.fromkeys(("CLAUDE_CONFIG_DIR", "ANTHROPIC_CONFIG_DIR", _STORE_VARIABLE)),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            **variables,
        },
        hosts=[*_HOSTS, *hosts, *addresses(env, ["ANTHROPIC_", "AWS_"])],
        telemetry=_TELEMETRY,
    )


def _cloud(env: Mapping[str, str]) -> tuple[list[str], list[str], dict[str, str]]:
    """The secrets, hosts and variables of the cloud that serves the model."""

    def uses(*names: str) -> bool:
        values = (env.get(f"CLAUDE_CODE_USE_{name}", "").lower() for name in names)
        return any(value in ("1", "true", "yes", "on") for value in values)

    if uses("BEDROCK", "MANTLE", "ANTHROPIC_AWS"):
        region = clouds.aws_region(env)  # The file that names it may be hidden.
        regions = [region, env.get("ANTHROPIC_SMALL_FAST_MODEL_AWS_REGION", "")]
        return ["AWS_*"], clouds.bedrock_hosts(regions), {"AWS_REGION": region}
    if uses("VERTEX", "ANTHROPIC_GOOGLE_CLOUD"):
        regions = [env[name] for name in env if name.startswith("VERTEX_REGION_CLAUDE_")]
        hosts = clouds.vertex_hosts([env.get("CLOUD_ML_REGION") or "us-east5", *regions])
        return ["GOOGLE_*"], [*hosts, "claude.googleapis.com"], {}
    if uses("FOUNDRY"):
        resource = env.get("ANTHROPIC_FOUNDRY_RESOURCE", "")
        return ["AZURE_*"], [f"{resource}.services.ai.azure.com", "login.microsoftonline.com"], {}
    return [], [], {}


def _subscription(program: Program, env: Mapping[str, str]) -> bytes | None:
    file = Path(_store(env) or Path.home() / ".claude", ".credentials.json").expanduser()

    def stored() -> Json:
        return Json.parse(_in_keychain(env, "Claude Code-credentials") or text_of(file))

    def is_due() -> bool:
        token = stored()["claudeAiOauth"]
        expiry = (token["expiresAt"].amount or 0) / 1000
        return bool(token["refreshToken"]) and ends_within(RENEWAL_WINDOW, expiry)

    Renewal(str(file), [*program.command, "auth", "status"], env).if_due(is_due)
    return without_refresh_tokens(stored(), None)


def _profile_token(program: Program, file: Path) -> bytes | None:
    """The token of a sign-in with the Console."""

    def is_due() -> bool:
        token = Json.parse(text_of(file))
        expiry = token["expires_at"].amount
        return bool(token["refresh_token"]) and ends_within(_PROFILE_WINDOW, expiry)

    if file.exists():
        command = [*program.command, *_USAGE_COMMAND]
        Renewal(str(file), command, environment_of(program)).if_due(is_due)
    return without_refresh_tokens(Json.parse(text_of(file)), None)


def _profiles_folder(env: Mapping[str, str]) -> Path:
    usual = folder(env, "XDG_CONFIG_HOME", ".config") / "anthropic"
    return Path(env.get("ANTHROPIC_CONFIG_DIR") or usual)


def _store(env: Mapping[str, str]) -> str:
    """The folder that tells one account's sign-in from another's. Empty for the usual one."""
    return env.get(_STORE_VARIABLE, env.get("CLAUDE_CONFIG_DIR", ""))


def _in_keychain(env: Mapping[str, str], service: str) -> str:
    if sys.platform == "darwin":
        if store := unicodedata.normalize("NFC", _store(env)):
            service += f"-{hashlib.sha256(store.encode()).hexdigest()[:8]}"
        return keyring_item(service, env.get("USER") or getpass.getuser())
    return ""
