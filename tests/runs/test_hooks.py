"""The user's hooks in the gate, and for every message that lands."""

import sys

import pytest

from forkyard.projects.settings import to_be_trusted, trust
from forkyard.publish.pull_request import open_pull_request
from forkyard.runs.checks.hooks import MessageRefusedError
from forkyard.runs.plan import PRE_COMMIT
from forkyard.runs.review.risks.notes import find_risks
from forkyard.settings.files import edit_file
from forkyard.settings.toml_text import user_file
from forkyard.system.errors import ForkyardError
from tests.forks.helpers import add_hook, add_remote
from tests.support.merging import merge
from tests.support.repos import commit_files, git, write_files
from tests.support.runs import DONE
from tests.support.scripted import MARKER, rule, verdict

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="The hooks are for a POSIX system.")

NO_SECRET = "! git diff --cached | grep '^+SECRET'"
CONVENTIONAL = """head -1 "$1" | grep -Eq '^(fix: |Merge branch )' || { echo Use fix:; exit 1; }"""


def writes(text):
    return {"write": "a.txt", "content": text}


def proposes(subject, before=""):
    return rule(f"(?s){before}.*{MARKER}", {"say": "{{marker}} SUBJECT: " + subject})


def subjects(repo, count):
    return git(repo, "log", "--topo-order", f"-{count}", "--format=%s").splitlines()


def test_a_refusal_goes_to_the_author(yard):
    add_hook(yard.repo, "pre-commit", NO_SECRET)
    yard.author(rule(r"\+SECRET", writes("fine\n"), DONE), rule("", writes("SECRET\n"), DONE))

    run = yard.run(checks=["true"])

    assert (run.status, run.attempt, run.check_count) == ("approved", 2, 2)
    results = [(check.name, check.passed) for check in yard.history(run).checks]
    assert results[::2] == [("pre-commit hook", False), ("pre-commit hook", True)]


def test_what_the_hook_rewrites_is_frozen_and_checked(yard):
    add_hook(yard.repo, "pre-commit", "grep -q tidy a.txt || { echo tidy >a.txt; exit 1; }")

    run = yard.run(checks=["grep -q tidy a.txt"])

    assert (run.status, run.attempt) == ("approved", 1)
    assert git(yard.repo, "show", f"{run.commit}:a.txt") == "tidy"


def test_a_change_to_the_hook_or_to_what_it_runs_is_a_risk(project, repo):
    files = {".hooks/pre-commit": "npm run lint\n", "package.json": '{"scripts": {"lint": "x"}}'}
    base = commit_files(repo, files)
    (repo / ".hooks/pre-commit").chmod(0o755)
    git(repo, "config", "core.hooksPath", ".hooks")
    weaker = {"package.json": '{"scripts": {"lint": "true"}}', "a.txt": "other\n"}

    [note] = find_risks(project.git(), base, commit_files(repo, weaker), [PRE_COMMIT])

    assert note.text.endswith(": .hooks/pre-commit, package.json.")


def test_only_the_user_turns_hooks_off(yard, ledger, project):
    for name in ("pre-commit", "commit-msg"):
        add_hook(yard.repo, name, "exit 1")
    write_files(yard.repo, {".forkyard.toml": "hooks = false\n"})
    run = yard.run(attempts=1)
    assert run.status == "rejected"
    assert any("loosens your hooks" in text for text in yard.history(run).warnings)

    trust(ledger, project, to_be_trusted(project))
    merge(ledger, yard.run().id)
    assert subjects(yard.repo, 1) == ["Change a"]


def test_the_reviewer_mends_a_refused_message(yard, ledger):
    add_hook(yard.repo, "commit-msg", CONVENTIONAL)
    yard.reviewer(proposes("fix: change a", before="Use fix:"), verdict())
    edit_file(user_file(), {("merge", "method"): "merge-commit"})

    run = yard.run()
    merge(ledger, run.id)

    assert subjects(yard.repo, 2) == [f"Merge branch '{run.branch}' into main", "fix: change a"]


def test_a_refused_message_never_lands_and_another_can_be_given(yard, ledger):
    add_hook(yard.repo, "commit-msg", CONVENTIONAL)
    origin, before, run = add_remote(yard.repo), git(yard.repo, "rev-parse", "HEAD"), yard.run()
    assert run.status == "approved"

    for message in (None, "Still wrong"):
        with pytest.raises(ForkyardError, match=r"(?s)hook refused .* -m.*Use fix:"):
            merge(ledger, run.id, message=message)
        with pytest.raises(MessageRefusedError):
            open_pull_request(ledger, run.id, message=message)
    assert git(yard.repo, "rev-parse", "HEAD") == before
    assert git(origin, "branch") == "* main"

    merge(ledger, run.id, message="fix: mine")
    assert subjects(yard.repo, 1) == ["fix: mine"]


def test_a_hook_that_adds_a_line_is_obeyed_and_asked_once(yard, ledger, tmp_path):
    adds = f'echo >>{tmp_path}/asked; printf "\\nChange-Id: I%s\\n" $$ >>"$1"'
    add_hook(yard.repo, "commit-msg", adds)
    first = yard.run()
    yard.author(rule("", {"write": "new.txt", "content": "new\n"}, DONE))
    second = yard.run()

    for run in (first, second):
        merge(ledger, run.id)
        message = git(yard.repo, "log", "-1", "--format=%B")
        assert message == git(yard.repo, "log", "-1", "--format=%B", run.commit)
        assert message.count("Change-Id") == 1 and f"\nRun: {run.id}\n" in message
    assert (tmp_path / "asked").read_text() == "\n\n"


def test_a_hook_that_is_installed_after_the_approval_still_judges(yard, ledger):
    run = yard.run()
    add_hook(yard.repo, "commit-msg", 'git diff --cached --name-only >>"$1"')

    merge(ledger, run.id)

    assert git(yard.repo, "log", "-1", "--format=%B").endswith("\na.txt")
