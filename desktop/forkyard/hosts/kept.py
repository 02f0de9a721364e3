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


ALL_PORTS = Kept("local_ports", "0")  # macOS has no private loopback for a test's own server.


def describe(kept: Sequence[Kept]) -> str:
    return listing(list(map(_words_for, kept)), limit=len(kept))


def _words_for(kept: Kept) -> str:
    if kept == ALL_PORTS:
        return "the ports of this machine, which sandbox.local_ports = [0] opens"
    return _WORDS[kept.setting].format(kept.value)


class KeptError(ForkyardError):
    """A failure that the sandbox caused and the code did not, as far as anyone can tell."""

    def __init__(self, what: str, kept: Sequence[Kept], output: str) -> None:
        super().__init__(
            f"{what} failed, and the sandbox refused it {describe(kept)}.\n{output}".strip()
        )
        self.kept = tuple(kept)
