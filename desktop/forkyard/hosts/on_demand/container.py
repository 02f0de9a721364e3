"""A container, through the user's docker or podman."""

import json
import re
from dataclasses import dataclass
from typing import Any

from forkyard.hosts.interface import HostLostError
from forkyard.hosts.local import LocalHost
from forkyard.hosts.on_demand.machine import (
    OWNER_LABEL,
    USER_ID,
    Machine,
    Remnant,
    Trouble,
    last_words,
    owner_id,
)
from forkyard.system.errors import BadInputError, ForkyardError

_PULL_SECONDS = 1800
_ABSENT = re.compile(r"no such (container|object)|no container with", re.IGNORECASE)
_NO_IMAGE = re.compile(
    r"(?i)pull access|manifest (unknown|for )|no matching manifest|image not known|no such image"
    r"|initializing source|short-name|invalid reference|failed to resolve reference|/v2/"
    r"|error from registry|pulling image"
)
_NO_ENGINE = re.compile(
    r"(?i)(cannot|unable to|failed to|error during) connect|daemon (is not )?running"
)
# What the engines print around the cause, also for a pull that succeeds.
_BESIDE_THE_CAUSE = re.compile(r"(?m)^((Run|See) '.*--help|Unable to find image '.*' locally).*")
_ERROR_START = re.compile(r"(?m)^(docker: |Error)")
_engines: dict[str, str] = {}  # By PATH.


@dataclass(frozen=True)
class Container(Machine):
    def start(self) -> bool:
        state = self._state()
        if state and state["Running"]:
            return False
        if state and self.settings.storage:
            self.ask("start", self.id)
            return True
        if state:
            self.stop(keep_storage=False)
        try:
            self.ask("run", *self._options(), timeout=_PULL_SECONDS)
        except ForkyardError as error:
            if not isinstance(error, HostLostError):
                self.stop(keep_storage=False)
            raise
        return True

    def stop(self, *, keep_storage: bool) -> None:
        # A container that is stopped costs nothing but its disk, which is the fork's storage.
        if state := self._state():
            if state["Running"]:
                self.ask("stop", "--time=2", self.id)
            if not (keep_storage and self.settings.storage):
                self.ask("rm", "--force", "--volumes", self.id)

    def stopped_by(self) -> Trouble | None:
        state = self._state() or {}
        if state.get("Running"):
            return None
        return Trouble.OUT_OF_MEMORY if state.get("OOMKilled") else Trouble.GONE

    def trouble(self) -> Trouble | None:
        # Docker also says so of a container that lost one process and runs on.
        was_killed = (self._state() or {}).get("OOMKilled")
        return Trouble.OUT_OF_MEMORY if was_killed else super().trouble()

    def remnants(self) -> list[Remnant]:
        own = ("ps", f"--filter=label={OWNER_LABEL}={owner_id()}", "--format={{.Names}}")
        running, every = (self.ask(*own, *more).decode().split() for more in ((), ("--all",)))
        keeps = bool(self.settings.storage)
        return [Remnant(name, keeps and name not in running) for name in every]

    def client(self) -> list[str]:
        engine = _engine()
        flag = "--connection" if engine == "podman" else "--context"
        return [engine, *([f"{flag}={self.settings.context}"] if self.settings.context else [])]

    def exec_command(self, *flags: str) -> list[str]:
        return [*self.client(), "exec", *flags, self.id]

    def explained(self, said: str) -> ForkyardError:
        said = _BESIDE_THE_CAUSE.sub("", said)
        said = said[max((found.start() for found in _ERROR_START.finditer(said)), default=0) :]
        words = last_words(said)
        if _NO_IMAGE.search(said):
            return BadInputError(
                f"The image {self.settings.image} of {self.name} cannot be found or pulled. {words}"
            )
        if "permission denied" in said.lower():
            return ForkyardError(f"The container engine of {self.name} refused you. {words}")
        if _NO_ENGINE.search(said):
            return HostLostError(f"The container engine of {self.name} does not answer. {words}")
        return ForkyardError(f"The container on {self.name} failed: {words}")

    def _options(self) -> list[str]:
        settings, (program, *arguments) = self.settings, self.main_command
        options = [
            *("--detach", "--init", f"--name={self.id}", f"--label={OWNER_LABEL}={owner_id()}"),
            *(f"--user={USER_ID}:{USER_ID}", "--cap-drop=ALL", "--security-opt=no-new-privileges"),
            f"--entrypoint={program}",
        ]
        if cpu := str(settings.cpu or ""):
            thousandths = re.fullmatch(r"(\d+)m", cpu)
            options.append(f"--cpus={int(thousandths[1]) / 1000 if thousandths else cpu}")
        if settings.memory:
            options.append(f"--memory={settings.memory.removesuffix('i').lower()}")
        return [*options, "--", settings.image or "", *arguments]

    def _state(self) -> dict[str, Any] | None:
        done = self.call([*self.client(), "container", "inspect", self.id])
        said = done.stderr.decode(errors="replace")
        if done.exit_code and not _ABSENT.search(said):
            raise self.explained(said)
        return None if done.exit_code else dict(json.loads(done.stdout)[0]["State"])


def _engine() -> str:
    """With both installed, docker if its daemon answers."""
    host = LocalHost()
    if (path := host.environment.get("PATH", "")) not in _engines:
        found = [name for name in ("docker", "podman") if host.which(name)]
        if not found:
            raise BadInputError("A container host needs docker or podman. Install one of them.")
        if len(found) > 1 and host.run(["docker", "version"], cwd="/", timeout=30).exit_code:
            found.remove("docker")
        _engines[path] = found[0]
    return _engines[path]
