"""Listing, setting up and moving projects."""

from pathlib import Path

import click

from forkyard import api
from forkyard.api.client import Client
from forkyard.api.values.agents import revealed
from forkyard.api.values.projects import NO_CHECKS, Detected, Project, UntrustedError, private_file
from forkyard.cli.common import (
    confirmed,
    is_interactive,
    json_option,
    print_json,
    project_at,
    repo_option,
    say,
)
from forkyard.cli.tables import print_table

commands = click.Group()


@commands.group("projects", invoke_without_command=True)
@json_option
@click.pass_context
def projects_command(context: click.Context, as_json: bool) -> None:
    """List the projects, accept one's detected checks, or follow one that moved."""
    if context.invoked_subcommand:
        return
    found = Client().call(api.projects.known())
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
    project = project_at(core := Client(), repo)
    found = core.call(api.projects.detected(project))
    core.call(api.projects.accept(project, found))
    lines = (_listed(found), "" if found.checks else NO_CHECKS, f"Saved in {private_file(project)}")
    say("\n".join(filter(None, lines)))
    if sandbox:
        core.call(api.projects.take_sandbox(project))
    else:
        offer_sandbox(core, project, "forkyard projects accept --sandbox")


@projects_command.command("allow-hosts")
@repo_option
def allow_hosts_command(repo: Path | None) -> None:
    """Let agents and checks in the sandbox reach the hosts that the set-up has used."""
    project = project_at(core := Client(), repo)
    if hosts := core.call(api.projects.hosts_to_allow(project)):
        core.call(api.projects.allow_hosts(project, hosts))
    say(f"Added to sandbox.hosts: {', '.join(hosts)}" if hosts else "No host is left to add.")


def offer_sandbox(core: Client, project: Project, how: str) -> bool:
    """Returns whether the user chose the sandbox."""
    if not core.call(api.projects.could_use_sandbox(project)):
        return False
    text = "In the sandbox, agents ask nothing and reach only their fork."
    if taken := _agrees(text, "Use the sandbox for this project?"):
        core.call(api.projects.take_sandbox(project))
    elif not is_interactive():
        say(f"{text} To use it: {how}", err=True)
    return taken


@projects_command.command("move")
@click.argument("project_id", metavar="ID")
@click.argument("folder", type=click.Path(path_type=Path))
def move_command(project_id: str, folder: Path) -> None:
    """Tell Forkyard where a project's folder is now. Its runs and forks follow."""
    project = Client().call(api.projects.move(project_id, folder))
    say(f"{project.name} is now at {project.path}.")


def ready_project(
    core: Client, repo: Path | None, trusted: bool, *, has_checks: bool = True
) -> Project:
    """The project, once the user has trusted its commands and seen what was detected."""
    project, is_configured = core.call(api.projects.open_folder(repo or Path.cwd()))
    if trusted:
        core.call(api.projects.trust_loosenings(project))
    try:
        has_checks = bool(core.call(api.projects.trusted_settings(project)).checks) or has_checks
    except UntrustedError as error:
        listed = "".join(f"\n  {revealed(command)}" for command in error.commands)
        if not (trusted or _agrees(f"{error.file} would run:{listed}", "Trust these commands?")):
            raise
        core.call(api.projects.trust(project, error.commands))
    if not has_checks and not is_configured:
        if not (found := core.call(api.projects.detected(project))).checks:
            say(f"{NO_CHECKS} Give one with --check COMMAND, or in .forkyard.toml.", err=True)
        elif _agrees(f"Detected in this project:\n{_listed(found)}", "Use these?", default=True):
            core.call(api.projects.accept(project, found))
        elif is_interactive():
            core.call(api.projects.accept(project, Detected()))
        else:
            hint = "They are not used until you run: forkyard projects accept"
            say(f"Detected in this project:\n{_listed(found)}\n{hint}", err=True)
    return project


def _agrees(text: str, question: str, *, default: bool = False) -> bool:
    if not is_interactive():
        return False
    say(text, err=True)
    return confirmed(question, default=default)


def _listed(found: Detected) -> str:
    lines = [f"  check: {check.cmd}" for check in found.checks]
    extras = {
        "setup": found.setup,
        "setup_inputs": ", ".join(found.setup_inputs or ()),
        "copy": ", ".join(found.copied),
        "dev": found.dev,
    }
    return "\n".join(lines + [f"  {key}: {value}" for key, value in extras.items() if value])
