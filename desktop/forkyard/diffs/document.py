"""The difference between two trees: which files, and which of their lines."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from forkyard.diffs.blobs import Blobs, Text
from forkyard.diffs.model import Comparison, FileChange, Side
from forkyard.diffs.patches import Edit, Patch, parse_files, parse_patch
from forkyard.hosts.git import PLAIN_DIFF, Git

_PATCH = ("-p", "-U0", "--inter-hunk-context=0", "--full-index", "--indent-heuristic")
# GIT_DIFF_OPTS would win over -U0.
_ENVIRONMENT = {"GIT_DIFF_OPTS": "-u0", "GIT_LITERAL_PATHSPECS": "1"}
_PATHS_PER_CALL = 40  # Windows limits the length of a command line.
# Files that a tool wrote start folded.
_LOCK_FILES = {
    *("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "packages.lock.json"),
    *("go.sum", "go.work.sum", "Package.resolved", ".terraform.lock.hcl", "pylock.toml"),
}
_GENERATED_ENDINGS = (
    *(".lock", ".lockfile", ".min.js", ".min.css", ".js.map", ".css.map"),
    *("_pb2.py", "_pb2.pyi", "_pb2_grpc.py", ".pb.go", ".pb.cc", ".pb.h", ".g.dart"),
)
_BANNER = re.compile(rb"^\W*(?:@generated\b|.*\bgenerated\b.*\bdo not edit\b)", re.I | re.M)


@dataclass
class Document:
    files: list[FileChange]
    edits: list[list[Edit]]
    new_line_counts: list[int]
    blobs: Blobs

    def text(self, file: int, side: Side) -> Text:
        return self.blobs.text(self.files[file].version(side))


def _list_files(comparison: Comparison) -> list[FileChange]:
    """The changed files in the guide's order, then the file tree's, without their counts."""
    files = parse_files(_diff_tree(comparison, "--raw", "-z"))
    files = [file for file in files if comparison.only in (None, file.path)]
    guide, rank = (
        dict(comparison.guide),
        {path: at for at, (path, _) in enumerate(comparison.guide)},
    )
    files = [
        file._replace(guide=guide[file.path]) if file.path in guide else file for file in files
    ]
    return sorted(files, key=lambda f: (rank.get(f.path, len(rank)), _folders_first(f.path)))


def first_path(comparison: Comparison) -> str:
    """The first changed file, without the cost of finding renames."""
    listed = _diff_tree(comparison, "--name-only", "-z", "--no-renames").split(b"\0")[:-1]
    return min(map(os.fsdecode, listed), key=_folders_first, default="")


def read_document(comparison: Comparison) -> Document:
    git = Git(comparison.repo)
    blobs = Blobs(git)
    with ThreadPoolExecutor(1) as pool:
        patching = pool.submit(read_patch, comparison)
        listed = _list_files(comparison)
        attributes = _attributes(git, listed)
        sizes = blobs.sizes(version.blob for file in listed for version in (file.old, file.new))
        patch = patching.result()
    # "-diff" is a common way to keep a lock file out of diffs. It is folded here, not hidden.
    muted = [
        file
        for file in listed
        if attributes[file.path, "diff"] == "unset" and attributes[file.path, "binary"] != "set"
    ]
    muted = [file for file in muted if not _holds_nul(blobs, file)]
    for start in range(0, len(muted), _PATHS_PER_CALL):
        paths = [v.path for f in muted[start : start + _PATHS_PER_CALL] for v in (f.old, f.new)]
        forced = read_patch(comparison, paths)
        patch.edits |= forced.edits

    edits = [_edits_of(file, patch) for file in listed]
    files = [
        file._replace(
            old=file.old._replace(size=sizes.get(file.old.blob, 0)),
            new=file.new._replace(size=sizes.get(file.new.blob, 0)),
            added=sum(edit.added for edit in its_edits),
            removed=sum(edit.removed for edit in its_edits),
            binary=not its_edits and _is_binary(file, patch),
        )
        for file, its_edits in zip(listed, edits, strict=True)
    ]
    with_lines = (file.new for file in files if file.added or file.removed)
    facts = {
        blob: (text.line_count, _has_generated_banner(text.content))
        for blob, text in blobs.each(with_lines)
    }
    counts = []
    for index, file in enumerate(files):
        count, banner = facts.get(file.new.blob, (0, False))
        counts.append(count)
        declared = attributes[file.path, "linguist-generated"]
        is_muted = attributes[file.path, "diff"] == "unset" and not file.binary
        guessed = banner or is_muted or _has_generated_name(file.path)
        if declared in ("set", "true") or (declared == "unspecified" and guessed):
            files[index] = file._replace(generated=True)
    return Document(files, edits, counts, blobs)


def _diff_tree(comparison: Comparison, *options: str, paths: list[str] | None = None) -> bytes:
    trees = ("--end-of-options", comparison.old, comparison.new)
    return Git(comparison.repo).raw(
        "diff-tree", "-r", *PLAIN_DIFF, *options, *trees, "--", *(paths or ()), env=_ENVIRONMENT
    )


def read_patch(comparison: Comparison, as_text: list[str] | None = None) -> Patch:
    options = [*_PATCH, "--text"] if as_text else [*_PATCH]
    options += ["-w"] if comparison.ignore_whitespace else []
    return parse_patch(_diff_tree(comparison, *options, paths=as_text))


def _attributes(git: Git, files: list[FileChange]) -> dict[tuple[str, str], str]:
    paths = b"".join(os.fsencode(file.path) + b"\0" for file in files)
    names = ("linguist-generated", "diff", "binary")
    fields = os.fsdecode(git.raw("check-attr", "-z", "--stdin", *names, stdin=paths)).split("\0")
    return {(fields[at], fields[at + 1]): fields[at + 2] for at in range(0, len(fields) - 2, 3)}


def _holds_nul(blobs: Blobs, file: FileChange) -> bool:
    return file.is_submodule or any(
        b"\0" in blobs.text(version).content[:8000] for version in (file.old, file.new)
    )


def _changed_type(file: FileChange) -> bool:
    """Between a file and a link, git prints a deletion and an addition."""
    return bool(file.old.mode and file.new.mode) and file.old.mode[:2] != file.new.mode[:2]


def _is_binary(file: FileChange, patch: Patch) -> bool:
    old, new = file.old.blob, file.new.blob
    pairs = {(old, ""), ("", new)} if _changed_type(file) else {(old, new)}
    return not patch.binary.isdisjoint(pairs)


def _edits_of(file: FileChange, patch: Patch) -> list[Edit]:
    if file.is_submodule:
        return []
    if not _changed_type(file):
        return patch.edits.get((file.old.blob, file.new.blob), [])
    removed = sum(edit.removed for edit in patch.edits.get((file.old.blob, ""), []))
    added = sum(edit.added for edit in patch.edits.get(("", file.new.blob), []))
    return [] if _is_binary(file, patch) else [Edit(1, removed, 1, added)]


def _folders_first(path: str) -> list[tuple[bool, str, str]]:
    *folders, name = path.split("/")
    return [*((False, part.lower(), part) for part in folders), (True, name.lower(), name)]


def _has_generated_name(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name in _LOCK_FILES or name.endswith(_GENERATED_ENDINGS)


def _has_generated_banner(content: bytes) -> bool:
    start = content[:400]
    return b"generated" in start.lower() and bool(_BANNER.search(start))
