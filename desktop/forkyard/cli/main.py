"""The `forkyard` entry point. A command's module loads only when it is used."""

import gc
import io
import logging
import os
import sys

import click

from forkyard import __version__
from forkyard.cli.loaders import NAMES, commands_beside
from forkyard.system import folders, supervision
from forkyard.system.errors import ForkyardError, explain
from forkyard.system.text import printable

_START_WORK = ("run", "race", "resume", "reply", "merge", "update", "include-edits", "adopt")


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(NAMES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in NAMES:
            return None
        # Imports make no garbage. Searching them for it, then and at exit, takes a fifth longer.
        gc.disable()
        try:
            return commands_beside(cmd_name).commands[cmd_name]
        finally:
            gc.freeze()
            gc.enable()

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Each one's whole first sentence. Click would cut it off at the end of the line."""
        found = {name: self.get_command(ctx, name) for name in self.list_commands(ctx)}
        rows = [(n, c.get_short_help_str(500)) for n, c in found.items() if c and not c.hidden]
        with formatter.section("Commands"):
            formatter.write_dl(rows)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] in _START_WORK and {"-h", "--help"}.isdisjoint(args):
            supervision.start_soon()  # It loads while the command does.
        elif args[0] not in ("serve", "worker", "sandboxed-filter", "mcp", "doctor", "demo"):
            supervision.revive()
        return super().resolve_command(ctx, args)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0].startswith("--on="):
            args = [*args[0].split("=", 1), *args[1:]]
        if args[:1] == ["--on"] and args[1:] and not ctx.resilient_parsing:
            from forkyard.cli.servers import run_on

            run_on(args[1], args[2:])
        if not args or _names_a_folder(args[0]):
            args = ["window", *args]
        return super().parse_args(ctx, args)


def _names_a_folder(word: str) -> bool:
    return word not in NAMES and (os.path.basename(word) != word or os.path.isdir(word))


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="forkyard")
@click.option(
    "--on", metavar="HOST", expose_value=False, help="Use the Forkyard of this machine, over ssh."
)
def forkyard() -> None:
    """Hand work to coding agents in forks, check it, review it and merge it.

    With no command, or with a repository's folder, this opens the window.
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows would write its ANSI code page into a pipe, and lose most of Unicode.
            encoding = "utf-8" if sys.platform == "win32" else None
            stream.reconfigure(encoding=encoding, errors="replace")
    try:
        log_to_file()
        forkyard(prog_name="forkyard", windows_expand_args=False)
    except Exception as error:
        if not isinstance(error, ForkyardError):
            logging.getLogger(__name__).exception("The command failed.")
        click.echo(f"Error: {printable(explain(error))}", err=True)
        sys.exit(error.exit_status if isinstance(error, ForkyardError) else 1)
    finally:
        gc.freeze()  # Python would search all that is left for garbage, only to exit.


def log_to_file() -> None:
    handler = logging.FileHandler(
        folders.data("logs") / "forkyard.log", encoding="utf-8", delay=True
    )
    logging.raiseExceptions = False
    form = "%(asctime)s %(process)d %(name)s %(message)s"
    logging.basicConfig(handlers=[handler], format=form, force=True)
