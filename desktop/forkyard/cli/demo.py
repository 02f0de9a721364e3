"""The demo without a window: one run, and a small goal beside it."""

import sys
from typing import NoReturn

import click

from forkyard.cli.common import say
from forkyard.cli.goals import wait_for_goal
from forkyard.cli.outcome import DONE, print_run, wait_for_outcome
from forkyard.ledger.store import Ledger
from forkyard.runs.goals.records import list_goals
from forkyard.runs.start import demo


def demo_in_terminal(as_json: bool) -> NoReturn:
    project = demo.prepare()
    ledger = Ledger()
    after = ledger.last_seq()
    run = wait_for_outcome(ledger, demo.start(ledger, project), after)
    with ledger.read() as db:
        goal = list_goals(db)[0]
    if run.status in DONE:
        say(f"\nBeside it, the goal “{goal.title}”:", err=True)
        status = wait_for_goal(ledger, goal.id, after).status
        say(f"The goal is {status}. To see it: forkyard goals show {goal.id}\n", err=True)
    print_run(ledger, run.id, as_json)
    hint = "The demo keeps its data apart. To use those commands on it, set"
    click.echo(f"\n{hint} FORKYARD_HOME={ledger.path.parent}", err=True)
    sys.exit(0 if run.status in DONE else 1)
