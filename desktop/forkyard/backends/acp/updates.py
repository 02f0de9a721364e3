"""Turns an ACP session's updates about messages and tools into events."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from forkyard.backends.common.clipping import clipped
from forkyard.backends.common.progress import patch_between, planned
from forkyard.backends.common.reads import inside, shell_reads, shown_path
from forkyard.backends.common.wire import Json
from forkyard.backends.events import AgentEvent, Said, ToolFinished, ToolKind, ToolStarted

_KINDS: dict[str, tuple[str, ToolKind]] = {
    "read": ("Read", "read"),
    "edit": ("Edit", "edit"),
    "delete": ("Delete", "edit"),
    "move": ("Move", "edit"),
    "execute": ("Shell", "command"),
    "search": ("Search", "search"),
    "fetch": ("Fetch", "other"),
}


@dataclass
class Call:
    """A tool call, whose parts arrive over several updates."""

    id: str
    cwd: str
    parts: dict[str, Any] = field(default_factory=dict)
    first_title: str = ""
    announced: bool = False
    denied: bool = False

    @property
    def known(self) -> Json:
        return Json(self.parts)

    @property
    def kind(self) -> ToolKind:
        if self.known["rawInput"]["subagent_type"]:
            return "subagent"
        return _KINDS.get(self.known["kind"].text, ("", "other"))[1]

    @property
    def name(self) -> str:
        return _KINDS.get(self.known["kind"].text, (self.known["title"].text[:200] or "Tool",))[0]

    @property
    def paths(self) -> list[str]:
        places = (*self.known["locations"], *self.known["content"])
        return list(dict.fromkeys(filter(None, (place["path"].text for place in places))))

    @property
    def subject(self) -> str:
        arguments, title = self.known["rawInput"], self.known["title"].text
        if self.kind == "command":
            return arguments["command"].text or title
        if self.kind in ("read", "edit") and self.paths:
            return ", ".join(shown_path(self.cwd, path) for path in self.paths)
        return arguments["pattern"].text or (arguments.source if arguments else title)

    @property
    def patch(self) -> str:
        given = self.known["rawInput"]
        parts = [part for part in self.known["content"] if part["type"].text == "diff"]
        pairs = [(part["oldText"].text, part["newText"].text) for part in parts]
        pairs = pairs or [
            (given["oldString"].text, given["newString"].text or given["content"].text)
        ]
        return "\n".join(patch_between(*pair) for pair in pairs) if self.kind == "edit" else ""

    @property
    def is_todo_list(self) -> bool:
        names = (self.id.partition("__")[0], self.first_title)
        return self.kind == "other" and not {"write_todos", "todowrite"}.isdisjoint(names)

    @property
    def reads(self) -> tuple[str, ...]:
        if self.kind == "command":
            return shell_reads(self.cwd, self.subject)
        return inside(self.cwd, self.paths) if self.kind == "read" else ()


class Updates:
    def __init__(self, cwd: str) -> None:
        self._cwd = cwd
        self._calls: dict[str, Call] = {}
        self.begin_turn()

    def begin_turn(self) -> None:
        self._calls.clear()
        self._message = uuid.uuid4().hex
        self.ended_on_denial = False

    def read(self, update: Json) -> Iterator[AgentEvent]:
        match update["sessionUpdate"].text:
            case "agent_message_chunk" if text := update["content"]["text"].text:
                if update["_meta"]["reset"]:  # Gemini starts a broken reply afresh.
                    self._message = uuid.uuid4().hex
                self.ended_on_denial = False
                yield Said(update["messageId"].text or self._message, text)
            case "plan":
                yield planned(update["entries"])
            case "tool_call" | "tool_call_update" if self.call(update).is_todo_list:
                if update["rawInput"]["todos"]:
                    yield planned(update["rawInput"]["todos"])
            case "tool_call" | "tool_call_update":
                call = self.call(update)
                status = call.known["status"].text
                # While it is pending, opencode has not sent the arguments yet.
                if status not in ("", "pending"):
                    yield from self.announce(call)
                if status in ("completed", "failed"):
                    del self._calls[call.id]
                    self.ended_on_denial = call.denied
                    texts = (part["content"]["text"].text for part in call.known["content"])
                    output = "\n".join(filter(None, texts))
                    failed = status == "failed" or bool(update["rawOutput"]["metadata"]["exit"])
                    yield ToolFinished(call.id, output, failed or call.denied, call.denied)

    def call(self, update: Json) -> Call:
        key = update["toolCallId"].text
        call = self._calls.setdefault(key, Call(key, self._cwd, first_title=update["title"].text))
        call.parts |= {name: value for name, value in update.fields.items() if value}
        self._message = uuid.uuid4().hex
        return call

    def announce(self, call: Call) -> Iterator[ToolStarted]:
        if not (call.announced or call.is_todo_list):
            call.announced = True
            subject = clipped(call.subject)
            yield ToolStarted(call.id, call.name, call.kind, subject, call.reads, patch=call.patch)
