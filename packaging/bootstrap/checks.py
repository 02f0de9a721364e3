"""What `dev.py test` and `test --slow` run. The static checks go on beside pytest."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bootstrap.commands import CACHE, ROOT, SetupError, run

# One more than there are cores, because many tests wait for a worker or an agent.
_WORKERS = min((os.cpu_count() or 1) + 1, 5)
IN_PARALLEL = ("-q", f"--numprocesses={_WORKERS}", "--dist=worksteal")

_Command = list[str | Path]


def run_usual(python: Path) -> int:
    checks: dict[str, _Command] = {
        "ruff check": [python, "-m", "ruff", "check", "."],
        "ruff format": [python, "-m", "ruff", "format", "--check", "."],
        "import layers": [python.with_name("lint-imports")],
    }
    return _run(python, "not slow", checks | _type_checks(python, [sys.platform]))


def run_slow(python: Path) -> int:
    others = [each for each in ("linux", "win32", "darwin") if each != sys.platform]
    return _run(python, "slow", _type_checks(python, others))


def _run(python: Path, marks: str, checks: dict[str, _Command]) -> int:
    with ThreadPoolExecutor(max_workers=1) as pool:
        reports = [pool.submit(_check, *check) for check in checks.items()]
        try:
            tests = [python, "-m", "pytest", *IN_PARALLEL, "-m", marks]
            failed = subprocess.call([*tests, "--durations=10"], cwd=ROOT)
            results = [report.result() for report in reports]
        finally:
            pool.shutdown(cancel_futures=True)
    for _, report in results:
        print(report)
    return int(bool(failed) or not all(passed for passed, _ in results))


def _type_checks(python: Path, platforms: list[str]) -> dict[str, _Command]:
    checks: dict[str, _Command] = {}
    for platform in platforms:
        options = (f"--platform={platform}", f"--cache-dir={CACHE / 'mypy' / platform}")
        checks[f"mypy for {platform}"] = [python, "-m", "mypy", *options]
    return checks


def _check(name: str, command: _Command) -> tuple[bool, str]:
    started = time.monotonic()
    try:
        run(*command, cwd=ROOT)
    except SetupError as error:
        return False, f"{name}: FAILED. {error}"
    return True, f"{name}: ok in {time.monotonic() - started:.0f} s"
