"""Claude Code's and Codex's own terminal programs: opening a session, and reading it back."""

import re
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from pathlib import Path

from forkyard.backends.common.wire import Json
from forkyard.backends.events import Used
from forkyard.backends.program import Program
from forkyard.system.environment import command_environment

KINDS = ("claude", "codex")
# What the programs put into the user's turn by themselves.
_INJECTED = re.compile(r"<(system-reminder|local-command-\w+|command-\w+)>.*?</\1>", re.DOTALL)


@dataclass(frozen=True)
class Spoken:
    by_user: bool
    text: str


def resuming(kind: str, program: Program, session: str, *, confined: bool) -> list[str]:
    if kind == "claude":
        return [*program.command, "--resume", session]
    # Sandboxes do not nest everywhere.
    unconfined = ["--sandbox", "danger-full-access"] if confined else []
    return [*program.command, "resume", *unconfined, session]


def read_transcript(kind: str, content: bytes) -> list[Spoken | Used]:
    rows = map(Json.parse, content.splitlines())
    return list(_claude(rows) if kind == "claude" else _codex(rows))


def _claude(rows: Iterator[Json]) -> Iterator[Spoken | Used]:
    for row in rows:
        message, role = row["message"], row["type"].text
        if role not in ("user", "assistant") or row["isMeta"] or row["isCompactSummary"]:
            continue
        parts = [message["content"].text, *(part["text"].text for part in message["content"])]
        if (text := _INJECTED.sub("", "".join(parts)).strip()) and not row["isSidechain"]:
            yield Spoken(role == "user", text)
        if (usage := message["usage"]) and message["model"].text != "<synthetic>":
            names = ("input", "output", "cache_read_input", "cache_creation_input")
            fresh, output, read, written = (usage[f"{name}_tokens"].count for name in names)
            yield Used(message["id"].text, message["model"].text, fresh, output, read, written)


def _codex(rows: Iterator[Json]) -> Iterator[Spoken | Used]:
    model = None
    for row in rows:
        payload = row["payload"]
        if row["type"].text == "turn_context":
            model = payload["model"].text or model
        elif (role := payload["item"]["type"].text) in ("UserMessage", "AgentMessage"):
            text = "".join(part["text"].text for part in payload["item"]["content"])
            yield Spoken(role == "UserMessage", text)
        elif row["type"].text == "token_usage_record":
            names = ("input", "output", "cached_input", "cache_write_input")
            whole, output, read, written = (
                payload["usage"][f"{n}_tokens"].count or 0 for n in names
            )
            fresh = max(whole - read - written, 0)
            yield Used(
                payload["response_id"].text,
                payload["model"].text or model,
                fresh,
                output,
                read,
                written,
            )


@dataclass(frozen=True)
class StoredSession:
    kind: str
    id: str
    path: Path
    modified: float


def state_folder(kind: str, program: Program) -> Path:
    variable = "CLAUDE_CONFIG_DIR" if kind == "claude" else "CODEX_HOME"
    chosen = program.env.get(variable) or command_environment().get(variable)
    return Path(chosen or Path.home() / f".{kind}").expanduser()


def sessions_in(kind: str, program: Program, checkout: Path) -> Iterator[StoredSession]:
    """The sessions that the user began in this folder or below it."""
    pattern = (
        f"projects/{_folder_name(checkout)}*/*.jsonl" if kind == "claude" else "sessions/**/*.jsonl"
    )
    for path in state_folder(kind, program).glob(pattern):
        with path.open("rb") as lines:
            rows = (Json.parse(line) for line in islice(lines, 50))
            about = (row if kind == "claude" else row["payload"] for row in rows)
            first = next((each for each in about if each["cwd"]), Json())
        is_own = first["originator"].text == "forkyard" or first["entrypoint"].text == "sdk-cli"
        is_subagent = first["source"]["subagent"]
        if Path(first["cwd"].text).is_relative_to(checkout) and not (is_own or is_subagent):
            yield StoredSession(kind, path.stem[-36:], path, path.stat().st_mtime)


def copied(session: StoredSession) -> tuple[str, bytes]:
    """A copy under a new id, so that the original keeps its one writer."""
    return renamed(session.path.read_bytes(), session.id)


def renamed(transcript: bytes, session: str) -> tuple[str, bytes]:
    new = str(uuid.uuid4())
    lines = transcript.replace(session.encode(), new.encode()).splitlines(True)
    # Codex's requests would be counted again. Claude's are told apart by their ids.
    counts = (b'"type":"token_usage_record"', b'"type":"token_count"')
    kept = (line for line in lines if not any(count in line[:200] for count in counts))
    return new, b"".join(kept)


def place_for(kind: str, session: str, folder: Path, began: float) -> str:
    """Where in its state folder the program looks for a session that works in `folder`."""
    if kind == "claude":
        return f"projects/{_folder_name(folder)}/{session}.jsonl"
    start = datetime.fromtimestamp(began).strftime("sessions/%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S")
    return f"{start}-{session}.jsonl"


def _folder_name(folder: Path) -> str:
    return re.sub("[^A-Za-z0-9]", "-", str(folder))
