"""Reading an agent program's settings, for the files and hosts that they name."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from forkyard.backends.program import Program
from forkyard.hosts.access import AgentNeeds
from forkyard.hosts.sandbox.network import hosts_in
from forkyard.system.environment import command_environment
from forkyard.system.files import decode_text

OPENAI_HOSTS = ("api.openai.com", "auth.openai.com", "chatgpt.com")
_ADDRESS_NAME = re.compile(r"BASE_?URL|ENDPOINT|API_BASE", re.IGNORECASE)
_ADDRESS_SETTING = re.compile(r"""(?i)(?:base_?url|endpoint)\w*["']?\s*[:=]\s*["']?(http\S+)""")
_IMPORT = re.compile(r"(?<!\S)@(\S+\.md)\b")


def of_any_program(program: Program) -> AgentNeeds:
    return AgentNeeds(programs=program.command, hosts=addresses(program.env, [""]))


def environment_of(program: Program) -> dict[str, str]:
    """What the program would get outside the sandbox."""
    return command_environment() | dict(program.env)


def folder(env: Mapping[str, str], variable: str, usual: str) -> Path:
    return Path(env.get(variable) or Path.home() / usual).expanduser()


def under(place: str, source: Path, names: Iterable[str]) -> dict[str, Path]:
    return {f"{place}/{name}": source / name for name in names}


def named(place: str, source: Path, names: Iterable[str]) -> dict[str, Path]:
    """The files that a config in `source` names, by where its copy in `place` looks for them."""
    found = {}
    for name in names:
        path = source / os.path.expanduser(name)
        key = os.path.normpath(name[2:] if name.startswith("~/") else f"{place}/{name}")
        if os.path.isfile(path) and not key.startswith("../"):
            # An absolute name needs only the file to be readable, which every setting is.
            found[f".named{os.path.normpath(name)}" if os.path.isabs(name) else key] = path
    return found


def with_imports(place: str, source: Path, name: str) -> dict[str, Path]:
    """A file of instructions, and those that it brings in as @path."""
    found: dict[str, Path] = {}
    waiting = {f"{place}/{name}": source / name}
    while waiting and len(found) < 100:
        key, path = waiting.popitem()
        found[key] = path
        imports = named(os.path.dirname(key), path.parent, _IMPORT.findall(text_of(path)))
        waiting |= {key: path for key, path in imports.items() if key not in found}
    return found


def text_of(path: Path) -> str:
    with suppress(OSError, UnicodeError):
        return decode_text(path.read_bytes())
    return ""


def addresses(env: Mapping[str, str], prefixes: list[str], config: str = "") -> list[str]:
    """The gateways and local models that the user has configured."""
    own = (name for name in env if name.startswith(tuple(prefixes)) and _ADDRESS_NAME.search(name))
    return hosts_in(" ".join([*(env[name] for name in own), *_ADDRESS_SETTING.findall(config)]))
