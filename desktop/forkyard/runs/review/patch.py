"""The patch that a reviewer reads: text as text, whatever git takes it for."""

from collections.abc import Iterator
from difflib import unified_diff
from pathlib import Path

from forkyard.forks.git.checkout import Checkout, Index
from forkyard.hosts.files import LocalFiles
from forkyard.hosts.git import PLAIN_DIFF, Git
from forkyard.runs.review.changed_files import ChangedFile, Version, changed_files
from forkyard.system.text import byte_size


def write_patch(git: Git, base: str, tree: str, patch: Path) -> None:
    apart: list[str] = []
    described: list[str] = []
    for file in changed_files(git, base, tree):
        if any(v and (v.is_binary or v.is_utf16) for v in (file.old, file.new)):
            apart.append(file.path)
            described += _described(file)
    old, new = (_without(git, side, apart) for side in (base, tree))
    git.raw("diff-tree", "-p", "--text", *PLAIN_DIFF, f"--output={patch}", old, new)
    with patch.open("ab") as output:
        output.write("".join(f"{line}\n" for line in described).encode(errors="backslashreplace"))


def _described(file: ChangedFile) -> Iterator[str]:
    if any(version and version.is_binary for version in (file.old, file.new)):
        yield f"Binary file {file.path}: {_size(file.old)} before, {_size(file.new)} after"
    if not (file.new and file.new.is_binary):
        old, new = (text.splitlines() for text in file.texts)
        yield from unified_diff(old, new, f"a/{file.path}", f"b/{file.path}", lineterm="")


def _size(version: Version | None) -> str:
    return byte_size(version.size) if version else "absent"


def _without(git: Git, tree: str, paths: list[str]) -> str:
    if not paths:
        return tree
    with Checkout(git, LocalFiles()).spare_path() as spare:
        index = Index(git, spare)
        index.run("read-tree", tree)
        index.drop(paths)
        return index.tree()
