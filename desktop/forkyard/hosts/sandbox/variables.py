"""Which variables a command in the sandbox gets."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

_SECRET = re.compile(
    r"TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|APIKEY|WEBHOOK"
    r"|(^|[_:])(KEYS?|PASS|PWD|PAT|AUTH|COOKIE|DSN|JWT|PRIVATE|SESSION)(_|$)",
    re.IGNORECASE,
)
# They lead to what is hidden.
_OUTSIDE = re.compile(
    r"XDG_\w+|(WAYLAND_)?DISPLAY|XAUTHORITY|DBUS_\w+|SSH_\w+|GPG_\w+|DOCKER_\w+|KUBECONFIG"
    r"|\w+_CACHE(_DIR|_FOLDER)?|CARGO_HOME|GO(PATH|CACHE|MODCACHE)|GRADLE_USER_HOME|TE?MP"
    r"|(PNPM|COREPACK)_HOME|BUN_INSTALL|DENO_DIR|UV_CONFIG_FILE|GOENV|CONDARC"
    r"|GIT_(CONFIG\w*|ASKPASS|SSH\w*)|PIP_CONFIG_FILE|npm_config_(userconfig|\w*proxy)"
    r"|(https?|all|no|ftp)_proxy|FORKYARD_HOME",
    re.IGNORECASE,
)
REGISTRY = re.compile(r"INDEX|REGISTRY|MIRROR|GOPROXY|FIND_LINKS|CHANNEL", re.IGNORECASE)
_SIGN_IN = re.compile(r"(?<=://)[^/\s@]+@")
_ADDRESS = re.compile(r"""(https?://[^/?\s"'<>,|]*)([^\s"'<>,|]*)""")
# Conda's /t/TOKEN, a long mix of letters and digits as Gemfury and Cloudsmith use, or a query.
_TOKEN_IN_PATH = re.compile(r"^/t/[^/]+|/(?=[^/]*\d)(?=[^/]*[A-Z])[\w-]{16,}|/[a-z\d]{20,}|\?.*")


def passed_on(environment: Mapping[str, str], wanted: Sequence[str]) -> dict[str, str]:
    """`wanted` has patterns for the names that stay, whatever they look like."""
    kept = {}
    for name, value in environment.items():
        if any(fnmatchcase(name, pattern) for pattern in wanted):
            kept[name] = value
        elif looks_secret(name) or _OUTSIDE.fullmatch(name):
            continue
        elif REGISTRY.search(name):
            kept[name] = without_sign_in(value)
        elif not _SIGN_IN.search(value) and "PRIVATE KEY-----" not in value:
            kept[name] = value
    return kept


def secrets_left_out(environment: Mapping[str, str], passed: Mapping[str, str]) -> dict[str, str]:
    names = (name for name in environment if not (name in passed or _OUTSIDE.fullmatch(name)))
    return {name: environment[name] for name in names}


def looks_secret(name: str) -> bool:
    return bool(_SECRET.search(name))


def without_sign_in(text: str) -> str:
    """Takes `user:password@`, and what looks like a token, out of every address."""
    return _ADDRESS.sub(lambda url: url[1] + _TOKEN_IN_PATH.sub("", url[2]), _SIGN_IN.sub("", text))


def through_proxy(port: int, environment: Mapping[str, str]) -> dict[str, str]:
    address, own = f"http://127.0.0.1:{port}", "localhost,127.0.0.1,::1"
    lower = {"http_proxy": address, "https_proxy": address, "no_proxy": own}
    java = [f"-D{s}.proxyHost=127.0.0.1 -D{s}.proxyPort={port}" for s in ("http", "https")]
    java += ["-Daether.connector.http.useSystemProperties=true", "-Daether.offline.protocols=file"]
    return {
        **lower,
        **{name.upper(): value for name, value in lower.items()},
        # For macOS, and for a port that no list names: there a tool must use the proxy.
        **{n: " ".join([environment.get(n, ""), *java]) for n in ("GRADLE_OPTS", "MAVEN_OPTS")},
        **dict.fromkeys(("YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"), address),
        "NODE_USE_ENV_PROXY": "1",
        # Or a plain `npm test` or `yarn test` would put a question about a host to the user.
        **dict.fromkeys(("npm_config_update_notifier", "YARN_ENABLE_TELEMETRY"), "false"),
    }
