"""Gets a fork ready: chosen ignored files, then the set-up command."""

import asyncio
import time
from contextlib import ExitStack
from pathlib import Path

from forkyard.forks.access import current, require_active
from forkyard.forks.create.copies import chosen_files, copy_files
from forkyard.forks.create.undoing import passed_over, put_back_authors_files, undo_set_up
from forkyard.forks.create.validity import killed_set_up, last_set_up, recipe
from forkyard.forks.events import ForkWarned, SecretsWithheld, SetupEnded, SetupStarted
from forkyard.forks.freeze import byproducts
from forkyard.forks.freeze.byproducts import encoded_paths
from forkyard.forks.freeze.scan import Scan
from forkyard.forks.git.checkout import differences
from forkyard.forks.records import Fork
from forkyard.forks.resting import in_use
from forkyard.forks.sandbox.setting_up import run_set_up
from forkyard.forks.workspace import Workspace
from forkyard.hosts.access import Referee
from forkyard.hosts.kept import KeptError
from forkyard.hosts.logged_command import CommandResult, log_excerpt, log_tail
from forkyard.ledger.queries import read_events
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import Project, get_project
from forkyard.projects.settings import project_settings, trusted_settings
from forkyard.settings.schema import ForkSettings
from forkyard.system import folders
from forkyard.system.errors import ForkyardError
from forkyard.system.threads import blocking


class CommandFailedError(ForkyardError):
    pass


async def set_up(
    ledger: Ledger, fork: Fork, settings: ForkSettings, log: Path, referee: Referee | None = None
) -> CommandResult | None:
    """Run the set-up on the fork's files as they are now. None if there is no command."""
    last = await blocking(last_set_up, ledger, fork)
    copied = [] if await blocking(is_strangers, ledger, fork) else settings.copied
    copies = await blocking(chosen_files, fork.source, copied)
    made_from = await blocking(recipe, fork.source, settings)
    ended = SetupEnded(succeeded=True, recipe=made_from, first_ns=last.first_ns)
    if not settings.setup and not copies:
        await blocking(_record, ledger, fork, ended)
        return None
    workspace = await blocking(Workspace, fork)
    started = await blocking(_begin, ledger, workspace, copies, last)
    result, succeeded = None, False
    try:
        if settings.setup:
            log.parent.mkdir(parents=True, exist_ok=True)
            tree = started.tree_before_setup
            result = await run_set_up(ledger, workspace, settings, tree, log, referee)
        succeeded = result is None or result.exit_code == 0
    finally:
        # Also after a failure: what the user then fixes by hand must not pass for a by-product.
        ended = ended.model_copy(update={"succeeded": succeeded})
        await asyncio.shield(asyncio.to_thread(_end, ledger, workspace, started, ended))
    return result


def is_strangers(ledger: Ledger, fork: Fork) -> bool:
    with ledger.read() as db:
        return bool(read_events(db, subjects=[fork.id], kinds=[SecretsWithheld.kind]))


async def require_set_up(ledger: Ledger, fork: Fork, settings: ForkSettings) -> None:
    """Outside a run: the log is the fork's own, and a failure is an error."""
    log = folders.data("logs", "forks") / f"{fork.id}-setup.log"
    require_success("The set-up", await set_up(ledger, fork, settings, log), log)


def require_success(what: str, result: CommandResult | None, log: Path) -> None:
    if result and result.kept:
        raise KeptError(what, result.kept, log_tail(log, 1500))
    if result and result.exit_code != 0:
        how = "ran out of time" if result.exit_code is None else "failed"
        excerpt = log_excerpt(log, 1500)
        raise CommandFailedError(f"{what} {how}. Its log is {log}\n{excerpt}".strip())


def note_effects(ledger: Ledger, fork: Fork, before: str) -> None:
    """Take all that differs from the tree `before` for the work of tools."""
    scan = Scan(ledger, Workspace(fork), after_tools=True)
    scan.note_new_files(before)
    byproducts.note(ledger, fork.id, altered=differences(scan.workspace.git, before, scan.tree()))


def _begin(
    ledger: Ledger, workspace: Workspace, copies: list[str], last: SetupEnded
) -> SetupStarted:
    workspace.setup_host.end_processes()  # What an earlier set-up started.
    if killed := killed_set_up(ledger, workspace.fork):
        workspace.provider.send(workspace.fork, killed.tree_before_setup)
        last = _end(ledger, workspace, killed, last.model_copy(update={"succeeded": False}))
    undo_set_up(ledger, workspace, last, copies)
    scan = Scan(ledger, workspace)
    scan.note_adopted()
    workspace.keep(before := scan.tree())
    # Stored first, so that a copy which git does not ignore is a by-product after a kill too.
    ledger.append(SetupStarted(tree_before_setup=before), workspace.fork.id)
    if copies and (warnings := copy_files(workspace, copies, last.ended_ns)):
        ledger.append(ForkWarned(warnings=warnings), workspace.fork.id)
    ignored = encoded_paths(passed_over(workspace))
    started = SetupStarted(tree_before_setup=before, ignored=ignored)
    ledger.append(started, workspace.fork.id)
    return started


def _end(
    ledger: Ledger, workspace: Workspace, started: SetupStarted, ended: SetupEnded
) -> SetupEnded:
    note_effects(ledger, workspace.fork, started.tree_before_setup)
    now = encoded_paths(passed_over(workspace))
    made = [] if started.ignored is None else sorted({*now} - {*started.ignored})
    put_back_authors_files(workspace)
    known = {"tree": started.tree_before_setup, "made": made}
    return _record(ledger, workspace.fork, ended.model_copy(update=known))


def _record(ledger: Ledger, fork: Fork, ended: SetupEnded) -> SetupEnded:
    now = time.time_ns()  # To compare with files' times, so not the ledger's clock.
    first = ended.first_ns or (now if ended.succeeded else 0)
    ledger.append(ended := ended.model_copy(update={"ended_ns": now, "first_ns": first}), fork.id)
    return ended


def setup_settings(ledger: Ledger, project: Project) -> ForkSettings:
    """Raises UntrustedError only if there is a set-up command to run."""
    settings = project_settings(project).fork
    return trusted_settings(ledger, project).fork if settings.setup else settings


def project_of(ledger: Ledger, fork: Fork) -> Project:
    with ledger.read() as db:
        return get_project(db, fork.project_id)


async def set_up_now(ledger: Ledger, fork: Fork) -> Fork:
    def read_settings() -> ForkSettings:
        return setup_settings(ledger, project_of(ledger, require_active(ledger, fork)))

    settings = await asyncio.to_thread(read_settings)
    stack = ExitStack()
    try:
        fork = await blocking(stack.enter_context, in_use(ledger, fork))
        await require_set_up(ledger, fork, settings)
    finally:
        await blocking(stack.close)
    return await asyncio.to_thread(current, ledger, fork)
