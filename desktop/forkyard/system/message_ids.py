"""Tells Claude Code's requests apart, the same way in its stream and in its transcripts."""

_SHORTEST_OWN_ID = 28


def is_anthropics(message_id: str) -> bool:
    return len(message_id) >= _SHORTEST_OWN_ID and message_id.startswith("msg_")


def relayed_id(message_id: str, prompt: tuple[int | None, ...]) -> str:
    """An id for each request, from its counts, as a relay may give every answer the same."""
    return f"{message_id}:{'+'.join(str(count or 0) for count in prompt)}"
