"""Close the laptop, and be told when the goal is ready."""

import os
import subprocess
import sys
from contextlib import contextmanager
from unittest import mock

import pytest

from tests.conftest import AGENTS, CACHE
from tests.support.commands import wait_for
from tests.support.listener import Listener
from tests.support.model_server import ModelServer
from tests.support.repos import git
from tests.support.runs import DONE
from tests.support.scripted import rule

TASKS = [
    {"name": "One", "prompt": "Add one"},
    {"name": "Two", "prompt": "Add two", "after": ["One"]},
]
RULES = [
    rule("Split", {"mcp": "propose_tasks", "server": "forkyard", "args": {"tasks": TASKS}}, DONE),
    rule(r"Add (?P<name>one|two)", {"write": "{{name}}.txt", "content": "new\n"}, DONE),
]


@contextmanager
def window(step, laptop):
    """It is killed on the way out."""
    command = [sys.executable, "-m", "tests.servers.laptop", step]
    options = {"cwd": CACHE.parent, "env": os.environ | laptop, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **options) as process:
        try:
            assert process.stdout.readline() == b"done\n"
            yield
        finally:
            process.kill()


@pytest.mark.slow
@pytest.mark.agents
def test_a_goal_ends_without_window_or_link_alerts_and_is_merged_by_a_new_window(
    yard, box, tmp_path
):
    laptop = {"FORKYARD_HOME": str(tmp_path / "laptop")}
    with mock.patch.dict(os.environ, laptop):
        box.register()
    # No task can pass before the laptop is gone.
    check = {"name": "wait", "cmd": f"until [ -e {tmp_path}/gone ]; do sleep 0.1; done"}
    with ModelServer({"rules": RULES}) as model, Listener() as phone:
        box.sshd.install_agents(model.url, AGENTS)
        git(yard.repo, "config", "user.name", "Dev")
        git(yard.repo, "config", "user.email", "dev@example.com")
        yard.settings(alerts=[phone.address], checks=[check], permissions="auto")
        with window("start", laptop):
            box.network.cut()
        wait_for(lambda: not box.sshd.connections())
        (tmp_path / "gone").touch()
        wait_for(lambda: ("shop: Count to two", "Ready to merge") in phone.alerts, 200)
        assert "one.txt" not in git(yard.repo, "ls-tree", "main")

        box.network.mend()
        with window("merge", laptop):
            assert git(yard.repo, "log", "-2", "--format=%s").split() == ["Two", "One"]
    assert not (tmp_path / "laptop" / "ledger.db").exists()
