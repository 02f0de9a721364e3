"""Runs a command so that it sees its fork's code, or raises IsolationError."""

import re
import tempfile
from contextlib import ExitStack
from pathlib import Path

from forkyard.forks.isolation.build_folders import ignore_build_folders
from forkyard.forks.isolation.checkouts import Checkouts, IsolationError
from forkyard.forks.isolation.commands import require_own_command
from forkyard.forks.isolation.files import ForkFiles
from forkyard.forks.isolation.import_guard import MISSING
from forkyard.forks.isolation.python import guard_source
from forkyard.forks.isolation.variables import hidden_environment, turned_variables
from forkyard.forks.workspace import Workspace
from forkyard.hosts.files import LocalFiles
from forkyard.hosts.interface import Host
from forkyard.hosts.logged_command import CommandResult, log_tail, run_logged
from forkyard.system.environment import command_environment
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
) -> CommandResult:
    """`tree` has the files that must stay as they are; by default those of HEAD."""
    if not workspace.fork.is_on_disk:  # No checkout of the user's is on another machine.
        return await run_logged(host, command, cwd=workspace.path, log=log, timeout=timeout)
    checkouts = await blocking(Checkouts, workspace)
    files = await blocking(_fixed_files, checkouts, tree)
    await blocking(require_own_command, checkouts, command)
    with ExitStack() as stack:
        env = await blocking(_variables, checkouts, host, files.has_python, stack)
        # A command that made a way out may have taken it, so its result does not count.
        for _ in range(2):
            result = await run_logged(
                host, command, cwd=workspace.path, log=log, timeout=timeout, env=env
            )
            if not (files := await blocking(_fixed_files, checkouts, tree)).fixed:
                if result.exit_code:
                    await blocking(_require_nothing_missing, checkouts, log)
                return result
    made = listing([path.relative_to(checkouts.own).as_posix() for path in files.fixed])
    raise IsolationError(
        f"`{command}` points {made} out of the fork", "Have it use the fork's own files."
    )


def _fixed_files(checkouts: Checkouts, tree: str | None) -> ForkFiles:
    files = ForkFiles(checkouts, tree or "HEAD")
    try:
        files.fix()
    except OSError as error:
        raise IsolationError(f"a way out cannot be closed ({error})", "Fix that file.") from None
    return files


def _variables(
    checkouts: Checkouts, host: Host, has_python: bool, stack: ExitStack
) -> dict[str, str]:
    source = checkouts.workspace.fork.source
    ignore_build_folders(checkouts.own, command_environment(source, checkouts.own))
    guard = Path(stack.enter_context(tempfile.TemporaryDirectory()), "sitecustomize.py")
    guard.write_bytes(guard_source(checkouts))
    # Outside the fork, where no linter reads it and no `git clean` deletes it.
    folder = Path(host.put_file(guard)).parent
    stack.callback(LocalFiles().delete, str(folder))
    return turned_variables(checkouts, folder if has_python else None, folder / "programs")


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
