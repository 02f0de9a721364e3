"""What the diff says about a file."""

from forkyard.diffs.characters import visible
from forkyard.diffs.model import FileChange
from forkyard.system.text import byte_size, plural

_PLAIN, _LINK, _EXECUTABLE = "100644", "120000", "100755"
_MODE_CHANGES = {
    (_PLAIN, _EXECUTABLE): "now executable, ",
    (_EXECUTABLE, _PLAIN): "no longer executable, ",
}


def title(file: FileChange) -> str:
    renamed = file.old.path != file.path
    return shown_name(f"{file.old.path} → {file.path}" if renamed else file.path)


def shown_name(path: str) -> str:
    return visible(path).replace("\t", "␉")


def tags(file: FileChange, folded: bool) -> str:
    old, new = file.old.mode, file.new.mode
    words = []
    if not old or not new:
        words.append("new" if new else "deleted")
    elif file.old.path != file.path:
        words.append("renamed")
    if old and new and old != new:
        words.append(_MODE_CHANGES.get((old, new), "") + f"mode {old} → {new}")
    elif not old and new == _EXECUTABLE:
        words.append("executable")
    if _LINK in (old, new):
        words.append("symbolic link")
    if file.binary and not file.is_image:
        words.append("binary")
    if file.generated:
        words.append("generated, folded" if folded else "generated")
    return " · ".join(words)


def summary(file: FileChange, comments: int) -> str:
    """For a screen reader."""
    counts = f"{file.added:,} added, {file.removed:,} removed"
    parts = title(file), tags(file, False), counts, plural(comments, "comment") if comments else ""
    return ", ".join(part for part in (*parts, file.guide) if part)


def without_lines(file: FileChange) -> str:
    """Why a changed file shows no lines."""
    present = [version for version in (file.old, file.new) if version.blob]
    if file.is_submodule:
        return "Submodule at " + " → ".join(version.blob[:10] for version in present)
    if file.binary:
        return "Binary file, " + " → ".join(byte_size(version.size) for version in present)
    if file.old.blob == file.new.blob:
        return "The contents are the same."
    return "Only whitespace changed." if len(present) == 2 else "The file is empty."


def version_of(file: FileChange) -> str:
    """What a viewed mark is about: any later change to the file takes the mark away."""
    return f"{file.new.mode}:{file.new.blob}"
