"""Where a conversation is cut to go back to one of its messages. Pure rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from forkyard.ledger.queries import Spans


@dataclass(frozen=True)
class Journey:
    """A prompt, and the events that first gave it to a session and showed that it was read."""

    seq: int
    by_user: bool
    sent_at: int | None = None
    read_at: int | None = None
    is_discarded: bool = False


@dataclass(frozen=True)
class Cut:
    at: int  # The first event that is dropped.
    dropped: Spans
    again: list[int]  # The message, and the other prompts that were waiting then.


def cut_before(
    message: int, prompts: Sequence[Journey], files_kept_at: Sequence[int], dropped: Spans, now: int
) -> Cut:
    """The cut is where a turn began, since only there are the files known."""
    sendings = sorted({each.sent_at for each in prompts if each.sent_at})
    starts = sendings[:1] + [
        later
        for earlier, later in pairwise(sendings)
        if any(earlier < kept < later for kept in files_kept_at)
    ]
    first = min((p.sent_at for p in prompts if p.sent_at and p.seq >= message), default=None)
    at = max(start for start in starts if start <= first) if first else now
    unread = [each for each in prompts if (each.read_at or now) >= at]
    again = [
        each.seq
        for each in unread
        if each.seq == message
        or (not each.is_discarded and each.seq < (message if each.by_user else at))
    ]
    # A prompt may wait while the turn before it goes on.
    waited = [
        (p.seq, p.seq + 1) for p in unread if p.seq < at and (p.seq > message or p.seq in again)
    ]
    return Cut(at, (*(span for span in dropped if span[0] < at), *waited, (at, now)), again)
