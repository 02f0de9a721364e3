"""What the sandbox kept from a command that failed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from forkyard.system.errors import ForkyardError
from forkyard.system.text import listing

_WORDS = {
    "hosts": "the host {}",
    "env": "the variable {}",
    "local_ports": "the port {} of this machine",
    "read": "the path {}",
    "write": "writing to {}",
}


@dataclass(frozen=True)
class Kept:
    """Adding `value` to this list of the settings' `[sandbox]` allows it."""

    setting: Literal["hosts", "env", "local_ports", "read", "write"]
    value: str


def describe(kept: Sequence[Kept]) -> str:
    return listing([_WORDS[each.setting].format(each.value) for each in kept], limit=len(kept))


class KeptError(ForkyardError):
    """Not the fault of the code that ran, as far as anyone can tell."""

    def __init__(self, what: str, kept: Sequence[Kept], output: str) -> None:
        super().__init__(
            f"{what} failed, and the sandbox refused it {describe(kept)}.\n{output}".strip()
        )
        self.kept = tuple(kept)
