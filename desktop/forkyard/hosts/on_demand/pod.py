"""A Pod, through the user's kubectl. The cluster places it, and says why it cannot."""

import json
import re
import time
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from forkyard.hosts.interface import HostBusyError, HostLostError
from forkyard.hosts.local import LocalHost
from forkyard.hosts.on_demand import manifests
from forkyard.hosts.on_demand.machine import (
    OWNER_LABEL,
    Machine,
    Remnant,
    Trouble,
    last_words,
    owner_id,
)
from forkyard.system.errors import BadInputError, ForkyardError

_START_SECONDS = 30.0  # Then the run waits in the queue, while the Pod goes on starting.
_PLACING_SECONDS = 2.0
_ANSWER_SECONDS = 15.0
_PULLING_SECONDS = 600  # For how long the kubelet may try again.
_NO_IMAGE = ("InvalidImageName", "ErrImageNeverPull")
_PULL_FAILED = ("ErrImagePull", "ImagePullBackOff", "RegistryUnavailable")
_NO_USE_PULLING = re.compile(
    r"(?i)not ?found|(manifest|name) unknown|does not exist|no match(ing)? |unauthori[sz]ed|denied"
    r"|forbidden|authoriz\w+ failed|auth\w* (required|credentials)|x509|HTTP response to HTTPS"
    r'|image "localhost/'  # It was built on some node, and no registry has it.
)
_BUSY = re.compile(r"exceeded quota|status unknown for quota|fulfilled on resourcequotas")
_UNREACHABLE = re.compile(
    r"(?i)unable to connect|refused|timeout|timed out|no such host|no route|deadline exceeded"
    r"|serviceunavailable|toomanyrequests"
)


