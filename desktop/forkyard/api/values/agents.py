"""Agents, and what they ask."""

from forkyard.presence.asks import DECLINED, Answer, OpenAsk
from forkyard.presence.mcp_command import LONGEST_WAIT_SECONDS, setup_lines
from forkyard.presence.queries import Agent
from forkyard.presence.rules import Rule
from forkyard.presence.state import State
from forkyard.presence.texts import revealed
from forkyard.presence.timeline import Timeline
