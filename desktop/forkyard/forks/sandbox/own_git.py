"""The git folder that commands in the sandbox see in place of the fork's real one.

Outside, the fork stays an ordinary worktree, so neither Forkyard nor the user's editor ever reads
config or hooks that were written inside. Commits cross over as plain objects.
"""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from forkyard.forks.git.checkout import GITLINK, Checkout
from forkyard.forks.records import Fork
from forkyard.hosts.files import LocalFiles
from forkyard.hosts.git import DURABLE, Git
from forkyard.hosts.interface import Host
from forkyard.hosts.sandbox.host import GitAccess, SandboxHost
from forkyard.system.files import write_atomically
from forkyard.system.locks import named_lock

_COPIED = (
    r"^(user\.(name|email)|core\.(autocrlf|eol|filemode|symlinks)|init\.defaultbranch"
    # What well-known hooks read.
    r"|core\.whitespace|hooks\.(allownonascii|gitleaks)|secrets\.(patterns|allowed))$"
)
_WHERE = ("rev-parse", "--path-format=absolute", "--git-dir", "--git-path", "objects", "HEAD")


@dataclass
class _State:
    """What the two folders held when last equal. No command can write to its file."""

    head: str = ""
    objects: list[str] = field(default_factory=list)
    submodules: list[str] = field(default_factory=list)
    config: str = ""
    refs: dict[str, str] = field(default_factory=dict)
    stashes: list[str] = field(default_factory=list)


