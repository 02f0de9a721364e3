"""Finds the risks in a change."""

from collections.abc import Sequence

from forkyard.forks.hooks.users import find_hook
from forkyard.hosts.git import Git
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import get_project
from forkyard.runs.events import Note
from forkyard.runs.history import history_of
from forkyard.runs.plan import PRE_COMMIT, plan_of
from forkyard.runs.records import Run
from forkyard.runs.review.changed_files import LARGE_FILE, changed_files
from forkyard.runs.review.risks.check_inputs import changed_inputs
from forkyard.runs.review.risks.likely_secrets import LikelySecrets
from forkyard.runs.review.risks.lost_tests import LostTests
from forkyard.settings.schema import Check
from forkyard.system.text import byte_size, listing

MANY_FILES = 1000
NO_ASSERTION = "no_assertion"


def find_risks(git: Git, base: str, tree: str, checks: Sequence[Check]) -> list[Note]:
    """All are risks, but for the one on tests with no assertion: a smoke test needs none."""
    tests, secrets = LostTests(), LikelySecrets()
    paths: list[str] = []
    large: dict[str, str] = {}
    old_blobs: set[str] = set()
    for file in changed_files(git, base, tree):
        paths.append(file.path)
        tests.read(file)
        secrets.read(file)
        if file.old:
            old_blobs.add(file.old.blob)
        if file.new and file.new.size > LARGE_FILE:
            large[f"{file.path} ({byte_size(file.new.size)})"] = file.new.blob
    inputs = _changed_for_checks(git, base, tree, checks, paths)
    new_large = [name for name, blob in large.items() if blob not in old_blobs]
    found = [
        ("check_changed", "It changes what a check runs, or how", inputs),
        ("test_removed", "It deletes tests", tests.deleted()),
        ("test_removed", "It makes tests skip, in", tests.skipping()),
        (NO_ASSERTION, "No assertion was found in", tests.without_assertion()),
        ("secret", "It adds what looks like a secret", secrets.added()),
        ("large_file", "It has a file over 5 MB", new_large),
    ]
    notes = [(kind, f"{words}: {listing(names)}.") for kind, words, names in found if names]
    if len(paths) > MANY_FILES and len(_paths_with_renames(git, base, tree)) > MANY_FILES:
        notes.append(("many_files", f"It changes over {MANY_FILES:,} files."))
    return [Note(text=text, risk=kind != NO_ASSERTION, kind=kind) for kind, text in notes]


def risks_of(ledger: Ledger, run: Run) -> list[Note]:
    """The risks of the run's latest tree. For an older run they are worked out now."""
    if not (run.tree and run.base_commit and run.project_id):
        return []
    with ledger.read() as db:
        history = history_of(db, run.id)
        if run.tree in history.noted:
            return history.risks(run.tree)
        project, plan = get_project(db, run.project_id), plan_of(db, run.id)
    found = find_risks(project.git(), run.base_commit, run.tree, plan.checks)
    return [note for note in found if note.risk]


def _changed_for_checks(
    git: Git, base: str, tree: str, checks: Sequence[Check], paths: list[str]
) -> list[str]:
    """The hook's own files count too: once they are merged, they are the user's."""
    commands = [check.cmd for check in checks]
    if not (hook := find_hook(git, "pre-commit") if PRE_COMMIT.cmd in commands else None):
        return changed_inputs(git, base, tree, commands, paths)
    used = set(changed_inputs(git, base, tree, [*commands, *hook.commands()], paths))
    return [p for p in paths if p in used or p in hook.checkout_files or hook.owns(p)]


def _paths_with_renames(git: Git, base: str, tree: str) -> list[str]:
    """A renamed file counts once."""
    return git.fields("diff-tree", "-r", "-z", "--name-only", "--find-renames", base, tree)
