"""Runs the tests that need a real container engine and a real Kubernetes, each beside its own."""

import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bootstrap.commands import ROOT, SetupError

_TESTS = ROOT / "tests" / "cluster"
_AGENT = ROOT / ".cache" / "agents" / "node_modules" / ".bin" / "claude"
_SUITES = {"with_podman.sh": "test_containers.py", "with_cluster.sh": "test_kubernetes.py"}


def run_all(python: Path, arguments: list[str]) -> int:
    if sys.platform != "linux" or os.getuid() or not shutil.which("micromamba"):
        raise SetupError("The cluster tests need Debian, root, cgroup v1 and micromamba.")
    cache, environment = ROOT / ".cache" / "cluster", os.environ | {"AGENT": str(_AGENT.resolve())}
    with tempfile.TemporaryDirectory(prefix="forkyard-") as state:

        def beside(tool: str, *command: str | Path) -> int:
            script = ["bash", _TESTS / "tools" / tool, cache, state, "--"]
            return subprocess.call([*script, *command], cwd=ROOT, env=environment)

        # Alone first: two scripts cannot install packages, or make the image, at one time.
        if failed := beside("with_podman.sh", "true"):
            return failed
        with ThreadPoolExecutor() as pool:
            suites = [
                pool.submit(beside, tool, python, "-m", "pytest", "-q", *arguments, _TESTS / suite)
                for tool, suite in _SUITES.items()
            ]
        return max(suite.result() for suite in suites)
