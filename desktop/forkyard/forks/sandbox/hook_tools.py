"""What a hook needs in the sandbox: the programs that it names, and pre-commit's environments."""

import os
import re
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from forkyard.forks.hooks.users import Hook, UsersFile
from forkyard.hosts.interface import Host
from forkyard.hosts.sandbox.host import GitAccess, SandboxHost
from forkyard.hosts.sandbox.installations import installations

_TABLE = "CREATE TABLE repos (repo TEXT, ref TEXT, path TEXT, PRIMARY KEY (repo, ref))"
# A store in which pre-commit can write, whose list of repositories leads to the user's.
_USE_STORE = (
    'export PRE_COMMIT_HOME="$HOME/.pre-commit-hook"',
    'mkdir -p "$PRE_COMMIT_HOME" && cp "$own/db.db" "$PRE_COMMIT_HOME"',
)


@dataclass(frozen=True)
class HookTools:
    host: Host
    files: Mapping[str, bytes] = field(default_factory=dict)  # For the folder `$own`.
    lines: Sequence[str] = ()  # For the shell that starts the hook.


def hook_tools(host: Host, hook: Hook) -> HookTools:
    """The hook alone may read these, also where they lie in the user's checkout."""
    if not isinstance(host, SandboxHost):
        return HookTools(host)
    rows = _environments(hook, host.local.environment)
    folders = [Path(path) for _, _, path in rows]
    pythons = (python for folder in folders for python in folder.glob("py_env-*/bin/python"))
    programs = installations([hook.script, *_quoted_programs(hook), *pythons])
    hidden = (hook.checkout, Path.home().resolve())
    readable = [
        path
        for path in (*folders, *programs)
        if not any(each.is_relative_to(os.path.realpath(path)) for each in hidden)
    ]
    usual = host.scope.git

    def access() -> GitAccess:
        git = usual()
        return replace(git, readable=[*git.readable, *readable])

    wider = replace(host, scope=replace(host.scope, git=access))
    return HookTools(wider, {"db.db": _database(rows)}, _USE_STORE) if rows else HookTools(wider)


def _quoted_programs(hook: Hook) -> list[Path]:
    """Such as pre-commit's Python, if its path has a space. Others are found anyway."""
    named = re.findall(r"""["'](/[^"'\n\0]+)["']""", UsersFile.at(hook.script).text)
    return [Path(path) for path in named if os.path.isfile(path) and os.access(path, os.X_OK)]


def _environments(hook: Hook, environment: Mapping[str, str]) -> list[tuple[str, str, str]]:
    """The rows of the user's store that this project's config asks for."""
    cache = environment.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    store = Path(environment.get("PRE_COMMIT_HOME") or Path(cache, "pre-commit")).absolute()
    config = "".join(file.text for file in hook.checkout_files.values())
    address = f"{(store / 'db.db').as_uri()}?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as db:
        rows = db.execute("SELECT repo, ref, path FROM repos").fetchall()
        # A hook's additional dependencies follow its repository, after a colon.
        return [row for row in rows if _is_named(row[0], config) and os.path.isdir(row[2])]
    return []


def _is_named(repository: str, config: str) -> bool:
    names = (repository[:at] for at, letter in enumerate(f"{repository}:") if letter == ":")
    return any(name in config and (name == "local" or "/" in name) for name in names)


def _database(rows: Sequence[tuple[str, str, str]]) -> bytes:
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(_TABLE)
        db.executemany("INSERT INTO repos VALUES (?, ?, ?)", rows)
        db.commit()
        return db.serialize()
