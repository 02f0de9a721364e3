"""Claude Code writes a line for each block of an answer, and each repeats the request's usage."""

from forkyard.system.message_ids import is_anthropics, relayed_id
from forkyard.system.model_names import in_tier
from forkyard.usage.transcripts.batch import Counts
from forkyard.usage.transcripts.parser import Count, Dollars, Parser, Shape


class _CacheWrites(Shape):
    ephemeral_1h_input_tokens: Count | None = None


class _Usage(Shape):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_creation: _CacheWrites | None = None
    speed: str | None = None
    iterations: "list[_Usage] | None" = None
    type: str | None = None  # These two are an iteration's.
    model: str | None = None

    def counts(self) -> Counts:
        return (
            self.input_tokens,
            self.output_tokens,
            self.cache_read_input_tokens,
            self.cache_creation_input_tokens,
            self.cache_creation.ephemeral_1h_input_tokens if self.cache_creation else None,
        )


class _Message(Shape):
    id: str | None = None
    model: str | None = None
    usage: _Usage | None = None


class _Row(Shape, rename={"session": "sessionId", "request": "requestId", "cost": "costUSD"}):
    type: str | None = None
    message: _Message | None = None
    session: str | None = None
    request: str | None = None
    uuid: str | None = None
    timestamp: str | float | None = None
    cwd: str | None = None
    cost: Dollars | None = None  # Only early versions wrote it.


class _State(Shape):
    folder: str | None = None
    # The message and request ids of the last row, if its counts may be a relay's estimate.
    unfinished: tuple[str, str] | None = None


class ClaudeParser(Parser[_Row, _State]):
    row_shape = _Row
    state_shape = _State
    usage_kinds = ("assistant",)

    def take(self, rows: list[_Row]) -> None:
        state, add = self.state, self.collector.add
        for row in rows:
            if row.cwd != state.folder and row.cwd:
                self._move_to(row.cwd)
            message = row.message
            if not (message and (used := message.usage)) or row.type not in ("assistant", None):
                continue
            if message.model == "<synthetic>":  # An error that is shown as an answer.
                continue
            if not (request_id := message.id or row.request or row.uuid):
                self.collector.skipped += 1
                continue
            counts = used.counts()
            if message.id and not is_anthropics(message.id):
                request_id = self._relayed(message.id, counts)
            session, model = row.session or self.path.stem, message.model
            if used.speed == "fast" and model:
                model = in_tier(model, used.speed)
            add(
                request_id,
                ("claude", session, model, state.folder),
                row.timestamp,
                counts,
                row.cost,
            )
            for number, step in enumerate(used.iterations or ()):
                # The usage above sums the plain messages only: no advisor, and no compaction.
                if step.type not in ("message", "fallback_message", None):
                    origin = "claude", session, step.model or model, state.folder
                    cost = None if row.cost is None else 0.0
                    add(f"{request_id}:{number}", origin, row.timestamp, step.counts(), cost)

    def _relayed(self, message_id: str, counts: Counts) -> str:
        prompt, before = (counts[0], *counts[2:4]), self.state.unfinished
        request_id = before[1] if before and before[0] == message_id else None
        request_id = request_id or relayed_id(message_id, prompt)
        is_unfinished = any(prompt) and counts[1] == 1  # The placeholder for the output.
        self.state.unfinished = (message_id, request_id) if is_unfinished else None
        return request_id

    def _move_to(self, folder: str) -> None:
        """An agent that steps into a subfolder is still in the same project."""
        project = self.state.folder
        if not project or not folder.startswith((f"{project}/", f"{project}\\")):
            self.state.folder = folder
