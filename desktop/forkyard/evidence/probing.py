"""Spoils a run's change in small ways, and records which of them no check notices."""

import asyncio
import hashlib
import logging
import time
from collections.abc import Sequence
from contextlib import suppress

from filelock import Timeout

from forkyard.evidence.change import LARGEST_FILE, MOST_FILES, Change
from forkyard.evidence.choosing import Probe, choose_probes
from forkyard.evidence.coverage import lines_never_run
from forkyard.evidence.judging import Judges, NotMeasuredError
from forkyard.evidence.probe_fork import ProbeFork
from forkyard.evidence.wording import why_not_probe
from forkyard.forks.create.setup import CommandFailedError
from forkyard.forks.providers.interface import Progress, no_progress
from forkyard.ledger.store import Ledger
from forkyard.projects.settings import project_settings
from forkyard.runs.events.probes import LONGER_SECONDS, Probed, Unnoticed
from forkyard.runs.history import history_of
from forkyard.runs.plan import plan_of
from forkyard.runs.records import get_run, run_fork, run_project
from forkyard.system import locks, supervision
from forkyard.system.errors import ForkyardError, explain
from forkyard.system.globs import matches
from forkyard.system.text import byte_size, duration, first_line, storable
from forkyard.system.threads import blocking

log = logging.getLogger(__name__)

GATE_FINDINGS = 10  # More than a reviewer or an author would take up.
_SAVE_SECONDS = 2.0
_OUT_OF_TIME = "the time ran out."
_NO_SANDBOX = "with no sandbox, spoiled code would run as you. To allow that, probe longer."


async def probe_in_gate(ledger: Ledger, run_id: str) -> None:
    """Probe for what is left of evidence.seconds, unless this tree was probed already."""
    probing = await blocking(_Probing, ledger, run_id, no_progress, is_asked=False)
    if not probing.found.is_over:
        with suppress(Timeout):
            await probing.go(probing.plan.evidence.seconds - probing.found.seconds, GATE_FINDINGS)


async def probe_longer(
    ledger: Ledger, run_id: str, seconds: float = LONGER_SECONDS, progress: Progress = no_progress
) -> None:
    """Go on where the last probes of the run's tree stopped. The run's status stays as it is."""
    probing = await blocking(_Probing, ledger, run_id, progress, is_asked=True)
    if not probing.found.complete:
        await blocking(supervision.start_soon)  # It clears up if this process is killed.
        try:
            await probing.go(seconds, None)
        except Timeout:
            raise ForkyardError("That run is being probed already.") from None


