"""One Claude Code process: its arguments, its turns and its requests to the user."""

import asyncio
import json
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from forkyard.backends.attachments import Message
from forkyard.backends.claude.stream import ClaudeStream, describe, offered_commands
from forkyard.backends.common.handed_files import hand_over, hand_over_secret
from forkyard.backends.common.linked_session import LinkedSession
from forkyard.backends.common.wire import Json
from forkyard.backends.events import CommandsOffered, Notice, PermissionAsked, QuestionAsked, Said
from forkyard.backends.failures import TurnFailedError
from forkyard.backends.interface import SessionSpec
from forkyard.backends.program import Program
from forkyard.hosts.interface import Host
from forkyard.system.text import first_line, listing, storable

_STREAMS = (
    *("-p", "--input-format=stream-json", "--output-format=stream-json"),
    *("--verbose", "--include-partial-messages"),
)
# bypassPermissions is refused for root, so `auto` is this with every request allowed.
_AUTHOR = (
    *("--permission-mode=acceptEdits", "--permission-prompt-tool=stdio"),
    "--disallowedTools=EnterWorktree",  # Work in another worktree would be no part of the change.
)
# Without --restricted, hooks that the author wrote into the fork would run.
_READ_ONLY = (
    *("--restricted", "--tools=Read,Grep,Glob"),
    *("--permission-mode=dontAsk", "--strict-mcp-config"),
)
_ENVIRONMENT = {
    # A result is not the end while a subagent works in the background; "idle" is.
    "CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS": "1",
    "CLAUDE_CODE_ENABLE_TODO_TOOLS": "1",  # As in its terminal.
}
BACKGROUND_SECONDS = 90
_STILL_RUNNING = (
    "These background commands are still running, and will be ended when you finish: {}. "
    "If you need the result of one, wait for it now in the foreground. Otherwise give your final "
    "answer again."
)
# A subagent's own worktree would be in the user's checkout, and no part of the change.
_HOOKS = {"PreToolUse": [{"matcher": "Agent|Task", "hookCallbackIds": ["isolation"]}]}
_WINDOW, _START = "window", "start"
_WINDOW_SECONDS = 5
# What a read-only session keeps of the user's settings, all of which --restricted would drop.
_KEPT_SETTINGS = (
    *("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh", "env"),
    *("forceLoginMethod", "forceLoginOrgUUID", "otelHeadersHelper", "proxyAuthHelper"),
    *("model", "modelOverrides", "availableModels", "effortLevel"),
)


