"""What each agent program needs in the sandbox: its settings, its sign-in and its hosts."""

import json
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from forkyard.backends.common.wire import Json
from forkyard.backends.program import Program
from forkyard.hosts.access import AgentNeeds
from forkyard.hosts.sandbox.network import hosts_in
from forkyard.system.environment import command_environment
from forkyard.system.files import decode_text

_ADDRESS_NAME = re.compile(r"BASE_?URL|ENDPOINT|API_BASE", re.IGNORECASE)
_ADDRESS_SETTING = re.compile(r"""(?i)(?:base_?url|endpoint)\w*["']?\s*[:=]\s*["']?(http\S+)""")
_KEYCHAIN = [Path.home() / "Library/Keychains"] if sys.platform == "darwin" else []
_GOOGLE = ("oauth2.googleapis.com", "www.googleapis.com", "aiplatform.googleapis.com")
# The providers that opencode takes from a variable alone, by the start of its name.
_PROVIDERS = {
    "ANTHROPIC": ("api.anthropic.com", "console.anthropic.com"),
    "OPENAI": ("api.openai.com", "auth.openai.com", "chatgpt.com"),
    "GOOGLE": ("generativelanguage.googleapis.com",),
    "GEMINI": ("generativelanguage.googleapis.com",),
    "OPENROUTER": ("openrouter.ai",),
    "GITHUB-COPILOT": ("*.githubcopilot.com",),
    "DEEPSEEK": ("api.deepseek.com",),
    "GROQ": ("api.groq.com",),
    "MISTRAL": ("api.mistral.ai",),
    "XAI": ("api.x.ai",),
    "OPENCODE": ("opencode.ai",),
}


def of_any_program(program: Program) -> AgentNeeds:
    return AgentNeeds(programs=program.command, hosts=_addresses(program.env, [""]))


