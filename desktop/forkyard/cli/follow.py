"""Prints a run's progress as it happens, and takes answers to its agent's requests."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click

from forkyard import api
from forkyard.api.client import Client
from forkyard.api.values.events import Event, Rewound, Stored
from forkyard.api.values.runs import Reason, Run, events
from forkyard.api.values.seats import Progress
from forkyard.cli.asking import Asker
from forkyard.settings.toml_text import user_file
from forkyard.system.errors import ForkyardError
from forkyard.system.text import duration, iso_time, plural, printable

log = logging.getLogger(__name__)


@contextmanager
def following(core: Client, runs: Sequence[Run], after: int) -> Iterator[None]:
    """Print to stderr what happens to the runs after event `after`, until the block ends."""
    done = threading.Event()
    follower = _Follower(core, runs, after)

    def follow() -> None:
        ending = False
        while not ending:
            ending = done.wait(0.15)
            try:
                follower.catch_up()
            except (ForkyardError, OSError) as error:  # A closed pipe must not stop the run.
                log.warning("Progress was not printed: %s", error)

    thread = threading.Thread(target=follow, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


class _Follower:
    def __init__(self, core: Client, runs: Sequence[Run], after: int) -> None:
        self._core, self._after = core, after
        self._runs: dict[str, Run] = {}
        self._reviewers: set[str] = set()
        for run in runs:
            author, reviewer = core.call(api.runs.seats(run))
            self._runs |= dict.fromkeys((run.id, author, reviewer), run)
            self._reviewers.add(reviewer)
        self._is_several = len(runs) > 1
        self._progress: dict[str, Progress] = defaultdict(Progress)
        self._holds: dict[str, str] = {}
        self._asker = Asker(core, [run.id for run in runs])

    def catch_up(self) -> None:
        for stored in self._new_events():
            self._after, subject = stored.envelope.seq, stored.envelope.subject
            run = self._runs[subject]
            if subject != run.id:
                if subject in self._reviewers and stored.envelope.kind == Rewound.kind:
                    continue  # The author's seat has told of it.
                for line in self._progress[subject].lines(stored):
                    self._print(run, f"  {line}")
            elif headline := _headline(self._core, stored.decode(), run):
                self._print(run, *headline)
        for run_id, reason in self._core.call(api.runs.held()).items():
            if run_id in self._runs and self._holds.get(run_id) != reason:
                self._holds[run_id] = reason
                self._print(self._runs[run_id], f"Held: {reason}", "yellow")
        self._asker.announce()

    def _new_events(self) -> Iterator[Stored]:
        while page := self._core.call(api.events.about(list(self._runs), self._after)):
            yield from page

    def _print(self, run: Run, text: str, colour: str | None = None) -> None:
        prefix = f"[{run.author if run.race else run.name}] " if self._is_several else ""
        click.secho(printable(prefix + text), fg=colour, err=True)


def _headline(core: Client, event: Event | None, run: Run) -> tuple[str, str | None] | None:
    match event:
        case events.RunCreated():
            return f"Run {run.id}", "blue"
        case events.StepStarted(step="setup"):
            return "Setting up the fork", "blue"
        case events.StepStarted(step="author"):
            return f"Author: {event.backend}, attempt {event.attempt}", "blue"
        case events.StepStarted(step="checks") if not run.check_count:
            return "No checks", "yellow"
        case events.StepStarted(step="probes"):
            return "Probes", "blue"
        case events.StepStarted(step="review"):
            return f"Review: {event.backend or run.reviewer}", "blue"
        case events.RunFrozen() if event.files:
            return f"Frozen: {plural(event.files, 'file')}, +{event.added} −{event.removed}", "blue"
        case events.CheckStarted(on_merge=True) | events.CheckFinished(on_merge=True):
            return None  # The merge tells of these once, for all its runs.
        case events.CheckStarted():
            return f"Check: {event.name}{' on the base commit' if event.on_base else ''}", "blue"
        case events.CheckFinished(exit_code=0):
            return f"  ✓ passed in {duration(event.seconds)}", "green"
        case events.CheckFinished(exit_code=None):
            return f"  ✗ out of time after {duration(event.seconds)}", "red"
        case events.CheckFinished():
            return f"  ✗ failed with exit status {event.exit_code}", "red"
        case events.AttemptRefused():
            return f"Back to the author: {event.detail}", "yellow"
        case events.RunWarned():
            return f"Note: {event.text}", "yellow"
        case events.RunEnded(reason=Reason.RATE_LIMITED, resume_at=float(at)):
            offer = f'\nTo let another backend go on, set fallback = ["BACKEND"] in {user_file()}.'
            offer = "" if core.call(api.settings.usable()).fallback else offer
            return f"Rate limited; going on at {iso_time(at)}. {event.detail}{offer}", "yellow"
    return None