@dataclass(frozen=True)
class Pod(Machine):
    loses_late_output = True
    takes_secrets = True

    def start(self) -> bool:
        pod = self._get()
        if pod and _has_ended(pod):
            self.stop(keep_storage=True)  # It waits, so that no agent is left in the old one.
            pod = None
        if pod and _is_running(pod):
            return False
        if not pod:
            self._create()
        began = time.monotonic()
        while not _is_running(pod := self._get() or {}):
            self._judge(pod, time.monotonic() - began)
            time.sleep(0.4)
        return True

    def stop(self, *, keep_storage: bool) -> None:
        kinds = "pod" if keep_storage or not self.settings.storage else "pod,persistentvolumeclaim"
        self.ask("delete", kinds, self.id, "--ignore-not-found", "--timeout=60s", timeout=90)

    def stopped_by(self) -> Trouble | None:
        pod = self._get()
        if pod and _state(pod).get("terminated", {}).get("reason") == "OOMKilled":
            return Trouble.OUT_OF_MEMORY
        return None if pod and _is_running(pod) else Trouble.GONE

    def remnants(self) -> list[Remnant]:
        own = f"--selector={OWNER_LABEL}={owner_id()}", "--output=name"
        listed = self.ask("get", "pod,persistentvolumeclaim", *own, timeout=_ANSWER_SECONDS)
        names = (line.partition("/") for line in listed.decode().split())
        return [Remnant(name, kind != "pod") for kind, _, name in names]

    def client(self) -> list[str]:
        if not LocalHost().which("kubectl"):
            raise BadInputError("A Kubernetes host needs kubectl. Install it, then try again.")
        chosen = {"context": self.settings.context, "namespace": self.settings.namespace}
        return ["kubectl", *(f"--{name}={value}" for name, value in chosen.items() if value)]

    def exec_command(self, *flags: str) -> list[str]:
        return [*self.client(), "exec", *flags, self.id, f"--container={manifests.CONTAINER}", "--"]

    def explained(self, said: str) -> ForkyardError:
        words = re.sub(
            r'^Error from server.*?: (error when creating "STDIN": )?', "", last_words(said)
        )
        if _BUSY.search(said):
            return HostBusyError(f"The cluster {self.name} has no room yet: {words}")
        if "must specify" in said:
            return BadInputError(f"Set cpu and memory for the host {self.name}: {words}")
        if re.search(r"cannot \w+ resource|Unauthorized|must be logged in", said):
            return ForkyardError(
                f"The cluster {self.name} refused you a permission. The Role in Forkyard's "
                f"manual has those that it needs. {words}"
            )
        if _UNREACHABLE.search(said):
            return HostLostError(f"The cluster {self.name} cannot be reached. {words}")
        return ForkyardError(f"The cluster {self.name} says: {words}")

    def _create(self) -> None:
        wanted = [manifests.pod(self)]
        if self.settings.storage and not self._get("persistentvolumeclaim"):
            wanted.insert(0, manifests.claim(self))
        for manifest in wanted:
            self.ask(
                "create", "--validate=false", "--filename=-", stdin=json.dumps(manifest).encode()
            )

    def _judge(self, pod: dict[str, Any], waited: float) -> None:
        """Raises if there is no point in waiting here."""
        if not pod:
            raise self.dropped()
        if cause := self._fatal(pod):
            self.stop(keep_storage=True)
            raise BadInputError(cause)
        conditions = pod["status"].get("conditions", [])
        unplaced = [c for c in conditions if c["type"] == "PodScheduled" and c["status"] == "False"]
        if unplaced and waited > _PLACING_SECONDS:
            why = unplaced[0].get("message") or unplaced[0].get("reason")
            raise HostBusyError(f"The cluster {self.name} has not placed its Pod yet: {why}")
        waiting = _state(pod).get("waiting", {})
        if waiting.get("reason") in _PULL_FAILED:
            why = last_words(waiting.get("message", "")) or waiting["reason"]
            raise HostBusyError(f"The cluster {self.name} will try to pull its image again: {why}")
        if waited > _START_SECONDS:
            why = waiting.get("reason", "Pending")
            raise HostBusyError(f"Its Pod on {self.name} is still starting: {why}")

    def _fatal(self, pod: dict[str, Any]) -> str | None:
        state, image = _state(pod), self.settings.image
        about = state.get("waiting") or state.get("terminated") or pod["status"]
        reason, words = about.get("reason", ""), last_words(about.get("message", ""))
        is_hopeless = _NO_USE_PULLING.search(words) or _age(pod) > _PULLING_SECONDS
        if reason in _NO_IMAGE or (reason in _PULL_FAILED and is_hopeless):
            return f"The image {image} of {self.name} cannot be found or pulled. {words}"
        if reason == "CreateContainerConfigError":
            return f"The Pod on {self.name} lacks a Secret, or is set up wrongly: {words}"
        if reason == "CreateContainerError" or _has_ended(pod):
            return f"The Pod on {self.name} did not start. Does {image} have sh? {reason} {words}"
        return None

    def _get(self, kind: str = "pod") -> dict[str, Any] | None:
        asked = ("get", kind, self.id, "--ignore-not-found", "--output=json")
        printed = self.ask(*asked, timeout=_ANSWER_SECONDS)
        return dict(json.loads(printed)) if printed.strip() else None


def _state(pod: dict[str, Any]) -> dict[str, Any]:
    statuses = pod.get("status", {}).get("containerStatuses", [])
    return next((each["state"] for each in statuses if each["name"] == manifests.CONTAINER), {})


def _age(pod: dict[str, Any]) -> float:
    """Seconds since a node took it."""
    since = pod["status"].get("startTime") or pod["metadata"].get("creationTimestamp")
    return time.time() - datetime.fromisoformat(since).timestamp() if since else 0


def _has_ended(pod: dict[str, Any]) -> bool:
    is_over = pod["status"].get("phase") in ("Failed", "Succeeded") or "terminated" in _state(pod)
    return is_over or "deletionTimestamp" in pod["metadata"]


def _is_running(pod: dict[str, Any]) -> bool:
    return "running" in _state(pod) and not _has_ended(pod)
