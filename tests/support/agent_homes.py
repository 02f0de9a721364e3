"""A HOME and an environment in which the real agent programs reach only the scripted model."""

import json
import os
from pathlib import Path

SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
DUMMY_KEY = "dummy-key"
CLIS = ("claude", "codex", "gemini", "opencode")

CODEX_CONFIG = """\
model_provider = "scripted"
check_for_update_on_startup = false

[model_providers.scripted]
name = "Scripted"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "OPENAI_API_KEY"

[analytics]
enabled = false

[feedback]
enabled = false

[features]
plugins = false
"""


def config_files(url: str) -> dict[str, str]:
    """Return each CLI's configuration, by path relative to HOME."""
    gemini = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "model": {"name": "gemini-2.5-pro"},  # "auto" would ask the model to pick a model.
    }
    model = {
        "modalities": {"input": ["text", "image"], "output": ["text"]},
        "limit": {"context": 200_000, "output": 8_000},
        "cost": {"input": 3, "output": 15, "cache_read": 0.3, "cache_write": 3.75},
    }
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "{env:OPENAI_API_KEY}"},
        "models": {"model": model, "other": model},
    }
    opencode = {
        "autoupdate": False,
        "share": "disabled",
        "enabled_providers": ["scripted"],
        "model": "scripted/model",
        "provider": {"scripted": provider},
    }
    return {
        ".gitconfig": "[user]\nname = Dev\nemail = dev@example.com\n",
        ".codex/config.toml": CODEX_CONFIG.format(url=url),
        ".gemini/settings.json": json.dumps(gemini, indent=2),
        ".config/opencode/opencode.json": json.dumps(opencode, indent=2),
    }


def agent_environment(home: Path, url: str, bin_dir: Path) -> dict[str, str]:
    """Write the CLIs' configuration under `home` and return the whole environment to use."""
    if missing := [name for name in CLIS if not (bin_dir / name).exists()]:
        # Otherwise PATH could fall through to a copy that is installed on the machine.
        raise FileNotFoundError(f"not in {bin_dir}: {', '.join(missing)}")
    for name, text in config_files(url).items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text, encoding="utf-8")
    (home / "tmp").mkdir(exist_ok=True)
    return {
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "PATH": f"{bin_dir}:{SYSTEM_PATH}",
        "SHELL": "/bin/bash",
        "LANG": "C.UTF-8",
        "NO_COLOR": "1",
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": DUMMY_KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
        "DISABLE_ERROR_REPORTING": "1",
        "OPENAI_API_KEY": DUMMY_KEY,
        "GOOGLE_GEMINI_BASE_URL": url,
        "GEMINI_API_KEY": DUMMY_KEY,
        "GEMINI_CLI_NO_RELAUNCH": "true",  # It starts itself twice, for a bigger heap.
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        "npm_config_offline": "true",  # opencode runs a package install when it starts.
    }


def use_own_defaults(home: Path) -> None:
    """Name no model in any config. opencode has one that was chosen in its terminal program."""
    for name in (".gemini/settings.json", ".config/opencode/opencode.json"):
        config = json.loads((home / name).read_text())
        del config["model"]
        (home / name).write_text(json.dumps(config))
    chosen = home / ".local/state/opencode/model.json"
    chosen.parent.mkdir(parents=True, exist_ok=True)
    chosen.write_text(json.dumps({"recent": [{"providerID": "scripted", "modelID": "other"}]}))


def keep_sign_in_in_files(home: Path, url: str) -> None:
    """Leave no key or gateway in the environment."""
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "OPENAI_API_KEY", "GEMINI_API_KEY"):
        del os.environ[name]
    claude = {"apiKeyHelper": f"echo {DUMMY_KEY}", "env": {"ANTHROPIC_BASE_URL": url}}
    codex, opencode = ".codex/config.toml", ".config/opencode/opencode.json"
    files = {
        ".claude/settings.json": json.dumps(claude),
        codex: (home / codex)
        .read_text()
        .replace('env_key = "OPENAI_API_KEY"', "requires_openai_auth = true"),
        ".codex/auth.json": json.dumps({"OPENAI_API_KEY": DUMMY_KEY}),
        ".gemini/.env": f"GEMINI_API_KEY={DUMMY_KEY}\n",
        opencode: (home / opencode).read_text().replace("{env:OPENAI_API_KEY}", DUMMY_KEY),
    }
    for name, text in files.items():
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text(text)


def use_subscription() -> None:
    """Claude reports its limits only to a subscriber."""
    os.environ["CLAUDE_CODE_OAUTH_TOKEN"] = os.environ.pop("ANTHROPIC_API_KEY")


def limit_headers(percent: int, resets_at: int) -> dict[str, str]:
    """What Anthropic and OpenAI send: `percent` of five hours is used, and 7% of the week."""
    claude = {
        "status": "rejected" if percent >= 100 else "allowed",
        "representative-claim": "five_hour",
        "5h-utilization": percent / 100,
        "7d-utilization": 0.07,
        **dict.fromkeys(("reset", "5h-reset", "7d-reset"), resets_at),
    }
    codex = {
        "primary-used-percent": percent,
        "primary-window-minutes": 300,
        "secondary-used-percent": 7,
        "secondary-window-minutes": 10_080,
        **dict.fromkeys(("primary-reset-at", "secondary-reset-at"), resets_at),
    }
    return {f"anthropic-ratelimit-unified-{key}": str(value) for key, value in claude.items()} | {
        f"x-codex-{key}": str(value) for key, value in codex.items()
    }
