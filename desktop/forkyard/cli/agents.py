"""Commands about agents: their states, answers, pauses and rules, and the ledger."""

import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import click

from forkyard import api
from forkyard.api.client import Client
from forkyard.api.values.agents import Answer, OpenAsk, revealed, setup_lines
from forkyard.api.values.events import ExportedEvent, json_line
from forkyard.cli.common import (
    json_option,
    only_repo_option,
    print_json,
    repo_option,
    say,
    scope_of,
)
from forkyard.cli.tables import print_table
from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.system.text import duration, first_line, iso_time, plural

commands = click.Group()

OFFLINE_SHOWN = 20


def _ticked() -> closing[Client]:
    core = Client()
    core.call(api.agents.tick_presence())
    return closing(core)


@commands.command("agents")
@only_repo_option
@click.option("--all", "everyone", is_flag=True, help="List every offline agent too.")
@click.option("--connect", is_flag=True, help="Show how to connect your own terminal agent.")
@json_option
def agents_command(repo: Path | None, everyone: bool, connect: bool, as_json: bool) -> None:
    """List agents and their states. Those that need you come first."""
    if connect:
        lines = setup_lines()
        return print_json(lines) if as_json else say("\n".join(lines.values()))
    limit = None if everyone or as_json or repo else OFFLINE_SHOWN + 1
    with _ticked() as core:
        project_id = scope_of(core, repo)
        present, offline = core.call(api.agents.listed(limit))
    if project_id:
        present = [agent for agent in present if agent.project_id == project_id]
        offline = [agent for agent in offline if agent.project_id == project_id]
    if as_json:
        return print_json([agent.as_json() for agent in present + offline])
    hidden = not everyone and len(offline) > OFFLINE_SHOWN
    rows = [
        (
            agent.name,
            agent.state,
            duration(int(time.time() - agent.since)),
            agent.backend,
            None if agent.fill_percent is None else f"{agent.fill_percent:.0f}%",
            agent.status and first_line(agent.status.text or agent.status.state),
        )
        for agent in present + (offline[:OFFLINE_SHOWN] if hidden else offline)
    ]
    empty = "No agents yet. Start a run, or see `forkyard agents --connect`."
    print_table(("Agent", "State", "For", "Backend", "Context", "Status"), rows, empty)
    if hidden:
        say("More are offline: add --all.")
    for agent in present:
        for ask in agent.asks:
            say(_describe(ask))
    return None


def _describe(ask: OpenAsk) -> str:
    lines = [*revealed(ask.detail).splitlines()]
    lines += [f"{number}. {revealed(option)}" for number, option in enumerate(ask.options, 1)]
    lines += map(revealed, ask.remarks)
    replies = "allow|run|always|deny" if ask.offers_always else "allow|deny"
    hint = f"forkyard answer {ask.id} {'TEXT' if ask.kind == 'question' else replies}"
    return "\n".join([f"\n{ask.agent} {ask.wish}:", *(f"    {line}" for line in lines), hint])


@commands.command("answer")
@click.argument("who")
@click.argument("reply")
@click.option("--message", is_flag=True, help="Send REPLY as a message, for the agent's `wait`.")
@click.option("--prefix", help="With always or run: allow every command that starts so.")
@click.option("--reason", default="", help="With deny: tell the agent why.")
def answer_command(who: str, reply: str, message: bool, prefix: str | None, reason: str) -> None:
    """Answer an agent. WHO is a request's id, an agent or a run.

    REPLY is allow, run (allow for this run), always or deny for a permission; for a question, an
    option's number or text.
    """
    with _ticked() as core:
        asked = [ask for ask in core.call(api.agents.asks()) if ask.id == who and not message]
        agents = [] if asked else core.call(api.agents.find(who))
        if message:
            core.call(api.agents.message(agents[0].name, reply))
            return say(f"{agents[0].name} gets it from its current or next `wait` call.")
        asked += [ask for agent in agents for ask in agent.asks]
        if not asked:
            raise ForkyardError(f"{who} is not asking anything. To message it, add --message.")
        if len(asked) > 1:
            raise BadInputError(
                f"{who} has {len(asked)} requests. Give the id of one: see `forkyard agents`."
            )
        [ask] = asked
        answer = _answer_from(ask, reply)
        if prefix is not None and answer.decision not in ("always", "run"):
            raise BadInputError("--prefix goes with always or run.")
        if reason and answer.decision != "deny":
            raise BadInputError("--reason goes with deny.")
        core.call(
            api.agents.answer(ask.id, replace(answer, text=reason or answer.text, prefix=prefix))
        )
    words = {"allow": "Allowed", "always": "Allowed, and saved as a rule", "deny": "Denied"}
    words["run"] = "Allowed for this run"
    return say(f"{words.get(answer.decision, 'Answered')}: {first_line(revealed(ask.detail))}")


