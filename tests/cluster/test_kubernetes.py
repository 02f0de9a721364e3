import json
import os
import secrets
import subprocess
from pathlib import Path

import pytest

from tests.cluster.life_cycle import *  # noqa: F403
from tests.cluster.life_cycle import STARTED_WITH, TEST_IMAGE, configure
from tests.support.commands import forkyard, wait_for
from tests.support.scripted import rule

ROLE = Path(__file__).parents[2] / "packaging" / "kubernetes-role.yaml"


class Cluster:
    """A namespace, and a user who has only Forkyard's Role in it."""

    gateway = "10.244.0.1"

    def __init__(self, folder):
        self.namespace = f"test-{secrets.token_hex(3)}"
        self.admin("create", "namespace", self.namespace)
        self.admin("create", "-f", ROLE)
        self.admin("create", "serviceaccount", "dev")
        user = f"--serviceaccount={self.namespace}:dev"
        self.admin("create", "rolebinding", "dev", "--role=forkyard", user)
        config = json.loads(self.admin("config", "view", "--raw", "-o", "json"))
        config["users"][0]["user"] = {"token": self.admin("create", "token", "dev").strip()}
        (folder / "kubeconfig").write_text(json.dumps(config))
        os.environ["KUBECONFIG"] = str(folder / "kubeconfig")
        os.environ["PATH"] = f"{STARTED_WITH['PATH'].partition(':')[0]}:{os.environ['PATH']}"
        wait_for(lambda: "default" in self.admin("get", "serviceaccounts"))

    def admin(self, *arguments, stdin=None):
        command = ["kubectl", "-n", self.namespace, *arguments]
        done = subprocess.run(
            command, env=STARTED_WITH, input=stdin, capture_output=True, text=True
        )
        assert not done.returncode, done.stderr
        return done.stdout

    def machines(self, running=False):
        only = ["--field-selector=status.phase=Running"] if running else []
        return self.admin("get", "pods", *only, "-o", "jsonpath={.items[*].metadata.name}").split()

    def delete(self, *names):
        self.admin("delete", "pods", *names)

    def add_colleagues(self):
        self.admin("run", "colleagues", f"--image={TEST_IMAGE}", "-l=forkyard.data-folder=other")


@pytest.fixture
def host(yard, tmp_path):
    cluster = Cluster(tmp_path)
    configure(kind="kubernetes", image=TEST_IMAGE, namespace=cluster.namespace)
    yard.settings(fork={"provider": "remote-runner"})
    yield cluster
    cluster.admin("delete", "pods", "--all", "--wait=false")


@pytest.mark.timeout(900)
def test_twenty_runs_share_a_quota_of_five_pods(host, yard):
    host.admin("create", "quota", "few", "--hard=pods=5")
    configure(slots=20)
    runs, seen = [yard.start(f"Change {n}") for n in range(20)], set()

    def have_ended():
        now = list(map(yard.now, runs))
        seen.update(run.detail for run in now if run.status == "waiting")
        return not any(run.is_active for run in now) and now

    assert {(run.status, run.detail) for run in wait_for(have_ended, 850)} == {("approved", "")}
    assert any("exceeded quota: few" in detail for detail in seen) and not host.machines()


def test_a_pod_is_confined_and_takes_a_template_and_a_secret(host, yard):
    host.admin("create", "secret", "generic", "keys", "--from-literal=FROM_SECRET=1")
    os.environ["FROM_HERE"] = "hunter2"
    variable = {"name": "FROM_TEMPLATE", "value": "3"}
    template = {
        "metadata": {"labels": {"team": "a"}},
        "spec": {"containers": [{"env": [variable]}]},
    }
    configure(secrets=["keys", "FROM_HERE"], pod_template=template, cpu=0.1, memory="200Mi")
    token = "/var/run/secrets/kubernetes.io"
    check = f'test "$FROM_SECRET$FROM_HERE$FROM_TEMPLATE" = 1hunter23 && test ! -e {token}; sleep 2'
    run = yard.start(checks=[check.replace("; sleep", " && sleep")])
    spec = wait_for(lambda: host.machines() and host.admin("get", "pods", "-l=team=a", "-o=json"))
    assert "200Mi" in spec and "hunter2" not in spec
    assert yard.ended(run).status == "approved"


def test_a_pod_that_is_too_big_waits_with_the_reason_until_it_is_cancelled(host, yard):
    configure(cpu=500)
    run = yard.until(yard.start(), lambda run: run.status == "waiting")
    assert "Insufficient cpu" in run.detail
    forkyard("cancel", run.id)
    wait_for(lambda: not host.machines())


def test_the_clusters_refusals_have_their_own_messages(host, yard, tmp_path):
    configure(secrets=["absent"])
    assert 'secret "absent" not found' in yard.run().detail
    configure(secrets=[], memory="100Mi")
    yard.author(rule("", {"shell": "python3 -c 'b\"x\" * 500_000_000'"}))
    assert "memory limit (100Mi)" in yard.run().detail
    configure(namespace="default")
    assert "refused you a permission" in yard.run().detail
    config = tmp_path / "kubeconfig"
    config.write_text(config.read_text().replace(":6443", ":1"))
    assert "cannot be reached" in yard.run().detail and not host.machines()


def test_a_volume_outlives_its_pod_and_goes_with_its_fork(host, yard, tmp_path_factory):
    (folder := tmp_path_factory.mktemp("volume")).chmod(0o777)
    spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"]}
    spec |= {"storageClassName": "own", "hostPath": {"path": str(folder)}}
    volume = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": host.namespace}}
    host.admin("create", "-f", "-", stdin=json.dumps(volume | {"spec": spec}))
    configure(storage="1Gi", storage_class="own")
    yard.settings(fork={"provider": "remote-runner", "setup": "echo >>../set-ups"})
    run = yard.reply(yard.run(), "Again")
    assert run.status == "approved" and (folder / "forks/set-ups").read_text() == "\n"
    assert "Left over" not in forkyard("doctor", status=None).stdout
    forkyard("forks", "remove", run.fork_id, "--confirm", yard.folder(run))
    assert not host.admin("get", "persistentvolumeclaims")
