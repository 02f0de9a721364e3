"""Transcript rows as the agents write them, and the totals that Forkyard makes of them."""

import json
from datetime import UTC, datetime

from forkyard.ledger.store import Transaction
from forkyard.settings.schema import Settings
from forkyard.usage.events import UsageRecorded
from forkyard.usage.report import usage_report
from forkyard.usage.transcripts.reading import Reading
from forkyard.usage.transcripts.store import store_reading

AT = "2026-09-10T10:00:00.000Z"
MODEL = "test-model"
# With a price of its own, the model is never looked up in the list, which takes a process.
PRICE = {"input": 1, "output": 10, "cache_read": 0.1, "cache_write": 2}
SETTINGS = Settings(prices={MODEL: PRICE})


def claude(message, output=0, *, fresh=0, session="s1", at=AT, model=MODEL, cwd="/repo", **usage):
    usage = {"input_tokens": fresh, "output_tokens": output, **usage}
    content = [{"type": "text", "text": "Private words"}]
    body = {"id": message, "model": model, "content": content, "usage": usage}
    return {"type": "assistant", "sessionId": session, "timestamp": at, "cwd": cwd, "message": body}


def codex(kind, /, at=AT, **payload):
    return {"timestamp": at, "type": kind, "payload": payload}


def codex_start(session="t1", **meta):
    meta = codex("session_meta", id=session, cwd="/repo", **meta)
    return [meta, codex("turn_context", model=MODEL)]


def codex_totals(total, last=None, at=AT):
    info = {"total_token_usage": {"input_tokens": total, "output_tokens": 0}}
    if last is not None:
        info["last_token_usage"] = {"input_tokens": last, "output_tokens": 0}
    return codex("event_msg", at, type="token_count", info=info)


def codex_record(response, fresh, **usage):
    usage = {"input_tokens": fresh, "output_tokens": 0, **usage}
    return codex("token_usage_record", response_id=response, model=MODEL, usage=usage)


def gemini(message, **tokens):
    return {"id": message, "timestamp": AT, "type": "gemini", "model": MODEL, "tokens": tokens}


def lines(*rows):
    return b"".join(
        row if isinstance(row, bytes) else f"{json.dumps(row)}\n".encode() for row in rows
    )


class History:
    """The transcripts in a home folder."""

    def __init__(self, home, ledger):
        self.home, self.ledger = home, ledger
        self.folders = {
            "claude": home / ".claude/projects/-repo",
            "codex": home / ".codex/sessions/2026/09/10",
            "gemini": home / ".gemini/tmp/repo/chats",
        }

    def write(self, backend, *rows, name="one.jsonl", mode="wb"):
        path = self.folders[backend] / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode) as file:
            file.write(lines(*rows))
        return path

    def append(self, backend, *rows):
        return self.write(backend, *rows, mode="ab")

    def read(self):
        with Reading() as reading:
            return store_reading(self.ledger, reading)

    def report(self, by="backend", zone=UTC, settings=SETTINGS, **days):
        with self.ledger.read() as db:
            return usage_report(db, settings, zone, by, **days)

    def total(self):
        """Of all the tokens, after reading what is new."""
        self.read()
        return self.report().total().tokens

    def reported(self, request, *, at=AT, backend="claude", model=MODEL, role="author", **more):
        """As a worker records it."""
        event = UsageRecorded(request=request, backend=backend, model=model, role=role, **more)
        with self.ledger.write() as tx:
            Transaction(tx.db, datetime.fromisoformat(at).timestamp()).append(event, "seat")
