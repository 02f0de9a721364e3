#!/usr/bin/env python3
"""Set Forkyard up in this checkout, then run it, its tests or its benchmarks.

  python3 packaging/dev.py demo             the demo; any other arguments go to forkyard too
  python3 packaging/dev.py test             lint, types, layers and all tests but these two sets:
  python3 packaging/dev.py test --slow      the longest tests, and types for other systems
  python3 packaging/dev.py test --cluster   the tests on a real podman and Kubernetes; needs root
  python3 packaging/dev.py test --quick     the tests without a real agent, sshd, Gitea or packaging
  python3 packaging/dev.py test ARGS...     only pytest, with these arguments
  python3 packaging/dev.py bench [NAME...]  the benchmarks

It needs only Python 3.11 or later, and git.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bootstrap import agents, checks, cluster, forges, hook_managers, new_git, system_packages
from bootstrap.commands import ROOT, hand_over, run_script
from bootstrap.environments import development_environment


def main(arguments: list[str]) -> int:
    command, rest = "".join(arguments[:1]), arguments[1:]
    if command in ("test", "bench"):
        python = _set_up_for_tests()
        if command == "bench":
            return hand_over([python, "-m", "tests.benchmarks", *rest], ROOT)
        if rest[:1] == ["--cluster"]:
            return cluster.run_all(python, rest[1:])
        if rest == ["--slow"]:
            system_packages.install(system_packages.for_slow_tests())
            return checks.run_slow(python)
        if rest[:1] == ["--quick"]:
            rest = [
                *checks.IN_PARALLEL,
                "-m",
                "not (slow or agents or sshd or forge or packaging)",
                *rest[1:],
            ]
        if rest:
            return hand_over([python, "-m", "pytest", *rest], ROOT)
        return checks.run_usual(python)
    if command in ("-h", "--help"):
        print(__doc__, flush=True)
    if command in ("", "demo", "window", "doctor") or not (ROOT / ".venv").exists():
        # Everything but the window works without them, and the window says what it lacks.
        system_packages.install(system_packages.for_window(), optional=True)
    return hand_over([development_environment("runtime"), "-P", "-m", "forkyard", *arguments])


def _set_up_for_tests() -> Path:
    """apt, pip and npm work side by side, unless their output would bury a question."""
    if system_packages.may_ask():
        system_packages.install(system_packages.for_tests())
    with ThreadPoolExecutor() as pool:
        others = [
            pool.submit(system_packages.install, system_packages.for_tests()),
            pool.submit(agents.install),
        ]
        python = development_environment("test")
    for step in others:
        step.result()
    hook_managers.install()
    new_git.install()  # Last, as these may share a build environment with the agents' step.
    forges.install()
    return python


if __name__ == "__main__":
    run_script(lambda: main(sys.argv[1:]))
