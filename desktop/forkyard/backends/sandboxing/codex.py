"""What Codex needs in the sandbox."""

import base64
import json
import os
import re
import sys
import time
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import tomlkit

from forkyard import __version__
from forkyard.backends.common.wire import Json
from forkyard.backends.program import Program
from forkyard.backends.sandboxing.common import (
    OPENAI_HOSTS,
    addresses,
    environment_of,
    folder,
    text_of,
    under,
)
from forkyard.backends.sandboxing.sign_in import (
    RENEWAL_WINDOW,
    Renewal,
    ends_within,
    without_refresh_tokens,
)
from forkyard.hosts.access import AgentNeeds
from forkyard.system.errors import ForkyardError

_SETTINGS = (
    *("AGENTS.md", "AGENTS.override.md", "hooks.json", ".env", "skills", "prompts", "rules"),
    *("agents", "plugins/cache", ".tmp/plugins", ".tmp/plugins.sha"),
)
_STORE = "cli_auth_credentials_store"
_NAMES_A_FILE = re.compile(r"\w+_(file|json|path)|path|ca.certificate")
_ASK_FOR_TOKEN = (
    ("initialize", {"clientInfo": {"name": "forkyard", "version": __version__}}),
    ("getAuthStatus", {"includeToken": True}),  # It renews the token first, if that is due.
)
_KEYRING_SECONDS = 60
_from_keyring: dict[str, tuple[float, Json]] = {}  # When Codex was asked, and what it said.


def of_codex(program: Program) -> AgentNeeds:
    env = environment_of(program)
    own = folder(env, "CODEX_HOME", ".codex")
    text = text_of(own / "config.toml")
    try:
        config = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        # Codex would go on with its defaults, and so perhaps with another account.
        raise ForkyardError(f"{own / 'config.toml'} is not valid: {error}.") from None
    named = list(_make_absolute(config, own))
    providers = list(map(Json, Json(config)["model_providers"].fields.values()))
    keys = [provider["env_key"].text for provider in providers]
    keys += [str(name) for each in providers for name in each["env_http_headers"].fields.values()]
    others = " ".join([*program.command, *map(text_of, Path("/etc/codex").glob("*.toml"))])
    store = "auto" if _STORE in others else config.get(_STORE, "file")
    sign_in = partial(_sign_in, _renewal(program, env, own), store)
    profiles = [file.name for file in own.glob("*.config.toml")]
    # A login shell would reset the PATH, and no profile in the private home restores it.
    config |= {"allow_login_shell": False, _STORE: "file"}
    config.pop("sqlite_home", None)
    config.pop("log_dir", None)
    variables: dict[str, str | None] = {"CODEX_HOME": None, "CODEX_SQLITE_HOME": None}
    if sys.platform == "darwin":  # The system's certificates are behind the Keychain's service.
        variables["SSL_CERT_FILE"] = env.get("SSL_CERT_FILE", "/etc/ssl/cert.pem")
    return AgentNeeds(
        programs=[*program.command, *(each["auth"]["command"].text for each in providers)],
        settings=under(".codex", own, [*_SETTINGS, *profiles])
        | {".agents": Path.home() / ".agents"},
        readable=named,
        sign_in={".codex/auth.json": sign_in},
        files={
            ".codex/config.toml": tomlkit.dumps(config).encode(),
            # With a folder for its lock, Codex does not fetch its list of plugins from GitHub.
            ".codex/.tmp/plugins.sync.lock/.keep": b"",
        },
        secrets=["OPENAI_*", "CODEX_*", *filter(None, keys)],
        variables=variables,
        hosts=[*OPENAI_HOSTS, *addresses(env, ["OPENAI_", "CODEX_"], text)],
        telemetry=("ab.chatgpt.com", "*.sentry.io"),
        reads_preferences=True,
    )


def _make_absolute(config: Any, base: Path, depth: int = 0) -> Iterator[Path]:
    """Rewrites the names of files, which are relative to the real config, and gives the files."""
    for inner in config if isinstance(config, list) else ():
        yield from _make_absolute(inner, base, depth)
    for key, value in Json(config).fields.items():
        if not isinstance(value, str):
            yield from _make_absolute(value, base, depth)
        elif _NAMES_A_FILE.fullmatch(key):
            path = base / os.path.expanduser(value)
            if os.path.isfile(path):
                config[key] = str(path)
                yield path
                if key == "config_file" and not depth:  # A role's, which can name more.
                    with suppress(tomllib.TOMLDecodeError):
                        yield from _make_absolute(tomllib.loads(text_of(path)), path.parent, 1)


def _renewal(program: Program, env: Mapping[str, str], own: Path) -> Renewal:
    calls = (
        json.dumps({"id": method, "method": method, "params": params}) + "\n"
        for method, params in _ASK_FOR_TOKEN
    )
    command = [*program.command, "app-server", "-c", "features.plugins=false"]
    return Renewal(str(own), command, env, "".join(calls).encode())


def _sign_in(renewal: Renewal, store: str) -> bytes | None:
    def stored() -> Json:
        return Json.parse(text_of(Path(renewal.store, "auth.json")))

    def is_due() -> bool:
        tokens = stored()["tokens"]
        return bool(tokens["refresh_token"]) and _ends_soon(tokens["access_token"].text)

    if store == "ephemeral":
        return None
    if store != "file":
        return without_refresh_tokens(_keyring_sign_in(renewal), "")
    renewal.if_due(is_due)
    return without_refresh_tokens(stored(), "")


def _keyring_sign_in(renewal: Renewal) -> Json:
    """As auth.json would have it. Only Codex knows how to find it, so Codex is asked."""
    asked, status = _from_keyring.get(renewal.store, (0, Json()))
    pause = 10 if _ends_soon(status["authToken"].text) else _KEYRING_SECONDS
    if abs(time.time() - asked) > pause:
        reply = renewal.answer(lambda line: line["id"].text == "getAuthStatus")
        if not reply["result"] and not status:
            # With no sign-in, Codex could use a key of another account from the environment.
            raise ForkyardError(
                "Codex did not give the sign-in that it keeps in the keyring. Unlock the keyring, "
                f'or set {_STORE} = "file" in its config.toml and run `codex login`.'
            )
        status = reply["result"] or status
        _from_keyring[renewal.store] = time.time(), status
    if not (token := status["authToken"].text):
        return Json()
    if status["authMethod"].text == "apikey":
        return Json({"auth_mode": "apikey", "OPENAI_API_KEY": token})
    account = _claims(token)["https://api.openai.com/auth"]["chatgpt_account_id"].raw
    tokens = {"id_token": token, "access_token": token, "refresh_token": "", "account_id": account}
    issued = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(_claims(token)["iat"].count or 0))
    return Json({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": issued})


def _ends_soon(token: str) -> bool:
    return ends_within(RENEWAL_WINDOW, _claims(token)["exp"].amount)


def _claims(token: str) -> Json:
    with suppress(ValueError, IndexError):
        return Json.parse(base64.urlsafe_b64decode(f"{token.split('.')[1]}=="))
    return Json()
