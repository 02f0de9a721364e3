"""The commands that make, show, merge, remove and restore forks."""

import sys
from pathlib import Path

import click

from forkyard import api
from forkyard.api.client import Client
from forkyard.api.values.forks import DAY, CommandFailedError, Fork, checked_name
from forkyard.api.values.runs import MERGEABLE, MergeOptions, RunStatus
from forkyard.cli.common import (
    confirmed,
    is_interactive,
    json_option,
    only_repo_option,
    print_json,
    project_at,
    repo_option,
    say,
    scope_of,
    slow_steps,
)
from forkyard.cli.outcome import merge_and_wait, print_run, wait_for_outcome
from forkyard.cli.projects import ready_project
from forkyard.cli.runs import print_patch
from forkyard.cli.tables import print_table
from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.system.terminal import outlast_hang_up
from forkyard.system.text import byte_size, iso_time, listing, plural

commands = click.Group()

_fork_argument = click.argument("fork_id", metavar="ID")
_trust = click.option("--trust", is_flag=True, help="Trust the commands in .forkyard.toml.")
_everywhere = click.option("--all", "everywhere", is_flag=True, help="In every project.")
_yes = click.option("--yes", is_flag=True, help="Go ahead without asking.")


@commands.group("forks")
def forks_command() -> None:
    """Make, list, merge, remove and restore forks."""


@forks_command.command("list")
@only_repo_option
@json_option
def list_command(repo: Path | None, as_json: bool) -> None:
    """List the forks of every project, newest first."""
    core = Client()
    found = core.call(api.forks.listed(scope_of(core, repo)))
    if as_json:
        print_json([listed.as_json() for listed in found])
        return
    rows = [(s.fork.id, s.fork.name, s.fork.provider, s.state(), s.fork.path) for s in found]
    empty = "No forks yet. Each run makes one; so does: forkyard forks create NAME"
    print_table(("Fork", "Name", "Provider", "State", "Path"), rows, empty)
    for listed in found:
        if listed.conflict:
            say(f"{listed.fork.id}: {listed.conflict}.")


@forks_command.command("providers")
@repo_option
@json_option
def providers_command(repo: Path | None, as_json: bool) -> None:
    """List the ways to make a fork, and what each can do for this project."""
    project = project_at(core := Client(), repo)
    rows = core.call(api.forks.providers(project))
    if as_json:
        print_json([dict(zip(("name", "how", "capabilities"), row, strict=True)) for row in rows])
    else:
        for name, how, capabilities in rows:
            say(f"{name}\n  {how}\n  {', '.join(capabilities)}")


@forks_command.command("create")
@repo_option
@click.option("--provider", help="How the fork is made; see `forks providers`.")
@click.option("--host", help="For remote-runner: a host from the settings.")
@click.option("--from", "ref", metavar="REF", help="Start from this instead of HEAD.")
@click.option("--include-dirty", is_flag=True, help="Start from your uncommitted files too.")
@click.option("--no-setup", is_flag=True, help="Leave out fork.copy and fork.setup.")
@_trust
@json_option
@click.argument("name")
def create_command(
    repo: Path | None,
    provider: str | None,
    host: str | None,
    ref: str | None,
    include_dirty: bool,
    no_setup: bool,
    trust: bool,
    as_json: bool,
    name: str,
) -> None:
    """Make a fork to work in yourself."""
    name, core = checked_name(name), Client()
    project = project_at(core, repo)
    settings = core.call(api.settings.of_project(project)).fork
    provider = provider or ("remote-runner" if host else settings.provider)
    core.call(api.forks.check_choice(provider, host, include_dirty))
    if settings.setup and not no_setup:
        ready_project(core, project.path, trust)
    creating = api.forks.create(project, name, provider, ref, include_dirty, host or settings.host)
    fork = core.call(creating, slow_steps())
    try:
        fork = core.call(api.forks.rest(fork) if no_setup else api.forks.set_up(fork))
    except CommandFailedError as error:
        again = f"The fork is kept. Try again with: forkyard forks setup {fork.id}"
        raise CommandFailedError(f"{error}\n{again}") from None
    finally:
        _print_fork("Created", fork, as_json)


