"""Containers and Pods, against stand-ins that answer as Docker and kubectl do."""

import json
import sys
from datetime import UTC, datetime, timedelta

import pytest

from forkyard.hosts.interface import HostBusyError, HostLostError
from forkyard.hosts.on_demand.container import Container
from forkyard.hosts.on_demand.machine import Trouble
from forkyard.hosts.on_demand.manifests import CONTAINER
from forkyard.hosts.on_demand.pod import Pod
from forkyard.settings.schema import HostSettings
from forkyard.system.errors import BadInputError, ForkyardError
from tests.forks.helpers import add_program

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="The stand-ins are shell scripts.")

BOX = Container("box", "id", HostSettings(kind="container", image="app"))
POD = Pod("box", "id", HostSettings(kind="kubernetes", image="app"))
PULL = "Unable to find image 'app:latest' locally\n"
DAEMON = "docker: Error response from daemon:"


def answer(home, program, value):
    (home / "answer").write_text(json.dumps(value))
    add_program(home, program, f'echo "$@" >> {home}/calls; cat {home}/answer')


@pytest.mark.parametrize(("running", "stopped_by"), [(True, None), (False, Trouble.OUT_OF_MEMORY)])
def test_a_container_that_lost_a_process_for_memory_may_run_on(home, running, stopped_by):
    answer(home, "docker", [{"State": {"Running": running, "OOMKilled": True}}])
    assert (BOX.stopped_by(), BOX.trouble()) == (stopped_by, Trouble.OUT_OF_MEMORY)


@pytest.mark.parametrize(
    ("said", "kind"),
    [
        (
            'error during connect: Get "http://%2F%2F.%2Fpipe%2Fdocker_engine/v1.47/x"',
            HostLostError,
        ),
        (
            f"{PULL}Status: Downloaded newer image\n{DAEMON} Range of CPUs is from 0.01",
            ForkyardError,
        ),
        (f"{PULL}{DAEMON} pull access denied for app.\nSee 'docker run --help'.", BadInputError),
        (f"{PULL}{DAEMON} manifest for app:latest not found", BadInputError),
        (f'{PULL}{DAEMON} Get "https://r.example/v2/": no such host', BadInputError),
        ("Trying to pull localhost/app...\nError: initializing source docker://x", BadInputError),
    ],
)
def test_an_engines_failure_is_judged_by_its_last_error(said, kind):
    assert type(BOX.explained(said)) is kind


@pytest.mark.parametrize(
    ("reason", "message", "minutes", "error"),
    [
        ("ErrImagePull", "pull QPS exceeded", 0, HostBusyError),
        ("ImagePullBackOff", 'Back-off pulling image "app"', 5, HostBusyError),
        ("ImagePullBackOff", 'Back-off pulling image "app"', 11, BadInputError),
        ("ErrImagePull", 'failed to resolve reference "app": app: not found', 0, BadInputError),
        ("ErrImagePull", "failed to authorize: 403 Forbidden", 0, BadInputError),
        ("InvalidImageName", "", 0, BadInputError),
    ],
)
def test_a_pull_that_may_yet_work_is_waited_for(home, reason, message, minutes, error):
    own = {"name": CONTAINER, "state": {"waiting": {"reason": reason, "message": message}}}
    since = (datetime.now(UTC) - timedelta(minutes=minutes)).strftime("%Y-%m-%dT%H:%M:%SZ")
    status = {"phase": "Pending", "startTime": since, "containerStatuses": [own]}
    answer(home, "kubectl", {"metadata": {}, "status": status})
    with pytest.raises(error):
        POD.start()
    assert ("delete" in (home / "calls").read_text()) == (error is BadInputError)
