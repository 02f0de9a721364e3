"""Keeps an agent's text within bounds. What is shortened says so."""

MESSAGE_LIMIT = 1_000_000
OUTPUT_LIMIT = 32_000


class Clip:
    """The start and the end of a text that arrives in pieces."""

    def __init__(self, limit: int) -> None:
        self._half = limit // 2
        self._head = self._tail = ""
        self.length = 0

    def add(self, piece: str) -> None:
        self.length += len(piece)
        room = self._half - len(self._head)
        self._head += piece[:room]
        if len(piece) > room:
            self._tail += piece[max(room, len(piece) - self._half) :]
            if len(self._tail) > 2 * self._half:
                self._tail = self._tail[-self._half :]

    def __str__(self) -> str:
        tail = self._tail[-self._half :]
        if missing := self.length - len(self._head) - len(tail):
            # No line break after the note: a line's middle must not pass for its start.
            return f"{self._head}\n[{missing:,} characters are left out] {tail}"
        return self._head + tail


def clipped(text: str, limit: int = OUTPUT_LIMIT) -> str:
    clip = Clip(limit)
    clip.add(text)
    return str(clip)