@forks_command.command("show")
@_fork_argument
@json_option
def show_command(fork_id: str, as_json: bool) -> None:
    """Show a fork's changes, size and provenance."""
    core, fork = _find(fork_id)
    try:
        found = core.call(api.forks.facts(fork, measured=fork.status == "active"))
    except ForkyardError as error:
        say(f"Its files cannot be read. {error}", err=True)
        found = core.call(api.forks.facts(fork, measured=False))
    listed, summary, size, facts = found
    if as_json:
        numbers = ("changed_files", "ahead", "behind", "is_merged")
        measured = {key: getattr(summary, key, None) for key in numbers}
        print_json(listed.as_json() | measured | {"size": size})
        return
    notes = [("Note", text) for text in (listed.conflict, *fork.warnings) if text]
    for name, text in [("Name", fork.name), *facts.items(), *notes]:
        say(f"{name:15}{text}")


@forks_command.command("diff")
@_fork_argument
def diff_command(fork_id: str) -> None:
    """Print a fork's change as it is now, new files included."""
    core, fork = _find(fork_id)
    print_patch(core, core.call(api.forks.change(fork)))


@forks_command.command("setup")
@_fork_argument
@_trust
def setup_command(fork_id: str, trust: bool) -> None:
    """Copy the chosen ignored files, and run the set-up command, as after a restore."""
    core, fork = _find(fork_id)
    ready_project(core, fork.source, trust)
    say(f"{core.call(api.forks.set_up(fork)).id} is set up.")


@forks_command.command("merge")
@_fork_argument
@click.option(
    "--into", "target", metavar="BRANCH", help="The target; by default the branch it started from."
)
@click.option("--reviewer", metavar="BACKEND", help='For your own work; "me" leaves it to you.')
@click.option("-m", "--message", help="The commit's message; by default the fork's name.")
@_trust
@json_option
def merge_command(
    fork_id: str,
    target: str | None,
    reviewer: str | None,
    message: str | None,
    trust: bool,
    as_json: bool,
) -> None:
    """Put a fork's files through the checks and the review, and merge them if they pass."""
    core, fork = _find(fork_id)
    ready_project(core, fork.source, trust)
    after = core.call(api.events.last_seq())
    run = core.call(api.forks.gate(fork, reviewer))
    if run.is_active:
        run = wait_for_outcome(core, run, after)
    if run.status in MERGEABLE:
        merge_and_wait(core, run.id, MergeOptions(target, message))
    sys.exit(0 if print_run(core, run.id, as_json).status == RunStatus.MERGED else 1)


@forks_command.command("remove")
@_fork_argument
@click.option("--confirm", metavar="PATH", help="The fork's exact path.")
@json_option
def remove_command(fork_id: str, confirm: str | None, as_json: bool) -> None:
    """Save a snapshot of a fork, then delete its folder. `restore` brings it back."""
    core, fork = _find(fork_id)
    if fork.status != "removed":
        say("\n".join([fork.path, *core.call(api.forks.preview(fork)).lines()]), err=True)
        if confirm is None and not is_interactive():
            raise ForkyardError("Nothing was removed. Give the fork's exact path with --confirm.")
        if confirm is None:
            confirm = click.prompt("Type or paste that path to remove it", err=True)
    fork = core.call(
        api.forks.remove(fork, fork.path if confirm is None else confirm), slow_steps()
    )
    if as_json:
        print_json(fork.as_json())
    else:
        say(f"Removed. To bring it back: forkyard forks restore {fork.id}")


@forks_command.command("restore")
@_fork_argument
@json_option
def restore_command(fork_id: str, as_json: bool) -> None:
    """Bring back a fork that was removed, or whose folder was lost."""
    core, before = _find(fork_id)
    fork = core.call(api.forks.restore(before), slow_steps())
    _print_fork("Restored", fork, as_json, known=before.warnings)


