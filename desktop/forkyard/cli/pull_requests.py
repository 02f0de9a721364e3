"""A run's pull request, from its opening to its merge, and the review of someone else's."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from forkyard import api
from forkyard.api.client import Client
from forkyard.api.pull_requests import Draft, View
from forkyard.api.values.events import Topic
from forkyard.api.values.runs import Request, checks_from
from forkyard.cli.common import (
    confirmed,
    detach_option,
    is_interactive,
    json_option,
    print_json,
    project_at,
    repo_option,
    say,
)
from forkyard.cli.merge import ignore_edits_option, message_option
from forkyard.cli.outcome import print_run, wait_and_exit, wait_for_outcome
from forkyard.cli.projects import ready_project
from forkyard.cli.runs import run_argument
from forkyard.cli.start import budget_option, text_argument
from forkyard.system.errors import ForkyardError, Remedy
from forkyard.system.text import listing

commands = click.Group()


@commands.command("pull-request")
@run_argument
@click.option("--branch", help="The name to push under.")
@click.option("--remote", help="By default, where `git push` would send the target.")
@click.option("--with-unpushed", is_flag=True, help="Send your unpushed commits below it along.")
@click.option("--draft/--ready", default=None, help="Make it a draft, or ready for review.")
@click.option(
    "--fix/--no-fix", default=None, help="Give jobs, conflicts and comments to the author."
)
@click.option("--merge/--no-merge", default=None, help="Merge it once the forge allows that.")
@message_option
@ignore_edits_option
@json_option
def pull_request_command(run_id: str, as_json: bool, **asked: Any) -> None:
    """Push a run's commit, open a pull request and follow it. Again: push, or change options."""
    core = Client()
    try:
        pushed = core.call(api.merges.pull_request(run_id, **asked))
    except ForkyardError as error:
        may_ask = Remedy.PUSH_THOSE_TOO in error.remedies and is_interactive()
        if not (may_ask and confirmed(f"{error}\nPush those commits too?")):
            raise
        asked["with_unpushed"] = True
        pushed = core.call(api.merges.pull_request(run_id, **asked))
    if pushed.note:
        say(pushed.note, err=True)
    if as_json:
        print_json(vars(pushed))
        return
    say(pushed.push_text)
    if pushed.also_pushed:
        say(f"These unpushed commits went along: {listing(pushed.also_pushed)}.", err=True)
    if pushed.gh_problem:
        say(f"gh did not open the pull request: {pushed.gh_problem}", err=True)
    if pushed.url:
        say(f"{'Pull request' if pushed.created else 'Open the pull request at'}: {pushed.url}")


@commands.group("pull-requests")
def group() -> None:
    """Read a run's open pull request, answer its comments, or merge it."""


@group.command("show")
@run_argument
@json_option
def show_command(run_id: str, as_json: bool) -> None:
    """Its jobs, conflicts, reviews and comments, as they were last read."""
    found = Client().call(api.pull_requests.view(run_id))
    pull = found.pull
    if pull.theirs and found.draft and not as_json:
        _print_draft(found.draft, pull.theirs.number)
    elif not found.run.pull_state:
        raise ForkyardError("The run has no pull request.")
    elif as_json:
        jobs = [job.model_dump(exclude={"job"}) for job in pull.seen.jobs] if pull.seen else []
        comments = [_as_json(each.topic, each.waits) for each in found.topics]
        conflicts = pull.seen.conflicts if pull.seen else ()
        print_json({"jobs": jobs, "conflicts": conflicts, "comments": comments})
    else:
        _print(found)


@group.command("log")
@run_argument
@click.argument("job")
def log_command(run_id: str, job: str) -> None:
    """The end of a CI job's log."""
    if (log := Client().call(api.pull_requests.job_log(run_id, job))) is None:
        raise ForkyardError("The forge has no log of that job. `pull-requests show` has its link.")
    say(log)


@group.command("send")
@run_argument
@click.argument("keys", metavar="[COMMENT|JOB]...", nargs=-1)
@detach_option
@json_option
def send_command(run_id: str, keys: Sequence[str], detach: bool, as_json: bool) -> None:
    """Give comments or failed jobs to the author; by default, all that wait."""
    core = Client()
    after = core.call(api.events.last_seq())
    run = core.call(api.pull_requests.send_to_author(run_id, keys))
    wait_and_exit(core, run, after, detach, as_json)


