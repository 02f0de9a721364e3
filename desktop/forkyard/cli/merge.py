"""The commands that take a run's change towards the user's branches."""

import click

from forkyard.cli.common import detach_option, json_option, print_json, say, slow_steps
from forkyard.cli.outcome import print_run, wait_and_exit
from forkyard.cli.runs import run_argument
from forkyard.ledger.store import Ledger
from forkyard.runs.commands import table

commands = click.Group()

_message = click.option("-m", "--message", help="Replace the commit's message; trailers stay.")
_ignore_edits = click.option("--ignore-edits", is_flag=True, help="Leave out later fork edits.")


@commands.command("merge")
@run_argument
@click.option("--into", "target", metavar="BRANCH", help="By default, the branch it started from.")
@_message
@_ignore_edits
@json_option
def merge_command(
    run_id: str, target: str | None, message: str | None, ignore_edits: bool, as_json: bool
) -> None:
    """Merge an approved or accepted run, or change nothing."""
    ledger = Ledger()
    merged = table.MERGE.perform(ledger, run_id, target, message, ignore_edits, slow_steps())
    if as_json:
        print_run(ledger, run_id, as_json)
    else:
        say(f"Merged: {merged.target} is now at {merged.commit[:12]}.")


@commands.command("promote")
@run_argument
@json_option
def promote_command(run_id: str, as_json: bool) -> None:
    """Create the branch promoted/ID at a run's commit, and change nothing else."""
    branch = table.PROMOTE.perform(Ledger(), run_id)
    if as_json:
        print_json({"branch": branch})
    else:
        say(branch)


@commands.command("update")
@run_argument
@click.option("--from", "target", metavar="BRANCH", help="By default, the branch it started from.")
@detach_option
@json_option
def update_command(run_id: str, target: str | None, detach: bool, as_json: bool) -> None:
    """Bring the target into a run's fork, give conflicts to its author, and rerun the gate."""
    ledger = Ledger()
    after = ledger.last_seq()
    run = table.UPDATE.perform(ledger, run_id, target, here=not detach)
    wait_and_exit(ledger, run, after, detach, as_json)


@commands.command("include-edits")
@run_argument
@detach_option
@json_option
def include_edits_command(run_id: str, detach: bool, as_json: bool) -> None:
    """Add what you edited in a run's fork to its change, and rerun the gate."""
    ledger = Ledger()
    after = ledger.last_seq()
    run = table.INCLUDE_EDITS.perform(ledger, run_id, here=not detach)
    wait_and_exit(ledger, run, after, detach, as_json)


@commands.command("pull-request")
@run_argument
@click.option("--branch", help="The name to push under.")
@click.option("--remote", help="By default the target's remote, else origin.")
@_message
@_ignore_edits
@json_option
def pull_request_command(
    run_id: str,
    branch: str | None,
    remote: str | None,
    message: str | None,
    ignore_edits: bool,
    as_json: bool,
) -> None:
    """Push a run's commit, then open a pull request with gh or print the compare page."""
    pushed = table.PULL_REQUEST.perform(Ledger(), run_id, branch, message, remote, ignore_edits)
    if as_json:
        print_json(vars(pushed))
        return
    say(f"Pushed {pushed.branch} to {pushed.remote}.")
    if pushed.gh_problem:
        say(f"gh did not open the pull request: {pushed.gh_problem}", err=True)
    if pushed.url:
        say(f"{'Pull request' if pushed.created else 'Open the pull request at'}: {pushed.url}")
