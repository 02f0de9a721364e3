"""An event as a sentence. A pure rule.

A kind needs no line here: its name and its fields give a sentence, with ids left out.
"""

import json
import re
from contextlib import suppress
from typing import Any

from forkyard.system.text import duration, first_line, listing

_LONGEST_PAYLOAD = 200_000
_MOST_DETAILS = 3
_NOUNS = {"seat": "conversation", "ostraka": "run"}
_ID_FIELD = re.compile(
    r"(.*_)?(ids?|trees?|commit|session|run|project|worker|process|pid|seq|key|digest|call|request"
    r"|log|order|position|at|ns|recipe|version|holder|successor|for|before|after)"
)
_ID = re.compile(r"[0-9a-f]{12}|[0-9A-HJKMNP-TV-Z]{26}|[0-9a-f]{8}-[0-9a-f]{4}-")
# `who` did it, and `agent` is whose event it is. With a field empty, the general rule holds.
_SENTENCES = {
    "agent.answered": "{who} answered a request: {decision}",
    "agent.asked": "{agent} asked to use {tool}: {detail}",
    "agent.message": "{who} wrote: {text}",
    "agent.presence": "{agent} is {state}",
    "agent.session_ended": "{agent} ended its session",
    "agent.session_started": "{agent} began a session",
    "agent.status": "{agent} reported: {text}",
    "fork.byproducts_noted": "{who} noted what tools had left in the fork",
    "fork.created": "{who} made the fork, on {branch}",
    "fork.frozen": "{who} saved the fork's files",
    "fork.merged": "The fork was merged into {merged_into}",
    "goal.created": "{who} set the goal",
    "goal.seen": "You looked at the goal",
    "goal.state_changed": "The goal is {state}",
    "project.added": "{who} opened the project at {path}",
    "run.author_reported": "The author reported: {text}",
    "run.check_finished": "The check {name} ended with exit status {exit_code}, after {seconds}",
    "run.check_started": "The check {name} began: {cmd}",
    "run.claimed": "A worker took up the run",
    "run.comment_added": "{who} commented on {path}: {text}",
    "run.committed": "{who} committed the change",
    "run.created": "{who} started the run",
    "run.ended": "The run ended as {status}",
    "run.forked": "The run got its fork",
    "run.frozen": "The change stands at +{added} −{removed} lines",
    "run.merge_queued": "The run joined the merge queue of {target}",
    "run.merged": "The change was merged into {target}",
    "run.pull_opened": "The pull request #{number} was opened",
    "run.pull_post_asked": "{who} wrote an answer: {text}",
    "run.pull_round_began": "The pull request sent the run back: {subject}",
    "run.pull_seen": "The pull request was read, and is {state}",
    "run.pull_stands": "The pull request stands at {words}",
    "run.pull_topics_seen": "The pull request's comments changed",
    "run.reviewed": "The review's verdict is {decision}",
    "run.seen": "You looked at the run",
    "run.step": "The {step} step began",
    "run.tree_seen": "You looked at the diff",
    "seat.filled": "{agent} has {tokens} tokens in its context",
    "seat.occupied": "{agent} is {backend}",
    "seat.opened": "{agent} will be {backend}",
    "seat.prompt": "{agent} was told: {text}",
    "seat.prompts_delivered": "{agent} read its message",
    "seat.prompts_sent": "{agent} was handed its message",
    "seat.said": "{agent} said: {text}",
    "seat.tool_finished": "{agent} got a tool's result",
    "seat.tool_started": "{agent} used {name}: {summary}",
    "seat.turn_ended": "{agent} ended its turn",
    "usage.recorded": "{agent} made a request to {model}",
}


def sentence(kind: str, payload: str, who: str, agent: str) -> str:
    fields: dict[str, Any] = json.loads(payload) if len(payload) <= _LONGEST_PAYLOAD else {}
    words = {name: said for name, value in fields.items() if (said := _in_words(name, value))}
    with suppress(KeyError):
        return _SENTENCES[kind].format_map(words | {"who": who, "agent": agent})
    details = [
        words[name] if isinstance(value, str | bool) else f"{_label(name)} {words[name]}"
        for name, value in fields.items()
        if name in words and not _ID_FIELD.fullmatch(name) and not _is_id(value)
    ]
    return ": ".join(filter(None, (_heading(kind), ", ".join(details[:_MOST_DETAILS]))))


def _heading(kind: str) -> str:
    """For run.check_finished, "Check finished". A name of one word gets its family's noun."""
    family, _, name = kind.replace(".pull_", ".pull_request_").partition(".")
    return _spaced(name if "_" in name else f"{_NOUNS.get(family, family)} {name}").capitalize()


def _in_words(name: str, value: object) -> str:
    match value:
        case bool():
            return _spaced(name.removeprefix("is_")) if value else ""
        case int() | float() if name.endswith("seconds"):
            return duration(value)
        case int():
            return str(value) if name in ("port", "number") else f"{value:,}"
        case float():
            return f"{value:,.2f}"
        case str():
            return first_line(value, 200)
        case list() if all(isinstance(each, str) for each in value):
            return listing([first_line(each, 60) for each in value], 3)
    return ""


def _is_id(value: object) -> bool:
    """A sentence that only mentions an id is still worth reading."""
    first = value[0] if isinstance(value, list) else value
    return isinstance(first, str) and " " not in first and bool(_ID.search(first[:500]))


def _label(name: str) -> str:
    return "in" if name == "seconds" else _spaced(name)


def _spaced(name: str) -> str:
    return name.replace("_", " ").strip()
