"""Runs an export in a process of its own, as a million events would starve the window."""

import json
import subprocess
from contextlib import suppress
from pathlib import Path

from forkyard.ledger.export import partial_path
from forkyard.system.errors import ForkyardError
from forkyard.system.launcher import start_own
from forkyard.system.text import byte_size
from forkyard.ui.background.activity import Report
from forkyard.ui.panels.ledger.filters import Choice


def export_events(choice: Choice, path: Path, report: Report) -> int:
    options = [f"--{name}={value}" for name, value in vars(choice).items() if value]
    arguments = ("ledger", "--json", f"--export={path.absolute()}", *options)
    partial = partial_path(path)
    with start_own(*arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            while process.poll() is None:
                report(f"{byte_size(_size_of(partial))} written")
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.2)
        except BaseException:
            process.kill()
            process.wait()
            partial.unlink(missing_ok=True)
            raise
        output, errors = process.communicate()
    if process.returncode:
        message = errors.decode(errors="replace").strip().removeprefix("Error: ")
        raise ForkyardError(message or "The export was stopped before it ended. Try again.")
    return int(json.loads(output)["events"])


def _size_of(file: Path) -> int:
    try:
        return file.stat().st_size
    except OSError:
        return 0
