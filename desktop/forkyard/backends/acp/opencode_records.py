"""What opencode's records tell: each request's usage, a model's limits, its permissions."""

import json
import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from forkyard.backends.common.wire import Json
from forkyard.backends.events import Used

_OUTPUT_RESERVE, _INPUT_RESERVE = 32_000, 20_000
_READ_TOOLS = ("read", "grep", "glob", "list", "external_directory")
_ASKED_TOOLS = ("bash", "webfetch", "websearch")


def database_of(session: str | None, env: Mapping[str, str]) -> Path | None:
    """The local database that has this session. Reading it saves starting opencode each time."""
    data = Path(env.get("XDG_DATA_HOME") or Path(env.get("HOME") or Path.home(), ".local/share"))
    path = data / "opencode" / (env.get("OPENCODE_DB") or "opencode.db")
    return path if rows_of(path, "SELECT id FROM session WHERE id = ?", session) else None


def rows_of(database: Path, query: str, *values: object) -> Json:
    """A query's rows as `opencode db` prints them; empty if the database cannot be read."""
    try:
        with closing(sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True)) as db:
            db.row_factory = sqlite3.Row
            return Json([dict(row) for row in db.execute(query, values)])
    except sqlite3.Error:
        return Json()


def requests_query(session: str, since_ms: int) -> str:
    """The session's requests and its subagents', oldest first. ACP reports only the last."""
    quoted = "'" + session.replace("'", "''") + "'"
    fields = ", ".join(
        f"json_extract(data, '$.{name}') AS {name}"
        for name in ("modelID", "tokens", "cost", "summary", "finish")
    )
    # One line without double quotes, so that it survives a .cmd launcher on Windows.
    return (
        f"WITH RECURSIVE family(id) AS (SELECT {quoted} UNION "
        "SELECT session.id FROM session JOIN family ON session.parent_id = family.id) "
        f"SELECT id, session_id, time_created, {fields} FROM message "
        f"WHERE session_id IN family AND time_created >= {since_ms} "
        "AND json_extract(data, '$.role') = 'assistant' ORDER BY time_created, id"
    )


def usage_of(row: Json) -> Used | None:
    tokens = Json.parse(row["tokens"].text)
    given, cache = tokens["input"].count, tokens["cache"]
    output = (tokens["output"].count or 0) + (tokens["reasoning"].count or 0)
    if not (given or output or cache["read"].count):
        return None  # It failed, or is still under way.
    # For a model without a price, opencode says 0.
    cost, model = row["cost"].amount or None, row["modelID"].text or None
    return Used(
        row["id"].text,
        model,
        given,
        output,
        cache["read"].count,
        cache["write"].count,
        cost_usd=cost,
    )


def usable_window(listing: str, model: str) -> int | None:
    """The fill at which opencode compacts, from the output of `opencode models --verbose`."""
    entry = re.search(rf"^{re.escape(model)}\r?\n(\{{.*?^\}})", listing, re.M | re.S)
    limit = Json.parse(entry[1] if entry else "")["limit"]
    output = min(limit["output"].count or _OUTPUT_RESERVE, _OUTPUT_RESERVE)
    if given := limit["input"].count:
        return max(given - min(output, _INPUT_RESERVE), 0) or None
    return max((limit["context"].count or 0) - output, 0) or None


def read_only_permissions(servers: Sequence[str]) -> str:
    allowed = [*map(_after_the_users, _READ_TOOLS), *(f"{name}_**" for name in servers)]
    return json.dumps({"**": "deny", **dict.fromkeys(allowed, "allow")})


def asking_permissions(config: Json) -> str:
    """opencode allows all by default. Ask instead, wherever the user's own rules are silent."""
    own = config["permission"]
    return json.dumps({} if own.text or own["*"] else dict(_asking(own)))


def _asking(own: Json) -> Iterator[tuple[str, Any]]:
    for tool in _ASKED_TOOLS:
        if not own[tool].text and not own[tool]["*"]:
            yield _after_the_users(tool), {"*": "ask", **own[tool].fields}


def _after_the_users(tool: str) -> str:
    """The last matching rule wins, and a key that the user's config has keeps its early place."""
    return f"{tool[:-1]}?"
