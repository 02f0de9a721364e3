"""The one rule that says whether a fork's set-up holds for a tree."""

import hashlib
import json
import os
import posixpath
import re
import stat
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

from forkyard.forks.access import current
from forkyard.forks.create.copies import changed_at, chosen_files, content_digest
from forkyard.forks.create.undoing import passed_over
from forkyard.forks.events import SetupEnded, SetupStarted
from forkyard.forks.freeze.byproducts import byproducts_of
from forkyard.forks.freeze.caches import is_disposable
from forkyard.forks.records import Fork
from forkyard.forks.workspace import Workspace
from forkyard.ledger.events import Event
from forkyard.ledger.queries import read_events
from forkyard.ledger.store import Ledger
from forkyard.settings.schema import ForkSettings
from forkyard.system.globs import matches

# What a set-up usually reads: manifests, lock files and the versions of tools.
_MANIFEST = re.compile(
    r"""(^|/)(package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-[^/]+\.yaml|[^/]+\.lock(b|file)?
    |pyproject\.toml|pylock[^/]*\.toml|setup\.(py|cfg)|Pipfile|(requirements|constraints)[^/]*\.(txt|in)
    |requirements/[^/]+|environment\.ya?ml|Cargo\.toml|go\.(mod|sum|work)|Gemfile|[^/]+\.gemspec
    |composer\.json|pom\.xml|[^/]+\.gradle(\.kts)?|[^/]+\.(cs|fs)proj|mix\.exs|pubspec\.yaml
    |Package\.(swift|resolved)|Podfile|deno\.jsonc?|CMakeLists\.txt|Makefile|gradle\.properties|[^/]+\.versions\.toml
    |Directory\.[^/]+\.props|\.gitmodules
    |\.(npmrc|nvmrc|yarnrc\.yml|tool-versions|python-version)|\.?mise\.toml)$""",
    re.VERBOSE,
)


class Standing(Enum):
    HOLDS = auto()
    IN_DOUBT = auto()  # The set-up may have read a file that has changed. Nothing lands on this.
    STALE = auto()


def standing(ledger: Ledger, fork: Fork, settings: ForkSettings, tree: str) -> Standing:
    workspace, last = Workspace(fork := current(ledger, fork)), last_set_up(ledger, fork)
    if not fork.is_set_up or last.recipe not in (None, recipe(fork.source, settings)):
        return Standing.STALE
    made_from = last.tree or fork.dirty_commit or fork.source_commit
    changed = workspace.source.changed_paths(made_from, tree) if settings.setup else []
    if any(_is_input(path, settings) for path in changed):
        return Standing.STALE
    if changed and settings.setup_inputs is None:
        return Standing.IN_DOUBT
    if fork.is_on_disk:
        is_in_doubt = _has_newer_leftover(ledger, workspace, last.first_ns)
    else:  # Its files' times are out of sight, but no agent has worked in a scratch fork.
        is_in_doubt = bool(settings.setup) and not fork.is_scratch
    return Standing.IN_DOUBT if is_in_doubt else Standing.HOLDS


def recipe(source: Path, settings: ForkSettings) -> str:
    """A digest of all that a set-up is made from, apart from the tree."""
    copies = {path: content_digest(source / path) for path in chosen_files(source, settings.copied)}
    return hashlib.sha256(json.dumps([settings.setup, copies]).encode()).hexdigest()[:32]


def last_set_up(ledger: Ledger, fork: Fork) -> SetupEnded:
    found = _last(ledger, fork, SetupEnded.kind)
    return found if isinstance(found, SetupEnded) else SetupEnded(succeeded=False)


def killed_set_up(ledger: Ledger, fork: Fork) -> SetupStarted | None:
    found = _last(ledger, fork, SetupStarted.kind)
    is_open = current(ledger, fork).tree_before_setup
    return found if is_open and isinstance(found, SetupStarted) else None


def _last(ledger: Ledger, fork: Fork, kind: str) -> Event | None:
    with ledger.read() as db:
        stored = read_events(db, subjects=[fork.id], kinds=[kind], newest_first=True, limit=1)
    return stored[0].decode() if stored else None


def is_manifest(path: str) -> bool:
    return bool(_MANIFEST.search(path))


def _is_input(path: str, settings: ForkSettings) -> bool:
    if settings.setup_inputs is not None:
        return matches(path, settings.setup_inputs)
    named = map(posixpath.normpath, re.findall(r"[\w./@-]+", settings.setup or ""))
    return is_manifest(path) or path in named


def _has_newer_leftover(ledger: Ledger, workspace: Workspace, since_ns: int) -> bool:
    """Whether a clone would lack something: an installed package, an empty folder, old output."""
    with ledger.read() as db:
        outside = [*byproducts_of(db, workspace.fork.id).made]
    outside += passed_over(workspace)
    pending = [path.rstrip("/") for path in outside if not is_disposable(path)]
    while pending:
        path = pending.pop()
        with suppress(OSError):
            found = os.lstat(full := f"{workspace.path}/{path}")
            names = os.listdir(full) if (is_folder := stat.S_ISDIR(found.st_mode)) else []
            # A scratch fork's empty folders are from the deleted output of its checks.
            if names or (is_folder and workspace.fork.is_scratch):
                inside = (f"{path}/{name}" for name in names)
                pending += [each for each in inside if not is_disposable(each)]
            elif changed_at(found) > since_ns:
                return True
    return False
