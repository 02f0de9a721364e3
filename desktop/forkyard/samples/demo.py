"""A sample project with scripted backends, in a data folder of its own."""

import itertools
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from forkyard.goals.actions import create_goal
from forkyard.goals.events import TaskSpec
from forkyard.hosts.git import Git
from forkyard.ledger.store import Ledger
from forkyard.projects.opening import open_project
from forkyard.projects.settings import private_file
from forkyard.runs.records import Run
from forkyard.runs.start.creation import start_run
from forkyard.runs.start.request import Request
from forkyard.settings.files import edit_file, usable_settings
from forkyard.settings.toml_text import user_file
from forkyard.system import folders
from forkyard.system.launcher import console_python

PROMPT = "Retry failed webhooks with backoff"
_TASKS = (
    TaskSpec(name="The card", prompt="Add a GiftCard with a code and a balance."),
    TaskSpec(name="Redeem at checkout", prompt="Let a gift card pay.", after=("The card",)),
    TaskSpec(name="Email the code", prompt="Write the email with a card.", after=("The card",)),
    TaskSpec(
        name="Test it all",
        prompt="Test a gift card from its email to the checkout.",
        after=("Redeem at checkout", "Email the code"),
    ),
)
_MARKER = "this-is-the-demo"
# The demo works whatever the user's git config says, and with none.
_GIT_CONFIG = {
    "user.name": "Forkyard demo",
    "user.email": "demo@example.com",
    "commit.gpgsign": "false",
    "core.autocrlf": "false",
    "core.hooksPath": os.devnull,
}


def is_demo() -> bool:
    return (folders.data() / _MARKER).exists()


def prepare() -> Path:
    """Switch this process to the demo's folder, and return a project that still needs the task."""
    theme = usable_settings().window.theme
    if not is_demo():
        os.environ[folders.HOME_VARIABLE] = str(folders.data("demo"))
        (folders.data() / _MARKER).touch()
    _write_settings(theme)
    for number in itertools.count(1):
        project = folders.data("samples") / ("shop" if number == 1 else f"shop-{number}")
        if not project.exists():
            create_repository(project, folders.resource("demo", "project"), "Deliver webhooks")
        if Git(project).maybe("rev-list", "--count", "HEAD") == "1":
            break
    return project


def start(ledger: Ledger, path: Path) -> Run:
    project = open_project(ledger, path)
    private_file(project).parent.mkdir(exist_ok=True)
    private_file(project).touch()  # Its check is set, so there is nothing to detect.
    create_goal(ledger, project, Request("Gift cards", permissions="auto"), _TASKS, agreed=True)
    return start_run(ledger, project, Request(PROMPT))


def _write_settings(theme: str) -> None:
    argv = [console_python(), "-B", "-E", "-m", "unittest"]
    check = subprocess.list2cmdline(argv) if sys.platform == "win32" else shlex.join(argv)
    changes: dict[tuple[str, ...], object] = {("checks",): [{"name": "test", "cmd": check}]}
    changes["window", "theme"] = theme
    changes[("permissions",)] = "ask"  # So that it needs no sandbox.
    for role in ("author", "reviewer"):
        script = str(folders.resource("demo", f"{role}.json"))
        changes[(role,)] = f"scripted-{role}"
        changes["backends", f"scripted-{role}"] = {"kind": "scripted", "command": [script]}
    edit_file(user_file(), changes)


def create_repository(project: Path, sample: Path, subject: str) -> None:
    project.parent.mkdir(exist_ok=True)
    Git(project.parent).raw("version")  # Without git, fail before leaving half a project.
    skipped = shutil.ignore_patterns("__pycache__")
    shutil.copytree(sample, project, ignore=skipped, copy_function=shutil.copyfile)
    git = Git(project)
    git.raw("init", "--quiet", "--initial-branch=main")
    for key, value in _GIT_CONFIG.items():
        git.raw("config", key, value)
    git.raw("add", "--all", "--force")
    git.raw("commit", "--quiet", f"--message={subject}")
