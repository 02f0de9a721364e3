"""`doctor --try`: a tiny task through each backend, reported with no secret."""

import json
import os

import pytest

from forkyard.samples.trial.redaction import Redactor
from forkyard.samples.trial.steps import NAMES
from forkyard.samples.trial.trying import COMMAND
from forkyard.settings.files import edit_file
from forkyard.settings.toml_text import user_file
from forkyard.system import folders
from tests.support.agent_homes import CLIS, DUMMY_KEY
from tests.support.commands import forkyard, forkyard_json
from tests.support.scripted import MARKER, rule, scripted_backend

WRITE = {"write": "any.txt", "content": "1\n"}
REVIEW = rule(MARKER, {"read": "README.md"}, {"say": "{{marker}} APPROVE"})


def states(steps, backend):
    return {step["name"]: step["state"] for step in steps if step["backend"] == backend}


def permit(permissions, **more):
    values = {"permissions": permissions, **more}
    edit_file(user_file(), {(key,): value for key, value in values.items()})


@pytest.mark.parametrize(
    "name",
    [name if name == "codex" else pytest.param(name, marks=pytest.mark.slow) for name in CLIS],
)
def test_a_real_agent_passes_each_step_in_the_sandbox_and_leaves_nothing(name, model):
    model([REVIEW, rule("", WRITE, {"shell": COMMAND})])
    permit(None, checks=[{"name": "of real projects", "cmd": "false"}], reviewer="me")
    steps = forkyard_json("doctor", "--try", name)
    assert states(steps, name) == dict.fromkeys(NAMES, "ok"), steps
    assert not forkyard_json("runs") and not forkyard_json("projects")
    assert not list(folders.data().glob("trial-*"))


def test_a_refused_key_is_named_as_the_cause_and_never_shown(model):
    model([rule("", {"http": 401, "message": f"The key {DUMMY_KEY} of dev@example.com is bad"})])
    done = forkyard("doctor", "--try", "codex", status=1)
    assert "spends a few tokens" in done.stdout.splitlines()[0]
    assert "✓ codex     start" in done.stdout and "✗ codex     sign-in" in done.stdout
    assert "The key [hidden] of [hidden] is bad" in done.stdout


@pytest.mark.parametrize(("command", "state"), [(COMMAND, "ok"), ("touch other", "warning")])
def test_under_ask_only_the_tasks_own_command_is_allowed(command, state):
    scripted_backend("bot", [REVIEW, rule("", WRITE, {"permission": command})])
    permit("ask")
    steps = forkyard_json("doctor", "--try")
    odd = {"command": state, "sandbox": "skipped", "usage": "warning"}
    assert states(steps, "bot") == dict.fromkeys(NAMES, "ok") | odd
    assert states(steps, "claude") == {"start": "skipped"}


@pytest.mark.parametrize(
    ("rules", "failed"),
    [
        ([rule("", {"http": 429, "retry_after": 3600})], "sign-in"),
        ([], "edit"),
        ([REVIEW, rule("", WRITE, {"shell": "false"})], "command"),
        ([rule(MARKER, {"say": "Fine."}), rule("", WRITE)], "review"),
    ],
)
def test_the_step_that_fails_is_named(rules, failed):
    scripted_backend("bot", rules)
    permit("auto")
    found = states(forkyard_json("doctor", "--try", "bot", status=1), "bot")
    assert [name for name in found if found[name] == "problem"] == [failed]


def test_with_nothing_to_try_it_fails():
    assert "No agent is installed" in forkyard("doctor", "--try", status=1).stdout
    assert "npm install" in forkyard("doctor", "--try", "claude", status=1).stdout
    assert "no backend" in forkyard("doctor", "--try", "nobody", status=2).stderr


def test_what_is_hidden(home):
    redacted = Redactor([{"MY_HEADERS": "X-Pass: open-sesame", "LANG": "C.UTF-8"}], home / "trial")
    for secret in (
        *("open-sesame", "sk-ant-abc", "Bearer abc", "https://me:abc@h/", "https://h/v1?k=abc"),
        *("API key provided: abc", json.dumps({"token": "abc"}), "abc0123456789abcdef"),
    ):
        shown = redacted(f"It said {secret}")
        assert "abc" not in shown and "sesame" not in shown, shown
    kept = "claude-opus-5-6 in C.UTF-8: npm install -g @openai/codex, at https://h/v1"
    assert redacted(f"{kept} {home}{os.sep}bin") == f"{kept} ~{os.sep}bin"
