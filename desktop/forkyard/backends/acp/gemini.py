"""What Gemini CLI needs beyond the protocol."""

import asyncio
import json
import re
import uuid
from collections.abc import Mapping, Sequence

from forkyard.backends.acp.session import AcpSession
from forkyard.backends.acp.updates import Call
from forkyard.backends.attachments import Message
from forkyard.backends.common.handed_files import hand_over
from forkyard.backends.common.progress import planned
from forkyard.backends.common.wire import Json
from forkyard.backends.events import Compacted, FailureKind, Filled, Notice, SessionStarted, Used
from forkyard.backends.failures import TurnFailedError
from forkyard.backends.interface import SessionSpec
from forkyard.backends.program import Product, Program, enquire
from forkyard.hosts.interface import Host
from forkyard.system import folders

PRODUCT = Product(
    "0.72.0", "@google/gemini-cli", "Sign in by running `gemini` once, or set GEMINI_API_KEY."
)
_DEFAULT_THRESHOLD = 0.5  # The share of the window at which Gemini compacts.
_RETRY = re.compile(r"\[Retry (\d{1,3})/(\d{1,3})\] (.*)", re.S)
_READ_EVERY_SECONDS = 0.5
# Gemini does not tell of an answer that was cut off. Its count of tokens is then at the limit.
_OUTPUT_LIMIT, _OLDER_OUTPUT_LIMIT, _SLACK = 65_536, 8192, 0.99
_OLDER_MODEL = re.compile(r"gemini-(1\.|2\.0)|gemma")
_GO_ON = "Your last answer was cut off at the limit of output tokens. Go on, in smaller steps."


def _facts(program: Program, host: Host, cwd: str, *arguments: str) -> Json:
    script = folders.resource("probes", "gemini_facts.js").read_bytes()
    return Json.parse(enquire(host, ["node", "-", *arguments], cwd, program.env, script))


def signed_in(program: Program, host: Host) -> bool | None:
    facts = _facts(program, host, "/")
    return True if facts["key"] else False if facts["method"].raw is False else None