def of_claude(program: Program) -> AgentNeeds:
    env = command_environment() | dict(program.env)
    own = _folder(env, "CLAUDE_CONFIG_DIR", ".claude")
    settings = Json.parse(_text(own / "settings.json"))
    env |= {name: settings["env"][name].text for name in settings["env"].fields}
    state = (own if env.get("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"
    # Its "projects" has what was typed in every other project.
    account = {k: v for k, v in Json.parse(_text(state)).fields.items() if k != "projects"}
    secrets, hosts = ["ANTHROPIC_*", "CLAUDE_*"], ["api.anthropic.com", "console.anthropic.com"]
    hosts += ["claude.ai", "platform.claude.com"]
    if env.get("CLAUDE_CODE_USE_BEDROCK"):
        region = env.get("AWS_REGION", "us-east-1")
        secrets.append("AWS_*")
        hosts += [
            f"{name}.{region}.amazonaws.com" for name in ("bedrock", "bedrock-runtime", "sts")
        ]
    if env.get("CLAUDE_CODE_USE_VERTEX"):
        secrets.append("GOOGLE_*")
        hosts += [*_GOOGLE, f"{env.get('CLOUD_ML_REGION')}-aiplatform.googleapis.com"]
    names = ("settings.json", "CLAUDE.md", "agents", "commands", "skills", "plugins", "hooks")
    return AgentNeeds(
        programs=[*program.command, *settings["apiKeyHelper"].text.split()],
        settings=_under(".claude", own, (*names, "rules", "output-styles")),
        sign_in=_under(".claude", own, [".credentials.json"]),
        files={".claude.json": json.dumps(account).encode()},
        writable=_KEYCHAIN,
        secrets=secrets,
        variables={
            "CLAUDE_CONFIG_DIR": None,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        },
        hosts=[*hosts, *_addresses(env, ["ANTHROPIC_"])],
        telemetry=(
            "statsig.anthropic.com",
            "*.sentry.io",
            "*.datadoghq.com",
            "downloads.claude.ai",
        ),
    )


def of_codex(program: Program) -> AgentNeeds:
    env = command_environment() | dict(program.env)
    own = _folder(env, "CODEX_HOME", ".codex")
    config = _text(own / "config.toml")
    names = ("config.toml", "AGENTS.md", "AGENTS.override.md", "hooks.json", ".env")
    return AgentNeeds(
        programs=program.command,
        settings=_under(".codex", own, (*names, "skills", "prompts", "rules", "agents"))
        | {".agents": Path.home() / ".agents"},
        sign_in=_under(".codex", own, ["auth.json"]),
        writable=_KEYCHAIN,
        secrets=["OPENAI_*", "CODEX_*", *re.findall(r"""env_key\s*=\s*["'](\w+)""", config)],
        variables={"CODEX_HOME": None, "CODEX_SQLITE_HOME": None},
        hosts=[*_PROVIDERS["OPENAI"], *_addresses(env, ["OPENAI_", "CODEX_"], config)],
        telemetry=("ab.chatgpt.com", "*.sentry.io"),
    )


def of_gemini(program: Program) -> AgentNeeds:
    env = command_environment() | dict(program.env)
    own = _folder(env, "GEMINI_CLI_HOME", "") / ".gemini"
    names = ("settings.json", "GEMINI.md", ".env", "commands", "extensions", "skills", "policies")
    sign_in = ("oauth_creds.json", "google_accounts.json", "gemini-credentials.json")
    hosts = [*_GOOGLE, *_PROVIDERS["GEMINI"], "cloudcode-pa.googleapis.com"]
    hosts.append(f"{env.get('GOOGLE_CLOUD_LOCATION', 'us-central1')}-aiplatform.googleapis.com")
    return AgentNeeds(
        programs=program.command,
        settings=_under(".gemini", own, names) | {".agents": Path.home() / ".agents"},
        sign_in=_under(".gemini", own, sign_in),
        writable=_KEYCHAIN,
        secrets=("GEMINI_*", "GOOGLE_*"),
        variables={"GEMINI_CLI_HOME": None, "GEMINI_SANDBOX": "false"},
        hosts=[*hosts, *_addresses(env, ["GEMINI_", "GOOGLE_"], _text(own / ".env"))],
        telemetry=("play.googleapis.com",),
    )


def of_opencode(program: Program) -> AgentNeeds:
    env = command_environment() | dict(program.env)
    own, data, state, cache = (
        _folder(env, f"XDG_{name}_HOME", usual) / "opencode"
        for name, usual in (
            *(("CONFIG", ".config"), ("DATA", ".local/share")),
            *(("STATE", ".local/state"), ("CACHE", ".cache")),
        )
    )
    config = "\n".join(_text(own / name) for name in ("opencode.json", "opencode.jsonc"))
    signed_in = {name.upper() for name in Json.parse(_text(data / "auth.json")).fields}
    signed_in |= {name.partition("_")[0] for name in env if name.endswith("_API_KEY")}
    keys = (f"{name}_*API_KEY" for name in _PROVIDERS)
    hosts = [host for name in {*signed_in, "OPENCODE"} for host in _PROVIDERS.get(name, ())]
    return AgentNeeds(
        programs=[*program.command, env.get("OPENCODE_CONFIG", "")],
        settings={".config/opencode": own, ".local/state/opencode/model.json": state / "model.json"}
        | _under(".cache/opencode", cache, ("models.json", "bin", "packages")),
        sign_in=_under(".local/share/opencode", data, ["auth.json"]),
        secrets=["OPENCODE_*", *keys, *re.findall(r"\{env:(\w+)\}", config)],
        variables=dict.fromkeys(f"XDG_{n}_HOME" for n in ("CONFIG", "DATA", "STATE", "CACHE"))
        | {"OPENCODE_DB": None, "OPENCODE_DISABLE_AUTOUPDATE": "1"},
        hosts=[*hosts, "models.dev", "*.opencode.ai", *_addresses(env, ["OPENCODE_"], config)],
    )


def _folder(env: Mapping[str, str], variable: str, usual: str) -> Path:
    return Path(env.get(variable) or Path.home() / usual).expanduser()


def _under(place: str, folder: Path, names: Iterable[str]) -> dict[str, Path]:
    return {f"{place}/{name}": folder / name for name in names}


def _text(path: Path) -> str:
    with suppress(OSError, UnicodeError):
        return decode_text(path.read_bytes())
    return ""


def _addresses(env: Mapping[str, str], prefixes: list[str], config: str = "") -> list[str]:
    """The gateways and local models that the user has configured."""
    own = (name for name in env if name.startswith(tuple(prefixes)) and _ADDRESS_NAME.search(name))
    return hosts_in(" ".join([*(env[name] for name in own), *_ADDRESS_SETTING.findall(config)]))
