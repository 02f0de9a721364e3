"""Containers, Pods and volumes of this data folder that nothing uses."""

from collections.abc import Collection
from dataclasses import dataclass

from forkyard.forks.access import fork_lock, is_in_use
from forkyard.forks.locking import has_shell
from forkyard.forks.providers.remote_check import machine_on
from forkyard.forks.records import Fork, list_forks
from forkyard.forks.resting import put_to_rest
from forkyard.hosts.on_demand.machine import Machine, machine_id
from forkyard.ledger.store import Ledger
from forkyard.runs.records import runs_with_status
from forkyard.runs.status import ACTIVE
from forkyard.settings.schema import HostSettings
from forkyard.system import locks
from forkyard.system.errors import ForkyardError


@dataclass(frozen=True)
class Leftover:
    machine: Machine
    fork: Fork | None
    has_volume: bool

    @property
    def path(self) -> str:
        return self.fork.path if self.fork else self.machine.id

    @property
    def is_saved(self) -> bool:
        """Whether all that it holds is known to be elsewhere too."""
        if not self.fork:
            return not self.has_volume
        return self.fork.is_resting or self.fork.is_scratch or self.fork.status == "removed"

    def __str__(self) -> str:
        what = f"{self.machine.id} on {self.machine.name}"
        what += ", with its volume" if self.has_volume else ""
        return what if self.is_saved else f"{what}, which may hold unsaved work in {self.path}"


def leftovers_on(ledger: Ledger, name: str, host: HostSettings) -> list[Leftover]:
    if not (asked := machine_on(name, host, "")):
        return []
    remnants = asked.remnants()
    with ledger.read() as db:
        known = [*list_forks(db), *list_forks(db, scratch=True)]
        active = runs_with_status(db, ACTIVE)
    forks = {fork.session_id: fork for fork in known if fork.host == name}
    busy = {machine_id(run.id) for run in active} | {run.fork_id for run in active}
    found = []
    for each in dict.fromkeys(remnant.machine for remnant in remnants):
        fork, kinds = forks.get(each), {r.is_volume for r in remnants if r.machine == each}
        is_used = fork and (fork.id in busy or is_in_use(fork) or locks.is_alive(fork.owner))
        is_used = is_used or (fork and has_shell(fork))
        # The volume of a fork that rests is there on purpose.
        is_storage = fork and fork.is_resting and fork.status != "removed" and kinds == {True}
        if not (each in busy or is_used or is_storage) and (
            machine := machine_on(name, host, each)
        ):
            found.append(Leftover(machine, fork, True in kinds))
    return found


def remove_leftover(ledger: Ledger, leftover: Leftover, confirmed: Collection[str]) -> None:
    """A fork's work is saved first. What cannot be saved goes only with its path confirmed."""
    fork, problem = leftover.fork, "No fork of this data folder has it."
    if fork and fork.status != "removed" and not fork.is_scratch:
        try:
            with fork_lock(fork):
                put_to_rest(ledger, fork)
            return
        except ForkyardError as error:
            problem = str(error)
    if not (leftover.is_saved or leftover.path in confirmed):
        raise ForkyardError(f"{problem} To remove it all the same, add --confirm {leftover.path}")
    leftover.machine.stop(keep_storage=False)
