"""Commits exactly a frozen tree, with trailers that say who let it through."""

from forkyard.forks.git.commits import commit_tree
from forkyard.hosts.git import Git, GitError
from forkyard.projects.repository import Repository
from forkyard.runs.events import RunCommitted
from forkyard.runs.records import Run
from forkyard.runs.status import ME
from forkyard.system.errors import ForkyardError
from forkyard.system.text import first_line, printable

TRAILERS = ("Run:", "Authored-by:", "Reviewed-by:", "Accepted-by:")
_BODY_LIMIT = 4000


def default_message(run: Run, prompt: str) -> str:
    subject = first_line(run.title, 72)
    body = printable(prompt[:_BODY_LIMIT]).strip()
    if len(prompt) > _BODY_LIMIT:
        body += "\n[The rest of the task is left out.]"
    if body.startswith(subject):
        body = body.removeprefix(subject).strip()
    return f"{subject}\n\n{body}".strip()


def with_trailers(message: str, trailers: str) -> str:
    # Indented, a line of the task or of an edited message cannot pass for a trailer.
    starts = tuple(trailer.lower() for trailer in TRAILERS)
    lines = [f" {n}" if n.lower().startswith(starts) else n for n in message.strip().split("\n")]
    return "\n".join([*lines, "", trailers.strip(), ""])


def split_message(git: Git, commit: str) -> tuple[str, str]:
    """A run's commit message, as the part that may be edited and the trailers."""
    message = Repository(git.folder).message(commit)
    text, _, trailers = message.strip().rpartition("\n\n")
    return text, trailers


def identity(git: Git) -> str:
    return git.text("var", "GIT_COMMITTER_IDENT").rsplit(" ", 2)[0]


def commit_run(git: Git, run: Run, prompt: str, tree: str, sign_off: str) -> RunCommitted:
    """`sign_off` is the last trailer: Reviewed-by for an approval, else Accepted-by."""
    assert run.base_commit
    parents = [run.commit or run.base_commit]
    if run.commit and not git.is_ancestor(run.base_commit, run.commit):
        parents.append(run.base_commit)  # The target was brought in since the last commit.
    author = identity(git) if run.author == ME else run.author
    trailers = f"Run: {run.id}\nAuthored-by: {author}\n{sign_off}"
    commit = commit_tree(git, tree, parents, with_trailers(default_message(run, prompt), trailers))
    branch = _put_on_branch(git, run, commit)
    approved = sign_off.startswith("Reviewed-by:")
    return RunCommitted(commit=commit, tree=tree, branch=branch, approved=approved)


def reworded(git: Git, run: Run, message: str | None) -> RunCommitted | None:
    """The run's commit with another message: the same tree, parents and trailers."""
    assert run.commit and run.tree
    text, trailers = split_message(git, run.commit)
    if message is None or message.strip() == text.strip():
        return None
    if not message.strip():
        raise ForkyardError("The commit message is empty.")
    parents = git.text("rev-parse", f"{run.commit}^@").split()
    commit = commit_tree(git, run.tree, parents, with_trailers(printable(message), trailers))
    branch = _put_on_branch(git, run, commit)
    approved = "\nReviewed-by:" in trailers
    return RunCommitted(commit=commit, tree=run.tree, branch=branch, approved=approved)


def _put_on_branch(git: Git, run: Run, commit: str) -> str:
    """Move the run's branch, unless the user has made it theirs: then take another name."""
    kept = f"refs/forkyard/commits/{run.id}"
    # A branch named forkyard rules out every name below it.
    names = [f"forkyard{mark}{run.id}{end}" for end in ("", "-2", "-3", "-4") for mark in "/-"]
    names = sorted(names, key=lambda name: (name != run.branch, "/" not in name))
    refs = [f"refs/heads/{name}" for name in names]
    listed = git.text(
        "for-each-ref", "--format=%(refname) %(objectname) %(worktreepath)", kept, *refs
    )
    known = {
        ref: (tip, folder) for ref, tip, folder in (n.split(" ", 2) for n in listed.splitlines())
    }
    ours = {tip for ref, (tip, _) in known.items() if ref.startswith(kept)}
    problem = ""
    for name, ref in zip(names, refs, strict=True):
        tip, checked_out = known.get(ref, (None, ""))
        if checked_out or (tip and tip not in ours):
            continue
        move = f"update {ref} {commit} {tip}" if tip else f"create {ref} {commit}"
        script = f"update {kept}/{commit} {commit}\n{move}\n"
        try:
            git.raw("update-ref", "--stdin", stdin=script.encode())
        except GitError as error:
            problem = error.detail
        else:
            return name
    raise ForkyardError(f"Cannot create a branch for the run. {problem}")
