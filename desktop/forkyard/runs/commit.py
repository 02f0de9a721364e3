"""Commits exactly a frozen tree, with trailers that say who let it through."""

from contextlib import suppress
from textwrap import fill

from forkyard.forks.git.commits import commit_tree
from forkyard.hosts.git import Git, GitError
from forkyard.projects.repository import Repository
from forkyard.runs.checks.hooks import MessageJudge, MessageRefusedError
from forkyard.runs.events import RunCommitted
from forkyard.runs.history import History
from forkyard.runs.plan import Plan
from forkyard.runs.records import Run
from forkyard.runs.status import ME
from forkyard.system.errors import ForkyardError
from forkyard.system.text import first_line, printable

TRAILERS = ("Run:", "Authored-by:", "Reviewed-by:", "Accepted-by:")


def default_message(run: Run, history: History, proposed: str) -> str:
    """The reviewer's proposal, else the task's title and the author's report."""
    subject, _, body = proposed.partition("\n") if proposed else (run.title, "", history.report)
    lines = printable(body).strip().split("\n")
    wrapped = (fill(line, 72, break_long_words=False, break_on_hyphens=False) for line in lines)
    return "\n".join([first_line(subject, 100 if proposed else 72), "", *wrapped]).strip()


def with_trailers(message: str, trailers: str) -> str:
    # Indented, a line of the task or of an edited message cannot pass for a trailer.
    starts = tuple(trailer.lower() for trailer in TRAILERS)
    lines = [f" {n}" if n.lower().startswith(starts) else n for n in message.strip().split("\n")]
    return "\n".join([*lines, "", trailers.strip(), ""])


def split_message(git: Git, commit: str) -> tuple[str, str]:
    """A run's commit message, as the part that may be edited and the trailers."""
    paragraphs = Repository(git.folder).message(commit).strip().split("\n\n")
    # A commit-msg hook may have added lines, before the run's own or after them.
    ours = (at for at, each in enumerate(paragraphs) if at and f"\n{TRAILERS[0]} " in f"\n{each}")
    start = max(ours, default=len(paragraphs))
    return "\n\n".join(paragraphs[:start]), "\n\n".join(paragraphs[start:])


def identity(git: Git) -> str:
    return git.text("var", "GIT_COMMITTER_IDENT").rsplit(" ", 2)[0]


def whole_message(
    git: Git, run: Run, history: History, proposed: str, by: str, *, approved: bool
) -> str:
    """The default message with its trailers. `by` approved or accepted the change."""
    authors = [] if run.author == ME else [run.author]
    authors += [identity(git)] if run.author == ME or history.edits.are_in_change else []
    trailers = [f"Run: {run.id}", *(f"Authored-by: {author}" for author in authors)]
    trailers.append(f"{'Reviewed-by' if approved else 'Accepted-by'}: {by}")
    return with_trailers(default_message(run, history, proposed), "\n".join(trailers))


def commit_run(
    git: Git, run: Run, plan: Plan, history: History, tree: str, by: str, *, approved: bool
) -> RunCommitted:
    """One commit on the run's base."""
    assert run.base_commit
    proposals = [each.message for each in history.reviews if each.tree == tree and each.message]
    message = whole_message(git, run, history, "".join(proposals[-1:]), by, approved=approved)
    # The change keeps its approval. A refused message stops the merge, which takes another.
    with suppress(MessageRefusedError):
        message = MessageJudge(git, run, plan, tree).accepted(message)
    commit = commit_tree(git, tree, [run.base_commit], message)
    branch = put_on_branch(git, run, commit)
    return RunCommitted(commit=commit, tree=tree, branch=branch, approved=approved)


def message_of(git: Git, commit: str, edited: str | None = None) -> str:
    """A run's commit message. An edited text keeps the trailers."""
    text, trailers = split_message(git, commit)
    if edited is not None and not edited.strip():
        raise ForkyardError("The commit message is empty.")
    return with_trailers(text if edited is None else printable(edited), trailers)


def is_one_commit(git: Git, commit: str, base: str) -> bool:
    """Whether `commit` has `base` as its only parent."""
    return git.text("rev-parse", f"{commit}^@").split() == [base]


def reworded(
    git: Git, run: Run, plan: Plan, last: RunCommitted, edited: str | None
) -> RunCommitted | None:
    """The run's commit with another message, and on its base alone. None if it is so already."""
    assert run.base_commit
    message = MessageJudge(git, run, plan).accepted(message_of(git, last.commit, edited))
    is_same = message == message_of(git, last.commit)
    if is_same and is_one_commit(git, last.commit, run.base_commit):
        return None
    commit = commit_tree(git, last.tree, [run.base_commit], message)
    return last.model_copy(update={"commit": commit, "branch": put_on_branch(git, run, commit)})


def put_on_branch(git: Git, run: Run, commit: str) -> str:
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
