"""The commands that keep prompts for `run --saved`."""

from typing import Any, get_args

import click

from forkyard import api
from forkyard.api.client import Client
from forkyard.api.prompts import Options, SavedPrompt
from forkyard.cli.common import json_option, print_json, say
from forkyard.cli.start import text_argument
from forkyard.cli.tables import print_table
from forkyard.settings.schema import Permissions
from forkyard.system.text import first_line

commands = click.Group()


@commands.group("prompts", invoke_without_command=True)
@json_option
@click.pass_context
def prompts_command(context: click.Context, as_json: bool) -> None:
    """List your saved prompts. `forkyard run --saved NAME` starts one."""
    if context.invoked_subcommand:
        return
    found = Client().call(api.prompts.listed())
    if as_json:
        print_json([each.model_dump() for each in found])
        return
    rows = [(each.name, _in_words(each.options), first_line(each.text, 60)) for each in found]
    print_table(("Name", "Options", "Prompt"), rows, "None yet: forkyard prompts save NAME PROMPT")


@prompts_command.command("save")
@click.argument("name")
@click.argument("prompt")
@click.option("--author", metavar="BACKEND")
@click.option("--model")
@click.option("--effort")
@click.option("--reviewer", metavar="BACKEND")
@click.option("--plan-first", is_flag=True)
@click.option("--attempts", type=click.IntRange(1, 100))
@click.option("--permissions", type=click.Choice(get_args(Permissions)))
@click.option("--fork", "provider", metavar="PROVIDER")
@click.option("--host")
def save_command(name: str, prompt: str, **options: Any) -> None:
    """Save a prompt with options of `run`, in place of any of that name. - reads it from stdin."""
    saved = SavedPrompt(name=name, text=text_argument(prompt, "prompt"), options=Options(**options))
    Client().call(api.prompts.save(saved))
    say(f"Saved “{name.strip()}”.")


@prompts_command.command("delete")
@click.argument("name")
def delete_command(name: str) -> None:
    """Delete a saved prompt."""
    Client().call(api.prompts.delete(name))
    say(f"Deleted “{name}”.")


def _in_words(options: Options) -> str | None:
    chosen = options.model_dump(exclude_defaults=True)
    words = (key if value is True else f"{key} {value}" for key, value in chosen.items())
    return ", ".join(words).replace("plan_first", "plan first") or None
