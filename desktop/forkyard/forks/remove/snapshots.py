"""A snapshot: one commit in the source repository that holds all of a fork but ignored files.

Its tree has `files` (their exact bytes), `git` (the index file, the reflog, a merge or rebase
that is under way), `staged` (the index's blobs) and `manifest`. Its parents reach every commit.
That of a fork with a machine of its own also has `sessions`, its agents' session files.
"""

import json
import os
import re
import stat
from dataclasses import asdict, dataclass

from sqlalchemy import select
from ulid import ULID

from forkyard.forks.events import SnapshotSaved
from forkyard.forks.git import raw_files
from forkyard.forks.git.checkout import Index
from forkyard.forks.git.commits import OWN_IDENTITY
from forkyard.forks.remove.contents import Contents, contents_at, contents_of
from forkyard.forks.tables import snapshots
from forkyard.forks.workspace import Workspace
from forkyard.hosts.git import DURABLE, GitError
from forkyard.ledger.store import Ledger

# In a home folder. None of these has a sign-in.
_SESSIONS = (
    *(".claude/projects", ".codex/sessions", ".gemini/tmp/*/chats", ".gemini/tmp/*/.project_root"),
    *(".gemini/projects.json", ".local/share/opencode/*.db", ".local/share/opencode/*.db-wal"),
)
_GIT_STATE = re.compile(
    r"index|sharedindex\.\w+|(?!FETCH_)[A-Z_]+_HEAD|(MERGE|BISECT|SQUASH)_[A-Z_]+|logs/HEAD"
    r"|info/sparse-checkout|config\.worktree|(rebase-merge|rebase-apply|sequencer|refs|reftable)/.*"
)


@dataclass(frozen=True)
class Manifest:
    head: str | None  # None on a branch with no commit yet.
    checked_out: str | None
    branch_tip: str | None  # Of the fork's own branch.
    modes: dict[str, int]
    from_index: list[str]  # Unchanged files of Git LFS, which are large, and of git-crypt.


@dataclass(frozen=True)
class Snapshot:
    manifest: Manifest
    contents: Contents
    files_tree: str

    def matches(self, workspace: Workspace, folder: str) -> bool:
        """Whether `folder` still holds just what was saved."""
        modes = contents_at(workspace, folder, self.contents.ignored, self.contents.spared).modes
        return modes == self.manifest.modes and self.files_tree == _files_tree(
            workspace, folder, self.manifest
        )


def snapshot_ref(fork_id: str, snapshot_id: str) -> str:
    return f"refs/forkyard/snapshots/{fork_id}/{snapshot_id}"


def save_snapshot(ledger: Ledger, workspace: Workspace) -> Snapshot:
    git, fork = workspace.git, workspace.fork
    contents = contents_of(workspace)
    manifest = Manifest(
        head=git.commit_of("HEAD"),
        checked_out=git.current_branch(),
        branch_tip=git.commit_of(f"refs/heads/{fork.branch}"),
        modes=contents.modes,
        from_index=_unchanged_large_files(workspace, contents),
    )
    files, state = _files_tree(workspace, workspace.path, manifest), _git_state_tree(workspace)
    durable = DURABLE
    described = json.dumps(asdict(manifest), sort_keys=True).encode()
    blob = git.text("hash-object", "-w", "--stdin", stdin=described, env=durable)
    parts = {"files": files, "git": state, "staged": _staged_tree(workspace)}
    if workspace.provider.own_machine(fork):
        parts["sessions"] = _sessions_tree(workspace)
    listed = "".join(f"040000 tree {tree}\t{name}\n" for name, tree in parts.items())
    tree = git.text("mktree", stdin=f"{listed}100644 blob {blob}\tmanifest\n".encode(), env=durable)
    parents = [part for tip in _tips(workspace, manifest, state) for part in ("-p", tip)]
    options = ("--no-gpg-sign", "-m", f"Snapshot of the fork {fork.id}", *parents)
    commit = git.text("commit-tree", *options, tree, env=OWN_IDENTITY | durable)
    workspace.provider.bring_home(fork, commit)
    snapshot_id = str(ULID())
    workspace.source.raw("update-ref", snapshot_ref(fork.id, snapshot_id), commit, env=durable)
    ledger.append(SnapshotSaved(snapshot_id=snapshot_id, commit=commit), fork.id, durable=True)
    return Snapshot(manifest, contents, files)


def read_manifest(workspace: Workspace, commit: str) -> Manifest:
    return Manifest(**json.loads(workspace.source.raw("cat-file", "blob", f"{commit}:manifest")))


