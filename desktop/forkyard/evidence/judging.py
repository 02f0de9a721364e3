"""Which checks can judge a probe, and whether one of them fails on it."""

from collections.abc import Sequence

from forkyard.evidence.change import Change
from forkyard.evidence.probe_fork import ProbeFork
from forkyard.settings.schema import Check
from forkyard.system.errors import ForkyardError
from forkyard.system.threads import blocking

# A flipped condition can loop for ever. A check gets this much of its usual time, and this more.
_SLOWER_BY, _SPARE_SECONDS = 3, 5.0


class NotMeasuredError(ForkyardError):
    """Says why, in words that can follow "Not measured: "."""


class Judges:
    def __init__(self, fork: ProbeFork, change: Change, checks: Sequence[Check]) -> None:
        self._fork, self._change, self._checks = fork, change, list(checks)
        self._seconds: dict[str, float] = {}
        self.left_out: list[str] = []

    @property
    def seconds(self) -> float:
        """How long a probe takes when no check notices it."""
        return sum(self._seconds[check.name] for check in self._checks)

    async def try_out(self) -> None:
        """Leave out the checks that fail for a harmless edit, as they would hide every finding."""
        harmless = await blocking(self._change.harmlessly_edited)
        if not (touchy := await self._failing(harmless)):
            return
        if broken := await self._failing(await blocking(self._change.untouched)):
            where = (
                "in the sandbox, in a clean copy" if self._fork.is_sandboxed else "in a clean copy"
            )
            raise NotMeasuredError(f"the check “{broken[0]}” fails {where}. See {self._fork.log}")
        if by_chance := sorted({*touchy} ^ {*await self._failing(harmless)}):
            raise NotMeasuredError(f"the check “{by_chance[0]}” fails by chance.")
        self._checks = [check for check in self._checks if check.name not in touchy]
        if not self._checks:
            raise NotMeasuredError(f"the check “{touchy[0]}” fails for any edit.")
        self.left_out = touchy

    async def notice(self, commit: str) -> bool:
        await self._fork.switch_to(commit, self._change.paths)
        return await self.one_fails()

    async def one_fails(self) -> bool:
        """Whether a check fails. They run in the gate's order: one may test what another builds."""
        for check in self._checks:
            limit = min(self._seconds[check.name] * _SLOWER_BY + _SPARE_SECONDS, check.timeout)
            if (await self._fork.check(check, limit)).exit_code != 0:
                return True
        return False

    async def _failing(self, commit: str) -> list[str]:
        await self._fork.switch_to(commit, self._change.paths)
        failing = []
        for check in self._checks:
            result = await self._fork.check(check, check.timeout)
            self._seconds[check.name] = max(result.seconds, self._seconds.get(check.name, 0))
            failing += [check.name] if result.exit_code != 0 else []
        return failing