def _answer_from(ask: OpenAsk, reply: str) -> Answer:
    if ask.kind == "permission":
        for decision in ("allow", "run", "always", "deny"):
            if reply.lower() == decision:
                return Answer(decision)
    numbered = {str(number): option for number, option in enumerate(ask.options, 1)}
    return Answer("text", reply if reply in ask.options else numbered.get(reply, reply))


@commands.command("pause")
@click.argument("who", required=False)
@click.option("--all", "everyone", is_flag=True, help="Every agent, and those that start later.")
def pause_command(who: str | None, everyone: bool) -> None:
    """Interrupt an agent or a run's agents. `continue` goes on in the same session."""
    with _ticked() as core:
        for agent in _chosen(core, who, everyone):
            core.call(api.agents.pause(agent))
            say(f"Paused {agent or 'all agents'}.")


@commands.command("continue")
@click.argument("who", required=False)
@click.option("--all", "everyone", is_flag=True, help="Every agent.")
def continue_command(who: str | None, everyone: bool) -> None:
    """Let a paused agent, or a run's agents, go on."""
    with _ticked() as core:
        for agent in _chosen(core, who, everyone):
            core.call(api.agents.unpause(agent))
            say(f"{agent or 'Every agent'} may go on.")


def _chosen(core: Client, who: str | None, everyone: bool) -> list[str | None]:
    if (who is None) != everyone:
        raise BadInputError("Name an agent or a run, or give --all.")
    if who is None:
        return [None]
    return [agent.name for agent in core.call(api.agents.find(who))]


@commands.command("rules")
@repo_option
@click.option("--revoke", "revoked", metavar="ID", help="Delete this rule: agents ask again.")
@click.option("--edit", "edited", nargs=2, metavar="ID PREFIX", help="Make a rule this prefix.")
@json_option
def rules_command(
    repo: Path | None, revoked: str | None, edited: tuple[str, str] | None, as_json: bool
) -> None:
    """List what "Always" has allowed, in every project or with -C in one."""
    with _ticked() as core:
        if revoked is not None:
            found = [core.call(api.agents.revoke(revoked))]
        elif edited:
            found = [core.call(api.agents.edit_rule(*edited, is_prefix=True))]
        else:
            project_id = scope_of(core, repo)
            found = [rule for rule, _ in core.call(api.agents.rules(project_id))]
    if as_json:
        print_json([rule.as_json() for rule in found])
    elif revoked:
        say(f"Revoked: {first_line(revealed(found[0].detail))}")
    else:
        rows = [
            (rule.id, rule.run_id or rule.project_id, rule.tool, rule.one_line()) for rule in found
        ]
        empty = 'No rules. Answering a request with "always" saves one.'
        print_table(("Id", "Project or run", "Tool", "Allows"), rows, empty)


@commands.command("ledger")
@click.option("--kind", default="", help="A kind or the start of one, such as agent.")
@click.option("--agent", default="", help="Only this agent's events.")
@click.option("--run", "run_id", metavar="ID", help="Only this run's, with its agents and fork.")
@click.option("--last", type=click.IntRange(1, 10_000), default=50, help="How many to list (50).")
@click.option(
    "--export",
    "target",
    type=click.Path(path_type=Path, allow_dash=True),
    metavar="FILE",
    help="Write every match as JSON Lines; - is stdout.",
)
@json_option
def ledger_command(
    kind: str, agent: str, run_id: str | None, last: int, target: Path | None, as_json: bool
) -> None:
    """List the latest events, oldest first, or export them."""
    with _ticked() as core:
        run_id = "" if run_id is None else core.call(api.runs.get(run_id)).id
        wanted = api.events.Choice(kind, agent, run_id)
        entries = [] if target else core.call(api.events.page(wanted, None, last))[::-1]
        if target == Path("-"):
            after, end = 0, core.call(api.events.last_seq()) + 1
            while page := core.call(api.events.page_between(wanted, after, end)):
                sys.stdout.writelines(json_line(entry) + "\n" for entry in page)
                after = page[-1].seq
        elif target:
            count = core.call(api.events.export(wanted, target))
            done = f"Exported {plural(count, 'event')} to {target}."
            print_json({"events": count, "path": str(target)}) if as_json else say(done)
        elif as_json:
            print_json([entry.as_json() for entry in entries])
        else:
            headers = ("Seq", "Time", "Kind", "Actor", "Subject", "Payload")
            print_table(headers, map(_row, entries), "No events match.")


def _row(entry: ExportedEvent) -> tuple[object, ...]:
    payload = f"! {entry.problem}" if entry.problem else first_line(entry.payload, 80)
    at = entry.at and iso_time(entry.at)
    return entry.seq, at, entry.kind, entry.actor, entry.subject, payload