def unpack_snapshot(workspace: Workspace, commit: str, manifest: Manifest) -> None:
    """Fill a worktree that has no files yet."""
    raw_files.unpack(workspace, f"{commit}:git", workspace.git_folder)
    if workspace.files.exists(f"{workspace.git_folder}/config.worktree"):
        workspace.git.raw("config", "extensions.worktreeConfig", "true")
    raw_files.unpack(workspace, f"{commit}:files", workspace.path)
    if manifest.from_index:
        names = "\0".join(manifest.from_index).encode(errors="surrogateescape")
        workspace.git.raw("checkout-index", "-z", "--stdin", stdin=names)
    found = workspace.files.walk(workspace.path)
    # The deepest first, as a folder may be read-only.
    saved = sorted(manifest.modes.items(), reverse=True)
    differing = {p: mode for p, mode in saved if found.get(p) != mode and not stat.S_ISLNK(mode)}
    workspace.files.set_modes(workspace.path, differing)


def restore_sessions(ledger: Ledger, workspace: Workspace) -> None:
    """Give a new machine the agents' sessions from the fork's last snapshot."""
    with ledger.read() as db:
        last = snapshots.c.id == workspace.fork.snapshot_id
        commit = db.scalar(select(snapshots.c.commit_id).where(last))
    if commit and workspace.source.maybe("rev-parse", "-q", "--verify", f"{commit}:sessions"):
        workspace.provider.send(workspace.fork, commit)
        raw_files.unpack(workspace, f"{commit}:sessions", _home(workspace))


def _sessions_tree(workspace: Workspace) -> str:
    home = _home(workspace)
    script = f"find {' '.join(_SESSIONS)} -type f ! -path '*/.git/*' -print0 2>/dev/null; :"
    found = workspace.git.host.run(["sh", "-c", script], cwd=home).stdout
    return raw_files.store(workspace, home, [os.fsdecode(p) for p in found.split(b"\0") if p])


def _home(workspace: Workspace) -> str:
    return os.fsdecode(workspace.git.host.run(["sh", "-c", 'printf %s "$HOME"'], cwd="/").stdout)


def _files_tree(workspace: Workspace, folder: str, manifest: Manifest) -> str:
    files = {path for path, mode in manifest.modes.items() if not stat.S_ISDIR(mode)}
    return raw_files.store(workspace, folder, sorted(files.difference(manifest.from_index)))


def _unchanged_large_files(workspace: Workspace, contents: Contents) -> list[str]:
    listed = workspace.git.fields(
        "ls-files", "-z", "-v", "--", ":(attr:filter=lfs)", ":(attr:filter=git-crypt)"
    )
    large = {line[2:] for line in listed if line[0] == "H"}.intersection(contents.modes)
    return sorted(large - {entry.path for entry in workspace.status()}) if large else []


def _git_state_tree(workspace: Workspace) -> str:
    modes = workspace.files.walk(workspace.git_folder, ("modules",))
    files = [path for path, mode in modes.items() if stat.S_ISREG(mode)]
    wanted = [path for path in files if _GIT_STATE.fullmatch(path) and not path.endswith(".lock")]
    return raw_files.store(workspace, workspace.git_folder, wanted)


def _staged_tree(workspace: Workspace) -> str:
    with workspace.index_copy() as index:
        try:
            return index.tree()
        except GitError:  # It has conflicts, so each stage gets a folder.
            lines = [line.split("\t", 1) for line in index.fields("ls-files", "-z", "--stage")]
    with workspace.spare_path() as path:
        stages = Index(workspace.git, path)
        stages.put(f"{entry[:-2]}\t{entry[-1]}/{name}" for entry, name in lines)
        return stages.tree()


def _state_refs(workspace: Workspace) -> list[str]:
    if not workspace.files.exists(f"{workspace.git_folder}/reftable"):
        return []
    own = ("refs/bisect", "refs/rewritten", "refs/worktree")
    listed = workspace.git.text("for-each-ref", "--format=%(refname)", *own).split()
    return [*listed, *(f"{name}_HEAD" for name in ("CHERRY_PICK", "REVERT", "REBASE", "ORIG"))]


def _tips(workspace: Workspace, manifest: Manifest, state_tree: str) -> list[str]:
    """The fewest commits that reach all that the fork refers to, amended and detached ones too."""
    git, head = workspace.git, manifest.head or workspace.fork.base_commit
    search = ("-hoIE", "--no-line-number", "--no-column", "--no-color", "^[0-9a-f]{40,64}$")
    named = f"{git.maybe('grep', *search, state_tree) or ''} {manifest.branch_tip or ''}"
    # With reftable these are in no text file.
    named += " ".join(["", *(git.commit_of(ref) or "" for ref in _state_refs(workspace))])
    visited = git.maybe("rev-list", "-g", "HEAD", "--") or ""
    asked = "\n".join([f"^{head}", *named.split(), *visited.split(), ""]).encode()
    listed = git.text("rev-list", "--parents", "--ignore-missing", "--stdin", stdin=asked)
    families = [line.split() for line in listed.splitlines()]
    reached = {parent for family in families for parent in family[1:]}
    return [head, *(family[0] for family in families if family[0] not in reached)]
