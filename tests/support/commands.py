"""Forkyard's command line, as a real process."""

import json
import subprocess
import sys
import time
from contextlib import suppress

import psutil

from forkyard.system.processes import working_in

FORKYARD = [sys.executable, "-P", "-m", "forkyard"]


def forkyard(*arguments, cwd=None, stdin="", status=0, under=()):
    """Run a command, `under` another if given, and check its exit status; None takes any."""
    done = subprocess.run(
        [*under, *FORKYARD, *map(str, arguments)],
        cwd=cwd,
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert status in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}{done.stderr}"
    return done


def forkyard_json(*arguments, **options):
    return json.loads(forkyard(*arguments, "--json", **options).stdout)


def wait_for(condition, seconds=90):
    """Poll until `condition` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return result


def process_named(name):
    """The process behind a name in a claim, such as a run's worker."""
    return psutil.Process(int(name.split("-")[1]))


def sleepers(folder):
    found = []
    for process in working_in(folder):
        with suppress(psutil.Error):
            if process.name() == "sleep":
                found.append(process)
    return found
