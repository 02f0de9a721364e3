"""An issue's way to a merge on Gitea: what the agents' model says, and what the team does."""

from tests.support.commands import wait_for
from tests.support.gitea import JOB, WORKFLOW
from tests.support.repos import git
from tests.support.scripted import rule, verdict

TEMPLATE = {".gitea/pull_request_template.md": "## What\n\n## Tests\n\n- [ ] Docs\n"}
LOG = "collected 1 item\n\x1b[31mFAILED\x1b[0m test_greeting.py: no newline at the end"
REMARK = "Please greet the world."


def shell(command):
    return {"shell": command}


RULES = [
    verdict(),
    rule(REMARK, shell("echo \"print('Hello, world')\" >greet.py"), {"say": "ANSWER 1: It does."}),
    rule("FAILED test_greeting", shell("echo >>greet.py"), {"say": "Added the newline."}),
    rule("Greet people", shell("printf \"print('Hello')\" >greet.py"), {"say": "It greets."}),
]


def prepare(gitea, repo):
    """Returns the issue's number."""
    git(repo, "config", "--global", "credential.helper", "store")  # The model made a new home.
    gitea.push("main", WORKFLOW | TEMPLATE)
    git(repo, "pull", "--quiet")
    gitea.protect(checks=[JOB], approvals=1)
    return gitea.open_issue("Greet people", "The shop says nothing.")


def require_done(gitea, repo, issue, number):
    pull = gitea.api("GET", f"pulls/{number}")
    assert pull["merged"] and f"Closes #{issue}" in pull["body"]
    assert (
        "## What\n\nIt greets." in pull["body"] and "approved by an agent (codex)" in pull["body"]
    )
    wait_for(lambda: gitea.api("GET", f"issues/{issue}")["state"] == "closed")
    git(repo, "pull", "--quiet")
    assert (repo / "greet.py").read_text() == "print('Hello, world')\n"
    [thread] = gitea.forge().threads(number)
    [_, answer] = thread.comments
    assert answer.text.startswith("It does. See ") and "an agent (claude)" in answer.text