class OwnGit:
    def __init__(self, fork: Fork, sandbox: SandboxHost, outside: Callable[[], Host]) -> None:
        self._fork, self._sandbox, self._outside = fork, sandbox, outside
        self._private = sandbox.scope.private
        self._folder, self._link = self._private / "git", self._private / "git-link"

    def access(self) -> GitAccess:
        """Makes the folder if need be, and moves its HEAD to where the real one has moved."""
        with named_lock(f"own-git-{self._fork.id}"):
            return self._level()[1]

    def bring_out(self, keep: Callable[[str], None]) -> None:
        """Give the fork's real branch the commits that were made inside, and keep the rest."""
        if not self._folder.exists():
            return
        with named_lock(f"own-git-{self._fork.id}"):
            state, access = self._level()
            inner, outer = self._inner(access), Git(self._fork.path, self._outside())
            asked = 'git for-each-ref --format="%(refname) %(objectname)" refs/heads; '
            asked += 'echo "HEAD $(git rev-parse -q --verify HEAD)"; '
            asked += "git rev-list -g refs/stash -- 2>/dev/null | sed 's/^/stash /'"
            printed = inner.host.run(["sh", "-c", asked], cwd=self._fork.path).stdout
            rows = [line.split() for line in printed.decode(errors="replace").splitlines()]
            rows = [row for row in rows if len(row) == 2 and row[1].isalnum()]
            known = {state.head, *state.refs.values(), *state.stashes}
            new = self._fetch(inner, outer, {tip for _, tip in rows} - known)
            for tip in new:
                keep(tip)
            rows = [row for row in rows if row[1] in known or row[1] in new]
            state.refs = {name: tip for name, tip in rows if name.startswith("refs/heads/")}
            state.stashes = [tip for name, tip in rows if name == "stash"]
            head = next((tip for name, tip in rows if name == "HEAD"), state.head)
            if head != state.head:
                self._move_outer(outer, head)
                state.head = head
            self._save(state)

    def delete(self) -> None:
        """A fork that is restored gets its branches and stashes back from the state."""
        LocalFiles().delete(str(self._folder))

    def _level(self) -> tuple[_State, GitAccess]:
        real, objects, head = Git(self._fork.path).text(*_WHERE).split("\n")
        state = self._load()
        is_new = not self._link.exists() or not self._folder.exists()
        is_new = is_new or state.objects[:1] != [objects]
        has_moved = is_new or head != state.head
        if has_moved:
            outer = Git(self._fork.path, self._outside())
            state.submodules = list(_submodules(outer))
            if is_new:
                self._create(outer, state, Path(real), objects, head)
        access = GitAccess(
            self._folder,
            self._link,
            [*map(Path, state.objects), Path(real, "modules")],
            [_lock_for(Path(path)) for path in state.submodules],
            state.config.encode(),
        )
        if has_moved:
            inner = self._inner(access)
            if not is_new:
                inner.attempt("reset", "-q", "--mixed", head)
            for stash in reversed(state.stashes) if is_new else ():
                inner.attempt("stash", "store", "-m", "Restored", stash)
            state.head = head
            self._save(state)
        return state, access

    def _create(self, outer: Git, state: _State, real: Path, objects: str, head: str) -> None:
        """Make the folder from outside the sandbox, which is safe as nothing has run in it."""
        self._link.unlink(missing_ok=True)
        self.delete()
        self._folder.mkdir(parents=True)
        own, branch = self._folder, self._fork.branch
        hashing = f"--object-format={outer.text('rev-parse', '--show-object-format')}"
        files = {"GIT_DEFAULT_REF_FORMAT": "files"}
        Git(own).raw("init", "-q", "--bare", "--template=", hashing, "-b", branch, env=files)
        Git(own).raw("config", "--file", "config", "core.bare", "false")
        counted = outer.text("count-objects", "-v").splitlines()
        borrowed = (line.partition(": ")[2] for line in counted if line.startswith("alternate: "))
        state.objects = [objects, *borrowed]
        state.config = _config_of(outer)
        (own / "objects/info/alternates").write_text(f"{objects}\n")
        # Build tools take their version from tags.
        refs = outer.text("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
        branches = {f"refs/heads/{self._fork.source_branch or branch}": self._fork.source_commit}
        branches |= state.refs | {f"refs/heads/{branch}": head}
        lines = [*refs.splitlines(), *(f"{tip} {name}" for name, tip in branches.items())]
        (own / "packed-refs").write_bytes(os.fsencode("".join(f"{line}\n" for line in lines)))
        common = Path(objects).parent
        for file in (real / "index", *real.glob("sharedindex.*"), common / "shallow"):
            if file.exists():
                shutil.copy2(file, own)
        named = outer.maybe("config", "--type=path", "core.excludesFile")
        ignores = (common / "info/exclude", Path(named or Path.home() / ".config/git/ignore"))
        ignored = b"\n".join(path.read_bytes() for path in ignores if path.is_file())
        LocalFiles().write(f"{own}/info/exclude", ignored)
        self._link.write_text(f"gitdir: {own}\n")

    def _inner(self, access: GitAccess) -> Git:
        scope = replace(self._sandbox.scope, git=lambda: access, port=None, shares_servers=False)
        return Git(self._fork.path, replace(self._sandbox, scope=scope))

    def _fetch(self, inner: Git, outer: Git, tips: set[str]) -> set[str]:
        """Fetch commits from the sandbox's folder. Returns those that arrived whole."""
        if tips:
            asked = "".join(f"{line}\n" for line in (*tips, f"^{self._fork.base_commit}")).encode()
            packing = ("pack-objects", "-q", "--revs", "--local", "--stdout")
            pack = inner.attempt(*packing, stdin=asked).stdout
            outer.attempt("unpack-objects", "-q", "--strict", stdin=pack, env=DURABLE)
        whole = ("rev-list", "--objects", "--quiet", f"^{self._fork.base_commit}")
        commits = (tip for tip in tips if outer.commit_of(tip) == tip)
        return {tip for tip in commits if not outer.attempt(*whole, tip, "--").exit_code}

    def _move_outer(self, outer: Git, head: str) -> None:
        """The index follows, but for submodules: git out here would enter a new one."""
        checkout = Checkout(outer, LocalFiles())
        with checkout.index_copy() as index:
            before = {p: entry for p, entry in index.entries().items() if entry.startswith(GITLINK)}
            index.run("read-tree", "--reset", "--no-recurse-submodules", head)
            index.drop(p for p, entry in index.entries().items() if entry.startswith(GITLINK))
            index.put(f"{entry}\t{path}" for path, entry in before.items())
            checkout.files.rename(index.path, f"{checkout.git_folder}/index")
        detach = () if outer.current_branch() == self._fork.branch else ("--no-deref",)
        outer.raw("update-ref", *detach, "-m", "Committed in the sandbox", "HEAD", head)

    def _load(self) -> _State:
        file = self._private / "git.json"
        return _State(**json.loads(file.read_bytes())) if file.exists() else _State()

    def _save(self, state: _State) -> None:
        if state != self._load():
            write_atomically(self._private / "git.json", json.dumps(asdict(state)).encode())


def _submodules(git: Git) -> Iterator[str]:
    for line in git.fields("ls-files", "-z", "--stage"):
        if line.startswith(GITLINK):
            _, name = line.split("\t", 1)
            yield (path := f"{git.folder}/{name}")
            if Path(path, ".git").is_file():
                yield from _submodules(Git(path, git.host))


def _lock_for(submodule: Path) -> Path:
    """Git out here obeys a submodule's config, so no command may give it another .git."""
    submodule.mkdir(parents=True, exist_ok=True)
    return link if (link := submodule / ".git").exists() else submodule


def _config_of(git: Git) -> str:
    lines = ["[safe]", "directory = *"]
    for entry in filter(
        None, (git.maybe("config", "-z", "--get-regexp", _COPIED) or "").split("\0")
    ):
        key, _, value = entry.partition("\n")
        section, name = key.split(".")
        lines += [f"[{section}]", f"{name} = {json.dumps(value, ensure_ascii=False)}"]
    return "".join(f"{line}\n" for line in lines)
