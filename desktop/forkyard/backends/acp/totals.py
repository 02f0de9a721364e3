"""The usage of an ACP agent that Forkyard has no special knowledge of.

The protocol defines its figures as the session's totals, but agents differ, so rows are marked
approximate. The totals last seen are kept in a file: a resume must not count them again.
"""

import hashlib
import json
import uuid
from contextlib import suppress

from forkyard.backends.common.wire import Json
from forkyard.backends.events import Used
from forkyard.system import folders
from forkyard.system.files import write_atomically

_COUNTS = ("inputTokens", "outputTokens", "cachedReadTokens", "cachedWriteTokens", "totalTokens")


def usage_since_last_turn(session: str, model: str | None, usage: Json, cost: float | None) -> Used:
    """Blocks."""
    path = folders.data("acp") / hashlib.sha256(session.encode()).hexdigest()[:24]
    before = Json()
    with suppress(FileNotFoundError):
        before = Json.parse(path.read_bytes())
    now = {name: count for name in _COUNTS if (count := usage[name].count) is not None}
    grown = {name: count - (before[name].count or 0) for name, count in now.items()}
    if min(grown.values(), default=0) < 0:
        grown = now  # They are not running totals after all.
    kept = before.fields | now | ({} if cost is None else {"cost": cost})
    write_atomically(path, json.dumps(kept).encode())

    if cost is not None and cost >= (paid := before["cost"].amount or 0):
        cost -= paid
    given, output, read, written, total = map(grown.get, _COUNTS)
    if given is not None and total == given + (output or 0):  # Then the input includes the cache.
        given = max(given - (read or 0) - (written or 0), 0)
    return Used(uuid.uuid4().hex, model, given, output, read, written, None, bool(now), cost)
