"""Getting a new fork ready: chosen ignored files, then the set-up command."""

import asyncio
import filecmp
from contextlib import ExitStack
from functools import cache
from pathlib import Path, PurePath

from forkyard.forks.access import current, require_active
from forkyard.forks.create.included import INCLUDE_FILE, included_files
from forkyard.forks.events import ForkWarned, SetupEnded, SetupStarted
from forkyard.forks.freeze import byproducts
from forkyard.forks.freeze.scan import Scan
from forkyard.forks.git.checkout import differences
from forkyard.forks.providers.worktree import is_worktree
from forkyard.forks.records import Fork
from forkyard.forks.resting import in_use
from forkyard.forks.sandbox.setup_hosts import SetupReferee
from forkyard.forks.workspace import Workspace
from forkyard.hosts.access import Referee
from forkyard.hosts.files import is_behind_link, walk
from forkyard.hosts.logged_command import CommandResult, log_tail, run_logged
from forkyard.ledger.store import Ledger
from forkyard.projects.registry import Project, get_project
from forkyard.projects.settings import project_settings, trusted_settings
from forkyard.settings.schema import ForkSettings
from forkyard.system import folders
from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.system.threads import blocking


class CommandFailedError(ForkyardError):
    pass


async def set_up(
    ledger: Ledger, fork: Fork, settings: ForkSettings, log: Path, referee: Referee | None = None
) -> CommandResult | None:
    """None if there is no command. `fork.is_set_up` tells whether this is due."""
    if not (settings.setup or settings.copied or (fork.source / INCLUDE_FILE).is_file()):
        await asyncio.to_thread(ledger.append, SetupEnded(succeeded=True), fork.id)
        return None
    workspace = await asyncio.to_thread(Workspace, fork)
    before = await asyncio.to_thread(_begin, ledger, workspace)
    result, succeeded = None, False
    try:
        await asyncio.to_thread(_copy_files, ledger, workspace, settings.copied)
        if settings.setup:
            log.parent.mkdir(parents=True, exist_ok=True)
            referee = await asyncio.to_thread(SetupReferee, ledger, fork, before, referee)
            result = await run_logged(
                workspace.setup_host.with_referee(referee),
                settings.setup,
                cwd=fork.path,
                log=log,
                timeout=settings.setup_timeout,
            )
        succeeded = result is None or result.exit_code == 0
    finally:
        # Also after a failure: what the user then fixes by hand must not pass for a by-product.
        await asyncio.shield(asyncio.to_thread(_end, ledger, fork, before, succeeded))
    return result


async def require_set_up(ledger: Ledger, fork: Fork, settings: ForkSettings) -> None:
    """Outside a run: the log is the fork's own, and a failure is an error."""
    log = folders.data("logs", "forks") / f"{fork.id}-setup.log"
    require_success("The set-up", await set_up(ledger, fork, settings, log), log)


def require_success(what: str, result: CommandResult | None, log: Path) -> None:
    if result and result.exit_code != 0:
        how = "ran out of time" if result.exit_code is None else "failed"
        raise CommandFailedError(f"{what} {how}. Its log is {log}\n{log_tail(log, 1500)}".strip())


def note_effects(ledger: Ledger, fork: Fork, before: str) -> None:
    """Take all that differs from the tree `before` for the work of tools."""
    scan = Scan(ledger, Workspace(fork), after_tools=True)
    scan.note_new_files(before)
    byproducts.note(ledger, fork.id, altered=differences(scan.workspace.git, before, scan.tree()))


def chosen_files(source: Path, patterns: list[str]) -> list[str]:
    """The files of `.worktreeinclude` and `fork.copy`, with all that a named folder holds."""
    found = included_files(source)
    for pattern in patterns:
        shape = PurePath(pattern)
        if shape.anchor or not shape.parts or {"..", ".git"}.intersection(shape.parts):
            raise BadInputError(f'fork.copy: "{pattern}" must be a path inside the project.')
        try:
            matches = [source / shape] if (source / shape).exists() else list(source.glob(pattern))
        except ValueError as error:
            raise BadInputError(
                f'fork.copy: "{pattern}" is not a valid pattern: {error}.'
            ) from None
        for match in matches:
            found += [match / path for path, _ in walk(str(match))] if match.is_dir() else [match]
    paths = (path.relative_to(source) for path in found if path.is_file() or path.is_symlink())
    is_foreign = cache(lambda folder: is_worktree(source / folder))
    own = (path for path in paths if not any(map(is_foreign, path.parents[:-1])))
    return sorted({path.as_posix() for path in own if ".git" not in path.parts})


def renew_copies(ledger: Ledger, fork: Fork, settings: ForkSettings) -> None:
    """For a fork of this machine that was set up a while ago, and that nobody has worked in."""
    stale = [
        path
        for path in chosen_files(fork.source, settings.copied)
        if not is_behind_link(fork.path, path) and (fork.source / path).is_file()
        if Path(fork.path, path).is_file()
        and not filecmp.cmp(fork.source / path, Path(fork.path, path))
    ]
    workspace = Workspace(fork)
    if stale := sorted(
        set(stale).difference(workspace.source.fields("ls-files", "-z") if stale else ())
    ):
        for path in stale:
            Path(fork.path, path).unlink()
        workspace.provider.copy_in(fork, stale)
        note_effects(ledger, fork, fork.base_commit)


def _begin(ledger: Ledger, workspace: Workspace) -> str:
    workspace.setup_host.end_processes()  # What an earlier set-up started.
    # A set-up that was killed has already left some of its files.
    if killed := current(ledger, workspace.fork).tree_before_setup:
        workspace.provider.send(workspace.fork, killed)
        return killed
    scan = Scan(ledger, workspace)
    scan.note_adopted()
    before = scan.tree()
    if scan.entries:
        workspace.keep(before)
    ledger.append(SetupStarted(tree_before_setup=before), workspace.fork.id)
    return before


def _copy_files(ledger: Ledger, workspace: Workspace, patterns: list[str]) -> None:
    if paths := chosen_files(workspace.fork.source, patterns):
        # A tracked file that the fork lacks was deleted there, or is not of its commit.
        tracked = set(workspace.source.fields("ls-files", "-z"))
        if warnings := workspace.provider.copy_in(
            workspace.fork, [p for p in paths if p not in tracked]
        ):
            ledger.append(ForkWarned(warnings=warnings), workspace.fork.id)


def _end(ledger: Ledger, fork: Fork, before: str, succeeded: bool) -> None:
    note_effects(ledger, fork, before)
    ledger.append(SetupEnded(succeeded=succeeded), fork.id)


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