class GeminiSession(AcpSession):
    def __init__(self, program: Program, spec: SessionSpec) -> None:
        super().__init__(program, spec)
        self._threshold = _DEFAULT_THRESHOLD
        self._offsets = "{}"
        self._counted: dict[str, Used | None] = {}  # None for those of an earlier process.
        self._reading = asyncio.Lock()
        self._has_news = asyncio.Event()
        self._last_try: tuple[str, int] | None = None  # Why it retries, and the requests by then.
        self._was_full = self._was_cut_off = False
        self._own_limits: list[int] = []  # Of output tokens, from the user's settings.

    async def launch_options(self) -> tuple[Sequence[str], Mapping[str, str]]:
        facts = await self._look()
        self._counted |= {row["id"].text: None for row in facts["requests"]}
        self._threshold = min(facts["threshold"].amount or _DEFAULT_THRESHOLD, 1)
        self._own_limits = [limit.count or 0 for limit in facts["outputLimits"]]
        # Trust loads the fork's hooks and MCP servers. Without it, attached servers do not start.
        trusted = not self.spec.read_only or bool(self.spec.mcp_servers or facts["bare"])
        arguments = [] if "--acp" in self.program.command else ["--acp"]
        if self.spec.read_only:
            policy = await hand_over(self.spec.host, self._read_only_policy(), ".toml")
            servers = [server.name for server in self.spec.mcp_servers] or ["forkyard-none"]
            arguments += ["--approval-mode=default", f"--policy={policy}"]
            arguments += [f"--allowed-mcp-server-names={name}" for name in servers]
        arguments += [f"--include-directories={folder}" for folder in self.attached_folders]
        # Gemini reads ~/.gemini/.env only in a trusted folder that has no .env of its own.
        saved = {name: facts["env"][name].text for name in facts["env"].fields}
        return arguments, saved | {"GEMINI_CLI_TRUST_WORKSPACE": json.dumps(trusted)}

    async def converse(self, message: Message) -> None:
        await self._converse(message)
        if self._was_cut_off and self.in_turn:
            self.emit(Notice("Gemini's answer reached its limit of output tokens, so it goes on."))
            await self._converse(Message(_GO_ON))
            if self._was_cut_off:
                words = "Gemini's answer was cut off twice at its limit of output tokens."
                raise TurnFailedError(words, kind=FailureKind.OTHER)

    async def _converse(self, message: Message) -> None:
        self._last_try, self._was_cut_off = None, False
        following = self.link.start(self._follow_transcript())
        try:
            await super().converse(message)
        finally:
            following.cancel()

    def note_commands(self, listed: Json) -> None:
        """Over ACP it offers only its own commands, and no skill or custom one."""
        super().note_commands(Json())

    def note_usage(self, update: Json) -> None:
        used, window = update["used"].count or 0, int((update["size"].count or 0) * self._threshold)
        self._has_news.set()
        if self._was_full and used < window:
            self.emit(Compacted())
        self._was_full = 0 < window <= used
        self.emit(Filled(used, window or None))

    async def count(self, response: Json) -> None:
        """The response sums the whole turn, under "auto" if that is the model. The transcript has
        each request with its real model."""
        if not await self._read_transcript() and (whole := response["usage"]["inputTokens"].count):
            usage = response["usage"]
            cached = min(usage["cachedReadTokens"].count or 0, whole)
            output = (usage["outputTokens"].count or 0) + (usage["thoughtTokens"].count or 0)
            counts = whole - cached, output, cached
            self.emit(Used(uuid.uuid4().hex, self.model_in_use, *counts, approximate=True))
        # When its last try gives no usable answer either, Gemini ends as if it had finished.
        if self._last_try and self._last_try[1] == len(self._counted):
            words = f"Gemini gave up, as the model's answers were unusable: {self._last_try[0]}."
            raise TurnFailedError(words, kind=FailureKind.OTHER)

    async def after_turn(self) -> None:
        if self._has_news.is_set():
            await self._read_transcript()

    async def _follow_transcript(self) -> None:
        while await self._has_news.wait():
            await asyncio.sleep(_READ_EVERY_SECONDS)
            await self._read_transcript()

    async def _read_transcript(self) -> bool:
        async with self._reading:
            facts = await self._look()
            self._has_news.clear()
            for row in facts["requests"]:
                self._take(row)
        if (path := facts["transcript"].text) and self.session_id:
            self.emit(SessionStarted(self.session_id, self.model_in_use, path))
        return bool(path)

    async def _look(self) -> Json:
        where = self.spec.host, self.spec.cwd
        asked = [self.session_id, self._offsets] if self.session_id else []
        facts = await asyncio.to_thread(_facts, self.program, *where, *asked)
        self._offsets = facts["offsets"].source if facts["offsets"] else self._offsets
        return facts

    def _take(self, row: Json) -> None:
        key, tokens = row["id"].text, row["tokens"]
        if not tokens or self._counted.get(key, False) is None:
            return
        cached = tokens["cached"].count or 0
        fresh = max((tokens["input"].count or 0) - cached, 0) + (tokens["tool"].count or 0)
        output = (tokens["output"].count or 0) + (tokens["thoughts"].count or 0)
        used = Used(f"gemini:{key}", row["model"].text or self.model_in_use, fresh, output, cached)
        if self._counted.get(key) != used:
            self._counted[key] = used
            self.emit(used)
            if row["own"]:
                usual = (
                    _OLDER_OUTPUT_LIMIT if _OLDER_MODEL.match(used.model or "") else _OUTPUT_LIMIT
                )
                limits = (usual, *self._own_limits)
                self._was_cut_off = any(0 < n * _SLACK <= output <= n / _SLACK for n in limits)
        if row["todos"]:
            self.emit(planned(row["todos"]))

    def is_attached_tool(self, call: Call) -> bool:
        name = call.known["_meta"]["gemini-cli"]["mcp"]["server_name"].text
        return any(server.name == name for server in self.spec.mcp_servers)

    def receive(self, message: Json) -> None:
        update = message["params"]["update"]
        is_thought = self.ready and update["sessionUpdate"].text == "agent_thought_chunk"
        if is_thought and (retry := _RETRY.match(update["content"]["text"].text)):
            error = Json.parse(retry[3][: retry[3].rfind("}") + 1])["error"]
            status, words = error["code"].count, error["message"].text or retry[3]
            if int(retry[1]) + 1 >= int(retry[2]):
                self._last_try = words.partition(". Retrying")[0], len(self._counted)
            if self.note_retry(int(retry[1]), status, words):
                self.give_up(TurnFailedError(words, status=status))
        if update["toolCallId"].text.startswith("write_todos"):
            self._has_news.set()
        super().receive(message)

    def _read_only_policy(self) -> str:
        policy = folders.resource("policies", "gemini_read_only.toml").read_text("utf-8")
        if tools := [f"mcp_{s.name}_{tool}" for s in self.spec.mcp_servers for tool in s.tools]:
            policy += (
                f'\n[[rule]]\ntoolName = {json.dumps(tools)}\ndecision = "allow"\npriority = 950\n'
            )
        return policy
