"""What Gemini CLI needs in the sandbox."""

import re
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
from forkyard.backends.sandboxing.sign_in import keyring_item
from forkyard.hosts.access import AgentNeeds

_SETTINGS = ("settings.json", ".env", "commands", "extensions", "skills", "policies")
_SIGN_IN = ("oauth_creds.json", "google_accounts.json", "gemini-credentials.json")
_HOSTS = ("generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com")
_OWN_VARIABLE = re.compile(r"(?m)^[ \t]*(?:export\s+)?(?:GEMINI|GOOGLE)_\w+\s*=.*$")


def of_gemini(program: Program) -> AgentNeeds:
    env = environment_of(program)
    home = folder(env, "GEMINI_CLI_HOME", "")
    own = home / ".gemini"
    # It reads ~/.env too, where other programs' secrets may be.
    shared = "\n".join(_OWN_VARIABLE.findall(text_of(home / ".env")))
    dotenv = text_of(own / ".env") or shared
    regions = re.findall(r"""GOOGLE_CLOUD_LOCATION\s*=\s*["']?([\w-]+)""", dotenv)
    regions.append(env.get("GOOGLE_CLOUD_LOCATION", "us-central1"))
    variables = {"GEMINI_CLI_HOME": None, "GEMINI_SANDBOX": "false"}
    has_key = env.get("GEMINI_API_KEY") or "GEMINI_API_KEY" in dotenv
    if not has_key and '"gemini-api-key"' in text_of(own / "settings.json"):
        entered = Json.parse(keyring_item("gemini-cli-api-key", "default-api-key"))
        variables["GEMINI_API_KEY"] = entered["token"]["accessToken"].text or None
    return AgentNeeds(
        programs=program.command,
        settings=under(".gemini", own, _SETTINGS)
        | with_imports(".gemini", own, "GEMINI.md")
        | {".agents": Path.home() / ".agents"},
        # Google's refresh token is not spent by use, so the copy can renew itself.
        sign_in={f".gemini/{name}": partial(_content, own / name) for name in _SIGN_IN},
        files={".env": shared.encode()},
        secrets=("GEMINI_*", "GOOGLE_*"),
        variables=variables | {"GEMINI_FORCE_FILE_STORAGE": "true"},
        hosts=[
            *_HOSTS,
            *clouds.vertex_hosts(regions),
            *addresses(env, ["GEMINI_", "GOOGLE_"], dotenv),
        ],
        telemetry=("play.googleapis.com",),
    )


def _content(file: Path) -> bytes | None:
    return text_of(file).encode() or None
