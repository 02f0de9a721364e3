"""Turns Claude Code's stream into events."""

import re
from collections.abc import Iterator
from typing import Any

from forkyard.backends.claude.meter import Meter
from forkyard.backends.common.clipping import clipped
from forkyard.backends.common.progress import patch_between, planned
from forkyard.backends.common.reads import inside, shell_reads, shown_path
from forkyard.backends.common.wire import Json
from forkyard.backends.events import (
    AgentEvent,
    Compacted,
    FailureKind,
    Filled,
    LimitsReported,
    LimitWindow,
    Notice,
    Planned,
    Said,
    SessionStarted,
    ToolFinished,
    ToolKind,
    ToolStarted,
    Used,
)
from forkyard.backends.failures import TurnFailedError
from forkyard.system.model_names import model_of_window

# Each tool's kind, and the argument that says what it works on.
_TOOLS: dict[str, tuple[ToolKind, str]] = {
    "Read": ("read", "file_path"),
    **dict.fromkeys(("Write", "Edit", "MultiEdit"), ("edit", "file_path")),
    "NotebookEdit": ("edit", "notebook_path"),
    **dict.fromkeys(("Bash", "PowerShell"), ("command", "command")),
    **dict.fromkeys(("Grep", "Glob"), ("search", "pattern")),
    **dict.fromkeys(("Task", "Agent"), ("subagent", "description")),
    "WebFetch": ("other", "url"),
    "WebSearch": ("other", "query"),
}
_WINDOWS = {"five_hour": 300, "seven_day": 10_080}
_TODO_TOOLS = ("TodoWrite", "TaskCreate", "TaskUpdate", "TaskList", "TaskGet")
_LONGEST_FOLDER = 200  # Past it, Claude adds a hash to the name of the transcripts' folder.


def describe(cwd: str, tool: str, arguments: Json) -> tuple[ToolKind, str]:
    kind, key = _TOOLS.get(tool, ("other", ""))
    subject = arguments[key].text or arguments.source
    return kind, shown_path(cwd, subject) if kind in ("read", "edit") else subject


def offered_commands(started: Json) -> dict[str, str]:
    """Skills and custom commands. Its own, such as /login and /clear, are for its terminal."""
    offered = (each for each in started["commands"] if not each["builtin"] or each["isSkill"])
    return {each["name"].text: each["description"].text for each in offered}


def _patch(arguments: Json) -> str:
    edits = list(arguments["edits"]) or [arguments]
    return "\n".join(
        patch_between(e["old_string"].text, e["new_string"].text or e["content"].text)
        for e in edits
    )


def _limits(info: Json) -> Iterator[LimitsReported]:
    windows = {name: info["unifiedWindows"][name] for name in info["unifiedWindows"].fields}
    if info["rateLimitType"]:
        windows.setdefault(info["rateLimitType"].text, info)
    found = []
    for name, window in windows.items():
        minutes = next((n for start, n in _WINDOWS.items() if name.startswith(start)), None)
        share = window["utilization"].amount
        percent = None if share is None else round(share * 100, 1)
        found.append(LimitWindow(name, minutes, percent, window["resetsAt"].amount))
    if found:
        yield LimitsReported(found)


