"""The command that takes a run back to an earlier message."""

import click

from forkyard import api
from forkyard.api.client import Client
from forkyard.api.rewinds import Message
from forkyard.cli.common import detach_option, json_option, print_json, say
from forkyard.cli.outcome import wait_and_exit
from forkyard.cli.start import model_options, text_argument
from forkyard.system.errors import BadInputError
from forkyard.system.text import first_line, iso_time, plural

commands = click.Group()


@commands.command("rewind")
@click.argument("run_id", metavar="ID")
@click.argument("number", metavar="[N]", type=int, required=False)
@click.argument("text", required=False)
@click.option("--return-to", "version", type=int, metavar="VERSION", help="A dropped version.")
@model_options
@detach_option
@json_option
def rewind_command(
    run_id: str,
    number: int | None,
    text: str | None,
    version: int | None,
    model: str | None,
    effort: str | None,
    detach: bool,
    as_json: bool,
) -> None:
    """Take a run's files and conversation back to your Nth message, and send TEXT in its place.

    The task is the first. Without TEXT the message is sent again, and with - it is read from
    stdin. What is dropped is kept. Without N, this lists your messages and the dropped versions.
    """
    if number is None and (model, effort) != (None, None):
        raise BadInputError("--model and --effort go with a message's number.")
    if number is not None and version is not None:
        raise BadInputError("Give a message's number or --return-to, not both.")
    core = Client()
    after = core.call(api.events.last_seq())
    if version is not None:
        run = core.call(api.rewinds.return_to(run_id, version))
    elif number is None:
        _list(core, run_id, as_json)
        return
    else:
        messages = core.call(api.rewinds.messages(run_id))
        if not 1 <= number <= len(messages):
            sent = plural(len(messages), "message")
            raise BadInputError(f"There is no message {number}: you sent this run {sent}.")
        text = None if text is None else text_argument(text, "message")
        run = core.call(api.rewinds.rewind(run_id, messages[number - 1].seq, text, model, effort))
    wait_and_exit(core, run, after, detach, as_json)


def _list(core: Client, run_id: str, as_json: bool) -> None:
    messages = core.call(api.rewinds.messages(run_id))
    versions = core.call(api.rewinds.dropped(run_id))
    if as_json:
        dropped = [
            {
                "version": each.number,
                "at": iso_time(each.dropped_at),
                "status": each.status,
                "messages": _as_json(each.messages),
            }
            for each in versions
        ]
        print_json({"messages": _as_json(messages), "dropped": dropped})
        return
    say(f"Your messages:\n{_as_text(messages)}")
    for each in versions:
        say(f"\nVersion {each.number}, {each.status}, dropped at {iso_time(each.dropped_at)}:")
        say(_as_text(each.messages))
    if versions:
        say(f"\nTo bring one back: forkyard rewind {run_id} --return-to VERSION")


def _as_json(messages: list[Message]) -> list[dict[str, object]]:
    return [{"n": n, "at": iso_time(m.at), "text": m.text} for n, m in enumerate(messages, 1)]


def _as_text(messages: list[Message]) -> str:
    return "\n".join(f"{n:>3}  {first_line(m.text)}" for n, m in enumerate(messages, 1))