@group.command("answer")
@run_argument
@click.argument("comment")
@click.argument("text", required=False)
def answer_command(run_id: str, comment: str, text: str | None) -> None:
    """Answer a comment. With no TEXT, only note that it needs no answer."""
    if text is None:
        Client().call(api.pull_requests.dismiss(run_id, comment))
    else:
        Client().call(api.pull_requests.answer(run_id, comment, text_argument(text, "answer")))
        say("The answer is stored, and is posted as soon as the forge can be reached.")


@group.command("merge")
@run_argument
def merge_command(run_id: str) -> None:
    """Merge it on the forge now, at the head that passed the gate."""
    Client().call(api.pull_requests.merge_now(run_id))
    say("The forge took the merge.")


@commands.command("review")
@click.argument("number", type=click.IntRange(1, 2**31))
@repo_option
@click.option("--reviewer", metavar="BACKEND", help='Who reviews; "me" leaves it to you.')
@click.option("--reviewer-model", help="The reviewer's model.")
@click.option(
    "--check",
    "checks",
    multiple=True,
    metavar="CMD",
    help="A check to run instead of those in the settings. Repeat for more.",
)
@click.option("--host", help="Work on this container host from the settings.")
@click.option("--trust", is_flag=True, help="Trust the commands in .forkyard.toml.")
@click.option(
    "--send",
    type=click.Choice(["comment", "approve", "request-changes"]),
    help="Post the last review of it, and start none.",
)
@click.option("-m", "--message", help="With --send: post this text alone instead.")
@budget_option
@detach_option
@json_option
def review_command(
    number: int,
    repo: Path | None,
    checks: Sequence[str],
    trust: bool,
    send: str | None,
    message: str | None,
    detach: bool,
    as_json: bool,
    **asked: Any,
) -> None:
    """Check and review someone else's pull request, in a sandbox. Only --send posts anything."""
    core = Client()
    if send:
        run = core.call(api.pull_requests.review_of(project_at(core, repo), number))
        draft = core.call(api.pull_requests.draft(run.id)) if message is None else Draft(message)
        is_new = core.call(api.pull_requests.send_review(run.id, _VERDICTS[send], draft))
        say(
            f"Sent the review of #{number}." if is_new else "That review is there already.",
            err=as_json,
        )
        if as_json:
            print_run(core, run.id, as_json)
        return
    if message is not None:
        raise click.UsageError("--message goes with --send.")
    request = Request("", checks=checks_from(checks) if checks else None, **asked)
    project = ready_project(core, repo, trust, has_checks=bool(checks))
    after = core.call(api.events.last_seq())
    run = core.call(api.pull_requests.start_review(project, number, request))
    run = print_run(core, (run if detach else wait_for_outcome(core, run, after)).id, as_json)
    if not (detach or as_json) and run.tree:
        say("")
        _print_draft(core.call(api.pull_requests.draft(run.id)), number)
    sys.exit(0 if detach or run.is_committed else 1)


_VERDICTS: dict[str, Any] = {
    "comment": "commented",
    "approve": "approved",
    "request-changes": "changes-requested",
}


def _print_draft(draft: Draft, number: int) -> None:
    say("\n".join([draft.text, *(f"{n.path}:{n.line} {n.text}" for n in draft.lines)]))
    say(f"\nTo post that: forkyard review {number} --send {'|'.join(_VERDICTS)}", err=True)


def _print(found: View) -> None:
    pull, stands = found.pull, found.pull.stands
    say(f"{found.run.pull_words}  {pull.opened.url if pull.opened else ''}".strip())
    if stands and stands.detail:
        say(stands.detail)
    for job in pull.seen.jobs if pull.seen else ():
        say(f"{job.state:9}{job.name}  {job.url or ''}".rstrip())
    for name in found.missing:
        say(f"{'awaited':9}{'any job' if name == '*' else name}")
    for each in found.topics:
        topic, waits = each.topic, "waits" if each.waits else ""
        say(
            "\n"
            + " · ".join(filter(None, (topic.id, topic.place, topic.verdict, each.state, waits)))
        )
        say("  " + f"{topic.remarks[0].author}: {chr(10).join(each.texts)}".replace("\n", "\n  "))


def _as_json(topic: Topic, waits: bool) -> dict[str, object]:
    keys = {"id", "kind", "verdict", "path", "line", "is_resolved"}
    remarks = [r.model_dump(include={"author", "text", "url", "is_trusted"}) for r in topic.remarks]
    return {**topic.model_dump(include=keys), "waits": waits, "remarks": remarks}