class ClaudeStream:
    def __init__(self, cwd: str) -> None:
        self._cwd = cwd
        self._window: int | None = None
        self._fill: int | None = None
        self.window_known = False
        self._todo_calls: dict[str, Json] = {}
        self._tasks: dict[str, dict[str, Any]] = {}
        self.begin_turn()

    def begin_turn(self) -> None:
        self.denied: set[str] = set()
        self.resets_at: float | None = None
        self.limited_model: str | None = None
        self._meter = Meter()
        self._streaming = self._spoken = ""

    def read(self, message: Json) -> Iterator[AgentEvent]:
        subagent = bool(message["parent_tool_use_id"])
        match message["type"].text:
            case "system":
                yield from self._system(message)
            case "stream_event" if not subagent:
                yield from self._partial(message["event"])
            case "assistant" if message["message"]["model"].text != "<synthetic>":
                yield from self._assistant(message["message"], subagent)
            case "user":
                yield from self._results(message, subagent)
            case "rate_limit_event":
                info = message["rate_limit_info"]
                if info["status"].text == "rejected":
                    self.resets_at = info["resetsAt"].amount
                    self.limited_model = model_of_window(info["rateLimitType"].text)
                yield from _limits(info)
            case "result":
                yield from self._meter.settle(message)

    @property
    def has_spoken(self) -> bool:
        return bool(self._spoken or self._meter.has_requests)

    def learn_window(self, context: Json) -> Iterator[Filled]:
        """Claude compacts far below the window that it reports."""
        compacts = context["isAutoCompactEnabled"] and context["autoCompactThreshold"].count
        self._window, self.window_known = compacts or context["maxTokens"].count or None, True
        if self._fill is not None:
            yield Filled(self._fill, self._window)

    def failure(self, result: Json) -> TurnFailedError | None:
        if not result["is_error"]:
            return None
        words = result["result"].text or "\n".join(error.text for error in result["errors"])
        overflowed = result["terminal_reason"].text in ("blocking_limit", "prompt_too_long")
        return TurnFailedError(
            words or result["subtype"].text,
            kind=FailureKind.OVERFLOW if overflowed else None,
            status=result["api_error_status"].count,
            resets_at=self.resets_at,
            limited_model=self.limited_model,
        )

    def _system(self, message: Json) -> Iterator[AgentEvent]:
        match message["subtype"].text:
            case "init" if session := message["session_id"].text:
                yield SessionStarted(session, message["model"].text or None, _transcript(message))
                for server in message["mcp_servers"]:
                    if server["status"].text == "failed":
                        yield Notice(f"The MCP server {server['name'].text} did not start.")
            case "compact_boundary" if not message["parent_tool_use_id"]:
                yield Compacted()
            case "permission_denied":
                self.denied.add(message["tool_use_id"].text)

    def _partial(self, event: Json) -> Iterator[AgentEvent]:
        match event["type"].text:
            case "message_start":
                self._streaming = event["message"]["id"].text
                used = self._meter.begin(event["message"], subagent=False, streamed=True)
                yield from self._counted(used)
            case "content_block_start" if event["content_block"]["type"].text == "text":
                if self._spoken == self._streaming:
                    yield Said(self._streaming, "\n\n")
            case "content_block_delta" if text := event["delta"]["text"].text:
                self._spoken = self._streaming
                yield Said(self._streaming, text)
            case "message_delta":
                yield from self._counted(self._meter.finish_streamed(event["usage"]))

    def _counted(self, used: Used | None, subagent: bool = False) -> Iterator[AgentEvent]:
        if used is None:
            return
        yield used
        fill = (used.input or 0) + (used.cache_read or 0) + (used.cache_write or 0)
        if fill and not subagent:
            self._fill = fill
            if self.window_known:
                yield Filled(fill, self._window)

    def _assistant(self, message: Json, subagent: bool) -> Iterator[AgentEvent]:
        if subagent or message["id"].text != self._streaming:
            yield from self._counted(self._meter.begin(message, subagent), subagent)
        for block in message["content"]:
            if block["name"].text in _TODO_TOOLS:
                self._todo_calls[block["id"].text] = Json() if subagent else block["input"]
            elif block["type"].text == "tool_use":
                name = block["name"].text
                kind, subject = describe(self._cwd, name, block["input"])
                reads = inside(self._cwd, [subject]) if kind == "read" else ()
                if kind == "command":
                    reads = shell_reads(self._cwd, subject)
                patch = _patch(block["input"]) if kind == "edit" else ""
                call = block["id"].text
                yield ToolStarted(call, name, kind, clipped(subject), reads, subagent, patch)
            elif block["text"].text and message["id"].text != self._spoken:
                yield Said(message["id"].text, block["text"].text, subagent)

    def _results(self, message: Json, subagent: bool) -> Iterator[AgentEvent]:
        for note in message["tool_result_meta"]:
            if note["permission_decision"]["decision"].text == "reject":
                self.denied.add(note["id"].text)
        for block in message["message"]["content"]:
            if (asked := self._todo_calls.pop(block["tool_use_id"].text, None)) is not None:
                if asked and not block["is_error"]:
                    yield self._todos(asked, message["tool_use_result"])
            elif block["type"].text == "tool_result":
                call, content = block["tool_use_id"].text, block["content"]
                output = content.text or "\n".join(part["text"].text for part in content)
                failed = bool(block["is_error"])
                yield ToolFinished(call, output, failed, failed and call in self.denied, subagent)

    def _todos(self, asked: Json, result: Json) -> Planned:
        """TodoWrite gives the whole list. The Task tools change one entry at a time."""
        if "todos" in asked.fields:
            return planned(asked["todos"])
        if key := asked["taskId"].text or result["task"]["id"].text:
            self._tasks.setdefault(key, {"subject": f"Task {key}"}).update(asked.fields)
        return planned(map(Json, self._tasks.values()))


def _transcript(init: Json) -> str | None:
    memory = re.fullmatch(r"(.*projects([/\\]))[^/\\]+.memory.?", init["memory_paths"]["auto"].text)
    folder = re.sub("[^A-Za-z0-9]", "-", init["cwd"].text)
    if not memory or len(folder) > _LONGEST_FOLDER:
        return None
    return f"{memory[1]}{folder}{memory[2]}{init['session_id'].text}.jsonl"
