"""The user's package-registry settings, by an allow-list of keys, and what they lead to."""

import logging
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from forkyard.hosts.sandbox.allowed_keys import Filter, of_lines, of_toml, of_xml, of_yaml
from forkyard.hosts.sandbox.network import hosts_in
from forkyard.hosts.sandbox.variables import REGISTRY
from forkyard.system.files import decode_text

log = logging.getLogger(__name__)

_NPM = (
    r"(@[\w.-]+:)?registry|cafile|strict-ssl|fetch-[\w-]+|network-(timeout|concurrency)|fund|audit"
    r"|(prefer-)?offline|ignore-(scripts|engines)|(legacy|strict|auto-install)-peer[\w-]*|nodedir"
    r"|engine-strict|save-(exact|prefix)|update-notifier|min(imum)?-release-age|before|yes"
    r"|node-linker|shamefully-hoist|omit-lockfile-registry-resolved|package-lock|loglevel"
)
_YARN = (
    r"(npmScopes\.[^.]+\.)?npmRegistryServer|(networkSettings\..+\.)?(httpsC|c)aFilePath"
    r"|unsafeHttpWhitelist|enable(StrictSsl|Telemetry|Scripts|GlobalCache)|nodeLinker"
    r"|http(Retry|Timeout)|npmMinimalAgeGate"
)
_BUN = r"install\.((registry|scopes\.[^.]+)(\.url)?|cafile|exact|linker|minimumReleaseAge)"
_PIP = (
    r"(extra[-_])?index[-_]url|no[-_]index|find[-_]links|trusted[-_]host|cert|(default-)?timeout"
    r"|retries|(only|no|prefer)-binary|disable-pip-version-check|require-hashes|constraint"
)
_UV = (
    rf"(pip\.)?({_PIP}|index\.(name|url|default|explicit|format)|index-strategy|exclude-newer)"
    r"|native-tls|system-certs|allow-insecure-host|offline|python-(preference|install-mirror)"
)
_CONDA = (
    r"(default_)?channels|channel_(alias|priority)|custom_(multi)?channels\..+|ssl_verify|solver"
)
_CARGO = (
    r"registries\.[^.]+\.(index|protocol)|registry\.default|build\.(jobs|rustflags)"
    r"|source\.[^.]+\.(replace-with|(local-)?registry|directory)|target\..+\.(linker|rustflags)"
    r"|net\.(retry|offline|git-fetch-with-cli)|http\.(cainfo|check-revoke|multiplexing|timeout)"
)
_MAVEN = (
    r"settings\.(offline|mirrors\.mirror\.(id|url|mirrorOf|blocked)|activeProfiles\.activeProfile"
    r"|pluginGroups\.pluginGroup|profiles\.profile\.(id|activation\.(activeByDefault|jdk)"
    r"|(pluginR|r)epositories\.\w+\.(id|url|layout|(releases|snapshots)\.(enabled|\w+Policy))))"
)
_GRADLE = (
    r"org\.gradle\.(parallel|caching|daemon|workers\.max|java\.home)"
    r"|systemProp\.javax\.net\.ssl\.trustStore(Type)?"
)
_GO = r"GO(PROXY|(NO)?SUMDB|NOPROXY|PRIVATE|INSECURE|TOOLCHAIN)|CGO_ENABLED"
_SUPPORT = "Library/Application Support"
_MAVEN_SETTINGS, _PNPM_SETTINGS = ".m2/settings.xml", ".config/pnpm/rc"
_FILES: dict[str, tuple[Filter, str]] = {
    **dict.fromkeys((".npmrc", ".yarnrc", _PNPM_SETTINGS), (of_lines, _NPM)),
    **dict.fromkeys((f"{at}/pip.conf" for at in (".pip", ".config/pip")), (of_lines, _PIP)),
    **dict.fromkeys((".config/go/env", f"{_SUPPORT}/go/env"), (of_lines, _GO)),
    **dict.fromkeys((".cargo/config.toml", ".cargo/config"), (of_toml, _CARGO)),
    f"{_SUPPORT}/pip/pip.conf": (of_lines, _PIP),
    ".yarnrc.yml": (of_yaml, _YARN),
    ".bunfig.toml": (of_toml, _BUN),
    ".config/uv/uv.toml": (of_toml, _UV),
    ".config/pypoetry/config.toml": (of_toml, r"repositories\..+\.url|virtualenvs\.in-project"),
    ".condarc": (of_yaml, _CONDA),
    ".gemrc": (of_yaml, ":sources"),
    _MAVEN_SETTINGS: (of_xml, _MAVEN),
    ".gradle/gradle.properties": (of_lines, _GRADLE),
}
# A variable, and the file or folder of the home that it stands for.
_MOVED_BY = {
    "XDG_CONFIG_HOME": ".config",
    "CARGO_HOME": ".cargo",
    "GRADLE_USER_HOME": ".gradle",
    "PIP_CONFIG_FILE": ".config/pip/pip.conf",
    "UV_CONFIG_FILE": ".config/uv/uv.toml",
    "NPM_CONFIG_USERCONFIG": ".npmrc",
    "npm_config_userconfig": ".npmrc",
    "GOENV": ".config/go/env",
    "CONDARC": ".condarc",
}
_SYSTEM = {
    **dict.fromkeys(("/etc/pip.conf", "/etc/xdg/pip/pip.conf"), ".pip/pip.conf"),
    **dict.fromkeys(("/etc/npmrc", "/usr/etc/npmrc"), ".npmrc"),
    "/etc/uv/uv.toml": ".config/uv/uv.toml",
    "/etc/maven/settings.xml": _MAVEN_SETTINGS,
}
_OF_A_MANAGER = re.compile(r"(?i)(npm|pnpm|yarn|bun|corepack|pip|uv|poetry|conda|cargo)_|GOPROXY")
_LOCAL_PATH = re.compile(r"""(?m)(?:file://|[=:\s]["']?(?!//))(/[^\s"'<,|]+)""")
_SIGN_IN = re.compile(r"(?i)token|password|_auth|authident|://[^/\s@]+@|/t/")


