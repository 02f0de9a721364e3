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
from forkyard.backends.common.wire import Json
from forkyard.backends.events import Compacted, Filled, SessionStarted, Used
from forkyard.backends.failures import TurnFailedError
from forkyard.backends.interface import SessionSpec
from forkyard.backends.program import Product, Program, enquire
from forkyard.hosts.interface import Host
from forkyard.system import folders

PRODUCT = Product(
    "0.72.0", "@google/gemini-cli", "Sign in by running `gemini` once, or set GEMINI_API_KEY."
)
_DEFAULT_THRESHOLD = 0.5  # The share of the window at which Gemini compacts.
_RETRY = re.compile(r"\[Retry (\d{1,3})/\d+\] (.*)", re.S)

# Gemini has no command that tells these. Wherever it runs there is Node.
_FACTS = r"""
const fs = require("fs"), path = require("path"), env = process.env;
const home = env.GEMINI_CLI_HOME || require("os").homedir(), own = path.join(home, ".gemini");
const attempt = (f) => { try { return f(); } catch { return undefined; } };
const read = (...parts) => attempt(() => JSON.parse(fs.readFileSync(path.join(...parts))));
const user = read(own, "settings.json"), here = read(".gemini", "settings.json");
const project = read(own, "projects.json")?.projects?.[process.cwd()];
const chats = attempt(() => path.join(own, "tmp", project, "chats"));
const ending = `-${(process.argv[2] || "").slice(0, 8)}.jsonl`;
const mayHaveKey = [path.join(own, ".env"), path.join(home, ".env")].some(fs.existsSync);
const unreadable = !user && fs.existsSync(path.join(own, "settings.json"));
const chosen = user?.security?.auth?.selectedType || env.GOOGLE_GEMINI_BASE_URL;
const chat = attempt(() => fs.readdirSync(chats).sort().find((f) => f.endsWith(ending)));
console.log(JSON.stringify({
  key: Boolean(env.GEMINI_API_KEY),
  method: Boolean(chosen || mayHaveKey || unreadable),
  bare: ![".gemini", ".agents", ".env"].some(fs.existsSync),
  threshold: here?.model?.compressionThreshold ?? user?.model?.compressionThreshold,
  transcript: chat && path.join(chats, chat),
}));
"""


def _facts(program: Program, host: Host, cwd: str, session: str = "") -> Json:
    return Json.parse(enquire(host, ["node", "-", session], cwd, program.env, _FACTS.encode()))


def signed_in(program: Program, host: Host) -> bool | None:
    facts = _facts(program, host, "/")
    return True if facts["key"] else False if facts["method"].raw is False else None


class GeminiSession(AcpSession):
    def __init__(self, program: Program, spec: SessionSpec) -> None:
        super().__init__(program, spec)
        self._threshold = _DEFAULT_THRESHOLD
        self._request = ""
        self._so_far = 0
        self._was_full = False

    async def launch_options(self) -> tuple[Sequence[str], Mapping[str, str]]:
        facts = await asyncio.to_thread(_facts, self.program, self.spec.host, self.spec.cwd)
        self._threshold = min(facts["threshold"].amount or _DEFAULT_THRESHOLD, 1)
        # Trust loads the fork's hooks and MCP servers. Without it, attached servers do not start
        # and a key in ~/.gemini/.env is not read; so a fork with nothing to load is trusted.
        trusted = not self.spec.read_only or bool(self.spec.mcp_servers or facts["bare"])
        arguments = [] if "--acp" in self.program.command else ["--acp"]
        if self.spec.read_only:
            policy = await hand_over(self.spec.host, self._read_only_policy(), ".toml")
            servers = [server.name for server in self.spec.mcp_servers] or ["forkyard-none"]
            arguments += ["--approval-mode=default", f"--policy={policy}"]
            arguments += [f"--allowed-mcp-server-names={name}" for name in servers]
        arguments += [f"--include-directories={folder}" for folder in self.attached_folders]
        return arguments, {"GEMINI_CLI_TRUST_WORKSPACE": json.dumps(trusted)}

    async def converse(self, message: Message) -> None:
        self._request, self._so_far = uuid.uuid4().hex, 0
        await super().converse(message)

    def note_usage(self, update: Json) -> None:
        used, window = update["used"].count or 0, int((update["size"].count or 0) * self._threshold)
        # Counts by kind come only with the end of a turn that was not cut short.
        self._so_far += used
        self.emit(Used(self._request, self.model_in_use, total=self._so_far))
        if self._was_full and used < window:
            self.emit(Compacted())
        self._was_full = 0 < window <= used
        self.emit(Filled(used, window or None))

    async def count(self, response: Json) -> None:
        usage = response["usage"]
        if whole_input := usage["inputTokens"].count:
            models = [entry["model"].text for entry in response["_meta"]["quota"]["model_usage"]]
            model = models[0] if len(models) == 1 else self.model_in_use
            cached = min(usage["cachedReadTokens"].count or 0, whole_input)
            output = (usage["outputTokens"].count or 0) + (usage["thoughtTokens"].count or 0)
            self.emit(Used(self._request, model, whole_input - cached, output, cached))

    async def after_turn(self) -> None:
        if self.ready and (session := self.session_id):
            facts = await asyncio.to_thread(
                _facts, self.program, self.spec.host, self.spec.cwd, session
            )
            if path := facts["transcript"].text:
                self.emit(SessionStarted(session, self.model_in_use, path))

    def is_attached_tool(self, call: Call) -> bool:
        name = call.known["_meta"]["gemini-cli"]["mcp"]["server_name"].text
        return any(server.name == name for server in self.spec.mcp_servers)

    def receive(self, message: Json) -> None:
        update = message["params"]["update"]
        is_thought = self.ready and update["sessionUpdate"].text == "agent_thought_chunk"
        if is_thought and (retry := _RETRY.match(update["content"]["text"].text)):
            error = Json.parse(retry[2][: retry[2].rfind("}") + 1])["error"]
            status, words = error["code"].count, error["message"].text or retry[2]
            if self.note_retry(int(retry[1]), status, words):
                self.give_up(TurnFailedError(words, status=status))
        super().receive(message)

    def _read_only_policy(self) -> str:
        policy = folders.resource("policies", "gemini_read_only.toml").read_text("utf-8")
        if tools := [f"mcp_{s.name}_{tool}" for s in self.spec.mcp_servers for tool in s.tools]:
            policy += (
                f'\n[[rule]]\ntoolName = {json.dumps(tools)}\ndecision = "allow"\npriority = 950\n'
            )
        return policy
