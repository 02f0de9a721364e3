"""The MCP server's names and limits. It needs them before it has loaded the database."""

from forkyard.presence.mcp_command import LEAD_TOOLS, LONGEST_WAIT_SECONDS, OWN_TOOLS, SERVER_NAME
from forkyard.presence.texts import TEXT_BYTES, check_name, check_size
