"""What opencode needs in the sandbox."""

import json
import re
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path

from forkyard.backends.common.wire import Json
from forkyard.backends.program import Program
from forkyard.backends.sandboxing.common import (
    addresses,
    environment_of,
    folder,
    named,
    text_of,
    under,
)
from forkyard.backends.sandboxing.opencode_providers import catalogue, hosts_of
from forkyard.backends.sandboxing.sign_in import Renewal, ends_within
from forkyard.hosts.access import AgentNeeds

_FOLDERS = {"CONFIG": ".config", "DATA": ".local/share", "STATE": ".local/state", "CACHE": ".cache"}
_CONFIGS = ("opencode.json", "opencode.jsonc", "config.json")
_MODEL_SETTING = re.compile(r'"\w*model"\s*:\s*"([^"/]+)/')


def of_opencode(program: Program) -> AgentNeeds:
    env = environment_of(program)
    own, data, state, cache = (
        folder(env, f"XDG_{name}_HOME", usual) / "opencode" for name, usual in _FOLDERS.items()
    )
    files = [*(own / name for name in _CONFIGS), Path(env.get("OPENCODE_CONFIG", ""))]
    config = "\n".join([*map(text_of, files), env.get("OPENCODE_CONFIG_CONTENT", "")])
    known = catalogue(cache / "models.json", program.command[0], env)
    recent = [
        each["providerID"].text for each in Json.parse(text_of(state / "model.json"))["recent"]
    ]
    chosen = {(program.model or "").partition("/")[0], *_MODEL_SETTING.findall(config), *recent[:1]}
    variables = {v for name in chosen if name in known for v in known[name][0]}
    # A project's config may choose too, but an agent can edit that. So it gets keys that serve
    # only for models, and never the likes of GITHUB_TOKEN.
    with_key = {
        name: key
        for name, (names, _) in known.items()
        for key in names
        if key.endswith("_API_KEY") and env.get(key)
    }
    signed_in = Json.parse(text_of(data / "auth.json")).fields
    hosts = [
        host
        for name in sorted({*chosen, *with_key, *signed_in})
        for host in hosts_of(name, known[name][1] if name in known else "", env)
    ]
    variables |= {*with_key.values(), *re.findall(r"\{env:(\w+)\}", config)}
    if "amazon-bedrock" in chosen:
        variables.add("AWS_*")
    sign_in = partial(_sign_in, program, env, data / "auth.json", chosen)
    return AgentNeeds(
        programs=[*program.command, env.get("OPENCODE_CONFIG", "")],
        settings={".config/opencode": own, ".local/state/opencode/model.json": state / "model.json"}
        | under(".cache/opencode", cache, ("models.json", "bin", "packages"))
        | named(".config/opencode", own, re.findall(r"\{file:([^}]+)\}", config)),
        sign_in={".local/share/opencode/auth.json": sign_in},
        # At each start it would fetch its plugin library, and the user be asked about the registry.
        files={".config/opencode/.npmrc": b"offline=true\n"},
        secrets=["OPENCODE_*", *sorted(variables)],
        variables=dict.fromkeys(f"XDG_{name}_HOME" for name in _FOLDERS)
        | {"OPENCODE_DB": None}
        | dict.fromkeys(("OPENCODE_DISABLE_AUTOUPDATE", "OPENCODE_DISABLE_LSP_DOWNLOAD"), "1"),
        hosts=[
            *hosts,
            *("models.dev", "opencode.ai", "*.opencode.ai"),
            *addresses(env, ["OPENCODE_"], config),
        ],
    )


def _sign_in(
    program: Program, env: Mapping[str, str], file: Path, chosen: Collection[str]
) -> bytes | None:
    def is_due(provider: str) -> bool:
        entry = Json.parse(text_of(file))[provider]
        # opencode renews a token only after it has expired.
        return bool(entry["refresh"]) and ends_within(0, (entry["expires"].amount or 0) / 1000)

    for provider in chosen:
        _renewal(program, env, file, provider).if_due(partial(is_due, provider))
    entries = Json.parse(text_of(file))
    for entry in map(Json, entries.fields.values()):
        # An entry that never expires, as Copilot's, has its lasting token under this name.
        if entry["refresh"] and entry["expires"]:
            entry.fields["refresh"] = ""
    return json.dumps(entries.raw).encode() if entries.fields else None


def _renewal(program: Program, env: Mapping[str, str], file: Path, provider: str) -> Renewal:
    """opencode renews only before a request. So it is given one that cannot be sent."""
    nowhere = {"options": {"baseURL": "nowhere://renewal"}, "models": {"renewal": {}}}
    command = [word for word in program.command if word != "acp"]
    command += ["run", "--title", "renewal", "--model", f"{provider}/renewal", "."]
    variables = {
        "OPENCODE_CONFIG_CONTENT": json.dumps({"provider": {provider: nowhere}, "snapshot": False}),
        "OPENCODE_DB": ":memory:",
        "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
        "OPENCODE_PERMISSION": '{"*": "deny"}',
    }
    return Renewal(str(file), command, {**env, **variables})