@dataclass(frozen=True)
class Registries:
    files: dict[str, bytes]  # By their path in a home folder.
    hosts: list[str]
    readable: list[Path]  # Certificates, and registries that are folders.
    sign_ins: dict[Path, list[str]]  # The user's files that lost one, with their hosts.


def registries(environment: Mapping[str, str], home: Path, whole: Collection[Path]) -> Registries:
    """A file in `whole` comes in as it is."""
    paths = {name: _place_of(name, environment, home) for name in _FILES}
    originals = {name: text for name, path in paths.items() if (text := _read(path))}
    texts = {name: _allowed(name, text) for name, text in originals.items()}
    named = [f"={value}" for name, value in environment.items() if _is_setting(name)]
    system = [_allowed(like, text) for at, like in _SYSTEM.items() if (text := _read(Path(at)))]
    everything = "\n".join([*texts.values(), *system, *named])
    readable = [Path(path) for path in _LOCAL_PATH.findall(everything)]
    cut = [name for name in originals if not any(map(paths[name].is_relative_to, whole))]
    texts = originals | {name: texts[name] for name in cut}
    if (installed := home / ".m2/repository").is_dir():
        texts[_MAVEN_SETTINGS] = _with_repository(texts.get(_MAVEN_SETTINGS), installed)
        readable.append(installed)
    # Or pnpm, which cannot link from the cache into the fork, makes a store in the fork.
    texts[_PNPM_SETTINGS] = f"{texts.get(_PNPM_SETTINGS, '')}\nstore-dir=~/.cache/pnpm/store\n"
    return Registries(
        {name: text.encode() for name, text in texts.items()},
        hosts_in(everything),
        readable,
        {
            paths[name]: hosts_in(re.sub(r"(?m)^//", "https://", originals[name]))
            for name in cut
            if _SIGN_IN.search(originals[name])
        },
    )


def _is_setting(variable: str) -> bool:
    """SCHEMA_REGISTRY_URL, say, is no package manager's, and must open nothing."""
    return bool(_OF_A_MANAGER.match(variable) and REGISTRY.search(variable))


def _place_of(name: str, environment: Mapping[str, str], home: Path) -> Path:
    for variable, usual in reversed(_MOVED_BY.items()):
        if os.path.isabs(moved := environment.get(variable, "")) and Path(name).is_relative_to(
            usual
        ):
            return moved / Path(name).relative_to(usual)
    return home / name


def _read(path: Path) -> str:
    try:
        return decode_text(path.read_bytes())
    except (OSError, UnicodeError):
        return ""


def _allowed(name: str, text: str) -> str:
    keep, keys = _FILES[name]
    try:
        return keep(text, re.compile(keys))
    except (ValueError, ElementTree.ParseError, RecursionError) as error:
        log.warning("Your %s is left out of the sandbox, as it is not valid: %s", name, error)
        return ""


def _with_repository(settings: str | None, installed: Path) -> str:
    """Maven looks first in the user's own repository, as `mvn install` puts things only there."""
    root = ElementTree.fromstring("<settings/>")
    if settings:
        try:
            root = ElementTree.fromstring(settings.strip())
        except ElementTree.ParseError:
            return settings
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    for mirrored in root.iter("mirrorOf"):
        mirrored.text = f"!forkyard,{mirrored.text}"
    unchecked = "<checksumPolicy>ignore</checksumPolicy>"
    place = (
        f"<id>forkyard</id><url>{installed.as_uri()}</url>"
        f"<releases>{unchecked}</releases><snapshots>{unchecked}</snapshots>"
    )
    added = {
        "profiles": f"<profile><id>forkyard</id><repositories><repository>{place}</repository>"
        f"</repositories><pluginRepositories><pluginRepository>{place}</pluginRepository>"
        "</pluginRepositories></profile>",
        "activeProfiles": "<activeProfile>forkyard</activeProfile>",
    }
    for tag, text in added.items():
        if (holder := root.find(tag)) is None:
            holder = ElementTree.SubElement(root, tag)
        holder.append(ElementTree.fromstring(text))
    return ElementTree.tostring(root, "unicode")
