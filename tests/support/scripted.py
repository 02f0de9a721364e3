"""Backends that need no agent program, registered in the user's config.toml."""

import json
import sys

from forkyard.settings.files import edit_file
from forkyard.settings.toml_text import user_file
from forkyard.system import folders

MARKER = r"(?P<marker>VERDICT-[0-9a-f]{16}:)"


def rule(match, *steps, **more):
    return {"match": match, "steps": list(steps), **more}


def verdict(words="APPROVE"):
    """A reviewer's rule, for a scripted backend or the model server. Put it first."""
    return rule(MARKER, {"say": "{{marker}} " + words})


def scripted_backend(name, rules=(), **script):
    """Write a script and register it as the backend `name`. Calling again replaces it."""
    path = folders.config() / f"{name}.script.json"
    path.write_text(json.dumps({"rules": list(rules), **script}), encoding="utf-8")
    return register(name, kind="scripted", command=[str(path)])


def python_backend(name, source, kind="command"):
    """Register a Python program as the backend `name`."""
    path = folders.config() / f"{name}.py"
    path.write_text(source, encoding="utf-8")
    return register(name, kind=kind, command=[sys.executable, str(path)])


def register(name, **values):
    edit_file(user_file(), {("backends", name, key): value for key, value in values.items()})
    return name
