"""The commands that put an agent to work: run, race, resume, allow and reply."""

import math
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, get_args

import click

from forkyard import api
from forkyard.api.client import Client
from forkyard.api.values.projects import UntrustedError
from forkyard.api.values.runs import (
    COMMITTED,
    PROMPT_LIMIT,
    PullOptions,
    Request,
    check_prompt,
    checks_from,
    checks_summary,
    size,
)
from forkyard.cli.common import detach_option, json_option, print_json, repo_option
from forkyard.cli.forges import issue_option, with_issue
from forkyard.cli.outcome import DONE, wait_and_exit, wait_for_outcomes, wait_in_terminal
from forkyard.cli.projects import ready_project
from forkyard.cli.tables import print_table
from forkyard.settings.schema import Permissions
from forkyard.system.errors import BadInputError
from forkyard.system.files import decode_text
from forkyard.system.text import duration

commands = click.Group()


def _dollars(text: str) -> float:
    if not 0 < (amount := float(text)) < math.inf:
        raise ValueError(f"{text} is not an amount above 0.")
    return amount


attach_option = click.option(
    "--attach",
    "attachments",
    multiple=True,
    type=click.Path(path_type=Path),
    help="An image or file to go with the prompt. Repeat for more.",
)
budget_option = click.option(
    "--budget",
    "budget_usd",
    type=_dollars,
    metavar="USD",
    help="Stop when it has cost more than this.",
)
_GATE_OPTIONS = (
    repo_option,
    click.option("--reviewer", metavar="BACKEND", help='Who reviews; "me" leaves it to you.'),
    click.option("--reviewer-model", help="The reviewer's model."),
    click.option(
        "--check",
        "checks",
        multiple=True,
        metavar="CMD",
        help="A check to run instead of those in the settings. Repeat for more.",
    ),
    click.option("--attempts", type=click.IntRange(1, 100), help="Tries before it is rejected."),
    click.option("--fork", "provider", metavar="PROVIDER", help="How the fork is made."),
    click.option("--host", help="Work on this host from the settings."),
    click.option("--from", "ref", metavar="REF", help="Start from this instead of HEAD."),
    click.option(
        "--permissions",
        type=click.Choice(get_args(Permissions)),
        help="auto asks nothing; sandbox asks nothing, and confines every command.",
    ),
    click.option("--trust", is_flag=True, help="Trust the commands in .forkyard.toml."),
    budget_option,
    detach_option,
    json_option,
)
_RUN_OPTIONS = (
    click.option("--after", metavar="ID", help="Start on top of this run, once it is approved."),
    click.option("--include-dirty", is_flag=True, help="Start from your uncommitted files too."),
    click.option("--plan-first", is_flag=True, help="Propose a plan; edit only once you agree."),
    attach_option,
    issue_option,
    click.option(
        "--saved", metavar="NAME", help="A saved prompt and its options; PROMPT follows it."
    ),
    click.argument("prompt", required=False),
)


def gate_options(command: Callable[..., None]) -> Callable[..., None]:
    """The options of a run that a goal and an adopted session take too."""
    for option in reversed(_GATE_OPTIONS):
        command = option(command)
    return command


def pull_request_options(command: Callable[..., None]) -> Callable[..., None]:
    for name, words in (
        ("--draft", "Open a pull request, as a draft."),
        ("--fix", "Open a pull request; the author gets failed jobs, conflicts and comments."),
        ("--pull-request", "Open a pull request once it is approved with no risk note."),
    ):
        command = click.option(name, is_flag=True, help=words)(command)
    return command


def model_options(command: Callable[..., None]) -> Callable[..., None]:
    model = click.option("--model", help="The author's model from this turn on.")
    effort = click.option("--effort", help="Its reasoning effort from this turn on, or `default`.")
    return model(effort(command))


def _run_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_RUN_OPTIONS):
        command = option(command)
    return gate_options(command)


@commands.command("run")
@click.option("--author", metavar="BACKEND", help="Who does the work.")
@click.option("--model", help="The author's model.")
@click.option("--effort", help="The author's reasoning effort.")
@click.option("--in-fork", "fork_id", metavar="ID", help="Work in a fork that exists.")
@click.option("--merge", is_flag=True, help="Merge it once it is approved with no risk note.")
@pull_request_options
@_run_options
def run_command(repo: Path | None, trust: bool, detach: bool, as_json: bool, **asked: Any) -> None:
    """Give a task to an agent in a fork, then check and review its change.

    With - as PROMPT, it is read from stdin.
    """
    request = request_from(folder=repo or Path.cwd(), **with_saved(**asked))
    core = Client()
    project = ready_project(core, repo, trust, has_checks=request.checks is not None)
    request = with_issue(core, project, request, asked["issue"])
    after = core.call(api.events.last_seq())
    run = core.call(api.new_run.start(project, request))
    wait_and_exit(core, run, after, detach, as_json)


