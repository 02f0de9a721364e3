"""Runs a command so that it sees its fork's code, or raises IsolationError."""

import re
from pathlib import Path

from forkyard.forks.isolation.build_folders import ignore_build_folders, isolation_folder
from forkyard.forks.isolation.checkouts import Checkouts, IsolationError
from forkyard.forks.isolation.commands import require_own_command
from forkyard.forks.isolation.files import ForkFiles
from forkyard.forks.isolation.import_guard import MISSING
from forkyard.forks.isolation.python import guard_source
from forkyard.forks.isolation.variables import (
    hidden_environment,
    turned_variables,
    with_own_programs,
)
from forkyard.forks.workspace import Workspace
from forkyard.hosts.interface import Host
from forkyard.hosts.logged_command import CommandResult, log_tail, run_logged
from forkyard.hosts.sandbox.diagnosis import run_diagnosed
from forkyard.system.environment import command_environment
from forkyard.system.files import write_atomically
from forkyard.system.text import listing
from forkyard.system.threads import blocking


async def run_isolated(
    workspace: Workspace,
    host: Host,
    command: str,
    *,
    tree: str | None,
    log: Path,
    timeout: float | None,
    diagnoses: bool = True,
) -> CommandResult:
    """`tree` has the files that must stay as they are; by default those of HEAD.

    Without `diagnoses`, a failure is expected, and its cause is not looked for.
    """
    if not workspace.fork.is_on_disk:  # No checkout of the user's is on another machine.
        return await run_logged(host, command, cwd=workspace.path, log=log, timeout=timeout)
    checkouts = await blocking(Checkouts, workspace)
    files = await blocking(_fixed_files, checkouts, tree)
    await blocking(require_own_command, checkouts, command)
    env = await blocking(_variables, checkouts, files.has_python)
    run = run_diagnosed if diagnoses else run_logged
    # A command that made a way out may have taken it, so its result does not count.
    for _ in range(2):
        result = await run(host, command, cwd=workspace.path, log=log, timeout=timeout, env=env)
        if not (files := await blocking(_fixed_files, checkouts, tree)).fixed:
            if result.exit_code and diagnoses:
                await blocking(_require_nothing_missing, checkouts, log)
            return result
    made = listing([path.relative_to(checkouts.own).as_posix() for path in files.fixed])
    raise IsolationError(
        f"`{command}` points {made} out of the fork", "Have it use the fork's own files."
    )


def set_up_variables(workspace: Workspace) -> dict[str, str]:
    """A set-up may generate files by importing the project.

    It keeps its PATH: what it installs must be there for the agents too.
    """
    if not (workspace.fork.is_on_disk and workspace.git.fields("ls-files", "-z", "--", "*.py")):
        return {}
    turned = turned_variables(checkouts := Checkouts(workspace), _place_guard(checkouts))
    return {name: value for name, value in turned.items() if name != "PATH"}


def _fixed_files(checkouts: Checkouts, tree: str | None) -> ForkFiles:
    files = ForkFiles(checkouts, tree or "HEAD")
    try:
        files.fix()
    except OSError as error:
        raise IsolationError(f"a way out cannot be closed ({error})", "Fix that file.") from None
    return files


def _variables(checkouts: Checkouts, has_python: bool) -> dict[str, str]:
    fork = checkouts.workspace.fork
    ignore_build_folders(checkouts.own, command_environment(fork.source, checkouts.own))
    folder = _place_guard(checkouts)
    turned = turned_variables(checkouts, folder if has_python else None)
    return with_own_programs(checkouts, turned, folder / "programs", has_python=has_python)


def _place_guard(checkouts: Checkouts) -> Path:
    """Write the import guard outside the fork, out of reach of linters and `git clean`."""
    guard = isolation_folder(checkouts.workspace.fork.id) / "sitecustomize.py"
    write_atomically(guard, guard_source(checkouts))
    return Path(checkouts.workspace.host.put_file(guard)).parent


def _require_nothing_missing(checkouts: Checkouts, log: Path) -> None:
    """A failure is not the change's if it is for want of what only the checkout has."""
    output, remedy = log_tail(log), "Have fork.setup install the project in the fork."
    is_missing = re.search(r"No module named|: (command )?not found", output)
    if is_missing and (hidden := hidden_environment(checkouts)):
        raise IsolationError(f"the sandbox hides your environment {hidden}", remedy)
    # An editable install also serves what was built in its checkout, such as an extension.
    for path in re.findall(rf"(?m)^{MISSING}(.+)", output):
        if (found := checkouts.code_at(path)) and not checkouts.is_tracked(found):
            raise IsolationError(f"they import {found.inside}, which only {found.root} has", remedy)
