"""The demo without a window: one run, and a small goal beside it."""

import sys
from typing import NoReturn

import click

from forkyard import api
from forkyard.api.client import Client
from forkyard.cli.common import say
from forkyard.cli.goals import wait_for_goal
from forkyard.cli.outcome import DONE, print_run, wait_for_outcome
from forkyard.system import folders


def demo_in_terminal(as_json: bool) -> NoReturn:
    core = Client()
    project = core.call(api.new_run.prepare_demo())
    after = core.call(api.events.last_seq())
    run = wait_for_outcome(core, core.call(api.new_run.start_demo(project)), after)
    goal = core.call(api.goals.listed(None))[0].goal
    if run.status in DONE:
        say(f"\nBeside it, the goal “{goal.title}”:", err=True)
        status = wait_for_goal(core, goal.id, after).status
        say(f"The goal is {status}. To see it: forkyard goals show {goal.id}\n", err=True)
    print_run(core, run.id, as_json)
    hint = "The demo keeps its data apart. To use those commands on it, set"
    click.echo(f"\n{hint} FORKYARD_HOME={folders.data_path()}", err=True)
    sys.exit(0 if run.status in DONE else 1)
