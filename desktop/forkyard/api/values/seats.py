"""Seats, their conversations and their handoffs."""

from forkyard.lead.seat import INSTRUCTIONS, LeadState, lead_seat
from forkyard.seats.conversation.entries import (
    WAITS,
    Entry,
    Key,
    fold,
    with_activity,
    with_reads_joined,
)
from forkyard.seats.conversation.markdown_chunks import short_lines
from forkyard.seats.conversation.pages import MOST_EVENTS, Move, Place, Stretch, moved, whole_turns
from forkyard.seats.conversation.progress import Progress, Words, handoff_summary
from forkyard.seats.handoffs.fill_history import FillHistory, Point, sessions_of
from forkyard.seats.handoffs.log import Handoff
from forkyard.seats.handoffs.metrics import CALLS_MEASURED, PROMPTS_MEASURED
from forkyard.seats.handoffs.threshold import fill_percent
from forkyard.seats.handoffs.tuning import Suggestion, mark_of
from forkyard.seats.handoffs.wording import COLUMNS
from forkyard.seats.models import DEFAULT_EFFORT
from forkyard.seats.prompts import naming_attachments
from forkyard.seats.records import LEAD, Seat
