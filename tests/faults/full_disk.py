"""The storm again, but the disk with the project and the data folder fills up instead."""

import os
import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from forkyard.ledger.store import Ledger
from tests.faults.storm import WORKERS, Storm
from tests.faults.victims import Fuse, Victims
from tests.support.commands import wait_for
from tests.support.loaded_parent import ROOT

NAMES_THE_CAUSE = re.compile("No space left|disk.* full|Out of diskspace", re.IGNORECASE)
WAITS = re.compile(f"keeps failing.*({NAMES_THE_CAUSE.pattern})", re.IGNORECASE)


class FillingStorm(Storm):
    def _is_explained(self, run):
        return super()._is_explained(run) or NAMES_THE_CAUSE.search(run.detail)

    def _was_accepted(self, prompt, fate):
        return super()._was_accepted(prompt, fate, may_refuse=NAMES_THE_CAUSE.search(fate.output))

    def _work(self, command, name, victim):
        return self._attempt(command, name, spared=victim == "agent")

    def _attempt(self, command, name, *, spared=False, **_):
        filler = self._folder / "filler"

        def has_settled():
            filler.unlink(missing_ok=True)
            return self._has_settled()

        moment = 0 if spared else self._moment(name)
        worker = WORKERS.get(command[0], "")
        self._victims.start(command, Fuse(moment, filler=str(filler), worker=worker))
        # A command whose worker cannot go on says why, and waits for room.
        wait_for(lambda: self._victims.has_ended() or WAITS.search(self._victims.output()))
        was_full = filler.exists()
        filler.unlink(missing_ok=True)
        fate = self._victims.fate(lambda: wait_for(has_settled, 240))
        assert fate.status in (0, 1) and not re.search("Traceback|Unexpected", fate.output), fate
        assert "Error" not in fate.output or NAMES_THE_CAUSE.search(fate.output), fate
        if was_full:
            self._killed("disk", name)
        return fate


def in_own_namespace(scratch, seed, fills):
    """There it may mount a small disk, which nothing else sees. Returns how often that filled."""
    command = ["unshare", "-Urm", sys.executable, "-m", __name__, scratch, str(seed), str(fills)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return int(done.stdout)


def main(scratch, seed, fills):
    disk = scratch / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk], check=True)
    os.environ["FORKYARD_HOME"] = str(disk / "yard")
    with closing(Victims(scratch)) as victims, closing(Ledger()) as ledger:
        storm = FillingStorm(ledger, disk, victims, seed, brief=fills < 5, records=scratch)
        while storm.kills.total() < fills:
            storm.live_one_run("worker")
    print(storm.kills.total())


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
