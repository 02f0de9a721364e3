"""Refuses a command line that itself names another copy's code, or a shared build folder."""

import os
import re
import shlex
from itertools import pairwise
from pathlib import Path

from forkyard.forks.isolation.build_folders import BUILD_VARIABLE
from forkyard.forks.isolation.checkouts import CODE_SUFFIXES, Checkouts, IsolationError, head_of

_RELATIVE = "Use a path from the project's top."
_RUNS_NO_CODE = {"git", "cat", "cp", "echo", "ls", "test", "touch", "true", "}"}


def require_own_command(checkouts: Checkouts, command: str) -> None:
    words = _words(command)
    for at, (before, word) in enumerate(pairwise(["", *words])):
        if before in ("cd", "pushd") and not _runs_code(words[at:]):
            continue
        name, _, value = word.partition("=") if re.match(r"[\w-]+=", word) else (before, "", word)
        # Other variables are turned to the fork.
        for path in re.sub(r"\$HOME\b|\$\{HOME\}", "~", value).split(os.pathsep):
            _require_own_path(checkouts, name, os.path.expanduser(path))


def _require_own_path(checkouts: Checkouts, name: str, path: str) -> None:
    """`name` is the word before the path, or the variable or option that it is given to."""
    if "\0" in path or "$" in path:
        return
    is_outside = not Path(os.path.realpath(checkouts.own / path)).is_relative_to(checkouts.own)
    if is_outside and (BUILD_VARIABLE.fullmatch(name) or name == "--target-dir"):
        raise IsolationError(f"the command builds in {path}, which forks share", _RELATIVE)
    if (found := checkouts.code_at(path)) and checkouts.is_tracked(found):
        # A command may well ask git about the checkout, or read data there.
        is_asked = found.inside == "." and not (name in ("cd", "pushd") or name.endswith("PATH"))
        if not is_asked and (found.path.is_dir() or path.endswith(CODE_SUFFIXES)):
            raise IsolationError(f"the command names {path}", _RELATIVE)
    _require_visible(checkouts, path)
    first_line = re.match(r"#! ?(/.*)", head_of(checkouts.own / path, 1024))
    for word in _words(first_line[1]) if first_line and not is_outside else ():
        if os.path.isabs(word) and checkouts.code_at(word):
            raise IsolationError(f"the first line of {path} starts {word}", "Use /usr/bin/env.")
        _require_visible(checkouts, word)


def _require_visible(checkouts: Checkouts, path: str) -> None:
    found = checkouts.foreign(path) if os.path.isabs(path) else None
    if found and found.is_dependency and not checkouts.can_see(path):
        raise IsolationError(f"the sandbox hides {path}", "Have fork.setup install it in the fork.")


def _runs_code(words: list[str]) -> bool:
    programs = (word for before, word in pairwise(words) if before in (";", "&&", "||", "|", "&"))
    return not _RUNS_NO_CODE.issuperset(programs)


def _words(command: str) -> list[str]:
    lexer = shlex.shlex(command.strip().replace("\n", " ; "), posix=True, punctuation_chars=True)
    lexer.commenters = ""
    lexer.whitespace_split, lexer.escape = True, "" if os.name == "nt" else "\\"
    try:
        return list(lexer)
    except ValueError:
        return command.split()