class ClaudeSession(LinkedSession):
    def __init__(self, program: Program, spec: SessionSpec) -> None:
        super().__init__(program, spec)
        self._stream = ClaudeStream(spec.cwd)
        self._over, self._window_came = asyncio.Event(), asyncio.Event()
        self._result: Json | None = None
        self._tells_state = self._window_asked = False
        self._background: list[str] = []
        self._commands: dict[str, str] = {}
        self._started, self._woke = asyncio.Event(), asyncio.Event()
        self._settings_file: Path | None = None

    async def start(self) -> None:
        arguments = [*_STREAMS, *(_READ_ONLY if self.spec.read_only else _AUTHOR)]
        chosen = {"model": self.model, "effort": self.spec.effort, "resume": self.session_id}
        arguments += [f"--{name}={value}" for name, value in chosen.items() if value]
        if self.spec.read_only:
            arguments += [f"--add-dir={folder}" for folder in self.attached_folders]
            if kept := await asyncio.to_thread(_read_only_settings, self.program, self.spec.host):
                path, self._settings_file = await hand_over_secret(self.spec.host, kept, ".json")
                arguments.append(f"--settings={path}")
        if servers := {
            s.name: {"command": s.command[0], "args": list(s.command[1:]), "env": dict(s.env)}
            | {"alwaysLoad": True}
            for s in self.spec.mcp_servers
        }:
            path = await hand_over(self.spec.host, json.dumps({"mcpServers": servers}), ".json")
            allowed = ",".join(f"mcp__{name}" for name in servers)
            arguments += [f"--mcp-config={path}", f"--allowedTools={allowed}"]
        self._tells_state = self._window_asked = False
        self._background = []
        self._started.clear()
        await self.spawn(arguments, _ENVIRONMENT)
        self._request(_START, "initialize", hooks=None if self.spec.read_only else _HOOKS)

    async def end_program(self) -> None:
        try:
            await super().end_program()
        finally:
            if self._settings_file:
                self._settings_file.unlink(missing_ok=True)

    async def offers(self, command: str) -> bool:
        await self.link.wait_for(self._started.wait())
        return command in self._commands

    async def converse(self, message: Message) -> None:
        self._stream.begin_turn()
        self._result = None
        self._over.clear()
        images = [
            {"type": "image", "source": {"type": "base64", **vars(image)}}
            for image in message.images
        ]
        self._say([*images, {"type": "text", "text": message.text}] if images else message.text)
        await self.link.wait_for(self._over.wait())
        await self._await_background()
        result = self._result or Json()
        if self.stopping.is_set():
            # An interrupt stops neither queued messages nor work in the background.
            if self.unread or self._background:
                await self.end_program()
        elif failure := self._stream.failure(result):
            raise failure
        else:
            if result["result"].text:
                if not self._stream.has_spoken:  # A command's output comes only here.
                    self.emit(Said(result["uuid"].text, result["result"].text))
                self.restate_answer(result["result"].text)
            if self._window_asked:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._window_came.wait(), _WINDOW_SECONDS)

    async def _await_background(self) -> None:
        """Claude goes idle while its background commands run, and wakes when one reports."""
        was_reminded = False
        while self._background and self.in_turn and not (self._result or Json())["is_error"]:
            self._over.clear()
            self._woke.clear()
            if was_reminded:
                ended = f"Ended what {self.program.id} left running: {listing(self._background)}."
                self.emit(Notice(ended, lasting=True))
                return
            try:
                await asyncio.wait_for(self.link.wait_for(self._woke.wait()), BACKGROUND_SECONDS)
            except TimeoutError:
                if not self._background:
                    return
                was_reminded = True
                self._say(_STILL_RUNNING.format(listing(self._background)))
            if self.in_turn:
                await self.link.wait_for(self._over.wait())

    async def steer(self, text: str) -> bool:
        if taken := self.in_turn and self.ready and self._tells_state and not self._over.is_set():
            self.unread[self._say(storable(text))] = storable(text)
        return taken

    async def request_stop(self) -> bool:
        if self.ready:
            self.link.process.remember_descendants()
            self._request(uuid.uuid4().hex, "interrupt")
            self._woke.set()
        return self.ready

    def receive(self, message: Json) -> None:
        for event in self._stream.read(message):
            self.emit(event)
        match message["type"].text, message["subtype"].text:
            case "control_request", _:
                self.link.start(self._respond(message["request_id"].text, message["request"]))
            case "control_cancel_request", _:
                self.settle(message["request_id"].text, False)
            case "control_response", _ if message["response"]["request_id"].text == _WINDOW:
                self._window_came.set()
                for event in self._stream.learn_window(message["response"]["response"]):
                    self.emit(event)
            case "control_response", _ if message["response"]["request_id"].text == _START:
                self._commands = offered_commands(message["response"]["response"])
                self.emit(CommandsOffered(self._commands))
                self._started.set()
            case (("stream_event" | "assistant"), _) if not self._window_asked:
                # Only now is the threshold settled. The summary makes no model requests.
                self._window_asked = True
                self._request(_WINDOW, "get_context_usage", detail="summary")
            case "command_lifecycle", _ if message["state"].text != "queued":
                if not (self.stopping.is_set() and self._over.is_set()):
                    self.unread.pop(message["command_uuid"].text, None)
            case "system", "api_retry":
                self._retrying(message)
            case "system", "background_tasks_changed":
                self._background = [
                    first_line(task["description"].text) for task in message["tasks"]
                ]
            case "system", "session_state_changed":
                self._tells_state = True
                if message["state"].text != "idle":
                    self._woke.set()
                elif self._result and not self.unread:
                    self._over.set()
            case "result", _:
                self._result = message
                if self.stopping.is_set() or not self._tells_state:
                    self._over.set()

    def _say(self, content: object) -> str:
        key = str(uuid.uuid4())
        self.link.send(
            {"type": "user", "uuid": key, "message": {"role": "user", "content": content}}
        )
        return key

    def _request(self, key: str, subtype: str, **more: object) -> None:
        request = {"subtype": subtype, **more}
        self.link.send({"type": "control_request", "request_id": key, "request": request})

    def _retrying(self, retry: Json) -> None:
        status, words = retry["error_status"].count, retry["error"].text.replace("_", " ")
        wait = (retry["retry_delay_ms"].amount or 0) / 1000
        if self.note_retry(retry["attempt"].count or 1, status, words, wait):
            # A short wait is Claude's own back-off, not a time that the server gave.
            resets_at = self._stream.resets_at or (time.time() + wait if wait > 5 else None)
            words, model = f"HTTP {status}: {words}", self._stream.limited_model
            self.give_up(
                TurnFailedError(words, status=status, resets_at=resets_at, limited_model=model)
            )

    async def _respond(self, key: str, request: Json) -> None:
        link = self.link
        if request["subtype"].text == "can_use_tool":
            response = {"subtype": "success", "response": await self._decision(key, request)}
        elif request["subtype"].text == "hook_callback":
            response = {"subtype": "success", "response": _without_isolation(request["input"])}
        else:
            response = {"subtype": "error", "error": "Forkyard does not support this request."}
        link.send({"type": "control_response", "response": {"request_id": key, **response}})

    async def _decision(self, key: str, request: Json) -> dict[str, Any]:
        tool, arguments = request["tool_name"].text, request["input"]
        if tool == "AskUserQuestion":
            answers = {}
            for number, asked in enumerate(arguments["questions"]):
                text, labels = asked["question"].text, (o["label"].text for o in asked["options"])
                answers[text] = await self.reply_to(
                    QuestionAsked(f"{key}:{number}", text, tuple(labels))
                )
            return {"behavior": "allow", "updatedInput": {**arguments.fields, "answers": answers}}
        kind, detail = describe(self.spec.cwd, tool, arguments)
        reads_attachment = kind == "read" and detail in self.attached
        reason, leaves = arguments["description"].text, bool(arguments["dangerouslyDisableSandbox"])
        permission = PermissionAsked(key, tool, kind, detail, reason, leaves)
        if reads_attachment or await self.permitted(permission):
            return {"behavior": "allow", "updatedInput": arguments.raw}
        self._stream.denied.add(request["tool_use_id"].text)
        words = self.take_reasons() or "The user denied this. Go on without it."
        return {"behavior": "deny", "message": words}


def _without_isolation(call: Json) -> dict[str, Any]:
    arguments = dict(call["tool_input"].fields)
    if not arguments.pop("isolation", None):
        return {}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": arguments}}


def _read_only_settings(program: Program, host: Host) -> str | None:
    """The sign-in, the model and the deny rules, as JSON. No hook, plugin or allow rule."""
    settings = Json.parse(program.own_file(host, "CLAUDE_CONFIG_DIR", ".claude", "settings.json"))
    kept = {key: settings[key].raw for key in _KEPT_SETTINGS if settings[key]}
    if denied := settings["permissions"]["deny"]:
        kept["permissions"] = {"deny": denied.raw}
    return json.dumps(kept) if kept else None
