"""How a branch stands to its upstream, and fetching and pushing it. This needs only git."""

import asyncio
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

from forkyard.forges.sign_in import NO_PROMPTS
from forkyard.hosts.git import Git
from forkyard.system.errors import ForkyardError
from forkyard.system.text import plural, printable
from forkyard.system.threads import blocking

PEEK_SECONDS = 300
_FIELDS = ("refname", "upstream", "upstream:remotename", "upstream:remoteref", "push:remotename")
_ONE_REF = (
    *("--quiet", "--no-tags", "--no-write-fetch-head", "--refmap=", "--no-prune"),
    *("--no-recurse-submodules", "--no-auto-maintenance"),
)


@dataclass(frozen=True)
class Standing:
    branch: str
    remote: str
    remote_ref: str  # Its name there, as refs/heads/main.
    tracking_ref: str  # As refs/remotes/origin/main.
    tip: str  # The newest commit that was seen there.
    ahead: int
    behind: int
    is_push_target: bool  # A plain `git push` would go there, so it is not just a starting point.

    @property
    def upstream(self) -> str:
        return self.tracking_ref.removeprefix("refs/remotes/")

    @property
    def words(self) -> str:
        ahead, behind = (plural(count, "commit") for count in (self.ahead, self.behind))
        if self.ahead and self.behind:
            return f"{self.branch} is {ahead} ahead of {self.upstream}, and {behind} behind."
        if self.ahead or self.behind:
            gap = f"{ahead} ahead of" if self.ahead else f"{behind} behind"
            return f"{self.branch} is {gap} {self.upstream}."
        return f"{self.branch} is level with {self.upstream}."


def standing_of(git: Git, branch: str | None = None) -> Standing | None:
    """As of the last fetch or peek. None unless it is a local branch that follows a remote's."""
    if not (branch := branch or git.current_branch()) or "\0" in branch:
        return None
    ref, form = f"refs/heads/{branch}", " ".join(f"%({name})" for name in _FIELDS)
    rows = (
        line.split(" ") for line in git.text("for-each-ref", f"--format={form}", ref).split("\n")
    )
    row = next((row for row in rows if row[0] == ref and len(row) == len(_FIELDS)), None)
    if not row or not row[1].startswith("refs/remotes/") or not (known := git.commit_of(row[1])):
        return None
    _, tracking, remote, remote_ref, push_remote = row
    tip = git.commit_of(_peeked(tracking) + known) or known
    counts = git.text("rev-list", "--left-right", "--count", f"{ref}...{tip}", "--")
    ahead, behind = map(int, counts.split())
    is_push_target = remote_ref == ref and push_remote in ("", remote)
    return Standing(branch, remote, remote_ref, tracking, tip, ahead, behind, is_push_target)


async def peek(git: Git, standing: Standing) -> None:
    """Fetch without a prompt, and into a ref of Forkyard's own.

    If origin/main moved unseen, the user's `git push --force-with-lease` would overwrite others'
    commits. The ref's name has the commit of origin/main, so the user's own fetch outdates it.
    """
    known = await blocking(git.commit_of, standing.tracking_ref)
    ref = f"{_peeked(standing.tracking_ref)}{known}"
    try:
        async with asyncio.timeout(PEEK_SECONDS):
            await _fetch(git, standing, ref, NO_PROMPTS)
    except TimeoutError:
        raise ForkyardError(f"{standing.remote} did not answer in time.") from None
    await blocking(_forget_peeks, git, standing, ref)


async def fetch(git: Git, standing: Standing) -> None:
    """For the user's own click: it moves origin/main, and git may ask for a password."""
    await _fetch(git, standing, standing.tracking_ref, {})
    await blocking(_forget_peeks, git, standing)


async def push(git: Git, standing: Standing) -> None:
    """Never with force."""
    if not standing.is_push_target:
        raise ForkyardError(f"{standing.branch} only starts from {standing.upstream}.")
    options = ("--quiet", "--no-follow-tags", "--", standing.remote)
    await _talk(git, {}, "push", *options, f"refs/heads/{standing.branch}:{standing.remote_ref}")


async def _fetch(git: Git, standing: Standing, into: str, env: Mapping[str, str]) -> None:
    await _talk(
        git, env, "fetch", *_ONE_REF, "--", standing.remote, f"+{standing.remote_ref}:{into}"
    )


async def _talk(git: Git, env: Mapping[str, str], *arguments: str) -> None:
    """Unlike Git's own calls, this can be cancelled while a remote says nothing."""
    env = {"GIT_TERMINAL_PROMPT": "0", **env}
    process = await git.host.spawn(["git", *arguments], cwd=git.folder, env=env, merge_stderr=True)
    process.stdin.close()
    said = asyncio.create_task(process.stdout.read())
    try:
        if await process.wait():
            await process.end()  # Or an ssh that stays behind would hold the pipe open.
            words = printable((await said).decode(errors="replace")[-2000:])
            lines = (line for line in words.splitlines() if not line.startswith("hint:"))
            raise ForkyardError(f"git {arguments[0]} failed: " + "\n".join(lines).strip())
    finally:
        said.cancel()
        if process.exit_code is None:
            await process.end()
        process.release()


def _forget_peeks(git: Git, standing: Standing, but: str = "") -> None:
    refs = git.text("for-each-ref", "--format=%(refname)", _peeked(standing.tracking_ref))
    for ref in set(refs.split()) - {but}:
        git.attempt("update-ref", "-d", ref)


def _peeked(tracking_ref: str) -> str:
    digest = hashlib.sha256(tracking_ref.encode(errors="replace")).hexdigest()
    return f"refs/forkyard/peeked/{digest[:12]}/"
