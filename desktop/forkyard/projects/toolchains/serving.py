"""Guesses the command that serves a project on its fork's port."""

import re
import sys

from forkyard.projects.toolchains import node, python
from forkyard.projects.toolchains.folder import PLAIN_NAME, Folder, within

_PORT = "%FORKYARD_PORT%" if sys.platform == "win32" else "$FORKYARD_PORT"
_WITH_PORT = f"set PORT={_PORT}&& " if sys.platform == "win32" else f"PORT={_PORT} "
# These ignore PORT, which most other servers read.
_TAKES_OPTION = re.compile(
    r"(vite|astro dev|ng serve|webpack serve|webpack-dev-server|wrangler dev|docusaurus start"
    r"|vitepress dev|gatsby develop)\b[^;&|]*"
)
_MAKES_FLASK_APP = re.compile(r"(?m)^[ \t]*\w+\s*=\s*(flask\.)?Flask\(|^app\s*=\s*create_app\(")
_MOST_MODULES = 200


def web_command(folder: Folder) -> str | None:
    """A back end comes first, as its package.json usually only builds its assets."""
    return _django(folder) or _rails(folder) or _flask(folder) or _npm_script(folder)


def dev_command(folder: Folder) -> str | None:
    """For a user who says that there is an app: any program may be its server."""
    return web_command(folder) or _cargo(folder) or _go(folder)


def _npm_script(folder: Folder) -> str | None:
    scripts = within(folder.table("package.json"), "scripts")
    name = next((name for name in ("dev", "start", "serve") if name in scripts), None)
    if not (name and (toolchain := node.detect(folder, folder))):
        return None
    command = f"{toolchain.name} run {name}"
    # An option reaches only the script's last command.
    if _TAKES_OPTION.fullmatch(re.split("[;&|]", str(scripts[name]))[-1].strip()):
        return f"{command}{' --' if toolchain.name == 'npm' else ''} --port {_PORT}"
    return _WITH_PORT + command


def _django(folder: Folder) -> str | None:
    if "DJANGO_SETTINGS_MODULE" not in folder.text("manage.py"):
        return None
    return f"{python.interpreter(folder)} manage.py runserver {_PORT}"


def _rails(folder: Folder) -> str | None:
    return f"bundle exec ruby bin/rails server -p {_PORT}" if folder.has("bin/rails") else None


def _flask(folder: Folder) -> str | None:
    run = f"run --debug --port {_PORT}"
    manifests = ("pyproject.toml", "setup.py", "Pipfile", *folder.here("requirements*.txt"))
    if "flask" not in folder.text(*manifests, *folder.here("*.py")[:_MOST_MODULES]).lower():
        return None
    if "FLASK_APP" in folder.text(".flaskenv"):
        return f"{python.interpreter(folder)} -m flask {run}"
    own = (f for f in folder.anywhere("*.py") if not re.match(r"tests?\b|test_|examples/|docs/", f))
    usual = ("wsgi.py", "app.py")
    ranked = sorted(filter(PLAIN_NAME.fullmatch, own), key=lambda f: (f.count("/"), f not in usual))
    for path in ranked[:_MOST_MODULES]:
        if _MAKES_FLASK_APP.search(folder.text(path)):
            app = path.removesuffix("/__init__.py")
            return f"{python.interpreter(folder)} -m flask --app {app} {run}"
    return None


def _cargo(folder: Folder) -> str | None:
    has_program = folder.has("src/main.rs") or "bin" in folder.table("Cargo.toml")
    return f"{_WITH_PORT}cargo run" if folder.has("Cargo.toml") and has_program else None


def _go(folder: Folder) -> str | None:
    if not folder.has("go.mod"):
        return None
    if re.search(r"(?m)^package main\b", folder.text(*folder.here("*.go"))):
        return f"{_WITH_PORT}go run ."
    mains = filter(PLAIN_NAME.fullmatch, folder.inside("cmd").anywhere("main.go"))
    ranked = sorted(mains, key=lambda path: not re.search("serve|web|api|app", path))
    return f"{_WITH_PORT}go run ./cmd/{ranked[0]}".removesuffix("/main.go") if ranked else None
