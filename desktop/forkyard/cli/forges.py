"""Confirming a forge, and starting from one of its issues."""

from dataclasses import asdict, replace
from typing import get_args

import click

from forkyard import api
from forkyard.api.client import Client
from forkyard.api.values.projects import Project
from forkyard.api.values.runs import Request
from forkyard.cli.common import json_option, print_json, say
from forkyard.settings.schema import ForgeKind
from forkyard.system.text import first_line

commands = click.Group()
issue_option = click.option(
    "--issue", metavar="N|URL", help="Take the task from this issue; a prompt then adds to it."
)


@commands.group("forges", invoke_without_command=True)
@json_option
@click.pass_context
def forges_command(context: click.Context, as_json: bool) -> None:
    """Show each forge and who you are there, or confirm a new one."""
    if context.invoked_subcommand:
        return
    found = Client().call(api.forges.examine())
    if as_json:
        print_json([asdict(each) for each in found])
    else:
        say("\n".join(each.detail for each in found) or "No project has a remote on a forge.")


@forges_command.command("add")
@click.argument("url")
@click.option(
    "--kind", required=True, type=click.Choice(get_args(ForgeKind)), help="Forgejo is gitea."
)
@click.option("--token-env", metavar="NAME", help="The variable that has a token for it.")
def add_command(url: str, kind: ForgeKind, token_env: str | None) -> None:
    """Let Forkyard call this site with your sign-in."""
    core = Client()
    say(f"Saved as [forges.{core.call(api.forges.confirm(url, kind, token_env))}].")
    for each in core.call(api.forges.examine(url.rstrip("/"))):
        say(each.detail)


def with_issue(core: Client, project: Project, request: Request, issue: str | None) -> Request:
    if issue is None:
        return request
    task = core.call(api.forges.issue_task(project, issue))
    closed = "" if task.issue.is_open else " (closed)"
    say(f"Issue #{task.issue.number}{closed}: {task.issue.title}", err=True)
    for each in task.left_out:
        who = each.author.login or "a deleted account"
        say(f"Not sent, as {who} may not write here: {first_line(each.text)} {each.url}", err=True)
    return replace(request, prompt=task.with_words(request.prompt), issue=task.ref)
