"""`forkyard serve`. It imports little, as another supervisor may be up."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module

import click

from forkyard import api
from forkyard.cli.loaders import NAMES, commands_beside
from forkyard.cli.main import main
from forkyard.supervisor.process import stop_if_idle, supervise
from forkyard.system import folders

commands = click.Group()

_LOADED_LATE = ("mcp.connection", "mcp.lead_tools", "backends.acp.client")


@commands.command("serve")
@click.option("--on-demand", is_flag=True, hidden=True)
@click.option("--stop", is_flag=True, help="Have the supervisor exit now, if it has no work.")
def serve_command(on_demand: bool, stop: bool) -> None:
    """Run the supervisor until it is stopped. Other commands start one when they need it."""
    if stop:
        return stop_if_idle()

    def announce() -> None:
        if not on_demand:
            click.echo(f"Supervising {folders.data_path()}. Ctrl+C stops only this.", err=True)

    return supervise(preload(), main, announce, stays=not on_demand)


def preload() -> Iterator[object]:
    """What a loaded parent imports: the most needed first, in steps that keep no caller waiting."""
    from forkyard.supervisor.workers import build_models

    yield commands_beside("worker")
    yield from build_models()
    yield from map(commands_beside, ("run", "runs", "mcp", *NAMES))
    requests = (f"api.{module.name}" for module in pkgutil.iter_modules(api.__path__))
    for name in (*_LOADED_LATE, *requests):
        yield import_module(f"forkyard.{name}")
