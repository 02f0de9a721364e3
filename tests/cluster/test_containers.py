import subprocess

import pytest

from tests.cluster.life_cycle import *  # noqa: F403
from tests.cluster.life_cycle import TEST_IMAGE, configure
from tests.support.scripted import rule


def podman(*arguments):
    return subprocess.run(["podman", *arguments], check=True, capture_output=True, text=True).stdout


class Podman:
    gateway = "127.0.0.1"

    def machines(self, running=False):
        return podman("ps", "--format={{.Names}}", *([] if running else ["--all"])).split()

    def delete(self, *names):
        podman("rm", "--force", "--time=0", *names)

    def add_colleagues(self):
        podman("run", "-d", "--name=colleagues", "--label=forkyard.data-folder=other", TEST_IMAGE)


@pytest.fixture
def host(yard):
    configure(kind="container", image=TEST_IMAGE)
    yard.settings(fork={"provider": "remote-runner"})
    yield Podman()
    podman("rm", "--all", "--force", "--time=0")


def test_with_storage_a_stopped_container_keeps_ignored_files(host, yard):
    configure(storage="1Gi")
    yard.settings(fork={"provider": "remote-runner", "setup": "echo >>/tmp/forkyard/set-ups"})
    run = yard.run()
    assert len(host.machines()) == 1 and not host.machines(running=True)
    yard.author(rule("", {"shell": "cp /tmp/forkyard/set-ups ."}))
    assert yard.reply(run, "Again").added == run.added + 1
