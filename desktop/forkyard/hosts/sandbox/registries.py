"""The user's package-registry settings, without their tokens, and the hosts that they name."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from forkyard.hosts.sandbox.network import hosts_in
from forkyard.hosts.sandbox.variables import REGISTRY, without_sign_in
from forkyard.system.files import decode_text

_IN_HOME = (
    *(".npmrc", ".yarnrc", ".yarnrc.yml", ".bunfig.toml", ".config/pnpm/rc"),
    *(".pip/pip.conf", ".config/pip/pip.conf", ".config/uv/uv.toml", ".condarc"),
    *("Library/Application Support/pip/pip.conf", ".config/pypoetry/config.toml"),
    *(".cargo/config.toml", ".config/go/env", ".gemrc", ".m2/settings.xml"),
)
_MOVED_BY = {
    "PIP_CONFIG_FILE": ".config/pip/pip.conf",
    "NPM_CONFIG_USERCONFIG": ".npmrc",
    "npm_config_userconfig": ".npmrc",
}
_SYSTEM = ("/etc/pip.conf", "/etc/npmrc", "/usr/etc/npmrc", "/etc/uv/uv.toml")
_SECRET_KEY = r"[\w.-]*(token|auth(ident)?|password|passphrase|secret|key|username)"
# A token goes, and so does a proxy or a cache that the sandbox could not reach.
_DROPPED_LINE = re.compile(
    rf"""(?im)^.*(\b({_SECRET_KEY}|[\w.-]*proxy(?<!goproxy)|cache(-dir)?)["']?\s*[=:\s]"""
    r"""|<(password|passphrase|value)>).*\n?"""
)


@dataclass(frozen=True)
class Registries:
    files: dict[str, bytes]  # By their path in a home folder.
    hosts: list[str]


def registries(environment: Mapping[str, str], home: Path) -> Registries:
    paths = {name: home / name for name in _IN_HOME}
    paths |= {at: Path(environment[name]) for name, at in _MOVED_BY.items() if name in environment}
    texts = {name: text for name, path in paths.items() if (text := _cleaned(path))}
    named = [value for name, value in environment.items() if REGISTRY.search(name)]
    everything = [*texts.values(), *(_cleaned(Path(path)) for path in _SYSTEM), *named]
    uncommented = re.sub(r"(?m)^\s*[#;].*|xmlns\S*|schemaLocation=.*", "", "\n".join(everything))
    return Registries({name: text.encode() for name, text in texts.items()}, hosts_in(uncommented))


def _cleaned(path: Path) -> str:
    with suppress(OSError, UnicodeError):
        return _DROPPED_LINE.sub("", without_sign_in(decode_text(path.read_bytes())))
    return ""
