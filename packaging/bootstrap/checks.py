"""Everything that `dev.py test` runs. The static checks go on beside pytest."""

import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bootstrap.commands import CACHE, ROOT, SetupError, run

# One more than there are cores, because many tests wait for a worker or an agent.
_WORKERS = min((os.cpu_count() or 1) + 1, 5)
IN_PARALLEL = ("-q", f"--numprocesses={_WORKERS}", "--dist=worksteal")
_PLATFORMS = ("linux", "win32", "darwin")


def run_all(python: Path) -> int:
    with ThreadPoolExecutor(max_workers=1) as pool:
        reports = [pool.submit(_check, *check) for check in _static_checks(python).items()]
        try:
            tests = [python, "-m", "pytest", *IN_PARALLEL]
            failed = subprocess.call([*tests, "--durations=10"], cwd=ROOT)
            results = [report.result() for report in reports]
        finally:
            pool.shutdown(cancel_futures=True)
    for _, report in results:
        print(report)
    return int(bool(failed) or not all(passed for passed, _ in results))


def _static_checks(python: Path) -> dict[str, list[str | Path]]:
    checks: dict[str, list[str | Path]] = {
        "ruff check": [python, "-m", "ruff", "check", "."],
        "ruff format": [python, "-m", "ruff", "format", "--check", "."],
        "import layers": [python.with_name("lint-imports")],
    }
    for platform in _PLATFORMS:
        options = (f"--platform={platform}", f"--cache-dir={CACHE / 'mypy' / platform}")
        checks[f"mypy for {platform}"] = [python, "-m", "mypy", *options]
    return checks


def _check(name: str, command: list[str | Path]) -> tuple[bool, str]:
    started = time.monotonic()
    try:
        run(*command, cwd=ROOT)
    except SetupError as error:
        return False, f"{name}: FAILED. {error}"
    return True, f"{name}: ok in {time.monotonic() - started:.0f} s"