@forks_command.command("clean-up")
@repo_option
@_everywhere
@_yes
@json_option
def clean_up_command(repo: Path | None, everywhere: bool, yes: bool, as_json: bool) -> None:
    """Remove the forks that are merged and hold nothing else. Each gets a snapshot."""
    core = Client()
    scope = _scope(core, repo, everywhere)
    found, branches = merged = core.call(api.forks.merged(scope), slow_steps())
    if not as_json:
        rows = [
            (c.fork.path, None if c.size is None else byte_size(c.size), listing(c.not_kept, 4))
            for c in found
        ]
        print_table(("Path", "Size", "Not kept"), rows, "No fork is merged and holds nothing else.")
    amount = f"{plural(len(found), 'fork')}, {byte_size(sum(each.size or 0 for each in found))}"
    if branches:
        amount += f", and the branches of {plural(len(branches), 'merged run')}"
    agreed = not (found or branches) or _agreed(yes, f"Remove {amount}?")
    problems = core.call(api.forks.clean_up(merged), slow_steps()) if agreed else {}
    if as_json:
        gone = {each.fork.path for each in found if agreed} - problems.keys()
        listed = [(each.fork.id, each.fork.path, each.size) for each in found]
        print_json([{"id": i, "path": p, "size": s, "removed": p in gone} for i, p, s in listed])
    elif agreed and found:
        say(f"Removed {plural(len(found) - len(problems), 'fork')}.")
    if agreed and branches:
        say(f"Deleted {listing([str(run.branch) for run, _ in branches], 20)}.", err=True)
    for path, problem in problems.items():
        say(f"{path}: {problem}", err=True)
    sys.exit(0 if agreed and not problems else 1)


@forks_command.command("delete-snapshots")
@repo_option
@_everywhere
@click.option(
    "--older-than",
    "days",
    type=click.IntRange(0, 36500),
    default=30,
    metavar="DAYS",
    show_default=True,
)
@_yes
@json_option
def delete_snapshots_command(
    repo: Path | None, everywhere: bool, days: int, yes: bool, as_json: bool
) -> None:
    """Delete old snapshots for good. What only they hold can then not be restored."""
    core = Client()
    scope = _scope(core, repo, everywhere)
    found = core.call(api.forks.old_snapshots(scope, core.now() - days * DAY))
    rows = [(each.id, each.fork_id, iso_time(each.at)) for each in found]
    if not as_json:
        print_table(("Snapshot", "Fork", "Saved"), rows, "No snapshot is that old.")
    amount = plural(len(found), "snapshot")
    if agreed := not found or _agreed(yes, f"Delete {amount} for good?"):
        core.call(api.forks.delete_snapshots(found), slow_steps())
    if as_json:
        print_json([{"id": i, "fork": f, "at": at, "deleted": agreed} for i, f, at in rows])
    elif agreed and found:
        say(f"Deleted {amount}.")
    sys.exit(0 if agreed else 1)


@forks_command.command("dev")
@_fork_argument
@click.argument("verb", type=click.Choice(["run", "stop", "log"]))
@_trust
def dev_command(fork_id: str, verb: str, trust: bool) -> None:
    """Run or stop the project's dev command in a fork, or print the end of its log."""
    core, fork = _find(fork_id)
    if verb == "run":
        ready_project(core, fork.source, trust)
        server = core.call(api.forks.dev_server(core.call(api.forks.start_dev_server(fork))))
        say(f"{server.address}\nIts log is {server.log}")
    elif verb == "stop":
        core.call(api.forks.stop_dev_server(fork))
    else:
        say(core.call(api.forks.dev_log(fork)) or "It has printed nothing.")


@forks_command.command("shell")
@_fork_argument
@click.option("--sandboxed", is_flag=True, help="Inside the fork's sandbox, if it has one.")
def shell_command(fork_id: str, sandboxed: bool) -> None:
    """Open a shell in a fork, on whatever host it is. By default it is outside the sandbox."""
    if not is_interactive():
        raise BadInputError("A shell needs a terminal.")
    core, fork = _find(fork_id)
    outlast_hang_up()
    sys.exit(core.call(api.forks.shell(fork, sandboxed)))


def _find(fork_id: str) -> tuple[Client, Fork]:
    core = Client()
    return core, core.call(api.forks.find(fork_id))


def _scope(core: Client, repo: Path | None, everywhere: bool) -> str | None:
    return None if everywhere else project_at(core, repo).id


def _print_fork(verb: str, fork: Fork, as_json: bool, known: tuple[str, ...] = ()) -> None:
    for warning in fork.warnings:
        if warning not in known:
            say(warning, err=True)
    if as_json:
        print_json(fork.as_json())
    else:
        say(f"{verb} {fork.id} at {fork.path}" + (f" on {fork.host}" if fork.host else ""))


def _agreed(yes: bool, question: str) -> bool:
    if not yes and not is_interactive():
        say(f"{question} Nothing was done: run again with --yes.", err=True)
        return False
    return yes or confirmed(question)
