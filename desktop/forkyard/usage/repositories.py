"""Which project the folder of a transcript belongs to. A repository's worktrees are one."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from sqlalchemy import Connection, select

from forkyard.projects.tables import projects

# Where agents make worktrees. They are often gone by the time that their usage is read.
_INSIDE = re.compile(r"[/\\]\.(?:claude[/\\]|gemini[/\\])?worktrees[/\\].*")
_CODEX = re.compile(r"[/\\]\.codex[/\\]worktrees[/\\][^/\\]+[/\\]([^/\\]+)")


def project_finder(db: Connection) -> Callable[[str], str]:
    """A folder that belongs to no project counts for its repository, or else for itself."""
    known: list[str] = list(
        db.scalars(select(projects.c.path).order_by(projects.c.added_at.desc()))
    )
    roots = sorted(known, key=len, reverse=True)
    by_git_folder = {_common_git_folder(root): root for root in known}

    @cache
    def project_of(folder: str) -> str:
        inside = (root for root in roots if f"{folder}/".startswith((f"{root}/", f"{root}\\")))
        if root := next(inside, None):
            return root
        folder = _INSIDE.sub("", folder)
        if common := _common_git_folder(folder):
            return by_git_folder.get(common) or str(
                common.parent if common.name[0] == "." else common
            )
        name = _CODEX.search(folder)
        namesakes = [root for root in roots if name and Path(root).name == name[1]]
        return namesakes[0] if len(namesakes) == 1 else folder

    return project_of


def _common_git_folder(folder: str) -> Path | None:
    """From the files alone: there can be thousands of folders, too many to start git in."""
    with suppress(OSError, ValueError):
        if not (os.path.isabs(folder) and os.path.isdir(folder)):
            return None
        for each in (Path(folder), *Path(folder).parents):
            if each == Path.home() != Path(folder):  # A repository of dotfiles is no project.
                return None
            if (link := each / ".git").is_dir():
                return link.resolve()
            if link.is_file():
                own = each / os.fsdecode(link.read_bytes()).removeprefix("gitdir:").strip()
                return (own.parent.parent if own.parent.name == "worktrees" else own).resolve()
    return None
