"""The sandbox on Linux: namespaces of its own, with only the view's files mounted."""

from collections.abc import Iterator
from pathlib import Path

from forkyard.hosts.sandbox.view import Access, View

_TMP = Path("/tmp")


def arguments(view: View, cwd: str) -> list[str]:
    """For `bwrap`, up to the command."""
    # Not --die-with-parent: a server that a set-up started outlives its worker.
    words = ["--unshare-all", "--unshare-user", "--cap-drop", "ALL"]
    words += ["--dev", "/dev", "--proc", "/proc", "--tmpfs", str(_TMP)]
    masks: list[str] = []
    for path, access in view.outermost_first():
        above = view.access_above(path)
        if access == Access.HIDDEN:
            # Under /tmp, a write to a hidden folder would seem to work.
            if above != Access.HIDDEN or _TMP in path.parents:
                words += _mask(path, masks)
        elif access != above:
            words += ["--bind" if access == Access.WRITE else "--ro-bind", str(path), str(path)]
            if access == Access.WRITE:
                words += _pins(view, path)
    for link, target in view.links.items():
        if view.access_above(link) == Access.HIDDEN:
            words += ["--symlink", target, str(link)]
    for path, shown in view.covers.items():
        words += ["--ro-bind", str(shown), str(path)]
    for folder in (*masks, "/"):
        words += ["--remount-ro", folder]
    return [*words, "--chdir", cwd, "--"]


def _mask(path: Path, masks: list[str]) -> list[str]:
    if not path.is_dir():
        return ["--ro-bind", "/dev/null", str(path)]
    masks.append(str(path))
    return ["--tmpfs", str(path)]


def _pins(view: View, folder: Path) -> Iterator[str]:
    """A mount point cannot be renamed or deleted."""
    for path in sorted(view.pinned):
        if folder in path.parents:
            yield from ("--bind", str(path), str(path))
