"""Reading 1 GB of transcripts, beside ccusage. Each is timed as a whole process."""

import json
import os
import random
import re
import shutil
import subprocess
import time
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path

import psutil

from tests.benchmarks.figures import cached, limit, medians, note, private_home, ratio, seconds
from tests.support.commands import FORKYARD
from tests.support.make_history import make_history

CCUSAGE = "ccusage@20.0.24"
USAGE = [*FORKYARD, "usage", "--json"]


def write_history(folder):
    totals = make_history(folder, 10**9, random.Random(1))
    date_files(folder)
    (folder / "totals.json").write_text(json.dumps(totals))


def install_ccusage(folder):
    subprocess.run(["npm", "install", "--prefix", folder, "--silent", CCUSAGE], check=True)


def output_of(command):
    return subprocess.run(command, check=True, capture_output=True).stdout


def largest_process(command):
    """The most megabytes that the command, or any one of its helpers, held."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        parent, most = psutil.Process(process.pid), 0
        while process.poll() is None:
            with suppress(psutil.Error, OSError):
                most = max(most, *map(_peak_bytes, [parent, *parent.children(recursive=True)]))
            time.sleep(0.02)
    return most / 1e6


def _peak_bytes(process):
    if psutil.LINUX:
        _, _, rest = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")
        return int(rest.split()[0]) * 1024 if rest else 0
    return process.memory_info().rss


def refresh_seconds(history):
    """What the dock does after an agent has added to a transcript: read that, and load its view."""
    from forkyard import api
    from forkyard.api.client import Client
    from forkyard.ui.panels.usage.view import Choice, load_view

    core = Client()
    growing = history / ".claude" / "projects" / "growing.jsonl"

    def refresh():
        assert core.call(api.usage.count()).changed
        core.call(load_view(Choice()))

    def measure():
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{time.time_ns()}", "model": "claude-opus-4-1", "usage": usage}
        with growing.open("a") as file:
            print(json.dumps({"message": message, "timestamp": "2026-10-01T10:00:00Z"}), file=file)
        return seconds(refresh)

    try:
        return medians(measure, rounds=9)[0]
    finally:
        growing.unlink()
        core.close()


def week_seconds():
    """From the dock's first reading to its view, in a window that is already loaded."""
    from forkyard import api
    from forkyard.api.client import Client
    from forkyard.ui.panels.usage.view import Choice, load_view

    with closing(Client()) as core:
        core.call(load_view(Choice()))
        started = time.perf_counter()
        assert core.call(api.usage.count(newest_only=True)).has_more
        core.call(load_view(Choice()))
        return time.perf_counter() - started


def date_files(history):
    """As an agent leaves them: last written at their last line's time."""
    for path in history.rglob("*.jsonl"):
        *_, last = re.findall(rb'"timestamp": ?"(.*?)"', path.read_bytes()[-200_000:])
        at = datetime.fromisoformat(last.decode()).timestamp()
        os.utime(path, (at, at))


def main():
    history = cached("dated-history", write_history)
    # The native program itself: npm's launcher would add the start of Node to the baseline.
    [program] = cached(CCUSAGE, install_ccusage).glob("node_modules/@ccusage/*/bin/ccusage*")
    program.chmod(0o755)
    ccusage = [program, "--offline", "--json"]
    with private_home(HOME=str(history)):

        def forget():
            shutil.rmtree(os.environ["FORKYARD_HOME"], ignore_errors=True)

        def first_import():
            forget()
            return seconds(lambda: output_of(USAGE))

        found = {row["key"]: row for row in json.loads(output_of(USAGE))}
        truth = json.loads((history / "totals.json").read_text())
        wrong = sum(found[k][name] != n for k in truth for name, n in truth[k].items())
        limit("totals that differ from the generator's", wrong, at_most=0)
        baseline, first, second = medians(
            lambda: seconds(lambda: output_of(ccusage)),
            first_import,
            lambda: seconds(lambda: output_of(USAGE)),
        )
        ratio("first import", first, baseline, at_most=1, of="ccusage")
        ratio("second `forkyard usage`", second, baseline, at_most=0.75, of="ccusage")
        [week] = medians(lambda: forget() or week_seconds())
        ratio("the last week charted in the window", week, baseline, at_most=0.3, of="ccusage")
        forget()
        limit("largest process in a first import", largest_process(USAGE), at_most=150, unit="MB")
        note("ccusage's process", largest_process(ccusage), "MB")
        refresh = refresh_seconds(history)
        ratio("refresh in the window", refresh, baseline, at_most=0.05, of="ccusage")