@commands.command("race")
@click.option(
    "--author", "authors", multiple=True, metavar="BACKEND[:MODEL]", help="Give two or more."
)
@_run_options
def race_command(
    authors: Sequence[str],
    repo: Path | None,
    trust: bool,
    detach: bool,
    as_json: bool,
    **asked: Any,
) -> None:
    """Give one task to several backends at once, and compare what they make."""
    request = request_from(folder=repo or Path.cwd(), **with_saved(**asked))
    core = Client()
    project = ready_project(core, repo, trust, has_checks=request.checks is not None)
    request = with_issue(core, project, request, asked["issue"])
    after = core.call(api.events.last_seq())
    runs = core.call(api.new_run.race(project, request, authors))
    runs = runs if detach else wait_for_outcomes(core, runs, after)
    if as_json:
        print_json(core.call(api.runs.as_json(runs)))
    else:
        headers = ("Run", "Author", "Status", "Checks", "Size", "Time", "Cost")
        rows = [
            (
                *(run.name, run.author, run.status, checks_summary(run), size(run) or None),
                duration(run.work_seconds) if run.work_seconds else None,
                core.call(api.runs.snapshot(run.id)).cost.label(),
            )
            for run in runs
        ]
        print_table(headers, rows, "")
    sys.exit(0 if detach or any(run.status in DONE for run in runs) else 1)


@commands.command("resume")
@click.argument("run_id", metavar="ID")
@budget_option
@click.option("--trust", is_flag=True, help="Trust a set-up command that has changed since.")
@detach_option
@json_option
def resume_command(
    run_id: str, budget_usd: float | None, trust: bool, detach: bool, as_json: bool
) -> None:
    """Go on with an unfinished, cancelled, failed or waiting run.

    A run that stopped at its set-up or its checks gets those that your settings have now.
    """
    core = Client()
    after = core.call(api.events.last_seq())
    try:
        run = core.call(api.runs.resume(run_id, budget_usd))
    except UntrustedError as error:
        ready_project(core, error.file.parent, trust)
        run = core.call(api.runs.resume(run_id, budget_usd))
    wait_and_exit(core, run, after, detach, as_json)


@commands.command("allow")
@click.argument("run_id", metavar="ID")
@detach_option
@json_option
def allow_command(run_id: str, detach: bool, as_json: bool) -> None:
    """Allow this project what the sandbox refused a run's set-up or check, and go on."""
    core = Client()
    after = core.call(api.events.last_seq())
    run = core.call(api.runs.allow(run_id))
    if run.status in COMMITTED and not detach:
        for problem in wait_in_terminal(core, [run], after, follow=False).values():
            raise problem
    wait_and_exit(core, run, after, detach, as_json)


@commands.command("reply")
@click.argument("run_id", metavar="ID")
@click.argument("text", default="")
@click.option("--agree", is_flag=True, help="Agree to the plan, so that the author may edit.")
@model_options
@attach_option
@detach_option
@json_option
def reply_command(
    run_id: str,
    text: str,
    agree: bool,
    model: str | None,
    effort: str | None,
    attachments: Sequence[Path],
    detach: bool,
    as_json: bool,
) -> None:
    """Write to a run's author, in the same session. With - as TEXT, it is read from stdin."""
    text = text_argument(text, "reply")
    core = Client()
    after = core.call(api.events.last_seq())
    if agree and attachments:
        raise BadInputError("Attach files in a reply of their own, then agree.")
    if agree:
        run = core.call(api.runs.agree(run_id, text, model, effort))
    else:
        run = core.call(api.runs.reply(run_id, text, attachments, model, effort))
    wait_and_exit(core, run, after, detach, as_json)


def with_saved(saved: str | None, prompt: str | None, **asked: Any) -> dict[str, Any]:
    """An option that is given wins over a saved one."""
    if saved is None:
        return asked | {"prompt": prompt}
    found = Client().call(api.prompts.get(saved))
    kept = found.options.model_dump(exclude_defaults=True)
    if asked.get("author") not in (None, found.options.author) or "author" not in asked:
        # One backend's model means nothing to another.
        kept = {key: kept[key] for key in kept.keys() - {"author", "model", "effort"}}
    text = "\n\n".join(filter(None, (found.text, text_argument(prompt or "", "prompt"))))
    return asked | {key: asked.get(key) or value for key, value in kept.items()} | {"prompt": text}


def request_from(
    prompt: str | None, checks: Sequence[str], issue: str | None = None, **asked: Any
) -> Request:
    """With an `issue`, the prompt has only the user's words until `with_issue` adds the rest."""
    if prompt is None and issue is None:
        raise click.UsageError("Missing argument 'PROMPT'.")
    prompt = text_argument(prompt or "", "prompt")
    if issue is None:
        check_prompt(prompt)
    opens, fix, draft = (asked.pop(name, False) for name in ("pull_request", "fix", "draft"))
    if opens or fix or draft:
        asked["pull_request"] = PullOptions(draft=draft, fix=fix, merge=asked.get("merge", False))
    return Request(prompt, checks=checks_from(checks) if checks else None, **asked)


def text_argument(argument: str, what: str) -> str:
    if argument != "-":
        return argument
    raw = sys.stdin.buffer.read(PROMPT_LIMIT + 1)
    if len(raw) > PROMPT_LIMIT:
        check_prompt(" " * len(raw), what)
    try:
        return decode_text(raw)
    except UnicodeDecodeError:
        raise BadInputError(f"The {what} on stdin is not UTF-8 text.") from None
