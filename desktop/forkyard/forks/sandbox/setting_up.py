"""Runs a fork's set-up command, with what the sandbox adds to that: hosts and downloads."""

from pathlib import Path

from forkyard.forks.events import SetupEnded
from forkyard.forks.isolation.running import set_up_variables
from forkyard.forks.records import Fork
from forkyard.forks.sandbox.caches import borrow_downloads, keep_downloads
from forkyard.forks.sandbox.setup_hosts import SetupReferee
from forkyard.forks.workspace import Workspace
from forkyard.hosts.access import Referee
from forkyard.hosts.logged_command import CommandResult
from forkyard.hosts.sandbox.diagnosis import run_diagnosed
from forkyard.ledger.queries import read_events
from forkyard.ledger.store import Ledger
from forkyard.settings.schema import ForkSettings
from forkyard.system.threads import blocking


async def run_set_up(
    ledger: Ledger,
    workspace: Workspace,
    settings: ForkSettings,
    tree: str,
    log: Path,
    others: Referee | None,
) -> CommandResult:
    """`tree` has the files that it starts with. `others` decides on any new host."""
    assert settings.setup
    fork = workspace.fork
    referee = await blocking(SetupReferee, ledger, fork, tree, others)
    if is_new := fork.is_sandboxed and await blocking(_is_first, ledger, fork):
        await blocking(borrow_downloads, fork)
    host, timeout = workspace.setup_host.with_referee(referee), settings.setup_timeout
    env = await blocking(set_up_variables, workspace)
    result = await run_diagnosed(
        host, settings.setup, cwd=fork.path, log=log, timeout=timeout, env=env
    )
    await blocking(referee.record_hosts)
    if is_new and referee.is_trusted and result.exit_code == 0:
        await blocking(keep_downloads, fork)
    return result


def _is_first(ledger: Ledger, fork: Fork) -> bool:
    """No agent and no check runs in a fork until a set-up has ended there."""
    with ledger.read() as db:
        return not list(read_events(db, subjects=[fork.id], kinds=[SetupEnded.kind]))
