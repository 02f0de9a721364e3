"""Listing, setting up and moving projects."""

from pathlib import Path

import click

from forkyard.cli.common import (
    confirmed,
    is_interactive,
    json_option,
    print_json,
    repo_option,
    say,
)
from forkyard.cli.tables import print_table
from forkyard.forks.sandbox.setup_hosts import list_hosts, unlisted_hosts
from forkyard.hosts.sandbox.probe import require_sandbox, sandbox_problem
from forkyard.ledger.store import Ledger
from forkyard.presence.texts import revealed
from forkyard.projects.detection import (
    NO_CHECKS,
    Detected,
    accept_detected,
    detect,
    is_configured,
    use_sandbox,
)
from forkyard.projects.opening import open_project
from forkyard.projects.permissions import permissions_of
from forkyard.projects.registry import Project, list_projects
from forkyard.projects.settings import (
    UntrustedError,
    private_file,
    project_settings,
    to_be_trusted,
    trust,
    trusted_settings,
    untrusted_loosenings,
)
from forkyard.runs.upkeep.relocation import move_project

commands = click.Group()


@commands.group("projects", invoke_without_command=True)
@json_option
@click.pass_context
def projects_command(context: click.Context, as_json: bool) -> None:
    """List the projects, accept one's detected checks, or follow one that moved."""
    if context.invoked_subcommand:
        return
    with Ledger().read() as db:
        found = list_projects(db)
    if as_json:
        print_json([{**vars(project), "path": str(project.path)} for project in found])
    else:
        rows = [(p.id, p.path, "" if p.path.is_dir() else "missing") for p in found]
        print_table(
            ("Project", "Folder", ""), rows, "No projects yet. Open one with: forkyard REPO"
        )


@projects_command.command("accept")
@repo_option
@click.option("--sandbox", is_flag=True, help="Also run this project's agents in the sandbox.")
def accept_command(repo: Path | None, sandbox: bool) -> None:
    """Use the checks, set-up and .env files that Forkyard detects."""
    project = open_project(Ledger(), repo or Path.cwd())
    found = detect(project)
    accept_detected(project, found)
    lines = (_listed(found), "" if found.checks else NO_CHECKS, f"Saved in {private_file(project)}")
    say("\n".join(filter(None, lines)))
    if sandbox:
        require_sandbox()
        use_sandbox(project)
    else:
        offer_sandbox(project, "forkyard projects accept --sandbox")


@projects_command.command("allow-hosts")
@repo_option
def allow_hosts_command(repo: Path | None) -> None:
    """Let agents and checks in the sandbox reach the hosts that the set-up has used."""
    project = open_project(ledger := Ledger(), repo or Path.cwd())
    if hosts := unlisted_hosts(ledger, project):
        list_hosts(project, hosts)
    say(f"Added to sandbox.hosts: {', '.join(hosts)}" if hosts else "No host is left to add.")


def offer_sandbox(project: Project, how: str) -> bool:
    """Returns whether the user took it."""
    if permissions_of(project_settings(project)) == "sandbox" or sandbox_problem():
        return False
    text = "In the sandbox, agents ask nothing and reach only their fork."
    if taken := _agrees(text, "Use the sandbox for this project?"):
        use_sandbox(project)
    elif not is_interactive():
        say(f"{text} To use it: {how}", err=True)
    return taken


@projects_command.command("move")
@click.argument("project_id", metavar="ID")
@click.argument("folder", type=click.Path(path_type=Path))
def move_command(project_id: str, folder: Path) -> None:
    """Tell Forkyard where a project's folder is now. Its runs and forks follow."""
    project = move_project(Ledger(), project_id, folder)
    say(f"{project.name} is now at {project.path}.")


def ready_project(
    ledger: Ledger, repo: Path | None, trusted: bool, *, has_checks: bool = True
) -> Project:
    """The project, once the user has trusted its commands and seen what was detected."""
    project = open_project(ledger, repo or Path.cwd())
    if trusted and untrusted_loosenings(ledger, project):
        trust(ledger, project, to_be_trusted(project))
    try:
        has_checks = bool(trusted_settings(ledger, project).checks) or has_checks
    except UntrustedError as error:
        listed = "".join(f"\n  {revealed(command)}" for command in error.commands)
        if not (trusted or _agrees(f"{error.file} would run:{listed}", "Trust these commands?")):
            raise
        trust(ledger, project, error.commands)
    if not has_checks and not is_configured(project):
        if not (found := detect(project)).checks:
            say(f"{NO_CHECKS} Give one with --check COMMAND, or in .forkyard.toml.", err=True)
        elif _agrees(f"Detected in this project:\n{_listed(found)}", "Use these?"):
            accept_detected(project, found)
        elif is_interactive():
            accept_detected(project, Detected())
        else:
            hint = "They are not used until you run: forkyard projects accept"
            say(f"Detected in this project:\n{_listed(found)}\n{hint}", err=True)
    return project


def _agrees(text: str, question: str) -> bool:
    if not is_interactive():
        return False
    say(text, err=True)
    return confirmed(question)


def _listed(found: Detected) -> str:
    lines = [f"  check: {check.cmd}" for check in found.checks]
    extras = {
        "setup": found.setup,
        "setup_inputs": ", ".join(found.setup_inputs or ()),
        "copy": ", ".join(found.copied),
        "dev": found.dev,
    }
    return "\n".join(lines + [f"  {key}: {value}" for key, value in extras.items() if value])
