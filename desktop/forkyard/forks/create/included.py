"""The ignored files that a repository's `.worktreeinclude` asks for in every worktree."""

import tempfile
from pathlib import Path

from forkyard.hosts.files import walk
from forkyard.hosts.git import Git, nul_joined
from forkyard.settings.toml_text import read_text


def included_files(source: Path) -> list[Path]:
    """The file has the syntax of .gitignore, so git does the matching."""
    if not (listing := source / ".worktreeinclude").is_file():
        return []
    git = Git(source)
    with tempfile.TemporaryDirectory() as folder:
        (plain := Path(folder, "patterns")).write_bytes(read_text(listing).encode())
        matched = git.fields("ls-files", "-z", "--others", "--ignored", f"--exclude-from={plain}")
    # "./" keeps git from reading a name that starts with a colon as a pathspec's magic.
    asked = nul_joined(f"./{path}" for path in matched)
    ignored = set(git.attempt("check-ignore", "-z", "--stdin", stdin=asked).stdout.split(b"\0"))
    found: list[Path] = []
    for path, name in zip(matched, asked.split(b"\0"), strict=False):
        if name in ignored:
            # Git lists a nested repository as one folder.
            inside = [each for each, _ in walk(str(source / path))] if path[-1] == "/" else [""]
            found += [source / path / each for each in inside]
    return found
