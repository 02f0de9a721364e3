"""`forkyard serve`. It imports little, as another supervisor may be up."""

import os
import pkgutil
from collections.abc import Iterator
from importlib import import_module

import click

from forkyard import api
from forkyard.cli.loaders import NAMES, commands_beside
from forkyard.cli.main import log_to_file, main
from forkyard.supervisor.process import stop_if_idle, supervise
from forkyard.system import environment, folders
from forkyard.system.errors import BadInputError

commands = click.Group()

_LOADED_LATE = ("mcp.connection", "mcp.lead_tools", "backends.acp.client")


@commands.command("serve")
@click.option("--on-demand", is_flag=True, hidden=True)
@click.option("--stop", is_flag=True, help="Have the supervisor exit now, if it has no work.")
@click.option("--install", is_flag=True, help="Have the system start it, at boot or at login.")
@click.option("--uninstall", is_flag=True, help="Undo --install.")
@click.option("--service", is_flag=True, hidden=True)
@click.option("--folder", "places", multiple=True, hidden=True)
def serve_command(
    on_demand: bool,
    stop: bool,
    install: bool,
    uninstall: bool,
    service: bool,
    places: tuple[str, ...],
) -> None:
    """Run the supervisor until it is stopped. Other commands start one when they need it."""
    if stop + install + uninstall > 1:
        raise BadInputError("Give only one of --stop, --install and --uninstall.")
    if stop:
        return stop_if_idle()
    if install or uninstall:
        from forkyard.supervisor import autostart

        change = autostart.install if install else autostart.uninstall
        return click.echo(change(autostart.system_manager()))
    if service:  # Work that goes on after a restart, or that a schedule starts, gets this.
        environment.adopt_login_shell()
        os.environ.pop(folders.HOME_VARIABLE, None)
        os.environ.update(place.partition("=")[::2] for place in places)
        log_to_file()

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