class _Probing:
    def __init__(self, ledger: Ledger, run_id: str, progress: Progress, *, is_asked: bool) -> None:
        self._ledger, self._progress = ledger, progress
        with ledger.read() as db:
            self._run = run = get_run(db, run_id)
            self._history = history = history_of(db, run.id)
            if why_not := why_not_probe(run, history):
                raise ForkyardError(why_not)
            self.plan, self._project = plan_of(db, run.id), run_project(db, run)
            self._like = run_fork(db, run)
        assert run.tree and run.base_commit
        self.found = history.evidence_on(run) or Probed(
            tree=run.tree, base_commit=run.base_commit, is_required=self.plan.evidence.required
        )
        self._is_asked = is_asked or self.plan.evidence.required
        self._results = history.probe_checks(run.tree)
        names = {result.name for result in self._results}
        self._checks = [check for check in self.plan.checks if check.name in names]
        self._set_up_seconds = history.set_up.last.seconds if history.set_up.last else 0

    async def go(self, seconds: float, most_findings: int | None) -> None:
        key = hashlib.sha256(f"{self._run.id} {self.found.tree}".encode()).hexdigest()[:16]
        with locks.named_lock(f"probes-{key}").acquire(blocking=False):
            self._saved_at = time.monotonic()
            self._deadline, self._most_findings = self._saved_at + seconds, most_findings
            self._update(is_over=False, remark="")
            try:
                await blocking(self._read_change)
                async with asyncio.timeout(self._seconds_left):
                    await self._measure()
            except TimeoutError:
                self._update(remark=_OUT_OF_TIME)
            except Exception as error:  # Probes inform: they fail no run.
                if not isinstance(error, ForkyardError | OSError):
                    log.exception("The probes of %s failed.", self._run.id)
                self._update(remark=first_line(explain(error), 400))
            except asyncio.CancelledError:
                self._update(remark="it was cancelled.")
                await blocking(self._save)
                raise
            self._update(is_over=True)
            await blocking(self._save)

    async def _measure(self) -> None:
        if not self._change.has_source:
            self._update(has_source=False, complete=True, remark="no source file changed.")
            return
        once = sum(result.finished.seconds for result in self._results if result.finished)
        if self._set_up_seconds + 2 * once > self._seconds_left:
            both = "the set-up and the checks" if self._set_up_seconds else "the checks"
            raise NotMeasuredError(f"{both} take {duration(self._set_up_seconds + once)}.")
        fork = await blocking(self._new_fork)
        try:
            await blocking(self._progress, "Making a copy")
            await fork.set_up(await blocking(self._change.untouched))
            judges = Judges(fork, self._change, self._checks)
            await judges.try_out()
            self._update(left_out=tuple(judges.left_out))
            # A flipped condition can delete what it should keep. The old source is no such risk.
            may_spoil = self._is_asked or fork.is_confined
            await self._probe(judges, len(self._probes) if may_spoil else 0)
            await self._settle_doubts(fork, judges)
        finally:
            await blocking(fork.close)
        is_done = self.found.position > len(self._probes) and not self.found.doubted
        self._update(complete=is_done and not self._change.is_cut_short)
        if is_done and self._change.is_cut_short:
            limits = f"{MOST_FILES} files of up to {byte_size(LARGEST_FILE)}"
            raise NotMeasuredError(f"lines are probed in at most {limits}.")
        if not may_spoil and 0 < self.found.position <= len(self._probes):
            raise NotMeasuredError(_NO_SANDBOX)
        if not is_done:
            enough = "it stopped after these findings."
            raise NotMeasuredError(enough if self._has_enough else _OUT_OF_TIME)

    def _read_change(self) -> None:
        commands = [check.cmd for check in self._checks]
        found, git = self.found, self._project.git()
        self._change = change = Change(git, found.base_commit, found.tree, commands)
        self._probes = choose_probes(change.sources)
        if not found.is_measured:
            never_run = lines_never_run(git, found.tree, change.sources, self._results, self._like)
            self._update(unnoticed=tuple(never_run), is_measured=bool(never_run))

    def _new_fork(self) -> ProbeFork:
        slots = project_settings(self._project).max_parallel_checks
        return ProbeFork(self._ledger, self._project, self._run, self._like, self.plan.fork, slots)

    async def _probe(self, judges: Judges, last: int) -> None:
        """Position 0 puts all the source back, and position n is the nth of the other probes."""
        before, last_noticed = self.found, False
        for position in range(self.found.position, last + 1):
            # Time is kept back to verify the copy, and to settle doubts.
            needed = judges.seconds * 2 + self._seconds_to_settle(judges)
            if position and (self._seconds_left < needed or self._has_enough):
                break
            if self._is_worth_trying(position):
                await blocking(self._progress, f"Probe {position + 1} of {len(self._probes) + 1}")
                last_noticed = await judges.notice(await blocking(self._commit_of, [position]))
                if not last_noticed and self._may_be_built_in(position):
                    self._update(doubted=(*self.found.doubted, position))
                else:
                    self._take(position, noticed=last_noticed)
            self._update(position=position + 1)
            before = before if last_noticed else self.found
            if time.monotonic() - self._saved_at >= _SAVE_SECONDS:
                await blocking(self._save)
        # A probe may have broken the copy for all that came after it.
        must_verify = last_noticed and self._seconds_left > judges.seconds * 1.5
        if must_verify and await judges.notice(await blocking(self._change.untouched)):
            self.found = before.model_copy(update={"seconds": self.found.seconds})
            raise NotMeasuredError("the checks began to fail without a probe too.")
        self._update(is_measured=self.found.is_measured or not self._probes)

    async def _settle_doubts(self, fork: ProbeFork, judges: Judges) -> None:
        """The checks may have run what the set-up built. One more set-up tells, for all at once."""
        doubted = self.found.doubted
        together = [position for position in doubted if position]
        groups = [group for group in ([0] if 0 in doubted else [], together) if group]
        while groups and self._seconds_left > self._set_up_seconds + judges.seconds:
            group = groups.pop(0)
            await blocking(self._progress, "Confirming with a new set-up")
            try:
                await fork.set_up(await blocking(self._commit_of, group))
                noticed = await judges.one_fails()
            except CommandFailedError:
                noticed = True
            if noticed and len(group) > 1:
                groups += [[position] for position in group]
                continue
            for position in group:
                self._take(position, noticed=noticed)
            self._update(doubted=tuple(n for n in self.found.doubted if n not in group))

    def _is_worth_trying(self, position: int) -> bool:
        if not position:
            return True
        probe, found = self._probes[position - 1], self.found
        # Where the whole change can be put back, as in a refactoring, so can each hunk.
        if probe.is_hunk and not found.fails_without_change:
            return False
        start, path = probe.spoil.start, probe.source.path
        marked = (each.line for each in found.unnoticed if each.path == path)
        doubted = (self._probes[each - 1] for each in found.doubted if each)
        is_marked = any(start < line <= start + probe.spoil.count for line in marked)
        return not (is_marked or any(map(probe.overlaps, doubted)))

    def _take(self, position: int, *, noticed: bool) -> None:
        self._update(probes=self.found.probes + 1)
        if not position:
            # Tests inside a source file were put back with it, so a pass says nothing.
            lost_tests = any(source.changes_its_tests for source in self._change.sources)
            self._update(fails_without_change=None if lost_tests and not noticed else noticed)
            return
        new = () if noticed else (_finding(self._probes[position - 1]),)
        unnoticed = sorted((*self.found.unnoticed, *new), key=lambda each: (each.path, each.line))
        self._update(unnoticed=tuple(unnoticed), is_measured=True)

    def _commit_of(self, positions: Sequence[int]) -> str:
        if 0 in positions:
            return self._change.put_back()
        probes = (self._probes[position - 1] for position in positions)
        return self._change.spoiled((probe.source, probe.spoil) for probe in probes)

    def _may_be_built_in(self, position: int) -> bool:
        paths = [self._probes[position - 1].source.path] if position else self._change.paths
        setup, inputs = self.plan.fork.setup, self.plan.fork.setup_inputs
        return bool(setup) and (inputs is None or any(matches(path, inputs) for path in paths))

    def _seconds_to_settle(self, judges: Judges) -> float:
        groups = {bool(position) for position in self.found.doubted}
        return len(groups) * (self._set_up_seconds + judges.seconds) * 1.5

    @property
    def _seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    @property
    def _has_enough(self) -> bool:
        found = len(self.found.unnoticed) + len(self.found.doubted)
        return self._most_findings is not None and found >= self._most_findings

    def _update(self, **values: object) -> None:
        self.found = self.found.model_copy(update=values)

    def _save(self) -> None:
        now = time.monotonic()
        self._update(seconds=self.found.seconds + now - self._saved_at)
        self._saved_at = now
        self._ledger.append(self.found, self._run.id)


def _finding(probe: Probe) -> Unnoticed:
    return Unnoticed(
        path=storable(probe.source.path),
        line=probe.line,
        probe=storable(f"{probe.spoil.tried}, and no check failed."),
        quote=storable(probe.source.lines[probe.line - 1].text),
    )
